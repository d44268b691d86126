//! Where to listen, and whom to admit.

use std::io;
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use deciban_core::problem::Problems;
use deciban_runtime::{Run, Setup};
use rustls::ServerConfig;
use socket2::{SockRef, TcpKeepalive};

use super::tls::ServerTls;
use super::{Address, Secret, Tls};
use crate::transport::failed;

const MAX_CONNECTIONS: usize = 1024;
/// How many connections may wait to be accepted, so that a fleet can reconnect at once.
pub const BACKLOG: u16 = 4096;
const KEEP_ALIVE: TcpKeepalive = TcpKeepalive::new().with_time(Duration::from_secs(60));

/// The settings of these names, which every network transport has.
pub struct Access {
    /// What clients must send.
    pub token: Option<Secret>,
    /// Whether to encrypt, and with which certificates.
    pub tls: Option<Tls>,
    /// Whether anyone may connect from beyond loopback.
    pub allow_anonymous: bool,
    /// The most clients at once.
    pub max_connections: Option<usize>,
}

/// A listener's settings, checked.
#[derive(Clone, Debug)]
pub struct Listen {
    address: String,
    limit: usize,
    token: Option<Secret>,
    tls: Option<ServerTls>,
}

/// What a listener asks of its clients.
#[derive(Clone)]
pub struct Door {
    /// The most clients at once.
    pub limit: usize,
    pub token: Option<Secret>,
    pub tls: Option<Arc<ServerConfig>>,
}

impl Listen {
    pub fn new(listen: &Address, access: Access, setup: &Setup<'_>) -> Result<Self, Problems> {
        let Access { token, tls, allow_anonymous, max_connections } = access;
        let mut problems = Problems::default();
        problems.require(max_connections != Some(0), "max_connections", "must be at least 1");
        problems.note(&[], token.iter().try_for_each(Secret::check_as_token));
        let tls = problems.note(&[], ServerTls::new(tls, setup));
        let checks_clients = tls.as_ref().is_none_or(|tls| tls.as_ref().is_some_and(ServerTls::checks_clients));
        let may_be_public = allow_anonymous || token.is_some() || checks_clients;
        let remedy = "set `token`, `tls.client_ca` or `allow_anonymous = true`";
        let address = problems.note(&[], listen.to_listen("listen", may_be_public, remedy)).unwrap_or_default();
        problems.check()?;
        Ok(Self { address, limit: max_connections.unwrap_or(MAX_CONNECTIONS), token, tls: tls.flatten() })
    }

    /// A listener that does not block. The user is told its address.
    pub fn bind(&self, run: &Run) -> io::Result<(TcpListener, Door)> {
        let Self { address, limit, token, tls } = self;
        let door = Door { limit: *limit, token: token.clone(), tls: tls.as_ref().map(ServerTls::load).transpose()? };
        let listener =
            TcpListener::bind(address).map_err(|error| failed(format!("cannot listen on {address}"), error))?;
        SockRef::from(&listener).listen(BACKLOG.into())?;
        listener.set_nonblocking(true)?;
        (run.notice)(&format!("listening on {}", listener.local_addr()?));
        Ok((listener, door))
    }
}

/// Makes a new connection non-blocking, prompt, and able to notice a peer that has vanished.
pub fn tune(socket: &TcpStream) -> io::Result<()> {
    // These two fail only on a connection that is already lost, whose data may still be readable.
    let _ = socket.set_nodelay(true);
    let _ = SockRef::from(socket).set_tcp_keepalive(&KEEP_ALIVE);
    socket.set_nonblocking(true)
}
