//! The admin listener's connections, and whom it admits.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use deciban::Control;
use deciban_connectors::transport::{HostGuard, Secret};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};

use super::pages::{self, Page};

/// Further clients wait to be accepted.
const CONNECTIONS: usize = 64;
const HEADER_BYTES: usize = 32 << 10;
const HEADER_TIME: Duration = Duration::from_secs(5);
/// A connection serves one request, in this long at most.
const CONNECTION_TIME: Duration = Duration::from_secs(15);
/// The pause when no connection can be accepted, as for want of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Admin {
    pub control: Control,
    pub token: Option<Secret>,
    pub guard: HostGuard,
}

impl Admin {
    /// Serves on a thread of its own.
    pub fn spawn(self, listener: std::net::TcpListener) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        listener.set_nonblocking(true)?;
        let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
        let serve = move || runtime.block_on(Arc::new(self).accept(listener));
        thread::Builder::new().name("admin".into()).spawn(serve).map(drop)
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        let places = Arc::new(Semaphore::new(CONNECTIONS));
        while let Ok(place) = places.clone().acquire_owned().await {
            match listener.accept().await {
                Ok((socket, _)) => drop(tokio::spawn(self.clone().converse(socket, place.into()))),
                Err(_) => sleep(ACCEPT_PAUSE).await,
            }
        }
    }

    async fn converse(self: Arc<Self>, socket: TcpStream, place: Arc<OwnedSemaphorePermit>) {
        let service = service_fn(|request| {
            let (admin, place) = (self.clone(), place.clone());
            // A page may wait for a worker, and keeps its place even if its client leaves.
            let page = tokio::task::spawn_blocking(move || (admin.answer(&request), place).0);
            let failure = |_| Page::text(StatusCode::INTERNAL_SERVER_ERROR, "an internal error; please report it");
            async move { Ok::<_, Infallible>(response(page.await.unwrap_or_else(failure))) }
        });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(HEADER_TIME).max_buf_size(HEADER_BYTES);
        builder.keep_alive(false).half_close(true);
        let _ = timeout(CONNECTION_TIME, builder.serve_connection(TokioIo::new(socket), service)).await;
    }

    fn answer(&self, request: &Request<Incoming>) -> Page {
        let value = |name| request.headers().get(name).map(HeaderValue::as_bytes);
        if let Some(token) = &self.token {
            let offered = value(header::AUTHORIZATION).and_then(|it| it.split_at_checked("Bearer ".len()));
            if !offered.is_some_and(|(scheme, it)| scheme.eq_ignore_ascii_case(b"Bearer ") && token.matches(it)) {
                return Page::text(StatusCode::UNAUTHORIZED, "send the token as `Authorization: Bearer TOKEN`");
            }
        } else if let Err(name) = self.guard.check(value(header::HOST), value(header::ORIGIN)) {
            let remedy = if name == "Host" { "set a token, or `--admin-host`" } else { "set a token" };
            return Page::text(StatusCode::FORBIDDEN, &format!("the `{name}` is foreign; {remedy}"));
        }
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            return Page::text(StatusCode::METHOD_NOT_ALLOWED, "this listener only reads; use GET");
        }
        pages::at(request.uri(), &self.control)
    }
}

fn response(Page { status, content_type, body }: Page) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    let general = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    let challenge = (status == StatusCode::UNAUTHORIZED).then_some((header::WWW_AUTHENTICATE, "Bearer"));
    let methods = (status == StatusCode::METHOD_NOT_ALLOWED).then_some((header::ALLOW, "GET, HEAD"));
    for (name, value) in general.into_iter().chain(challenge).chain(methods) {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
