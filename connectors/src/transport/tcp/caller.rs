//! A connection on a [`Server`]'s thread, and the lines with which it is admitted or sent away.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;

use rustls::ServerConnection;
use tokio::io::Interest;
use tokio::task::yield_now;
use tokio::time::timeout;

use super::wire::Wire;
use crate::transport::net::{Door, FAREWELL_TIME, GREETING_TIME, Secret, Server};

/// The longest line of the protocol.
pub(super) const LINE_BYTES: usize = 2048;

/// A connection that the event loop watches.
pub(super) type Watched = Wire<tokio::net::TcpStream>;

pub struct Caller {
    pub wire: Watched,
    /// The address of the other side.
    pub name: String,
}

impl Caller {
    pub fn new(wire: Wire, name: String) -> io::Result<Self> {
        Ok(Self { wire: wire.convert(tokio::net::TcpStream::from_std)?, name })
    }

    /// Lets a client in if it completes TLS and `greet` in time. If not, it and the user are told why.
    pub async fn admit<T>(
        server: &Server,
        door: &Door,
        (socket, name): (TcpStream, String),
        greet: impl AsyncFnOnce(&Self) -> io::Result<T>,
    ) -> Option<(Self, T)> {
        let tls = door.tls.clone().map(ServerConnection::new).transpose().map_err(io::Error::other);
        let caller = tls.and_then(|tls| Self::new(Wire::new(socket, tls.map(Into::into)), name.clone()));
        let caller = caller.inspect_err(|error| server.notices.lost(name, error)).ok()?;
        let greeting = timeout(GREETING_TIME, async {
            caller.when(Interest::READABLE | Interest::WRITABLE, Wire::handshake).await?;
            greet(&caller).await
        });
        let silent = |_| Err(io::Error::other(format!("no greeting came in {GREETING_TIME:?}")));
        match server.unless_stopped(greeting).await?.unwrap_or_else(silent) {
            Ok(greeting) => return Some((caller, greeting)),
            // Such as a health check.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {}
            Err(error) => caller.refuse(server, error).await,
        }
        None
    }

    /// Takes `AUTH token`, if there is a token, and answers `OK`.
    pub async fn authenticate(&self, token: Option<&Secret>) -> io::Result<()> {
        let Some(token) = token else { return Ok(()) };
        let line = self.line().await?;
        let offered = line.strip_prefix("AUTH ").ok_or_else(|| io::Error::other("expected `AUTH token` first"))?;
        check_token(token, offered)?;
        self.say("OK\n").await
    }

    pub fn into_wire(self) -> io::Result<Wire> {
        self.wire.convert(tokio::net::TcpStream::into_std)
    }

    /// Does `work` once it need not wait. It is tried first, as TLS may hold bytes that the socket has given up.
    pub async fn when<T>(&self, interest: Interest, mut work: impl FnMut(&Watched) -> io::Result<T>) -> io::Result<T> {
        loop {
            match work(&self.wire) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.wire.socket.ready(interest).await?;
                    // Has the event loop forget this news, before the attempt that acts on it.
                    let _ = self.wire.socket.try_io(interest, || Err::<(), _>(error));
                }
                outcome => return outcome,
            }
        }
    }

    /// Calls `step`, which reads once, until it gives 0. Others get a turn after each, so that none starves.
    pub async fn pump(&self, mut step: impl FnMut(&Watched) -> io::Result<usize>) -> io::Result<()> {
        while self.when(Interest::READABLE, &mut step).await? > 0 {
            yield_now().await;
        }
        Ok(())
    }

    /// Reads a line and nothing beyond it.
    pub async fn line(&self) -> io::Result<String> {
        let (mut line, mut byte) = (Vec::new(), [0]);
        while byte != *b"\n" && line.len() < LINE_BYTES {
            self.when(Interest::READABLE, |mut wire| wire.read_exact(&mut byte)).await?;
            line.extend(byte);
        }
        Ok(String::from_utf8_lossy(line.trim_ascii_end()).into())
    }

    pub async fn say(&self, text: &str) -> io::Result<()> {
        self.send(&mut text.into()).await
    }

    /// Takes from `unsent` what it sends, so that it can be cancelled in the middle of a line.
    pub async fn send(&self, unsent: &mut Vec<u8>) -> io::Result<()> {
        while !unsent.is_empty() {
            let count = self.when(Interest::WRITABLE, |mut wire| wire.write(unsent)).await?;
            unsent.drain(..count);
        }
        self.when(Interest::WRITABLE, |mut wire| wire.flush()).await
    }

    async fn refuse(&self, server: &Server, reason: io::Error) {
        server.notices.refused(&self.name, &reason);
        self.farewell(error_line(reason)).await;
    }

    /// Sends `words` and lets the client close first, as closing on unread input could destroy them.
    pub async fn farewell(&self, mut words: Vec<u8>) {
        let farewell = async {
            self.send(&mut words).await?;
            self.wire.end()?;
            self.pump(|wire| (&*wire.bare()).read(&mut [0; 16 << 10])).await
        };
        let _ = timeout(FAREWELL_TIME, farewell).await;
    }
}

pub(super) fn check_token(token: &Secret, offered: &str) -> io::Result<()> {
    if token.matches(offered.as_bytes()) { Ok(()) } else { Err(io::Error::other("the token is wrong")) }
}

pub(super) fn error_line(reason: io::Error) -> Vec<u8> {
    format!("ERROR {}\n", reason.to_string().replace(char::is_control, " ")).into()
}
