//! What a key usually reads at this time of the day and of the week.

use serde::{Deserialize, Serialize};

const SLOT_NANOS: i64 = 1800 * 1_000_000_000;
const DAY_SLOTS: usize = 48;
const WEEK_SLOTS: usize = 7 * DAY_SLOTS;

/// A slot remembers about this many days, or weeks.
const VISITS: u8 = 4;

/// A half hour teaches no more than if it were this many usual misses out. Otherwise an incident would raise a
/// second alert by not coming back the next day.
const WILDEST: f64 = 3.0;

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
    /// The week counts for as much as it has lately improved on the day: the slope of the day's misses on `weekly`.
    trust_in_week: f64,
    covariance: f64,
    variance: f64,
    /// The mean distance of a half hour from what was expected, and how many it averages.
    usual_miss: f64,
    misses: f64,
    /// The day's slots, then the week's, less `origin` so that half the digits will do. Empty at first.
    origin: f64,
    means: Vec<f32>,
    visits: Vec<u8>,
}

impl Season {
    pub fn is_known(&self) -> bool {
        self.is_known
    }

    /// Moves to the time `nanos`, and gives what is expected then.
    #[inline]
    pub fn expect(&mut self, nanos: i64) -> Option<f64> {
        // A reading that is a little late counts towards the present half hour.
        if !(-SLOT_NANOS..SLOT_NANOS).contains(&nanos.wrapping_sub(self.slot.wrapping_mul(SLOT_NANOS))) {
            self.turn(nanos.div_euclid(SLOT_NANOS));
        }
        self.expected()
    }

    #[inline]
    pub fn learn(&mut self, value: f64) {
        self.slot_readings += 1.0;
        self.slot_mean += (value - self.slot_mean) * (1.0 / self.slot_readings);
    }

    #[inline]
    fn expected(&self) -> Option<f64> {
        self.is_known.then_some(self.daily + self.trust_in_week * self.weekly)
    }

    fn turn(&mut self, slot: i64) {
        if self.slot_readings > 0.0 {
            let mean = self.expected().map_or(self.slot_mean, |expected| self.judge(expected));
            self.file(mean);
        }
        (self.slot, self.slot_mean, self.slot_readings) = (slot, 0.0, 0.0);
        let [daily, weekly] = places(slot).map(|place| self.mean_at(place));
        // A half hour that has never had a reading is expected to be like the one before.
        if let Some(daily) = daily {
            (self.is_known, self.daily, self.weekly) = (true, daily, weekly.map_or(0.0, |weekly| weekly - daily));
        }
    }

    /// Learns from how far the half hour missed, and gives its mean, tamed.
    fn judge(&mut self, expected: f64) -> f64 {
        const RATE: f64 = 1.0 / WEEK_SLOTS as f64;
        if self.weekly != 0.0 {
            self.covariance += RATE * (self.weekly * (self.slot_mean - self.daily) - self.covariance);
            self.variance += RATE * (self.weekly * self.weekly - self.variance);
        }
        if self.variance > 0.0 {
            self.trust_in_week = (self.covariance / self.variance).clamp(0.0, 1.0);
        }
        let miss = self.slot_mean - expected;
        self.misses = (self.misses + 1.0).min(WEEK_SLOTS as f64);
        self.usual_miss += (miss.abs() - self.usual_miss) / self.misses;
        expected + miss.abs().min(WILDEST * self.usual_miss).copysign(miss)
    }

    fn file(&mut self, mean: f64) {
        if self.means.is_empty() {
            self.origin = mean;
        }
        self.means.resize(DAY_SLOTS + WEEK_SLOTS, 0.0);
        self.visits.resize(DAY_SLOTS + WEEK_SLOTS, 0);
        let mean = (mean - self.origin).clamp(-1e38, 1e38) as f32;
        for place in places(self.slot) {
            self.visits[place] = self.visits[place].min(VISITS - 1) + 1;
            self.means[place] += (mean - self.means[place]) / f32::from(self.visits[place]);
        }
    }

    fn mean_at(&self, place: usize) -> Option<f64> {
        self.visits.get(place).filter(|visits| **visits > 0)?;
        Some(self.origin + f64::from(*self.means.get(place)?))
    }
}

fn places(slot: i64) -> [usize; 2] {
    let of_week = slot.rem_euclid(WEEK_SLOTS as i64) as usize;
    [of_week % DAY_SLOTS, DAY_SLOTS + of_week]
}
