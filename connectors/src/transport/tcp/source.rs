//! Receiving over TCP.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use deciban_core::config::About;
use deciban_core::problem::Problems;
use deciban_runtime::{Component, Run, Setup, Source, Supply};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::{JoinSet, LocalSet, spawn_blocking, yield_now};
use tokio::time::sleep;

use super::connection::{Connection, Intake};
use super::endpoint::{Address, BACKLOG, Backoff, Endpoint, bind, dial};
use super::notices::Notices;
use crate::transport::READ_BYTES;
use crate::transport::wait::STOP_POLL;

/// How long after a stop a sender that never pauses is still read.
const CLOSING_TIME: Duration = Duration::from_millis(200);
/// A connection that lasted this long was a success, so the next is tried promptly.
const STEADY_TIME: Duration = Duration::from_secs(1);

/// Receives UTF-8 records over TCP, from clients or from one server.
///
/// Each connection is a stream of its own, with its own CSV header. A last record without its line end
/// counts only if it is provably whole. A client that speaks HTTP is dropped.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct TcpSourceConfig {
    /// Where to wait for clients: a port on loopback, or `"HOST:PORT"`. Port 0 picks a free one.
    pub listen: Option<Address>,
    /// The server to read from instead, as `"HOST:PORT"`. It is retried for ever, at most 5 s apart.
    pub connect: Option<Address>,
    /// Allows `listen` beyond loopback, where anyone who can reach it can send events. Default: `false`.
    #[serde(default)]
    pub allow_anonymous: bool,
    /// The most clients at once; further ones are closed. Default: 1024.
    pub max_connections: Option<usize>,
}

/// The `tcp` source.
#[derive(Debug)]
pub struct TcpSource {
    name: String,
    endpoint: Endpoint,
}

impl Component for TcpSource {
    const ABOUT: About = About { name: "tcp", example: "listen = 9000" };
    type Config = TcpSourceConfig;

    fn build(config: TcpSourceConfig, setup: &Setup<'_>) -> Result<Self, Problems> {
        let endpoint = Endpoint::new(config.listen, config.connect, config.allow_anonymous, config.max_connections)?;
        Ok(Self { name: setup.name.into(), endpoint })
    }
}

impl Source for TcpSource {
    fn is_live(&self) -> bool {
        true
    }

    fn open(self: Box<Self>, run: &Run) -> io::Result<Supply> {
        let notices = Notices::new("source", &self.name, run);
        Ok(match self.endpoint {
            Endpoint::Listen { address, limit } => {
                let listener = bind(&address, &notices)?;
                supply(notices, async move |intake| listen(intake, listener, limit).await)
            }
            Endpoint::Connect(address) => supply(notices, async move |intake| connect(intake, address).await),
        })
    }
}

/// Runs `receive` on the source's thread, beside a watch for the end of the run.
fn supply(notices: Notices, receive: impl AsyncFnOnce(Rc<Intake>) -> io::Result<()> + Send + 'static) -> Supply {
    Supply::Live(Box::new(move |feed| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (buffer, closing_time) = (vec![0; READ_BYTES].into(), watch::Sender::new(None));
        let intake = Rc::new(Intake { feed, notices, buffer, closing_time });
        let tasks = LocalSet::new();
        tasks.spawn_local(watch_for_stop(Rc::clone(&intake)));
        let outcome = tasks.block_on(&runtime, receive(intake));
        drop(tasks);
        // An attempt to connect may still be blocked.
        runtime.shutdown_background();
        outcome
    }))
}

async fn watch_for_stop(intake: Rc<Intake>) {
    while !(intake.notices.run.is_stopping)() {
        sleep(STOP_POLL).await;
    }
    intake.closing_time.send_replace(Some(Instant::now() + CLOSING_TIME));
}

async fn listen(intake: Rc<Intake>, listener: std::net::TcpListener, limit: usize) -> io::Result<()> {
    let listener = TcpListener::from_std(listener)?;
    let mut clients = Clients { intake: Rc::clone(&intake), tasks: JoinSet::new(), limit };
    let accept = async {
        loop {
            match listener.accept().await.and_then(|(socket, peer)| Ok((socket.into_std()?, peer))) {
                Ok((socket, peer)) => clients.admit(socket, peer).await,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                // Out of descriptors, most likely. The client stays in the backlog until one is free.
                Err(error) => {
                    intake.notices.cannot_accept(error);
                    sleep(STOP_POLL).await;
                }
            }
        }
    };
    tokio::select! {
        _ = intake.stopped() => {}
        () = accept => {}
    }
    clients.finish().await;
    // Clients in the backlog have been told that they are connected, and may have sent all they have.
    let listener = listener.into_std()?;
    for (socket, peer) in (0..BACKLOG).map_while(|_| listener.accept().ok()) {
        clients.admit(socket, peer).await;
        clients.finish().await;
    }
    Ok(())
}

struct Clients {
    intake: Rc<Intake>,
    tasks: JoinSet<()>,
    limit: usize,
}

impl Clients {
    async fn admit(&mut self, socket: std::net::TcpStream, peer: SocketAddr) {
        if !self.has_room().await {
            return self.intake.notices.refused(peer, self.limit);
        }
        match Connection::new(&self.intake, socket, peer.to_string(), true) {
            Ok(connection) => drop(self.tasks.spawn_local(connection.serve())),
            Err(error) => self.intake.notices.lost(peer, error),
        }
    }

    async fn has_room(&mut self) -> bool {
        // A client that has already left needs a few turns: to start, to be read, and to be seen to end.
        for _ in 0..4 {
            while let Some(ended) = self.tasks.try_join_next() {
                pass_on_panic(ended);
            }
            if self.tasks.len() < self.limit {
                return true;
            }
            yield_now().await;
        }
        false
    }

    async fn finish(&mut self) {
        while let Some(ended) = self.tasks.join_next().await {
            pass_on_panic(ended);
        }
    }
}

/// The engine works inside a connection's task, and its failure must not pass for a client leaving.
fn pass_on_panic(ended: Result<(), tokio::task::JoinError>) {
    if let Some(panic) = ended.err().and_then(|error| error.try_into_panic().ok()) {
        std::panic::resume_unwind(panic);
    }
}

async fn connect(intake: Rc<Intake>, address: String) -> io::Result<()> {
    let (mut backoff, mut pause) = (Backoff::default(), Duration::ZERO);
    loop {
        let target = address.clone();
        let attempt = async {
            sleep(pause).await;
            spawn_blocking(move || dial(&target)).await
        };
        let socket = tokio::select! {
            _ = intake.stopped() => return Ok(()),
            socket = attempt => socket?,
        };
        match socket.and_then(|socket| Connection::new(&intake, socket, address.clone(), false)) {
            Ok(connection) => {
                intake.notices.connected(&address);
                let start = Instant::now();
                connection.serve().await;
                if (intake.notices.run.is_stopping)() {
                    return Ok(());
                }
                intake.notices.lost(&address, "it was closed; connecting again");
                if start.elapsed() >= STEADY_TIME {
                    backoff = Backoff::default();
                }
            }
            Err(error) => intake.notices.unreachable(error),
        }
        pause = backoff.next_pause();
    }
}
