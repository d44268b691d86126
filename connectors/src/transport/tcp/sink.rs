//! Sending over TCP.

use std::io::{self, ErrorKind};
use std::net::TcpListener;
use std::thread::sleep;
use std::time::{Duration, Instant};

use deciban_core::config::About;
use deciban_core::problem::Problems;
use deciban_runtime::{Component, Run, Setup, Sink};
use schemars::JsonSchema;
use serde::Deserialize;

use super::endpoint::{Address, BACKLOG, Backoff, Endpoint, bind, dial};
use super::notices::Notices;
use super::peer::{Peer, REFUSAL_TIME, TURN};
use crate::transport::wait;

const DROP_AFTER: Duration = Duration::from_secs(5);
/// How long a write may go on waiting once the run is stopping.
const GRACE: Duration = Duration::from_secs(1);
/// How long a peer that goes on talking can delay the end of the run.
const LONGEST_CLOSE: Duration = Duration::from_secs(30);

/// Sends records over TCP, to one server or to every client.
///
/// The pipeline waits while nobody takes them. TCP has no receipts, so records that are under way when
/// a connection breaks may be lost, and those of an interrupted write are sent again.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct TcpSinkConfig {
    /// The server to send to, as `"HOST:PORT"`. Without it a finite run fails, and a live one keeps trying.
    pub connect: Option<Address>,
    /// Where to wait for clients instead: a port on loopback, or `"HOST:PORT"`. Port 0 picks a free one.
    /// Each client gets the header, and all records from when it joined.
    pub listen: Option<Address>,
    /// Allows `listen` beyond loopback, where anyone who can reach it can read the records. Default: `false`.
    #[serde(default)]
    pub allow_anonymous: bool,
    /// The most clients at once; further ones are closed. Default: 1024.
    pub max_connections: Option<usize>,
    /// How long a client that takes nothing may hold up the others before it is dropped. Default: `"5s"`.
    pub drop_after: Option<deciban_core::time::Duration>,
}

/// The `tcp` sink.
pub struct TcpSink {
    name: String,
    endpoint: Endpoint,
    drop_after: Duration,
    outlet: Option<Outlet>,
}

impl Component for TcpSink {
    const ABOUT: About = About { name: "tcp", example: "connect = \"127.0.0.1:9001\"" };
    type Config = TcpSinkConfig;

    fn build(config: TcpSinkConfig, setup: &Setup<'_>) -> Result<Self, Problems> {
        let endpoint = Endpoint::new(config.listen, config.connect, config.allow_anonymous, config.max_connections)?;
        let drop_after = config.drop_after.map_or(DROP_AFTER, |time| Duration::from_nanos(time.0.unsigned_abs()));
        Ok(Self { name: setup.name.into(), endpoint, drop_after, outlet: None })
    }
}

impl TcpSink {
    fn outlet(&mut self) -> io::Result<&mut Outlet> {
        self.outlet.as_mut().ok_or_else(|| io::Error::other("the sink is not open"))
    }
}

impl Sink for TcpSink {
    fn open(&mut self, run: &Run) -> io::Result<()> {
        let notices = Notices::new("sink", &self.name, run);
        let (side, address) = match self.endpoint.clone() {
            Endpoint::Listen { address, limit } => {
                let listener = bind(&address, &notices)?;
                let address = listener.local_addr()?.to_string();
                (Side::Server { listener, limit }, address)
            }
            Endpoint::Connect(address) => (Side::Client { backoff: Backoff::default(), due: Instant::now() }, address),
        };
        let drop_after = self.drop_after;
        let outlet = Outlet { side, address, notices, drop_after, header: Vec::new(), peers: Vec::new() };
        self.outlet.insert(outlet).gather(&mut Patience::default())
    }

    fn begin(&mut self, header: &[u8]) -> io::Result<()> {
        self.outlet()?.header = header.to_vec();
        self.outlet()?.deliver(&[])
    }

    fn write(&mut self, records: &[u8]) -> io::Result<()> {
        self.outlet()?.deliver(records)
    }

    fn finish(&mut self) -> io::Result<()> {
        self.outlet.take().map_or(Ok(()), Outlet::close)
    }
}

enum Side {
    Server { listener: TcpListener, limit: usize },
    Client { backoff: Backoff, due: Instant },
}

/// An open sink.
struct Outlet {
    side: Side,
    address: String,
    notices: Notices,
    drop_after: Duration,
    header: Vec<u8>,
    peers: Vec<Peer>,
}

/// When a wait first saw that the run is stopping.
#[derive(Default)]
struct Patience(Option<Instant>);

impl Patience {
    fn is_spent(&mut self, run: &Run) -> bool {
        (run.is_stopping)() && self.0.get_or_insert_with(Instant::now).elapsed() >= GRACE
    }
}

impl Outlet {
    /// Gives `records` to every peer, and to at least one unless there are none to give.
    fn deliver(&mut self, records: &[u8]) -> io::Result<()> {
        self.peers.iter_mut().for_each(Peer::start_write);
        let (mut patience, mut first_served) = (Patience::default(), None);
        loop {
            self.gather(&mut patience)?;
            self.send(records)?;
            if self.peers.iter().any(|peer| peer.is_served) {
                self.drop_stalled(*first_served.get_or_insert_with(Instant::now));
            }
            if self.peers.iter().all(|peer| peer.is_served) && (first_served.is_some() || records.is_empty()) {
                return Ok(());
            }
            if patience.is_spent(&self.notices.run) {
                return Err(self.undelivered(records));
            }
            if self.peers.is_empty() {
                self.await_peer();
            }
        }
    }

    /// Takes in the clients that are waiting, or connects if it is time to.
    fn gather(&mut self, patience: &mut Patience) -> io::Result<()> {
        let Self { side, address, notices, peers, .. } = self;
        match side {
            Side::Server { listener, limit } => accept(listener, *limit, peers, notices),
            Side::Client { backoff, due } if peers.is_empty() && Instant::now() >= *due => {
                let target = address.clone();
                let attempt = move || Peer::new(dial(&target)?, target);
                match wait::unless(|| patience.is_spent(&notices.run), attempt) {
                    Ok(peer) => peers.extend(peer.inspect(|_| notices.connected(&address))),
                    Err(error) if notices.run.is_live => notices.unreachable(error),
                    Err(error) => return Err(error),
                }
                *due = Instant::now() + backoff.next_pause();
            }
            Side::Client { backoff, due } if !peers.is_empty() && Instant::now() >= *due => {
                *backoff = Backoff::default();
            }
            Side::Client { .. } => {}
        }
        Ok(())
    }

    /// Gives each peer that lacks some of `records` one turn.
    fn send(&mut self, records: &[u8]) -> io::Result<()> {
        let reconnects = matches!(self.side, Side::Client { .. }) && self.notices.run.is_live;
        self.each_peer(|peer, header| {
            if peer.is_served {
                return Ok(());
            }
            peer.listen()?;
            if peer.has_closed && reconnects {
                return Err(io::Error::other("it was closed"));
            }
            peer.send(header, records)
        })
    }

    /// Gives `act` each peer and the header, and lets go of the peers on which it fails.
    fn each_peer(&mut self, mut act: impl FnMut(&mut Peer, &[u8]) -> io::Result<()>) -> io::Result<()> {
        let is_fatal = matches!(self.side, Side::Client { .. }) && !self.notices.run.is_live;
        let mut outcome = Ok(());
        self.peers.retain_mut(|peer| {
            let Err(error) = act(peer, &self.header) else { return true };
            if is_fatal {
                // Not of the cause's kind: `BrokenPipe` would end the run as a success.
                outcome = Err(io::Error::other(format!("cannot send to {}: {error}", peer.name)));
            } else {
                self.notices.lost(&peer.name, error);
            }
            false
        });
        outcome
    }

    /// Drops the peers that have taken nothing for too long while another, served at `since`, waits.
    fn drop_stalled(&mut self, since: Instant) {
        let limit = self.drop_after;
        let is_stalled = |peer: &mut Peer| {
            !peer.is_served && peer.stalled_since.is_some_and(|stalled| stalled.max(since).elapsed() >= limit)
        };
        for Peer { name, .. } in self.peers.extract_if(.., is_stalled) {
            self.notices.tell(format_args!("dropped {name}: it took nothing for {limit:?} (`drop_after`)"));
        }
    }

    fn await_peer(&mut self) {
        match &mut self.side {
            Side::Server { .. } => self.notices.no_client(&self.address),
            // A stop leaves no time for a long pause.
            Side::Client { due, .. } if (self.notices.run.is_stopping)() => {
                *due = (*due).min(Instant::now() + GRACE / 4)
            }
            Side::Client { .. } => {}
        }
        sleep(TURN);
    }

    fn undelivered(&self, records: &[u8]) -> io::Error {
        let cause = match self.peers.iter().find(|peer| !peer.is_served) {
            Some(peer) => format!("{} is not reading", peer.name),
            None => format!("there is no connection on {}", self.address),
        };
        let message = format!("stopped with at least {} bytes of output undelivered: {cause}", records.len());
        io::Error::new(ErrorKind::TimedOut, message)
    }

    /// Ends each connection. Closing one whose peer is still talking would reset it and lose the last records.
    fn close(mut self) -> io::Result<()> {
        if matches!(self.side, Side::Server { .. }) {
            self.deliver(&[])?;
        }
        self.each_peer(|peer, _| peer.end())?;
        let (mut patience, start) = (Patience::default(), Instant::now());
        let mut last_heard = start;
        while last_heard.elapsed() < REFUSAL_TIME && start.elapsed() < LONGEST_CLOSE {
            self.each_peer(|peer, _| {
                if peer.listen()? {
                    last_heard = Instant::now();
                }
                peer.check()
            })?;
            if self.peers.iter().all(|peer| peer.has_closed) || patience.is_spent(&self.notices.run) {
                break;
            }
            sleep(Duration::from_millis(1));
        }
        Ok(())
    }
}

fn accept(listener: &TcpListener, limit: usize, peers: &mut Vec<Peer>, notices: &Notices) {
    for _ in 0..BACKLOG {
        match listener.accept().and_then(|(socket, address)| Peer::new(socket, address.to_string())) {
            Ok(peer) => {
                if peers.len() >= limit {
                    peers.retain_mut(|peer| !peer.seems_gone());
                }
                if peers.len() < limit { peers.push(peer) } else { notices.refused(&peer.name, limit) }
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => return,
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
            Err(error) => return notices.cannot_accept(error),
        }
    }
}
