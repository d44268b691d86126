//! Named clients, which are told how many of their lines are durable.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io::{self, Read};
use std::rc::Rc;

use deciban_runtime::{Bookmark, Ending, Feed, Resume};
use tokio::sync::{Mutex, watch};

use super::caller::{Caller, Watched, check_token, error_line};
use super::connection::Intake;
use crate::transport::net::Secret;

const NAME_BYTES: usize = 128;
/// Fewer than the bookmarks that the runtime keeps, so that no name is ever forgotten.
const NAMES: usize = 100_000;
/// What a push says once the engine has gone.
const RUN_ENDED: &str = "the run has ended";

/// The names that one source knows.
pub(super) struct Register {
    names: RefCell<HashMap<String, Rc<Name>>>,
    barrier: Barrier,
}

struct Name {
    /// Where its stream stands. The connection that is being read holds it.
    bookmark: Mutex<Bookmark>,
    /// Changes with each connection, which tells the earlier ones to leave.
    claims: watch::Sender<()>,
}

impl Name {
    fn new(bookmark: Bookmark) -> Rc<Self> {
        Rc::new(Self { bookmark: bookmark.into(), claims: watch::Sender::new(()) })
    }
}

/// Takes `HELLO name`, with the token if there is one, and gives the name.
pub(super) async fn hello(caller: &Caller, token: Option<&Secret>) -> io::Result<String> {
    let line = caller.line().await?;
    let name = match (&line.split_ascii_whitespace().collect::<Vec<_>>()[..], token) {
        (["HELLO", name], None) => *name,
        (["HELLO", name, offered], Some(token)) => check_token(token, offered).map(|()| *name)?,
        (_, None) => return Err(io::Error::other("expected `HELLO name` first")),
        (_, Some(_)) => return Err(io::Error::other("expected `HELLO name token` first")),
    };
    if name.len() > NAME_BYTES || !name.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(io::Error::other(format!("a name is at most {NAME_BYTES} printable ASCII characters")));
    }
    Ok(name.into())
}

impl Register {
    pub fn new(bookmarks: Vec<Bookmark>, feed: Feed) -> Self {
        let names = bookmarks.into_iter().map(|bookmark| (bookmark.id.clone(), Name::new(bookmark))).collect();
        Self { names: RefCell::new(names), barrier: Barrier { feed, begun: Cell::new(0), latest: RefCell::default() } }
    }

    /// Serves a client that has given its name, until it leaves, another takes the name or the run stops.
    pub async fn serve(&self, intake: &Intake, caller: &Caller, id: &str) {
        let mut unsent = Vec::new();
        let outcome = match self.look_up(id) {
            Ok(name) => Session { barrier: &self.barrier, intake, caller, unsent: &mut unsent }.run(&name).await,
            Err(error) => Err(error),
        };
        self.forget_if_unused(id);
        // `ERROR` tells a client not to try again, which it should once the run is back.
        if let Some(error) = outcome.err().filter(|error| error.to_string() != RUN_ENDED) {
            intake.server.notices.lost(format_args!("{id} at {}", caller.name), &error);
            unsent.extend(error_line(error));
        }
        caller.farewell(unsent).await;
    }

    fn look_up(&self, id: &str) -> io::Result<Rc<Name>> {
        let mut names = self.names.borrow_mut();
        if names.len() >= NAMES && !names.contains_key(id) {
            return Err(io::Error::other(format!("this source has its limit of {NAMES} names; use one of them again")));
        }
        Ok(names.entry(id.into()).or_insert_with(|| Name::new(Bookmark::start(id.into(), Vec::new()))).clone())
    }

    fn forget_if_unused(&self, id: &str) {
        let is_unused =
            |name: &Rc<Name>| Rc::strong_count(name) == 1 && name.bookmark.try_lock().is_ok_and(|it| it.offset == 0);
        let mut names = self.names.borrow_mut();
        if names.get(id).is_some_and(is_unused) {
            names.remove(id);
        }
    }
}

/// One connection under a name.
struct Session<'a> {
    barrier: &'a Barrier,
    intake: &'a Intake,
    caller: &'a Caller,
    /// What the client has yet to be sent: at most one `ACK` while it is being read.
    unsent: &'a mut Vec<u8>,
}

impl Session<'_> {
    async fn run(&mut self, name: &Name) -> io::Result<()> {
        let (intake, caller) = (self.intake, self.caller);
        name.claims.send_replace(());
        let mut claims = name.claims.subscribe();
        let mut bookmark = name.bookmark.lock().await;
        let resume = Resume { bookmark: bookmark.clone(), can_reread: false };
        let mut stream = intake.feed.clone().stream(&bookmark.id, Some(resume));

        let (mut told, mut is_at_line_end) = (bookmark.lines, true);
        self.acknowledge(told).await?;
        let (lines, mut lines_seen) = watch::channel(told);
        let read = |mut wire: &Watched| {
            let mut buffer = intake.buffer.borrow_mut();
            let count = wire.read(&mut buffer)?;
            is_at_line_end = buffer[..count].last().map_or(is_at_line_end, |&byte| byte == b'\n');
            stream.push(&buffer[..count]).map_err(io::Error::other)?;
            lines.send_replace(stream.bookmark().lines);
            Ok(count)
        };
        let tell = async {
            loop {
                caller.send(self.unsent).await?;
                let count = *lines_seen.wait_for(|&lines| lines > told).await.map_err(io::Error::other)?;
                self.acknowledge(count).await?;
                told = count;
            }
        };
        let outcome = tokio::select! {
            biased;
            _ = claims.changed() => Err(io::Error::other("a newer connection has taken its name")),
            _ = intake.server.stopped() => Ok(false),
            failure = tell => failure,
            outcome = caller.pump(read) => outcome.map(|()| true),
        };

        // Closing makes a framer settle for the lines that it holds. After a cut, they are better sent again.
        *bookmark = stream.bookmark().clone();
        if is_at_line_end && matches!(outcome, Ok(true)) {
            *bookmark = stream.close(Ending::Paused).map_err(io::Error::other)?;
        }
        if bookmark.lines > told {
            self.acknowledge(bookmark.lines).await?;
        }
        outcome.map(drop)
    }

    /// Queues `ACK lines` once all that has been pushed is durable.
    async fn acknowledge(&mut self, lines: u64) -> io::Result<()> {
        self.barrier.pass().await?;
        self.unsent.extend(format!("ACK {lines}\n").bytes());
        Ok(())
    }
}

/// Asks the engine about durability for all clients at once, one question at a time.
struct Barrier {
    feed: Feed,
    /// How many questions have been asked.
    begun: Cell<u64>,
    /// The answer to the last.
    latest: RefCell<Option<watch::Receiver<bool>>>,
}

impl Barrier {
    /// Waits until all that has been pushed so far is durable.
    async fn pass(&self) -> io::Result<()> {
        // A question that is already under way does not cover the latest input.
        let begun = self.begun.get();
        self.answer().await?;
        if self.begun.get() == begun {
            let (sender, answer) = watch::channel(false);
            self.begun.set(begun + 1);
            self.latest.replace(Some(answer));
            self.feed.when_durable(Box::new(move || _ = sender.send(true)));
        }
        self.answer().await
    }

    async fn answer(&self) -> io::Result<()> {
        let Some(mut answer) = self.latest.borrow().clone() else { return Ok(()) };
        answer.wait_for(|&is_durable| is_durable).await.map(drop).map_err(|_| io::Error::other(RUN_ENDED))
    }
}
