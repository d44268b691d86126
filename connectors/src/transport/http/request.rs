//! Taking one request into the engine.

use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use deciban_runtime::{Ending, Feed};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Bytes, Incoming};
use hyper::{Method, Request, Response, StatusCode};
use tokio::sync::{Mutex, OwnedMutexGuard, OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout, timeout_at};

use super::body::{BODY_BYTES, Packing, too_large};
use super::guard::HostGuard;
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
        if let Err(refusal) = self.take(request, peer).await {
            self.server.notices.refused(peer, &refusal.1);
            return refusal.response();
        }
        let mut response = Response::default();
        *response.status_mut() = StatusCode::NO_CONTENT;
        response
    }

    /// Waits for the body that is being pushed, whose client may have gone.
    pub async fn settle(&self) {
        drop(self.turn.lock().await);
    }

    async fn take(&self, request: Request<Incoming>, peer: &str) -> Result<(), Refusal> {
        self.guard.admit(self.door.token.as_ref(), request.headers())?;
        if request.method() != Method::POST {
            return Err(Refusal(StatusCode::METHOD_NOT_ALLOWED, "send records with POST".into()));
        }
        let packing = Packing::of(request.headers(), &self.format)?;
        self.check_readiness()?;
        let held = self.server.unless_stopped(self.read(request.into_body())).await.ok_or_else(Refusal::stopping)??;
        let (turn, feed, name) = (self.await_turn().await?, self.feed.clone(), peer.to_string());
        let (durable, is_durable) = oneshot::channel();
        // A push waits while the engine is full, and this thread must go on answering.
        let push = spawn_blocking(move || {
            let (Held(body, _room), _turn) = (held, turn);
            let (records, mut stream) = (packing.unpack(body)?, feed.clone().stream(&name, None));
            let outcome = stream.push(&records).and_then(|()| stream.close(Ending::Complete));
            feed.when_durable(Box::new(move || _ = durable.send(())));
            Ok(outcome)
        });
        let outcome =
            push.await.unwrap_or_else(|error| Err(Refusal(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())))?;
        // A failure is the body's fault only if the engine is still there.
        is_durable.await.map_err(|_| Refusal::stopping())?;
        outcome.map(drop).map_err(Refusal::bad)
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
