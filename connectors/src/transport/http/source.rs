//! Receiving over HTTP.

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use deciban_core::config::About;
use deciban_core::problem::Problems;
use deciban_runtime::{Component, Run, Setup, Source, Supply};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::guard::HostGuard;
use super::request::Desk;
use crate::transport::net::{Access, Address, FAREWELL_TIME, GREETING_TIME, Listen, Secret, Server, Tls};

/// The most that a connection buffers, and so the limit on a request's headers.
const BUFFER_BYTES: usize = 32 << 10;
/// How long a request that is under way may delay a stop.
const CLOSING_TIME: Duration = Duration::from_secs(5);

/// Receives records in the bodies of POST requests, on any path, and answers 204 once they are durable.
///
/// A body has at most 16 MiB, may be gzipped, and counts only if it arrives whole. JSON may be one object a
/// line, an array of objects, or objects that span lines. Each CSV body has its own header.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct HttpSourceConfig {
    /// Where to wait for clients: a port on loopback, or `"HOST:PORT"`. Port 0 picks a free one.
    pub listen: Address,
    /// The format of the bodies. A request whose `Content-Type` says otherwise is refused. Default: `"jsonl"`.
    pub format: Option<String>,
    /// What clients must send, as `Authorization: Bearer TOKEN`.
    pub token: Option<Secret>,
    /// Serves HTTPS: `{ cert, key }`, with `client_ca` to demand client certificates.
    pub tls: Option<Tls>,
    /// Allows `listen` beyond loopback without `token` or `tls.client_ca`, so that anyone who can reach it
    /// can send events. Default: `false`.
    #[serde(default)]
    pub allow_anonymous: bool,
    /// The host names by which clients reach a source without a `token`, beside `localhost`, IP addresses and
    /// the one in `listen`. Others are refused, which keeps web pages out.
    #[serde(default)]
    pub hosts: Vec<String>,
    /// The most connections at once; further ones are closed. Default: 1024.
    pub max_connections: Option<usize>,
}

/// The `http` source.
#[derive(Debug)]
pub struct HttpSource {
    listen: Listen,
    guard: HostGuard,
    format: String,
}

impl Component for HttpSource {
    const ABOUT: About = About { name: "http", example: "listen = 8080" };
    type Config = HttpSourceConfig;

    fn build(config: HttpSourceConfig, setup: &Setup<'_>) -> Result<Self, Problems> {
        let HttpSourceConfig { listen, format, token, tls, allow_anonymous, mut hosts, max_connections } = config;
        hosts.push(listen.host_and_port("listen")?.0.into());
        let listen = Listen::new(&listen, Access { token, tls, allow_anonymous, max_connections }, setup)?;
        Ok(Self { listen, guard: HostGuard { names: hosts }, format: format.unwrap_or_else(|| "jsonl".into()) })
    }
}

impl Source for HttpSource {
    fn is_live(&self) -> bool {
        true
    }

    fn open(self: Box<Self>, run: &Run) -> io::Result<Supply> {
        let ((listener, door), run) = (self.listen.bind(run)?, run.clone());
        Ok(Supply::Live(Box::new(move |feed| {
            Server::run(&run, async |server| {
                let desk = Rc::new(Desk::new(server, door, feed, self.guard, self.format));
                let outcome = desk
                    .server
                    .accept(listener, desk.door.limit, |socket, peer| serve(desk.clone(), socket, peer))
                    .await;
                desk.settle().await;
                outcome
            })
        })))
    }
}

async fn serve(desk: Rc<Desk>, socket: std::net::TcpStream, peer: String) {
    let socket = match TcpStream::from_std(socket) {
        Ok(socket) => socket,
        Err(error) => return desk.server.notices.lost(peer, error),
    };
    let Some(tls) = desk.door.tls.clone() else { return converse(&desk, socket, &peer).await };
    match desk.server.unless_stopped(timeout(GREETING_TIME, TlsAcceptor::from(tls).accept(socket))).await {
        Some(Ok(Ok(socket))) => converse(&desk, socket, &peer).await,
        Some(Ok(Err(error))) if error.kind() != io::ErrorKind::UnexpectedEof => {
            desk.server.notices.refused(peer, error)
        }
        _ => {}
    }
}

async fn converse(desk: &Desk, mut socket: impl AsyncRead + AsyncWrite + Unpin, peer: &str) {
    let service = service_fn(|request| async move { Ok::<_, Infallible>(desk.answer(request, peer).await) });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(GREETING_TIME).max_buf_size(BUFFER_BYTES).half_close(true);
    {
        let mut connection = pin!(builder.serve_connection(TokioIo::new(&mut socket), service));
        match desk.server.unless_stopped(&mut connection).await {
            Some(Err(error)) if error.is_parse() => desk.server.notices.refused(peer, error),
            Some(_) => {}
            None => {
                connection.as_mut().graceful_shutdown();
                let _ = timeout(CLOSING_TIME, connection).await;
            }
        }
    }
    // Closing on the unread rest of a body could destroy the answer that refuses it.
    let mut nowhere = tokio::io::sink();
    desk.server.unless_stopped(timeout(FAREWELL_TIME, tokio::io::copy(&mut socket, &mut nowhere))).await;
}
