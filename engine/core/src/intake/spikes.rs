//! Telling a wild stamp in a finite source from a real leap in time.
//!
//! A live source has its arrival to judge by. A finite one has only the events around: a stamp is wild
//! if it lies far beyond those before it, and those after it are back among them.

use serde::{Deserialize, Serialize};

use super::queue::Item;
use crate::time::{Duration, REBASE_AFTER, Time};

/// A wild stamp leaps this many times as far as the events around it span.
const LEAP: i64 = 100;

/// The earliest and the latest of some times.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Extent(pub Time, pub Time);

impl Extent {
    pub const EMPTY: Self = Self(Time(i64::MAX), Time::NONE);

    fn with(self, time: Time) -> Self {
        Self(self.0.min(time), self.1.max(time))
    }
}

pub(super) struct Spikes {
    least_leap: Duration,
    /// Whether even the first event may wait for those after it, which on a slow pipe it must not.
    doubts_first: bool,
    /// The times of the events passed so far.
    pub passed: Extent,
    /// A suspect, and what has come since.
    pub waiting: Vec<Item>,
    /// How many of those are events.
    events: usize,
}

impl Spikes {
    pub fn new(least_leap: Duration, doubts_first: bool) -> Self {
        Self { least_leap, doubts_first, passed: Extent::EMPTY, waiting: Vec::new(), events: 0 }
    }

    fn leaps(&self, time: Time, from: Extent) -> bool {
        let leap = time.since(from.1);
        leap > self.least_leap && leap.0 / LEAP > from.1.since(from.0).0
    }

    /// Passes events within `extent` all at once, if none of them can be a suspect.
    pub fn pass_all(&mut self, extent: Extent) -> bool {
        let is_calm =
            self.waiting.is_empty() && self.passed.1.known().is_some_and(|it| extent.1 <= it.after(self.least_leap));
        if is_calm {
            self.passed = Extent(self.passed.0.min(extent.0), self.passed.1.max(extent.1));
        }
        is_calm
    }

    /// Takes `item`, and adds to `out` those that need wait no longer.
    pub fn take(&mut self, item: Item, out: &mut Vec<Item>) {
        let is_suspect =
            || if self.passed.1 == Time::NONE { self.doubts_first } else { self.leaps(item.time, self.passed) };
        if self.waiting.is_empty() && !(item.is_event() && is_suspect()) {
            return self.pass(item, out);
        }
        self.events += usize::from(item.is_event());
        self.waiting.push(item);
        if self.events > REBASE_AFTER.into() || self.waiting.len() > 10_000 {
            self.judge(out);
        }
    }

    /// Judges every suspect by what has come, as no more will.
    pub fn end(&mut self, out: &mut Vec<Item>) {
        while !self.waiting.is_empty() {
            self.judge(out);
        }
    }

    fn judge(&mut self, out: &mut Vec<Item>) {
        let (mut waiting, followers) = (std::mem::take(&mut self.waiting), std::mem::take(&mut self.events) - 1);
        let suspect = waiting.remove(0);
        let around =
            waiting.iter().filter(|item| item.is_event()).fold(self.passed, |around, item| around.with(item.time));
        let witnesses = if self.passed.1 == Time::NONE { REBASE_AFTER.into() } else { 1 };
        let is_wild = followers >= witnesses && self.leaps(suspect.time, around);
        self.pass(if is_wild { suspect.into_wild() } else { suspect }, out);
        waiting.into_iter().for_each(|item| self.take(item, out));
    }

    fn pass(&mut self, item: Item, out: &mut Vec<Item>) {
        if item.is_event() {
            self.passed = self.passed.with(item.time);
        }
        out.push(item);
    }
}
