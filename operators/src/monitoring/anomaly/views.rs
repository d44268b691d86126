//! The ways of looking at a stream. Each view is a number that is high when something of its kind is amiss.

use serde::{Deserialize, Serialize};

use super::season::Season;

/// The readings over which a key's usual level, error and step are averaged.
const USUAL: f64 = 256.0;

/// Values are held between these sizes, so that no product overflows and no average decays into subnormals.
const HUGE: f64 = 1e100;
const TINY: f64 = 1e-100;

/// A reading teaches what is usual no more than if it were this many usual errors out.
const WILDEST: f64 = 8.0;

/// The views see it as no further out than this, so that their averages soon get over a corrupt one.
const FURTHEST: f64 = 1000.0;

/// What a view watches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watch {
    /// One reading.
    Reading,
    /// The errors of the last few readings, against what was expected of them.
    Errors,
    /// Steps larger than usual.
    Noise,
    /// Steps smaller than usual.
    Calm,
    /// Repeats of one value.
    Repeats,
}

/// What is fixed about a view.
#[derive(Clone, Copy, Debug)]
pub struct View {
    pub watches: Watch,
    /// Its part of the false alarms.
    pub weight: f64,
    /// Whether its tail is as heavy as the stream's. The others damp single readings.
    pub is_raw: bool,
}

const fn view(watches: Watch, weight: f64, is_raw: bool) -> View {
    View { watches, weight, is_raw }
}

pub const COUNT: usize = 13;

/// In the order of [`Views::see`].
pub const VIEWS: [View; COUNT] = [
    view(Watch::Reading, 0.3, true),
    view(Watch::Reading, 0.3, true),
    view(Watch::Reading, 1.0, true),
    view(Watch::Reading, 0.3, true),
    view(Watch::Reading, 0.3, true),
    view(Watch::Errors, 1.0, true),
    view(Watch::Errors, 1.0, true),
    view(Watch::Errors, 1.0, false),
    view(Watch::Errors, 1.0, false),
    view(Watch::Errors, 9.0, false),
    view(Watch::Noise, 3.0, false),
    view(Watch::Calm, 3.0, false),
    view(Watch::Repeats, 3.0, true),
];

/// The running averages behind the views. An *error* is a reading less what was expected of it, and a *step* is
/// its distance from the reading before.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Views {
    pub value: f64,
    pub previous: f64,
    pub expected: f64,
    /// The latest errors, newest first.
    pub errors: [f64; 3],
    pub repeats: f64,
    pub usual_error: f64,
    pub usual_step: f64,
    /// The smallest step so far, or 1 if that is less: the resolution of counts and of rounded values.
    grain: f64,
    usual_level: f64,
    local_level: f64,
    local_error: f64,
    lasting_local_error: f64,
    burst: f64,
    drift: f64,
    misfit: f64,
    noise: f64,
    recent_step: f64,
    season: Season,
}

impl Views {
    /// `number`, without the offset that keeps the averages normal.
    pub fn shown(number: f64) -> f64 {
        if number.abs() < 1e10 * TINY { 0.0 } else { number }
    }

    /// Whether it expects by the time of day, and no longer by the mean.
    pub fn is_seasonal(&self) -> bool {
        self.season.is_known()
    }

    /// Takes the key's `count`th reading, and gives each view.
    #[inline]
    pub fn see(&mut self, value: f64, nanos: Option<i64>, count: u64) -> [f64; COUNT] {
        let value = value.clamp(-HUGE, HUGE) + TINY;
        if count == 1 {
            (self.value, self.usual_level, self.local_level) = (value, value, value);
            self.grain = if value.abs() <= TINY || value == libm::trunc(value) { 1.0 } else { 0.0 };
        }
        (self.previous, self.value) = (self.value, value);
        let step = (value - self.previous).abs();
        self.repeats = if step == 0.0 { self.repeats + 1.0 } else { 0.0 };
        if step > 0.0 && (step < self.grain || self.grain == 0.0) {
            self.grain = step.min(1.0);
        }
        let blur = self.grain() * 0.25;
        let youth = 1.0 / count as f64;
        let blend = |mean: &mut f64, x: f64, memory: f64| {
            *mean += (x - *mean) * youth.max(1.0 / memory);
            *mean
        };

        self.expected = nanos.and_then(|nanos| self.season.expect(nanos)).unwrap_or(self.usual_level);
        let usual_error = self.usual_error + blur;
        let error = value - self.expected + TINY;
        let error = if count > 32 { error.clamp(-FURTHEST * usual_error, FURTHEST * usual_error) } else { error };
        let [last, before] = [self.errors[0], self.errors[1]];
        self.errors = [error, last, before];
        let burst = blend(&mut self.burst, error.max(last).min(error.min(last).max(before)), 4.0);
        let drift = blend(&mut self.drift, (error / usual_error).clamp(-3.0, 3.0), 16.0);
        let misfit = blend(&mut self.misfit, error.abs().sqrt(), 16.0);

        let seen = self.expected + error;
        let local_error = seen - self.local_level;
        let jolt = local_error / (self.local_error + 0.3 * self.lasting_local_error + blur);
        blend(&mut self.local_level, seen, 16.0);
        blend(&mut self.local_error, local_error.abs() + TINY, 32.0);
        blend(&mut self.lasting_local_error, local_error.abs() + TINY, 1000.0);

        let usual_step = self.usual_step + blur;
        let relative_step = (step + TINY) / usual_step;
        let noise = blend(&mut self.noise, relative_step.min(3.0), 16.0);
        let tamed_step = if count > 32 { step.min(WILDEST * usual_step) } else { step } + TINY;
        let recent_step = blend(&mut self.recent_step, tamed_step, 8.0);
        // A fourth root spreads small ratios out much as a logarithm would.
        let calm = -((recent_step + blur) / usual_step + 0.02).sqrt().sqrt();
        blend(&mut self.usual_step, tamed_step, USUAL);

        let tamed = if count > 32 { error.clamp(-WILDEST * usual_error, WILDEST * usual_error) } else { error };
        blend(&mut self.usual_error, tamed.abs(), USUAL);
        blend(&mut self.usual_level, self.expected + tamed, USUAL);
        [value, -value, step, jolt, -jolt, burst, -burst, drift, -drift, misfit, noise, calm, self.repeats]
    }

    /// Lets the latest reading teach what is usual at its time of day.
    #[inline]
    pub fn learn_season(&mut self) {
        let limit = if self.is_seasonal() { WILDEST * (self.usual_error + self.grain()) } else { HUGE };
        self.season.learn(self.expected + self.errors[0].clamp(-limit, limit));
    }

    /// About how far one grain moves each view.
    pub fn grains(&self) -> [f64; COUNT] {
        let grain = self.grain();
        let [local, error, step] =
            [self.lasting_local_error, self.usual_error, self.usual_step].map(|usual| grain / (usual + 0.25 * grain));
        let (burst, drift, misfit) = (grain / 4.0, error / 16.0, grain.sqrt() / 16.0);
        [grain, grain, grain, local, local, burst, burst, drift, drift, misfit, step / 16.0, step / 128.0, 3.0]
    }

    /// Never finer than rounding errors.
    #[inline]
    fn grain(&self) -> f64 {
        self.grain.max(1e-12 * self.usual_level.abs()).max(1e10 * TINY)
    }
}
