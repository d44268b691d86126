//! Taking one request into the engine.

use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use deciban_runtime::{Ending, Feed, Losses};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Bytes, Incoming};
use hyper::{Method, Request, Response, StatusCode};
use tokio::sync::{Mutex, OwnedMutexGuard, OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout, timeout_at};

use super::body::{BODY_BYTES, INFLUX, PROMETHEUS, Packing, too_large};
use super::guard::HostGuard;
use super::influx;
use super::refusal::Refusal;
use crate::transport::net::{Door, GREETING_TIME, Server};
use crate::transport::wait::STOP_POLL;

/// The most bytes of bodies that are held at once, for all clients.
const HELD_BYTES: usize = 4 * BODY_BYTES;
/// How long a body may take in all. It may pause for as long as headers may take.
const BODY_TIME: Duration = Duration::from_secs(60);

/// What the requests to one source share.
pub(super) struct Desk {
    pub server: Rc<Server>,
    pub door: Door,
    feed: Feed,
    guard: HostGuard,
    format: String,
    room: Arc<Semaphore>,
    /// Held while a body is unpacked and pushed, which bounds memory and keeps bodies in order.
    turn: Arc<Mutex<()>>,
}

/// A body, and its share of [`HELD_BYTES`].
struct Held(Vec<u8>, OwnedSemaphorePermit);

impl Desk {
    pub fn new(server: Rc<Server>, door: Door, feed: Feed, guard: HostGuard, format: String) -> Self {
        Self { server, door, feed, guard, format, room: Semaphore::new(HELD_BYTES).into(), turn: Arc::default() }
    }

    pub async fn answer(&self, request: Request<Incoming>, peer: &str) -> Response<Full<Bytes>> {
        self.route(request, peer).await.unwrap_or_else(|refusal| {
            self.server.notices.refused(peer, &refusal.1);
            self.refuse(refusal)
        })
    }

    /// Waits for the body that is being pushed, whose client may have gone.
    pub async fn settle(&self) {
        drop(self.turn.lock().await);
    }

    fn refuse(&self, refusal: Refusal) -> Response<Full<Bytes>> {
        if self.format == INFLUX { influx::refuse(refusal) } else { refusal.response() }
    }

    async fn route(&self, request: Request<Incoming>, peer: &str) -> Result<Response<Full<Bytes>>, Refusal> {
        let ((head, body), token) = (request.into_parts(), self.door.token.as_ref());
        let is_at = |path: &str| self.format == INFLUX && head.uri.path() == path;
        if !(is_at("/ping") && token.is_some()) {
            self.guard.admit(token, &head.headers)?;
        }
        if is_at("/ping") {
            return Ok(influx::pong());
        }
        if is_at("/query") {
            return influx::answer_query(&head.uri, &self.receive(body).await?.0);
        }
        if head.method != Method::POST {
            return Err(Refusal(StatusCode::METHOD_NOT_ALLOWED, "send records with POST".into()));
        }
        let packing = Packing::of(&head.uri, &head.headers, &self.format)?;
        // These two protocols tell of bad samples by a status that their senders do not retry.
        if let Some((count, line, reason)) = self.take(self.receive(body).await?, packing, peer).await?.summary()
            && [INFLUX, PROMETHEUS].contains(&self.format.as_str())
        {
            let reason = format!("partial write: all samples but {count} were taken; line {line}: {reason}");
            return Ok(self.refuse(Refusal::bad(reason)));
        }
        let mut response = Response::default();
        *response.status_mut() = StatusCode::NO_CONTENT;
        Ok(response)
    }

    async fn receive(&self, body: Incoming) -> Result<Held, Refusal> {
        self.check_readiness()?;
        self.server.unless_stopped(self.read(body)).await.ok_or_else(Refusal::stopping)?
    }

    /// Pushes a body, and waits until it is durable.
    async fn take(&self, held: Held, packing: Packing, peer: &str) -> Result<Losses, Refusal> {
        let (turn, feed, name) = (self.await_turn().await?, self.feed.clone(), peer.to_string());
        let (durable, is_durable) = oneshot::channel();
        // A push waits while the engine is full, and this thread must go on answering.
        let push = spawn_blocking(move || {
            let (Held(body, _room), _turn) = (held, turn);
            let (records, mut stream) = (packing.unpack(body)?, feed.clone().stream(&name, None));
            packing.dialect().iter().for_each(|dialect| stream.set_dialect(dialect));
            let losses = stream.losses();
            let outcome = stream.push(&records).and_then(|()| stream.close(Ending::Complete)).map(|_| losses);
            feed.when_durable(Box::new(move || _ = durable.send(())));
            Ok(outcome)
        });
        let outcome =
            push.await.unwrap_or_else(|error| Err(Refusal(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())))?;
        // A failure is the body's fault only if the engine is still there.
        is_durable.await.map_err(|_| Refusal::stopping())?;
        outcome.map_err(Refusal::bad)
    }

    fn check_readiness(&self) -> Result<(), Refusal> {
        if (self.server.notices.run.is_stopping)() {
            return Err(Refusal::stopping());
        }
        if self.feed.is_congested() { Err(Refusal::for_now("the pipeline is held up")) } else { Ok(()) }
    }

    /// Takes room only as bytes arrive, so that a slow client cannot reserve what others need.
    async fn read(&self, mut body: Incoming) -> Result<Held, Refusal> {
        if body.size_hint().lower() > BODY_BYTES as u64 {
            return Err(too_large());
        }
        let room = |bytes: usize| {
            let room = self.room.clone().try_acquire_many_owned(bytes as u32);
            room.map_err(|_| Refusal::for_now("too many bodies are arriving at once"))
        };
        let too_slow = |_| Refusal(StatusCode::REQUEST_TIMEOUT, "the body came too slowly".into());
        let (mut held, deadline) = (Held(Vec::new(), room(0)?), Instant::now() + BODY_TIME);
        while let Some(frame) =
            timeout_at(deadline.min(Instant::now() + GREETING_TIME), body.frame()).await.map_err(too_slow)?
        {
            let bytes = frame.map_err(|_| Refusal::bad("the body was cut off"))?.into_data().unwrap_or_default();
            if held.0.len() + bytes.len() > BODY_BYTES {
                return Err(too_large());
            }
            held.1.merge(room(bytes.len())?);
            held.0.extend_from_slice(&bytes);
        }
        Ok(held)
    }

    async fn await_turn(&self) -> Result<OwnedMutexGuard<()>, Refusal> {
        let mut turn = pin!(self.turn.clone().lock_owned());
        loop {
            match timeout(STOP_POLL, &mut turn).await {
                Ok(turn) => return Ok(turn),
                Err(_) => self.check_readiness()?,
            }
        }
    }
}
