//! Writing to one connection.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::endpoint;

/// The longest that one peer is waited for before the others get a turn.
pub(super) const TURN: Duration = Duration::from_millis(10);
/// How long a closed peer's refusal of our bytes may take to come back.
pub(super) const REFUSAL_TIME: Duration = Duration::from_millis(200);

/// A reader of a sink's records.
pub(super) struct Peer {
    pub name: String,
    socket: TcpStream,
    header_sent: usize,
    /// How much of the current write it has taken.
    records_sent: usize,
    /// Whether it has taken all of the current write.
    pub is_served: bool,
    /// When the current write began to wait for it, if it has taken nothing since.
    pub stalled_since: Option<Instant>,
    /// Whether it has closed its sending side. It may have gone, or may merely have nothing to say.
    pub has_closed: bool,
    /// Whether it has taken bytes after closing its sending side.
    reads_on: bool,
}

impl Peer {
    pub fn new(socket: TcpStream, name: String) -> io::Result<Self> {
        endpoint::tune(&socket)?;
        // This fails only on a lost connection, which the first write finds.
        let _ = socket.set_write_timeout(Some(TURN));
        Ok(Self {
            name,
            socket,
            header_sent: 0,
            records_sent: 0,
            is_served: false,
            stalled_since: None,
            has_closed: false,
            reads_on: false,
        })
    }

    pub fn start_write(&mut self) {
        (self.records_sent, self.is_served, self.stalled_since) = (0, false, None);
    }

    /// Discards what the peer has sent, which would otherwise block it, and notes whether it has closed.
    /// Says whether there was anything.
    pub fn listen(&mut self) -> io::Result<bool> {
        let mut discarded = [0; 4096];
        for reads in 0..1024 {
            match self.socket.read(&mut discarded) {
                Ok(0) => self.has_closed = true,
                Ok(_) => continue,
                Err(error) if is_busy(&error) => {}
                Err(error) => return Err(error),
            }
            return Ok(reads > 0);
        }
        Ok(true)
    }

    /// Whether it has failed, or has closed and not been seen to read since.
    pub fn seems_gone(&mut self) -> bool {
        self.listen().is_err() || (self.has_closed && !self.reads_on)
    }

    /// Sends as much as it will take of what it lacks. It waits a [`TURN`] only if it took too little before.
    pub fn send(&mut self, header: &[u8], records: &[u8]) -> io::Result<()> {
        let (waits, before) = (self.stalled_since.is_some(), self.header_sent + self.records_sent);
        if waits {
            self.socket.set_nonblocking(false)?;
        }
        self.header_sent += self.write_some(&header[self.header_sent..])?;
        if self.header_sent == header.len() {
            self.records_sent += self.write_some(&records[self.records_sent..])?;
        }
        if waits {
            self.socket.set_nonblocking(true)?;
        }
        let sent = self.header_sent + self.records_sent;
        if sent == header.len() + records.len() {
            if self.has_closed && !records.is_empty() {
                self.await_refusal()?;
            }
            self.is_served = true;
        } else if sent > before || !waits {
            self.stalled_since = Some(Instant::now());
        }
        Ok(())
    }

    fn write_some(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_empty() {
            return Ok(0);
        }
        self.socket.write(bytes).or_else(|error| if is_busy(&error) { Ok(0) } else { Err(error) })
    }

    /// A write to a peer that has gone succeeds; only the reset that comes back tells it from a silent one.
    fn await_refusal(&mut self) -> io::Result<()> {
        let start = Instant::now();
        loop {
            self.check()?;
            if self.reads_on || start.elapsed() >= REFUSAL_TIME {
                self.reads_on = true;
                return Ok(());
            }
            sleep(Duration::from_millis(1));
        }
    }

    /// Fails if the peer has refused bytes.
    pub fn check(&self) -> io::Result<()> {
        self.socket.take_error()?.map_or(Ok(()), Err)
    }

    /// Tells the peer that nothing more will come.
    pub fn end(&self) -> io::Result<()> {
        self.check()?;
        self.socket.shutdown(Shutdown::Write)
    }
}

fn is_busy(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
}
