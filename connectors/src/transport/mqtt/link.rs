//! One connection to a broker, kept alive.

use std::io::{self, ErrorKind, Read};
use std::time::Duration;

use tokio::io::Interest;
use tokio::time::{Instant, timeout_at};

use super::packet::{DISCONNECT, Inbound, PING, Packet, Version, explain};
use crate::transport::READ_BYTES;
use crate::transport::tcp::Caller;

/// The longest that we promise to stay silent, unless the broker asks for less.
pub(super) const KEEP_ALIVE_SECONDS: u16 = 60;

pub(super) struct Link {
    pub version: Version,
    /// What goes out with the next [`Link::exchange`].
    pub unsent: Vec<u8>,
    caller: Caller,
    inbound: Inbound,
    scratch: Vec<u8>,
    ping_every: Duration,
    ping_due: Instant,
    /// How often a ping has come due since anything was heard.
    silences: u32,
}

impl Link {
    pub fn new(caller: Caller, version: Version, unsent: Vec<u8>) -> Self {
        let (inbound, scratch, ping_due) = (Inbound::default(), vec![0; READ_BYTES], Instant::now());
        let mut link =
            Self { version, unsent, caller, inbound, scratch, ping_every: Duration::ZERO, ping_due, silences: 0 };
        link.keep_alive(None);
        link
    }

    /// Pings often enough for the `seconds` that the broker has named.
    pub fn keep_alive(&mut self, seconds: Option<usize>) {
        let ours = usize::from(KEEP_ALIVE_SECONDS);
        let seconds = seconds.filter(|seconds| (1..ours).contains(seconds)).unwrap_or(ours);
        self.ping_every = Duration::from_secs(seconds as u64) / 3;
        self.ping_due = Instant::now() + self.ping_every;
    }

    /// Whether it has been left alone for so long that the broker may have given it up.
    pub fn has_lapsed(&self) -> bool {
        self.ping_due.elapsed() > self.ping_every
    }

    fn ping_if_due(&mut self) {
        if self.ping_due <= Instant::now() {
            self.unsent.extend(PING);
            self.ping_due = Instant::now() + self.ping_every;
        }
    }

    /// Reads nothing until `work` is done, but keeps the connection alive.
    pub async fn hold_during<T>(&mut self, mut work: impl Future<Output = T> + Unpin) -> T {
        loop {
            if let Ok(outcome) = timeout_at(self.ping_due, &mut work).await {
                return outcome;
            }
            self.ping_if_due();
            // The next exchange will find any failure again.
            let _ = timeout_at(self.ping_due, self.caller.send(&mut self.unsent)).await;
        }
    }

    /// Sends what is unsent, and waits for more bytes. It can be cancelled without loss.
    pub async fn exchange(&mut self) -> io::Result<()> {
        loop {
            self.ping_if_due();
            let turn = async {
                self.caller.send(&mut self.unsent).await?;
                self.caller.when(Interest::READABLE, |mut wire| wire.read(&mut self.scratch)).await
            };
            match timeout_at(self.ping_due, turn).await.ok().transpose()? {
                Some(0) => return Err(io::Error::new(ErrorKind::UnexpectedEof, "it closed the connection")),
                Some(count) => {
                    self.inbound.extend(&self.scratch[..count]);
                    self.silences = 0;
                    // Mosquitto holds its next small packets until TCP has confirmed these, which could take 40 ms.
                    #[cfg(target_os = "linux")]
                    let _ = self.caller.wire.socket.set_quickack(true);
                    return Ok(());
                }
                None if self.silences == 2 => return Err(io::Error::other("it has stopped answering")),
                None => self.silences += 1,
            }
        }
    }

    /// The next packet among the bytes so far.
    pub fn next(&mut self) -> io::Result<Option<Packet<'_>>> {
        match self.inbound.next(self.version)? {
            Some(Packet::Dismissed(reason)) => Err(io::Error::other(format!("it hung up: {}", explain(reason)))),
            packet => Ok(packet),
        }
    }

    /// Sends what is unsent, and leaves.
    pub async fn close(mut self) {
        self.unsent.extend(DISCONNECT);
        self.caller.farewell(self.unsent).await;
    }
}
