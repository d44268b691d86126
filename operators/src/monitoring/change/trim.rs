//! Corrects a key's scores by its own record.
//!
//! No forecast is perfect, so ranks stay a little correlated and theory's rate of false alarms is off. Scores of
//! one in a few hundred are common enough to count, and a real incident counts only once. The correction is
//! Robbins and Monro's, "A Stochastic Approximation Method", Annals of Mathematical Statistics 22(3) (1951).

use serde::{Deserialize, Serialize};

/// The readings between the near misses that are counted, and the natural logarithm of that.
pub const INTERVAL: f64 = 403.0;
pub const NEAR: f64 = 6.0;

/// A near miss is over once the score has fallen this far, or after so many readings.
const CLEAR: f64 = 3.5;
const LONGEST_MISS: u8 = 250;

/// Theory is trusted as much as so many near misses, and the correction remembers so many.
const TRUST: f64 = 12.0;
const MEMORY: f64 = 100.0;

/// Each alert about the spread multiplies the evidence that the next needs by this, up to a limit.
const WARINESS: f64 = 1.6;
const MOST_WARINESS: f64 = 20.0;

/// The share of the false alarms at which alerts about the spread leave that factor where it is.
const SPREAD_SHARE: f64 = 0.3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trim {
    /// What is added to a score of [`NEAR`].
    offset: f64,
    readings: u32,
    /// The readings left of the present near miss.
    near_for: u8,
    /// How much more evidence than theory's a shift of spread needs, as a share of that. Many streams have calm
    /// and wild spells as a matter of course.
    doubt_of_spread: f64,
}

impl Trim {
    /// Corrects `score`, the natural logarithm of a number of readings.
    ///
    /// Correlation errs in proportion to the score, and coarse readings by a fixed amount. Where either may be
    /// the cause, the lesser score is taken.
    #[inline(always)]
    pub fn correct(&self, score: f64, is_flat: bool, is_spread: bool) -> f64 {
        let reach = score * (1.0 / NEAR);
        let score = score + self.offset * if is_flat && self.offset > 0.0 { reach.min(1.0) } else { reach };
        if is_spread { score / (1.0 + self.doubt_of_spread) } else { score }
    }

    /// Counts a corrected score of a key that has `readings` between false alarms.
    #[inline(always)]
    pub fn count(&mut self, score: f64, readings: f64) {
        if self.doubt_of_spread > 0.0 {
            let forgiven = (1.0 + self.doubt_of_spread) * (1.0 - 1.0 / WARINESS) * SPREAD_SHARE / readings;
            self.doubt_of_spread = (self.doubt_of_spread - forgiven).max(0.0);
        }
        // Alarms that are more frequent would cut the near misses short.
        if readings < INTERVAL {
            return;
        }
        self.readings = self.readings.saturating_add(1);
        let is_new_miss = score >= NEAR && self.near_for == 0;
        self.near_for =
            if is_new_miss { LONGEST_MISS } else { self.near_for.saturating_sub(1) * u8::from(score >= CLEAR) };
        let gain = 1.0 / (TRUST + f64::from(self.readings) * (1.0 / INTERVAL)).min(MEMORY);
        self.offset = (self.offset + gain * (1.0 / INTERVAL - f64::from(is_new_miss))).clamp(-4.5, 3.0);
    }

    pub fn count_alert_of_spread(&mut self) {
        self.doubt_of_spread = ((1.0 + self.doubt_of_spread) * WARINESS).min(MOST_WARINESS) - 1.0;
    }
}
