//! Corrects a score by how often it comes near an alarm.
//!
//! No forecast is perfect, so ranks stay a little correlated and theory's rate of false alarms is off. Scores of
//! one in a few hundred are common enough to count, and a real incident counts only once. The correction is
//! Robbins and Monro's, "A Stochastic Approximation Method", Annals of Mathematical Statistics 22(3) (1951).

use serde::{Deserialize, Serialize};

/// The readings between the near misses that are counted, and the natural logarithm of that.
pub const INTERVAL: f64 = 403.0;
pub const NEAR: f64 = 6.0;

/// A near miss is over once the score has fallen this far.
const CLEAR: f64 = 3.5;

/// Theory is trusted as much as so many near misses, and the correction remembers so many.
const TRUST: f64 = 12.0;
const MEMORY: f64 = 100.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trim {
    /// What is added to a score of [`NEAR`].
    offset: f64,
    readings: u32,
    is_near: bool,
}

impl Trim {
    /// Corrects `score`, the natural logarithm of a number of readings.
    ///
    /// Correlation errs in proportion to the score, and coarse readings by a fixed amount. Where either may be
    /// the cause, the lesser score is taken.
    #[inline(always)]
    pub fn correct(&self, score: f64, is_flat: bool) -> f64 {
        let reach = score * (1.0 / NEAR);
        score + self.offset * if is_flat && self.offset > 0.0 { reach.min(1.0) } else { reach }
    }

    /// Counts a corrected score.
    #[inline(always)]
    pub fn count(&mut self, score: f64) {
        self.readings = self.readings.saturating_add(1);
        let is_new_miss = score >= NEAR && !self.is_near;
        self.is_near = score >= if self.is_near { CLEAR } else { NEAR };
        let gain = 1.0 / (TRUST + f64::from(self.readings) * (1.0 / INTERVAL)).min(MEMORY);
        self.offset = (self.offset + gain * (1.0 / INTERVAL - f64::from(is_new_miss))).clamp(-4.5, 2.5);
    }
}
