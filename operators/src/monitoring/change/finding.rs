//! What is said of a shift.

use deciban_core::operator::{Cx, Status};
use deciban_core::time::Time;
use deciban_core::value::rounded;
use serde::{Deserialize, Serialize};

use super::evidence::{Sample, Stretch};
use super::shifts::{self, Shift};

/// The latest shift, in the units of the readings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub is_spread: bool,
    pub before: f64,
    pub after: f64,
    pub since: Time,
    pub readings: f64,
}

impl Finding {
    /// Describes `stretch`, which ends with `sample`, against a baseline whose standard deviation is `sd`.
    pub fn of(shift: Shift, stretch: &Stretch, sample: &Sample, sd: f64) -> Self {
        let (is_spread, level) = (shifts::is_spread(shift), stretch.expected.level + sample.offset);
        let (before, after) = match is_spread {
            true => (sd / sample.per_scale, stretch.spread() / sample.per_scale),
            false => (level, level + stretch.mean_excess()),
        };
        Self { is_spread, before, after, since: stretch.since, readings: stretch.readings }
    }

    pub fn aspect(&self) -> &'static str {
        if self.is_spread { "spread" } else { "level" }
    }

    pub fn fire(&self, field: &str, is_up: bool, cx: &mut Cx) {
        let (name, verb) = if is_up { ("up", "risen") } else { ("down", "fallen") };
        let (aspect, before, after) = (self.aspect(), rounded(self.before), rounded(self.after));
        let span = if self.readings > 1.0 { format!("{} readings", self.readings) } else { "reading".into() };
        let message = format!("The {aspect} of `{field}` has {verb} from {before} to {after} over the last {span}.");
        cx.decide(name, Status::Firing, message);
    }

    pub fn resolve_as_returned(&self, field: &str, cx: &mut Cx) {
        let (aspect, before, after) = (self.aspect(), rounded(self.before), rounded(self.after));
        let message = format!("The {aspect} of `{field}`, which had gone from {before} to {after}, has come back.");
        cx.decide("resolved", Status::Resolved, message);
    }

    pub fn resolve_as_accepted(&self, field: &str, cx: &mut Cx) {
        let (aspect, before, after) = (self.aspect(), rounded(self.before), rounded(self.after));
        let message = format!("The {aspect} of `{field}` went from {before} to {after}, and is now taken as normal.");
        cx.decide("resolved", Status::Resolved, message);
    }
}
