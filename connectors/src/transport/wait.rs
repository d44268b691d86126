//! Waiting without keeping a run from stopping.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, thread};

/// How often a waiting transport asks whether the run is stopping.
pub(super) const STOP_POLL: Duration = Duration::from_millis(50);

/// The pause between tries, which doubles each time.
#[derive(Default)]
pub(super) struct Pause(Duration);

impl Pause {
    pub const LONGEST: Duration = Duration::from_secs(10);

    pub fn next(&mut self) -> Duration {
        self.0 = (2 * self.0).clamp(2 * STOP_POLL, Self::LONGEST);
        self.0
    }
}

/// Locks `mutex`. A panic elsewhere has already ended the run, so it need not spread.
pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Does `work`, which may block for ever, on a thread that is left behind once `gives_up`.
pub(super) fn unless<T: Send + 'static>(
    gives_up: impl FnMut() -> bool,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<Option<T>> {
    until(gives_up, &start(work)?)
}

/// Starts `work` on a thread of its own.
pub(super) fn start<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<Receiver<T>> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().name("deciban-wait".into()).spawn(move || drop(sender.send(work())))?;
    Ok(receiver)
}

/// Waits for the outcome of what [`start`] began, unless it `gives_up` first.
pub(super) fn until<T>(
    mut gives_up: impl FnMut() -> bool,
    receiver: &Receiver<io::Result<T>>,
) -> io::Result<Option<T>> {
    loop {
        match receiver.recv_timeout(STOP_POLL) {
            Ok(result) => return result.map(Some),
            Err(RecvTimeoutError::Timeout) if gives_up() => return Ok(None),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Err(io::Error::other("a transport's thread failed")),
        }
    }
}
