//! The evidence for each shift, and where each would have begun.
//!
//! Page, "Continuous Inspection Schemes", Biometrika 41 (1954); Roberts, "A Comparison of Some Control Chart
//! Procedures", Technometrics 8(3) (1966).

use deciban_core::time::Time;
use serde::{Deserialize, Serialize};

use super::shifts::{self, PerShift, SHIFTS, Shift};

/// Far beyond any threshold, and far from overflowing.
const MOST: f64 = 1e100;

/// A level that moves along a line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub level: f64,
    /// The rise in one step, which is the usual time between readings.
    pub slope: f64,
}

/// A reading, less what its season explains.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub value: f64,
    /// The steps since the reading before.
    pub steps: f64,
    /// What the season adds to the level, and the factor by which it narrows the spread.
    pub offset: f64,
    pub per_scale: f64,
}

/// The readings since a shift may have begun, against what was expected of them before.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    pub since: Time,
    /// The baseline as it stood then, carried on to the latest reading.
    pub expected: Line,
    pub readings: f64,
    excess: f64,
    squares: f64,
}

impl Stretch {
    #[inline(always)]
    fn begin(since: Time, expected: Line) -> Self {
        Self { since, expected, readings: 0.0, excess: 0.0, squares: 0.0 }
    }

    /// Carries the baseline on to `sample`, and takes it in.
    #[inline(always)]
    pub fn extend(&mut self, sample: &Sample) {
        self.expected.level += self.expected.slope * sample.steps;
        self.count(sample);
    }

    #[inline(always)]
    fn count(&mut self, sample: &Sample) {
        let excess = sample.value - self.expected.level;
        self.readings += 1.0;
        self.excess += excess;
        self.squares += (excess * sample.per_scale) * (excess * sample.per_scale);
    }

    pub fn mean_excess(&self) -> f64 {
        self.excess / self.readings
    }

    /// The root mean square of the excess.
    pub fn spread(&self) -> f64 {
        (self.squares / self.readings).sqrt()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// The likelihood ratios of every possible beginning, added up: the Shiryaev-Roberts statistics.
    pub sums: PerShift,
    /// The greatest of those ratios: the CUSUM statistics, before taking logarithms.
    pub peaks: PerShift,
    /// The readings behind each peak.
    pub stretches: [Stretch; SHIFTS],
}

impl Default for Evidence {
    fn default() -> Self {
        let stretches = [Stretch::begin(Time::NONE, Line::default()); SHIFTS];
        Self { sums: [0.0; SHIFTS], peaks: [0.0; SHIFTS], stretches }
    }
}

impl Evidence {
    /// Takes in `sample`, read at `time`, of which the baseline `expected` this.
    #[inline(always)]
    pub fn add(&mut self, ratios: &PerShift, sample: &Sample, expected: Line, time: Time) {
        let mut fresh = Stretch::begin(time, expected);
        fresh.count(sample);
        for (stretch, peak) in self.stretches.iter_mut().zip(self.peaks) {
            if peak > 1.0 { stretch.extend(sample) } else { *stretch = fresh }
        }
        for ((sum, peak), ratio) in self.sums.iter_mut().zip(&mut self.peaks).zip(ratios) {
            *sum = ((*sum + 1.0) * ratio).min(MOST);
            *peak = (peak.max(1.0) * ratio).min(MOST);
        }
    }

    /// The shift that is likeliest to have happened.
    pub fn leader(&self) -> Shift {
        shifts::best(|shift| self.sums[shift] * shifts::prior(shift))
    }
}
