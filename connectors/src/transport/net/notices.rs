//! Telling the user about connections, without flooding the log.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Display;
use std::time::{Duration, Instant};

use deciban_runtime::Run;

const QUIET_TIME: Duration = Duration::from_secs(10);

/// What a notice that may recur is about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Topic {
    Connected,
    Unreachable,
    Lost,
    Full,
    CannotAccept,
    Protocol,
    Refused,
    NoClient,
}

/// The notices of one source or sink.
pub struct Notices {
    pub run: Run,
    /// When each topic was last told, and how often it has come up since.
    told: RefCell<HashMap<Topic, (Instant, u64)>>,
}

impl Notices {
    pub fn new(run: &Run) -> Self {
        Self { run: run.clone(), told: RefCell::default() }
    }

    pub fn tell(&self, message: impl Display) {
        (self.run.notice)(&message.to_string());
    }

    /// Tells `message`, unless its topic was told lately.
    pub fn tell_seldom(&self, topic: Topic, message: impl Display) {
        let mut told = self.told.borrow_mut();
        if let Some((_, skipped)) = told.get_mut(&topic).filter(|(when, _)| when.elapsed() < QUIET_TIME) {
            *skipped += 1;
            return;
        }
        match told.insert(topic, (Instant::now(), 0)) {
            Some((_, skipped @ 1..)) => self.tell(format_args!("{message} ({skipped} more since the last notice)")),
            _ => self.tell(message),
        }
    }

    /// Told only once, as it is asked on every turn of a wait.
    pub fn no_client(&self, address: impl Display) {
        if !self.told.borrow().contains_key(&Topic::NoClient) {
            self.tell_seldom(Topic::NoClient, format_args!("waiting for a client on {address}"));
        }
    }

    pub fn full(&self, peer: impl Display, limit: usize) {
        self.tell_seldom(Topic::Full, format_args!("refused {peer}: `max_connections` ({limit}) are open"));
    }

    pub fn refused(&self, peer: impl Display, cause: impl Display) {
        self.tell_seldom(Topic::Refused, format_args!("refused {peer}: {cause}"));
    }

    pub fn cannot_accept(&self, error: impl Display) {
        self.tell_seldom(Topic::CannotAccept, format_args!("cannot accept a connection: {error}; trying again"));
    }

    pub fn connected(&self, address: impl Display) {
        self.tell_seldom(Topic::Connected, format_args!("connected to {address}"));
    }

    pub fn unreachable(&self, error: impl Display) {
        self.tell_seldom(Topic::Unreachable, format_args!("{error}; trying again"));
    }

    pub fn lost(&self, peer: impl Display, cause: impl Display) {
        self.tell_seldom(Topic::Lost, format_args!("lost the connection with {peer}: {cause}"));
    }
}
