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
        let is_spread = shifts::is_spread(shift);
        let (before, after) = match is_spread {
            true => (sd / sample.per_scale, stretch.spread() / sample.per_scale),
            false => stretch.means(),
        };
        Self { is_spread, before, after, since: stretch.since, readings: stretch.readings }
    }

    pub fn aspect(&self) -> &'static str {
        if self.is_spread { "spread" } else { "level" }
    }

    /// Whether the figures go the way of `shift`. Its evidence is of ranks, so they need not.
    pub fn bears_out(&self, shift: Shift) -> bool {
        if shifts::is_up(shift) { self.after > self.before } else { self.after < self.before }
    }

    /// `before` and `after`, with enough digits to tell them apart.
    fn figures(&self) -> [String; 2] {
        let figures = [self.before, self.after];
        let short = figures.map(|figure| rounded(figure).to_string());
        let decimals = (1.0 - libm::log10((self.after - self.before).abs()).floor()).clamp(0.0, 20.0) as usize;
        if short[0] == short[1] { figures.map(|figure| format!("{figure:.decimals$}")) } else { short }
    }

    pub fn fire(&self, field: &str, cx: &mut Cx) {
        let (name, verb) = if self.after > self.before { ("up", "risen") } else { ("down", "fallen") };
        let (aspect, [before, after]) = (self.aspect(), self.figures());
        let span = if self.readings > 1.0 { format!("{} readings", self.readings) } else { "reading".into() };
        let message = format!("The {aspect} of `{field}` has {verb} from {before} to {after} over the last {span}.");
        cx.decide(name, Status::Firing, message);
    }

    pub fn resolve(&self, field: &str, ending: Ending, cx: &mut Cx) {
        let (aspect, [before, after]) = (self.aspect(), self.figures());
        let gone = format!(", which had gone from {before} to {after},");
        let story = match ending {
            Ending::Returned => format!("{gone} has come back."),
            Ending::Swung => format!("{gone} has swung the other way."),
            Ending::Blurred => format!(" went from {before} to {after}, which is now lost in its usual movement."),
            Ending::Accepted => format!(" went from {before} to {after}, and is now taken as normal."),
        };
        cx.decide("resolved", Status::Resolved, format!("The {aspect} of `{field}`{story}"));
    }
}

/// Why an alert resolves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Returned,
    Swung,
    /// The baseline was moving, and by now may have moved further than the shift did.
    Blurred,
    Accepted,
}
