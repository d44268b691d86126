//! Waiting without keeping a run from stopping.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io, thread};

/// How often a waiting transport asks whether the run is stopping.
pub(super) const STOP_POLL: Duration = Duration::from_millis(50);

/// Does `work`, which may block for ever, on a thread that is left behind once `gives_up`.
pub(super) fn unless<T: Send + 'static>(
    mut gives_up: impl FnMut() -> bool,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<Option<T>> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().name("deciban-wait".into()).spawn(move || drop(sender.send(work())))?;
    loop {
        match receiver.recv_timeout(STOP_POLL) {
            Ok(result) => return result.map(Some),
            Err(RecvTimeoutError::Timeout) if gives_up() => return Ok(None),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Err(io::Error::other("a transport's thread failed")),
        }
    }
}
