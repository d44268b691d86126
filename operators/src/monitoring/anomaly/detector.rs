//! Turns a key's views into one score.

use serde::{Deserialize, Serialize};

use super::tail::{Prior, Tail, WARM_UP};
use super::views::{COUNT, VIEWS, Views, Watch};

/// No tail's scale is taken to be less than this share of what one grain does to its view.
const GRAIN_SHARE: f64 = 0.24;

/// Times the sum of the views' weights, this is 1.2. The views overlap and their fits are cautious, so that at 1
/// simulated streams raise too few false alarms.
const GAIN: f64 = 0.063;

/// The memory of peaks, the length of an episode and a tail's youth, in intervals between false alarms.
const MEMORY: f64 = 10.0;
const EPISODE: f64 = 0.024;
const YOUTH: f64 = 0.1;

/// A shorter interval than this shortens none of them.
const SHORTEST_INTERVAL: f64 = 2000.0;

/// Old peaks are sought once in so many readings.
const SWEEP: u64 = 256;

const HIGHEST_SCORE: f64 = 1e20;

/// The views of one key, and the tail of each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detector {
    pub count: u64,
    /// The readings expected between scores as high as the latest; at least 1.
    pub score: f64,
    /// The view that gave most of it.
    leader: u8,
    /// When the next episode ends or sweep is due.
    due: u64,
    /// Each tail's floor, at hand so that an ordinary reading touches no tail.
    floors: [f64; COUNT],
    centres: [f64; COUNT],
    pub views: Views,
    tails: Box<[Tail; COUNT]>,
}

impl Default for Detector {
    fn default() -> Self {
        let (centres, views, tails) = Default::default();
        Self { count: 0, score: 1.0, leader: 0, due: SWEEP, floors: [f64::MIN; COUNT], centres, views, tails }
    }
}

impl Detector {
    pub fn is_warm(&self) -> bool {
        self.count > WARM_UP
    }

    /// What is most amiss.
    pub fn leader(&self) -> Watch {
        VIEWS[usize::from(self.leader) % COUNT].watches
    }

    /// Scores a reading and then learns from it. `interval` is the readings between false alarms.
    #[inline]
    pub fn update(&mut self, value: f64, nanos: Option<i64>, interval: f64) {
        let (was_seasonal, was_constant) = (self.views.is_seasonal(), self.views.repeats == self.count as f64);
        self.count += 1;
        let values = self.views.see(value, nanos, self.count);
        if self.views.is_seasonal() != was_seasonal {
            self.forget_errors();
        }
        let interval = interval.max(SHORTEST_INTERVAL);
        self.score = 1.0;
        if values.iter().zip(&self.floors).fold(false, |any, (value, floor)| any | (value > floor)) {
            self.judge(&values, (EPISODE * interval) as u64);
        }
        // A first change has no peaks to be judged by, only Laplace's rule of succession.
        if was_constant && self.views.repeats == 0.0 && self.is_warm() {
            (self.score, self.leader) = (self.score.max(self.count as f64), 0);
        }
        let rate = 1.0 / (self.count as f64).min(interval);
        for (centre, value) in self.centres.iter_mut().zip(values) {
            *centre += (value - *centre) * rate;
        }
        if self.count >= self.due {
            self.tend(interval);
        }
    }

    fn judge(&mut self, values: &[f64; COUNT], longest_episode: u64) {
        let (mut total, mut most) = (0.0, 0.0);
        for (index, tail) in self.tails.iter_mut().enumerate() {
            if values[index] > self.floors[index] {
                let part = VIEWS[index].weight * tail.rarity(values[index], self.count);
                total += part;
                if part > most {
                    (most, self.leader) = (part, index as u8);
                }
                tail.note(values[index], self.count, longest_episode);
                self.due = self.due.min(tail.ends());
            }
        }
        self.score = (GAIN * total).clamp(1.0, HIGHEST_SCORE);
    }

    /// Ends the episodes that are due, and now and then forgets old peaks.
    fn tend(&mut self, interval: f64) {
        let (memory, youth) = ((MEMORY * interval).min(1e9) as u32, YOUTH * interval);
        let (now, grains) = (self.count, self.views.grains());
        self.due = (now + 1).next_multiple_of(SWEEP);
        for (index, tail) in self.tails.iter_mut().enumerate() {
            if tail.ends() <= now || now.is_multiple_of(SWEEP) {
                let (centre, shape) = (self.centres[index], VIEWS[index].shape);
                tail.tend(now, memory, Prior { centre, shape, least: GRAIN_SHARE * grains[index], youth });
                self.floors[index] = tail.floor();
            }
            self.due = self.due.min(tail.ends());
        }
    }

    /// Errors against the mean say nothing of errors against the time of day.
    #[cold]
    fn forget_errors(&mut self) {
        for index in (0..COUNT).filter(|index| VIEWS[*index].watches == Watch::Errors) {
            (self.tails[index], self.floors[index]) = (Tail::new(self.count - 1), f64::MIN);
        }
    }
}
