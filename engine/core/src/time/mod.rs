//! Instants and durations, in integer nanoseconds.

mod calendar;
mod decimal;
mod duration;
mod form;
mod pattern;
mod read;
mod rfc3339;

pub(crate) use calendar::zone_named;
pub(crate) use decimal::Decimal;
pub use duration::Duration;
pub use form::{TimeForm, TimeUnit};
pub use read::TimeReader;
use serde::{Deserialize, Serialize};

/// The problem with a duration in a pipeline whose events have no time.
pub const NEEDS_TIME: &str = "this needs events that have a time; set `time` on the source to the field that holds it";

/// This many late events in a row show that the stamp before them was the wild one.
pub(crate) const REBASE_AFTER: u8 = 3;

/// An instant: nanoseconds since 1970 in UTC, which reaches from 1678 to 2261.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(pub i64);

impl Time {
    /// Stands for "no time", and is earlier than every time.
    pub const NONE: Self = Self(i64::MIN);

    /// Earlier than every other time.
    pub(crate) const EARLIEST: Self = Self(i64::MIN + 1);

    /// This time, unless it is [`Time::NONE`].
    #[inline]
    pub fn known(self) -> Option<Self> {
        (self != Self::NONE).then_some(self)
    }

    /// The time `duration` later, or the last that there is.
    #[inline]
    pub fn after(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.0))
    }

    /// The time `duration` earlier, or [`Time::NONE`].
    #[inline]
    pub fn before(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration.0))
    }

    /// How long after `earlier` this is.
    #[inline]
    pub fn since(self, earlier: Self) -> Duration {
        Duration(self.0.saturating_sub(earlier.0))
    }
}
