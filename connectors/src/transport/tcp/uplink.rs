//! A sink's connection to its server.

use std::collections::VecDeque;
use std::io;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::{Duration, Instant};

use deciban_runtime::Run;

use super::endpoint::Dialler;
use super::peer::{Peer, close_all};
use super::sink::Side;
use super::wire::Wire;
use crate::transport::net::{Notices, Patience};
use crate::transport::wait;

/// What a broken connection may have swallowed: the writes of this time before the last, up to this size.
const DOUBT_TIME: Duration = Duration::from_secs(30);
const DOUBT_BYTES: usize = 8 << 20;

pub(super) struct Uplink {
    dialler: Dialler,
    notices: Notices,
    /// The first attempt to connect, which is made before there are records.
    early: Option<Receiver<io::Result<Wire>>>,
    peer: Option<Peer>,
    /// Whether `peer` has taken a write without objecting.
    is_proven: bool,
    /// Whether `peer` has part of a write.
    is_midway: bool,
    doubtful: Doubtful,
    /// How many of the `doubtful` writes, from the last back, `peer` has yet to get.
    owed: usize,
}

/// The latest writes, with their times.
#[derive(Default)]
struct Doubtful {
    writes: VecDeque<(Instant, Vec<u8>)>,
    bytes: usize,
}

impl Doubtful {
    fn push(&mut self, records: &[u8]) {
        let now = Instant::now();
        while let Some((_, old)) =
            self.writes.pop_front_if(|(at, _)| self.bytes > DOUBT_BYTES || now - *at > DOUBT_TIME)
        {
            self.bytes -= old.len();
        }
        self.bytes += records.len();
        self.writes.push_back((now, records.into()));
    }
}

impl Uplink {
    pub fn open(dialler: Dialler, run: &Run) -> io::Result<Self> {
        let first = dialler.clone();
        let early = Some(wait::start(move || first.dial())?);
        let (peer, is_proven, is_midway, doubtful, owed) = Default::default();
        Ok(Self { dialler, notices: Notices::new(run), early, peer, is_proven, is_midway, doubtful, owed })
    }

    /// Lets go of a connection that has ended since the last write.
    fn drop_if_ended(&mut self) {
        let Some(peer) = &mut self.peer else { return };
        match peer.listen().and_then(|_| peer.check()) {
            // In a finite run, a server that has closed may be one that reads on with nothing to say.
            Ok(()) if !peer.has_closed || !self.notices.run.is_live => return,
            // Had it left anything unread, its system would have reset the connection.
            Ok(()) if self.owed == 0 => self.doubtful = Doubtful::default(),
            Ok(()) => {}
            Err(error) => self.notices.lost(&peer.name, error),
        }
        self.peer = None;
    }

    fn connect(&mut self, patience: &Patience<'_>) -> io::Result<()> {
        let attempt = match self.early.take().map(|early| (early.try_recv(), early)) {
            Some((Ok(Ok(wire)), _)) => {
                self.adopt(wire);
                self.drop_if_ended();
                return if self.peer.is_some() { Ok(()) } else { self.connect(patience) };
            }
            Some((Err(TryRecvError::Empty), early)) => early,
            _ => {
                let dialler = self.dialler.clone();
                wait::start(move || dialler.dial())?
            }
        };
        let silent = || io::Error::other(format!("cannot connect to {}: it has not answered", self.dialler.address));
        let wire = wait::until(|| patience.is_stopped(), &attempt)?.ok_or_else(silent)?;
        self.adopt(wire);
        Ok(())
    }

    fn adopt(&mut self, wire: Wire) {
        self.peer = Some(Peer::new(wire, self.dialler.address.clone()));
        (self.is_proven, self.is_midway, self.owed) = (false, false, self.doubtful.writes.len());
    }

    /// Sends what is owed, then `records`, and says whether that was done before `patience` ran out.
    fn send(&mut self, header: &[u8], records: &[u8], patience: &Patience<'_>) -> io::Result<bool> {
        let Self { peer: Some(peer), doubtful: Doubtful { writes, .. }, .. } = self else { return Ok(false) };
        loop {
            if !std::mem::replace(&mut self.is_midway, true) {
                peer.start_write();
            }
            let owed = writes.get(writes.len() - self.owed).map(|(_, owed)| &owed[..]);
            peer.send(header, owed.unwrap_or(records))?;
            while !peer.is_served {
                if patience.is_spent(peer.stalled_since) {
                    return Ok(false);
                }
                peer.listen()?;
                peer.send(header, owed.unwrap_or(records))?;
            }
            self.is_midway = false;
            if owed.is_none() {
                break;
            }
            self.owed -= 1;
        }
        if !std::mem::replace(&mut self.is_proven, true) {
            peer.await_verdict()?;
            self.notices.connected(&peer.name);
        }
        Ok(true)
    }

    /// Not of the cause's kind, which the engine could take for a refusal or for a quiet end.
    fn failure(&self, cause: impl std::fmt::Display) -> io::Error {
        io::Error::other(format!("cannot send to {}: {cause}", self.dialler.address))
    }

    fn close(&mut self, header: &[u8]) -> io::Result<()> {
        // What is left of an unfinished write stays with the engine.
        if !self.is_midway {
            self.drop_if_ended();
            if !self.doubtful.writes.is_empty() || self.early.is_some() && !self.notices.run.is_live {
                self.write(header, &[])?;
            }
        }
        let failure = close_all(Vec::from_iter(self.peer.take()), &self.notices.run).pop();
        failure.map_or(Ok(()), |(_, cause)| Err(self.failure(cause)))
    }
}

impl Side for Uplink {
    fn restart(&mut self) {
        // Records under another header cannot follow the new one.
        (self.doubtful, self.owed) = (Doubtful::default(), 0);
        self.peer.iter_mut().for_each(Peer::start_header);
    }

    fn write(&mut self, header: &[u8], records: &[u8]) -> io::Result<()> {
        let run = self.notices.run.clone();
        let patience = Patience::new(&run);
        self.drop_if_ended();
        if self.peer.is_none() {
            self.connect(&patience)?;
        }
        if !self.send(header, records, &patience).inspect_err(|_| self.peer = None).map_err(|it| self.failure(it))? {
            return Err(self.failure("it is not reading"));
        }
        self.doubtful.push(records);
        Ok(())
    }

    fn write_at_once(&mut self, header: &[u8], records: &[u8]) -> bool {
        self.drop_if_ended();
        let is_ready = self.is_proven && !self.is_midway && self.owed == 0;
        let Some(peer) = self.peer.as_mut().filter(|peer| is_ready && !peer.is_in_doubt()) else { return false };
        peer.start_write();
        match peer.send(header, records) {
            Ok(()) if peer.is_served => {
                self.doubtful.push(records);
                return true;
            }
            Ok(()) => self.is_midway = true,
            Err(_) => self.peer = None,
        }
        false
    }

    fn finish(&mut self, header: &[u8]) -> io::Result<()> {
        match self.close(header) {
            Err(error) if self.notices.run.is_live => {
                self.notices.tell(format_args!("warning: {error}; its last records may be lost"))
            }
            outcome => return outcome,
        }
        Ok(())
    }
}
