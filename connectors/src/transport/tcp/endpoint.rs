//! Where to listen or connect, and the sockets that result.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::time::Duration;

use deciban_core::problem::{Problems, quote};
use schemars::JsonSchema;
use serde::Deserialize;
use socket2::{SockRef, TcpKeepalive};

use super::notices::Notices;
use crate::transport::failed;

const MAX_CONNECTIONS: usize = 1024;
/// How many connections may wait to be accepted, so that a fleet can reconnect at once.
pub(super) const BACKLOG: u16 = 4096;
const CONNECT_TIME: Duration = Duration::from_secs(5);
const KEEP_ALIVE: TcpKeepalive = TcpKeepalive::new().with_time(Duration::from_secs(60));

/// A port on this machine's loopback interface, or `"HOST:PORT"`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a port from 0 to 65535, or \"HOST:PORT\"")]
#[schemars(inline)]
pub enum Address {
    /// A port on the loopback interface.
    Port(u16),
    /// `"PORT"` or `"HOST:PORT"`, with an IPv6 host in brackets.
    Text(String),
}

impl Address {
    fn host_and_port(&self, setting: &str) -> Result<(&str, u16), Problems> {
        let text = match self {
            Self::Port(port) => return Ok(("127.0.0.1", *port)),
            Self::Text(text) => text,
        };
        let (host, port) = text.rsplit_once(':').unwrap_or(("127.0.0.1", text));
        let is_name = !host.is_empty() && !host.contains([':', '/', ' ', '[']);
        match port.parse() {
            Ok(port) if is_name || text.parse::<SocketAddr>().is_ok() => Ok((host, port)),
            _ => Err(Problems::of(setting, format!("found {}, expected a port or \"HOST:PORT\"", quote(text)))),
        }
    }
}

/// This side's part in making connections.
#[derive(Clone, Debug)]
pub(super) enum Endpoint {
    Listen { address: String, limit: usize },
    Connect(String),
}

impl Endpoint {
    /// Checks the settings of these names, without looking up any host.
    pub fn new(
        listen: Option<Address>,
        connect: Option<Address>,
        allow_anonymous: bool,
        max_connections: Option<usize>,
    ) -> Result<Self, Problems> {
        let mut problems = Problems::default();
        let endpoint = match (listen, connect) {
            (Some(listen), None) => {
                let (host, port) = listen.host_and_port("listen")?;
                let host = if host.eq_ignore_ascii_case("localhost") { "127.0.0.1" } else { host };
                let is_loopback = host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
                let exposed = format!(
                    "anyone who can reach {host} could connect; give just the port to stay on this machine, \
                     or set `allow_anonymous = true`"
                );
                problems.require(is_loopback || allow_anonymous, "listen", exposed);
                problems.require(max_connections != Some(0), "max_connections", "must be at least 1");
                Self::Listen { address: format!("{host}:{port}"), limit: max_connections.unwrap_or(MAX_CONNECTIONS) }
            }
            (None, Some(connect)) => {
                let (host, port) = connect.host_and_port("connect")?;
                problems.require(port != 0, "connect", "the port must be from 1 to 65535");
                problems.require(max_connections.is_none(), "max_connections", "applies only with `listen`");
                Self::Connect(format!("{host}:{port}"))
            }
            (None, None) => return Err(Problems::of("", "`listen` or `connect` is required")),
            (Some(_), Some(_)) => return Err(Problems::of("connect", "give `listen` or `connect`, not both")),
        };
        problems.check().map(|()| endpoint)
    }
}

/// A listener that does not block. The user is told its address.
pub(super) fn bind(address: &str, notices: &Notices) -> io::Result<TcpListener> {
    let listener = TcpListener::bind(address).map_err(|error| failed(format!("cannot listen on {address}"), error))?;
    SockRef::from(&listener).listen(BACKLOG.into())?;
    listener.set_nonblocking(true)?;
    notices.tell(format_args!("listening on {}", listener.local_addr()?));
    Ok(listener)
}

/// Connects to the first of the host's addresses that answers. It blocks.
pub(super) fn dial(address: &str) -> io::Result<TcpStream> {
    let attempt = || {
        let mut last_error = io::Error::other("the host has no address");
        for candidate in address.to_socket_addrs()? {
            last_error = match TcpStream::connect_timeout(&candidate, CONNECT_TIME) {
                // With nothing listening on a local port, the system can connect a socket to itself.
                Ok(socket) if socket.local_addr()? == candidate => ErrorKind::ConnectionRefused.into(),
                Ok(socket) => return Ok(socket),
                Err(error) => error,
            };
        }
        Err(last_error)
    };
    attempt().map_err(|error| io::Error::other(format!("cannot connect to {address}: {error}")))
}

/// Makes a new connection non-blocking, prompt, and able to notice a peer that has vanished.
pub(super) fn tune(socket: &TcpStream) -> io::Result<()> {
    // These two fail only on a connection that is already lost, whose data may still be readable.
    let _ = socket.set_nodelay(true);
    let _ = SockRef::from(socket).set_tcp_keepalive(&KEEP_ALIVE);
    socket.set_nonblocking(true)
}

/// Pauses between attempts to connect, doubling from 50 ms to 5 s.
#[derive(Debug, Default)]
pub(super) struct Backoff(Duration);

impl Backoff {
    pub fn next_pause(&mut self) -> Duration {
        self.0 = (self.0 * 2).clamp(Duration::from_millis(50), Duration::from_secs(5));
        self.0
    }
}
