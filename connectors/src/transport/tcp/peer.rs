//! Writing to one connection.

use std::io::{self, ErrorKind, Read, Write};
use std::thread::sleep;
use std::time::{Duration, Instant};

use deciban_runtime::Run;

use super::endpoint::refusal_in;
use super::wire::Wire;
use crate::transport::net::Patience;

/// The longest that one peer is waited for before the others get a turn.
pub(super) const TURN: Duration = Duration::from_millis(10);
/// How long a closed peer's refusal of our bytes may take to come back.
const REFUSAL_TIME: Duration = Duration::from_millis(200);
/// How long a peer that goes on talking can delay the end of the run.
const LONGEST_CLOSE: Duration = Duration::from_secs(30);

/// A reader of a sink's records.
pub(super) struct Peer {
    pub name: String,
    wire: Wire,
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
    has_spoken: bool,
}

impl Peer {
    pub fn new(wire: Wire, name: String) -> Self {
        // This fails only on a lost connection, which the first write finds.
        let _ = wire.socket.set_write_timeout(Some(TURN));
        let (header_sent, records_sent, is_served, stalled_since, has_closed, reads_on, has_spoken) =
            Default::default();
        Self { name, wire, header_sent, records_sent, is_served, stalled_since, has_closed, reads_on, has_spoken }
    }

    /// Makes it take a new header before the next write.
    pub fn start_header(&mut self) {
        self.header_sent = 0;
    }

    pub fn start_write(&mut self) {
        (self.records_sent, self.is_served, self.stalled_since) = (0, false, None);
    }

    /// Discards what the peer has sent, which would otherwise block it, and notes whether it has closed.
    /// Says whether there was anything.
    pub fn listen(&mut self) -> io::Result<bool> {
        let mut discarded = [0; 4096];
        for reads in 0..1024 {
            match (&self.wire).read(&mut discarded) {
                Ok(0) => self.has_closed = true,
                Ok(_) if std::mem::replace(&mut self.has_spoken, true) => continue,
                Ok(count) => match refusal_in(&discarded[..count]) {
                    Some(refusal) => return Err(refusal),
                    None => continue,
                },
                Err(error) if is_busy(&error) => {}
                Err(error) => return Err(error),
            }
            return Ok(reads > 0);
        }
        Ok(true)
    }

    /// Whether it has failed, or has closed and not been seen to read since.
    pub fn seems_gone(&mut self) -> bool {
        self.listen().is_err() || self.is_in_doubt()
    }

    /// Sends as much as it will take of what it lacks. It waits a [`TURN`] only if it took too little before.
    pub fn send(&mut self, header: &[u8], records: &[u8]) -> io::Result<()> {
        let (waits, before) = (self.stalled_since.is_some(), self.header_sent + self.records_sent);
        if waits {
            self.wire.socket.set_nonblocking(false)?;
        }
        self.header_sent += self.write_some(&header[self.header_sent..])?;
        if self.header_sent == header.len() {
            self.records_sent += self.write_some(&records[self.records_sent..])?;
        }
        let is_flushed = unless_busy((&self.wire).flush())?.is_some();
        if waits {
            self.wire.socket.set_nonblocking(true)?;
        }
        let sent = self.header_sent + self.records_sent;
        if is_flushed && sent == header.len() + records.len() {
            if self.has_closed && !records.is_empty() {
                self.await_refusal()?;
            }
            self.is_served = true;
        } else if sent > before || !waits {
            self.stalled_since = Some(Instant::now());
        }
        Ok(())
    }

    fn write_some(&self, bytes: &[u8]) -> io::Result<usize> {
        let mut sent = 0;
        while sent < bytes.len()
            && let Some(count @ 1..) = unless_busy((&self.wire).write(&bytes[sent..]))?
        {
            sent += count;
            // A short write to a bare socket has already waited its turn.
            if !self.wire.is_encrypted() {
                break;
            }
        }
        Ok(sent)
    }

    /// Whether a write to it may have to wait for [`REFUSAL_TIME`].
    pub fn is_in_doubt(&self) -> bool {
        self.has_closed && !self.reads_on
    }

    /// Gives a server that has had its first bytes the time to refuse our certificate or our lack of a token.
    pub fn await_verdict(&mut self) -> io::Result<()> {
        let start = Instant::now();
        while !self.has_spoken && !self.has_closed && start.elapsed() < REFUSAL_TIME {
            sleep(Duration::from_millis(1));
            self.listen()?;
        }
        self.check()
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
        self.wire.socket.take_error()?.map_or(Ok(()), Err)
    }

    /// Tells the peer that nothing more will come.
    fn end(&self) -> io::Result<()> {
        self.check()?;
        self.wire.end()
    }
}

fn unless_busy<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    outcome.map(Some).or_else(|error| if is_busy(&error) { Ok(None) } else { Err(error) })
}

fn is_busy(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
}

/// Ends each connection, and gives why any failed. Closing one whose peer is still talking would reset it and
/// lose the last records.
pub(super) fn close_all(mut peers: Vec<Peer>, run: &Run) -> Vec<(String, io::Error)> {
    let mut failures = Vec::new();
    let mut holds =
        |peer: &Peer, outcome: io::Result<()>| outcome.map_err(|it| failures.push((peer.name.clone(), it))).is_ok();
    peers.retain(|peer| holds(peer, peer.end()));
    let (patience, start) = (Patience::new(run), Instant::now());
    let mut last_heard = start;
    while last_heard.elapsed() < REFUSAL_TIME && start.elapsed() < LONGEST_CLOSE {
        peers.retain_mut(|peer| {
            let heard =
                peer.listen().map(|has_spoken| last_heard = if has_spoken { Instant::now() } else { last_heard });
            holds(peer, heard.and_then(|()| peer.check()))
        });
        if peers.iter().all(|peer| peer.has_closed) || patience.is_stopped() {
            break;
        }
        sleep(Duration::from_millis(1));
    }
    failures
}
