//! Serving HTTP to one client.

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::time::Duration;

use futures::FutureExt;
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::transport::net::{Door, FAREWELL_TIME, GREETING_TIME, Server};

/// The most that a connection buffers, and so the limit on a request's headers.
const BUFFER_BYTES: usize = 32 << 10;
/// How long a request that is under way may delay a stop.
const CLOSING_TIME: Duration = Duration::from_secs(5);

/// Gives each of a client's requests to `answer`, after a handshake if the door has TLS.
pub(super) async fn serve<F: Future<Output = Response<Full<Bytes>>>>(
    server: &Server,
    door: &Door,
    socket: std::net::TcpStream,
    peer: &str,
    answer: impl Fn(Request<Incoming>) -> F,
) {
    let socket = match TcpStream::from_std(socket) {
        Ok(socket) => socket,
        Err(error) => return server.notices.lost(peer, error),
    };
    let Some(tls) = door.tls.clone() else { return converse(server, socket, peer, answer).await };
    match server.unless_stopped(timeout(GREETING_TIME, TlsAcceptor::from(tls).accept(socket))).await {
        Some(Ok(Ok(socket))) => converse(server, socket, peer, answer).await,
        Some(Ok(Err(error))) if error.kind() != io::ErrorKind::UnexpectedEof => server.notices.refused(peer, error),
        _ => {}
    }
}

async fn converse<F: Future<Output = Response<Full<Bytes>>>>(
    server: &Server,
    mut socket: impl AsyncRead + AsyncWrite + Unpin,
    peer: &str,
    answer: impl Fn(Request<Incoming>) -> F,
) {
    let service = service_fn(|request| answer(request).map(Ok::<_, Infallible>));
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(GREETING_TIME).max_buf_size(BUFFER_BYTES).half_close(true);
    {
        let mut connection = pin!(builder.serve_connection(TokioIo::new(&mut socket), service));
        match server.unless_stopped(&mut connection).await {
            Some(Err(error)) if error.is_parse() => server.notices.refused(peer, error),
            Some(_) => {}
            None => {
                connection.as_mut().graceful_shutdown();
                let _ = timeout(CLOSING_TIME, connection).await;
            }
        }
    }
    // Closing on the unread rest of a body could destroy the answer that refuses it.
    let mut nowhere = tokio::io::sink();
    server.unless_stopped(timeout(FAREWELL_TIME, tokio::io::copy(&mut socket, &mut nowhere))).await;
}
