//! Moments of the latest readings, from two stacks, so that nothing is ever subtracted.
//!
//! Tangwongsan, Hirzel and Schneider, "Low-Latency Sliding-Window Aggregation in Worst-Case Constant
//! Time", DEBS (2017), which calls the method Two-Stacks.

use deciban_core::time::Duration;
use serde::{Deserialize, Serialize};

use super::{Span, Statistics, Summary};

/// A summary of the readings within a [`Span`] of the latest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Window {
    /// The older readings, oldest last: the stamp of each, and its summary with all those before it here.
    leaving: Vec<(u64, Summary)>,
    /// The stamps and values of the newer readings, newest last.
    arrived: Vec<(u64, f64)>,
    of_arrived: Summary,
    of_all: Summary,
    /// The latest stamp: nanoseconds elapsed, wrapping around. Only differences have meaning.
    clock: u64,
}

impl Window {
    /// The most readings that a window holds.
    pub const MOST_READINGS: usize = 1_000_000;

    /// Takes in `x`, which came `elapsed` after the previous reading, and drops what is beyond `span`.
    pub fn add(&mut self, x: f64, elapsed: Duration, span: Span) {
        let (capacity, lifetime) = span.limits();
        self.clock = self.clock.wrapping_add(elapsed.0.unsigned_abs());
        while let Some(oldest) = self.oldest_stamp()
            && (self.leaving.len() + self.arrived.len() >= capacity || self.clock.wrapping_sub(oldest) >= lifetime)
        {
            self.drop_oldest();
        }
        self.arrived.push((self.clock, x));
        self.of_arrived.add(x);
        self.of_all = self.leaving.last().map_or(self.of_arrived, |(_, older)| older.merged(&self.of_arrived));
    }

    fn oldest_stamp(&self) -> Option<u64> {
        self.leaving.last().map(|(stamp, _)| *stamp).or_else(|| self.arrived.first().map(|(stamp, _)| *stamp))
    }

    fn drop_oldest(&mut self) {
        if self.leaving.is_empty() {
            let mut newer = Summary::default();
            self.leaving.extend(self.arrived.drain(..).rev().map(|(stamp, x)| {
                newer.add(x);
                (stamp, newer)
            }));
            self.of_arrived = Summary::default();
        }
        self.leaving.pop();
    }
}

impl Statistics for Window {
    fn summary(&self) -> &Summary {
        &self.of_all
    }
}
