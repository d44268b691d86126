//! What passes between the engine and an operator during one update.

use crate::time::{Duration, Time};

/// Why an operator could not use a reading, as a clause: "2 is not 0 or 1".
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Reject(pub String);

/// Whether a decision opens a matter, closes one, or stands alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// An alert begins.
    Firing,
    /// An alert ends.
    Resolved,
    /// A verdict that nothing will follow up.
    Final,
}

impl Status {
    /// As records spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Firing => "firing",
            Self::Resolved => "resolved",
            Self::Final => "final",
        }
    }
}

/// What an operator decided.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// One of the names that it declared.
    pub name: String,
    /// Whether it opens a matter, closes one, or stands alone.
    pub status: Status,
    /// The same in one sentence.
    pub message: String,
}

/// Tells an operator the time, and takes its decisions and timers.
#[derive(Debug)]
pub struct Cx {
    pub(crate) time: Time,
    pub(crate) previous: Time,
    pub(crate) decisions: Vec<Decision>,
    /// The key's new timer, if the operator changed it; `Time::NONE` cancels.
    pub(crate) wake: Option<Time>,
}

impl Cx {
    pub(crate) fn new() -> Self {
        Self { time: Time::NONE, previous: Time::NONE, decisions: Vec::new(), wake: None }
    }

    /// The time of the reading or the timer, if events have one.
    #[inline]
    pub fn time(&self) -> Option<Time> {
        self.time.known()
    }

    /// The time since the key's previous reading: never negative, and `None` for its first.
    ///
    /// Known only after [`Spec::in_time_order`](super::Spec::in_time_order), for events that have a
    /// time. Unlike a stored [`Cx::time`], it stays right when a key's time is rebased.
    #[inline]
    pub fn elapsed(&self) -> Option<Duration> {
        self.previous.known().map(|previous| self.time.since(previous))
    }

    /// Emits a decision. It carries the estimates as they stand when the update returns.
    #[cold]
    pub fn decide(&mut self, name: &str, status: Status, message: String) {
        self.decisions.push(Decision { name: name.into(), status, message });
    }

    /// Sets the key's one timer. Needs [`Spec::uses_timers`](super::Spec::uses_timers).
    pub fn wake_at(&mut self, time: Time) {
        self.wake = Some(time);
    }

    /// Cancels the key's timer.
    pub fn cancel_wake(&mut self) {
        self.wake = Some(Time::NONE);
    }
}
