//! Whether to listen or connect, and how to connect.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use deciban_core::problem::{Problems, quote};
use deciban_runtime::Setup;
use rustls::ClientConnection;

use super::caller::LINE_BYTES;
use super::wire::Wire;
use crate::transport::net::{Access, Address, ClientTls, Listen, Secret, tune};

const CONNECT_TIME: Duration = Duration::from_secs(5);

/// This side's part in making connections.
#[derive(Clone, Debug)]
pub(super) enum Endpoint {
    Listen(Listen),
    Connect(Dialler),
}

impl Endpoint {
    /// Checks the settings of these names, without looking up any host.
    pub fn new(
        listen: Option<Address>,
        connect: Option<Address>,
        access: Access,
        setup: &Setup<'_>,
    ) -> Result<Self, Problems> {
        match (listen, connect) {
            (Some(listen), None) => Listen::new(&listen, access, setup).map(Self::Listen),
            (None, Some(connect)) => Dialler::new(&connect, access, setup).map(Self::Connect),
            (None, None) => Err(Problems::of("", "`listen` or `connect` is required")),
            (Some(_), Some(_)) => Err(Problems::of("connect", "give `listen` or `connect`, not both")),
        }
    }
}

/// Connects to one server.
#[derive(Clone, Debug)]
pub struct Dialler {
    pub address: String,
    token: Option<Secret>,
    tls: Option<ClientTls>,
}

impl Dialler {
    pub fn new(connect: &Address, access: Access, setup: &Setup<'_>) -> Result<Self, Problems> {
        let (host, port) = connect.host_and_port("connect")?;
        let mut problems = Problems::default();
        problems.require(port != 0, "connect", "the port must be from 1 to 65535");
        problems.require(access.max_connections.is_none(), "max_connections", "applies only with `listen`");
        problems.note(&[], access.token.iter().try_for_each(Secret::check_as_token));
        let tls = problems.note(&[], ClientTls::new(access.tls, host, setup)).flatten();
        problems.check().map(|()| Self { address: format!("{host}:{port}"), token: access.token, tls })
    }

    /// Waits for a connection that is ready for records, and that does not block.
    pub fn dial(&self) -> io::Result<Wire> {
        self.socket().and_then(|socket| self.greet(socket)).map_err(|error| {
            let cause = match error.kind() {
                ErrorKind::WouldBlock => format!("no answer came in {CONNECT_TIME:?}; check `tls` and `token`"),
                _ => error.to_string(),
            };
            io::Error::other(format!("cannot connect to {}: {cause}", self.address))
        })
    }

    /// Connects to the first of the host's addresses that answers.
    fn socket(&self) -> io::Result<TcpStream> {
        let mut last_error = io::Error::other("the host has no address");
        for candidate in self.address.to_socket_addrs()? {
            last_error = match TcpStream::connect_timeout(&candidate, CONNECT_TIME) {
                // With nothing listening on a local port, the system can connect a socket to itself.
                Ok(socket) if socket.local_addr()? == candidate => ErrorKind::ConnectionRefused.into(),
                Ok(socket) => return Ok(socket),
                Err(error) => error,
            };
        }
        Err(last_error)
    }

    fn greet(&self, socket: TcpStream) -> io::Result<Wire> {
        socket.set_read_timeout(Some(CONNECT_TIME))?;
        let start = |tls: &ClientTls| {
            ClientConnection::new(tls.load()?.into(), tls.server_name.clone()).map_err(io::Error::other)
        };
        let wire = Wire::new(socket, self.tls.as_ref().map(start).transpose()?.map(Into::into));
        wire.handshake()?;
        if let Some(token) = &self.token {
            (&wire).write_all(format!("AUTH {}\n", token.expose()).as_bytes())?;
            (&wire).flush()?;
            // A byte at a time, as records may follow.
            let mut answer = Vec::new();
            BufReader::with_capacity(1, (&wire).take(LINE_BYTES as u64)).read_until(b'\n', &mut answer)?;
            if answer != b"OK\n" {
                let unexpected = || io::Error::other("it did not answer `OK` to the token; check `tls` and `token`");
                return Err(refusal_in(&answer).unwrap_or_else(unexpected));
            }
        }
        tune(&wire.socket).map(|()| wire)
    }
}

/// Why another Deciban has refused us, if that is what its first `words` say.
pub(super) fn refusal_in(words: &[u8]) -> Option<io::Error> {
    if words.starts_with(b"\x15\x03") {
        return Some(io::Error::other("it answered with a TLS alert; check `tls`"));
    }
    let reason = String::from_utf8_lossy(words.strip_prefix(b"ERROR ")?.trim_ascii_end());
    Some(io::Error::other(format!("it refused us: {}", quote(&reason))))
}
