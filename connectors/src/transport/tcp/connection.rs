//! Reading one connection into the engine.

use std::cell::RefCell;
use std::io::{self, ErrorKind, Read};
use std::rc::Rc;
use std::time::Instant;

use deciban_runtime::{Ending, Feed, Stream};
use socket2::SockRef;
use tokio::net::TcpStream;
use tokio::sync::watch;

use super::notices::{Notices, Topic};
use super::{endpoint, http};

/// What the connections of one source share. They all run on one thread.
pub(super) struct Intake {
    pub feed: Feed,
    pub notices: Notices,
    pub buffer: RefCell<Vec<u8>>,
    /// Once the run is stopping, until when bytes that are still arriving are taken.
    pub closing_time: watch::Sender<Option<Instant>>,
}

impl Intake {
    /// Waits for the run to stop, and gives the closing time.
    pub async fn stopped(&self) -> Instant {
        let closing_time = self.closing_time.subscribe().wait_for(Option::is_some).await.ok().and_then(|time| *time);
        closing_time.unwrap_or_else(Instant::now)
    }
}

pub(super) struct Connection {
    intake: Rc<Intake>,
    socket: TcpStream,
    name: String,
    /// The first bytes, while they might yet turn out to be HTTP.
    opening: Option<Vec<u8>>,
    stream: Option<Box<dyn Stream>>,
}

impl Connection {
    pub fn new(intake: &Rc<Intake>, socket: std::net::TcpStream, name: String, is_incoming: bool) -> io::Result<Self> {
        endpoint::tune(&socket)?;
        let (socket, opening) = (TcpStream::from_std(socket)?, is_incoming.then(Vec::new));
        Ok(Self { intake: Rc::clone(intake), socket, name, opening, stream: None })
    }

    /// Reads until the connection ends or the run stops.
    pub async fn serve(mut self) {
        let intake = Rc::clone(&self.intake);
        let outcome = tokio::select! {
            biased;
            closing_time = intake.stopped() => self.drain(closing_time),
            outcome = self.pump() => outcome,
        };
        if let Err(error) = outcome {
            intake.notices.lost(&self.name, error);
        }
        if let Some(opening) = self.opening.take().filter(|opening| !opening.is_empty()) {
            self.push(&opening);
        }
        // A sender that was killed closes as cleanly as one that had finished.
        if let Some(stream) = self.stream {
            let _ = stream.close(Ending::Broken);
        }
    }

    async fn pump(&mut self) -> io::Result<()> {
        loop {
            self.socket.readable().await?;
            match self.step(|socket, buffer| socket.try_read(buffer)) {
                Ok(0) => return Ok(()),
                // One read a turn, so that a busy client starves no other.
                Ok(_) => tokio::task::yield_now().await,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Takes what has arrived, which is at most a receive buffer, and what follows unbroken until `closing_time`.
    fn drain(&mut self, closing_time: Instant) -> io::Result<()> {
        let mut allowance = SockRef::from(&self.socket).recv_buffer_size()?;
        while allowance > 0 || Instant::now() < closing_time {
            // Asks the system, as tokio may not have heard of the latest bytes.
            match self.step(|socket, buffer| (&*SockRef::from(socket)).read(buffer)) {
                Ok(0) => break,
                Ok(count) => allowance = allowance.saturating_sub(count),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Passes on one read, and gives its length: 0 if nothing more is to be read.
    fn step(&mut self, read: impl FnOnce(&TcpStream, &mut [u8]) -> io::Result<usize>) -> io::Result<usize> {
        let intake = Rc::clone(&self.intake);
        let mut buffer = intake.buffer.borrow_mut();
        let count = read(&self.socket, &mut buffer)?;
        Ok(if count > 0 && self.take(&buffer[..count]) { count } else { 0 })
    }

    /// Says whether more is wanted after `bytes`.
    fn take(&mut self, bytes: &[u8]) -> bool {
        let Some(mut opening) = self.opening.take() else { return self.push(bytes) };
        opening.extend_from_slice(bytes);
        match http::is_request(&opening) {
            Some(false) => self.push(&opening),
            Some(true) => {
                let message = format_args!("dropped {}: it sent HTTP, and this port takes bare records", self.name);
                self.intake.notices.tell_seldom(Topic::Http, message);
                false
            }
            None => {
                self.opening = Some(opening);
                true
            }
        }
    }

    fn push(&mut self, bytes: &[u8]) -> bool {
        self.stream.get_or_insert_with(|| self.intake.feed.clone().stream(&self.name, None)).push(bytes).is_ok()
    }
}
