//! What a key usually reads at this time of the day and of the week.

use serde::{Deserialize, Serialize};

const SLOT_NANOS: i64 = 1800 * 1_000_000_000;
const DAY_SLOTS: usize = 48;
const WEEK_SLOTS: usize = 7 * DAY_SLOTS;

/// A slot remembers about this many days, or weeks.
const VISITS: u8 = 4;

/// The readings over which the week is judged against the day.
const TRUST_MEMORY: f64 = 2000.0;

/// The mean reading in each half hour of the day and of the week, in UTC.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Season {
    /// The present half hour, counted from 1970.
    slot: i64,
    slot_mean: f64,
    slot_readings: f64,
    /// Whether a half hour has come round again.
    is_known: bool,
    /// What the day expects of this half hour, and what the week would add.
    daily: f64,
    weekly: f64,
    /// The regression of the day's errors on what the week would add.
    covariance: f64,
    variance: f64,
    trust_in_week: f64,
    /// The day's slots, then the week's; empty until the first half hour ends.
    means: Vec<f64>,
    visits: Vec<u8>,
}

impl Season {
    pub fn is_known(&self) -> bool {
        self.is_known
    }

    /// Moves to the time `nanos`, and gives what is expected then.
    #[inline]
    pub fn expect(&mut self, nanos: i64) -> Option<f64> {
        let slot = nanos.div_euclid(SLOT_NANOS);
        // A reading that is a little late counts towards the present half hour.
        if slot != self.slot && slot != self.slot - 1 {
            self.turn(slot);
        }
        self.is_known.then_some(self.daily + self.trust_in_week * self.weekly)
    }

    #[inline]
    pub fn learn(&mut self, value: f64) {
        self.slot_readings += 1.0;
        self.slot_mean += (value - self.slot_mean) / self.slot_readings;
    }

    #[cold]
    fn turn(&mut self, slot: i64) {
        if self.slot_readings == 0.0 && self.means.is_empty() {
            self.slot = slot;
            return;
        }
        self.means.resize(DAY_SLOTS + WEEK_SLOTS, 0.0);
        self.visits.resize(DAY_SLOTS + WEEK_SLOTS, 0);
        if self.slot_readings > 0.0 {
            self.judge_week();
            for place in places(self.slot) {
                self.visits[place] = self.visits[place].min(VISITS - 1) + 1;
                self.means[place] += (self.slot_mean - self.means[place]) / f64::from(self.visits[place]);
            }
        }
        (self.slot, self.slot_mean, self.slot_readings) = (slot, 0.0, 0.0);
        let [daily, weekly] = places(slot).map(|place| (self.visits[place] > 0).then_some(self.means[place]));
        // A half hour that has never had a reading is expected to be like the one before.
        if let Some(daily) = daily {
            (self.is_known, self.daily, self.weekly) = (true, daily, weekly.map_or(0.0, |weekly| weekly - daily));
        }
    }

    /// The week counts for as much as it has lately improved on the day.
    fn judge_week(&mut self) {
        if self.weekly == 0.0 {
            return;
        }
        let rate = (self.slot_readings / TRUST_MEMORY).min(1.0 / WEEK_SLOTS as f64);
        self.covariance += rate * (self.weekly * (self.slot_mean - self.daily) - self.covariance);
        self.variance += rate * (self.weekly * self.weekly - self.variance);
        if self.variance > 0.0 {
            self.trust_in_week = (self.covariance / self.variance).clamp(0.0, 1.0);
        }
    }
}

fn places(slot: i64) -> [usize; 2] {
    let of_week = slot.rem_euclid(WEEK_SLOTS as i64) as usize;
    [of_week % DAY_SLOTS, DAY_SLOTS + of_week]
}
