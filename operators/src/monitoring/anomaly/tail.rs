//! How rare a view's value is, judged by that view's own highest peaks.

use serde::{Deserialize, Serialize};

/// The fit uses this many peaks. A few more are kept, to take the place of those that grow too old.
pub const FITTED: usize = 12;
const KEPT: usize = 16;

/// The prior counts for this many gaps between peaks.
const PRIOR_GAPS: usize = 4;
const GAPS: usize = FITTED - 1 + PRIOR_GAPS;

/// So many of the highest peaks may be incidents, whose gaps count for at most `WIDEST_GAP` usual ones.
const SUSPECTS: usize = 2;
const WIDEST_GAP: f64 = 3.0;

/// The bounds on the prior scale of an unknown tail, as shares of its reach. The upper suits a power law of index 3.
const LIGHTEST: f64 = 0.06;
const HEAVIEST: f64 = 0.3;

/// Beyond its peaks, a light tail's scale shrinks to about this share of what it is among them.
const NARROWING: f64 = 0.8;

/// This share of the width above the bar, a value is some 500 times as rare, and the peaks say no more of it.
const KNEE: f64 = 0.5;

/// What is known beforehand of a view's tail.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// The view averages bounded numbers.
    Light,
    /// It may be as heavy as the stream's.
    Unknown,
}

/// What a fit assumes, beside the peaks.
#[derive(Clone, Copy, Debug)]
pub struct Prior {
    /// The view's mean.
    pub centre: f64,
    pub shape: Shape,
    /// The least scale, which keeps one step of a coarse value from seeming a leap.
    pub least: f64,
    /// Until it is about this old, a tail that looks heavy is judged with more caution.
    pub youth: f64,
}

/// The highest peaks of one view, and the tail fitted to them. Its times count the key's readings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tail {
    born: u64,
    count: u8,
    /// Whether the fit is of the present peaks. Most are replaced before a value needs one.
    is_fitted: bool,
    /// The lowest fitted peak, and its height above the centre.
    bar: f64,
    reach: f64,
    /// The sum of the gaps, which estimates `GAPS` times the tail's scale.
    width: f64,
    oldest: u64,
    /// Highest first, with the low bits of their times.
    peaks: [f64; KEPT],
    times: [u32; KEPT],
}

impl Tail {
    pub fn new(now: u64) -> Self {
        Self { born: now, ..Self::default() }
    }

    #[inline]
    pub fn age(&self, now: u64) -> u64 {
        now - self.born
    }

    /// A peak no higher than this is not worth keeping. Spares matter only once peaks near the end of `memory`.
    #[inline]
    pub fn floor(&self, now: u64, memory: u64) -> f64 {
        let wanted = if self.age(now) < memory / 4 { FITTED } else { KEPT };
        if usize::from(self.count) < wanted { f64::MIN } else { self.peaks[wanted - 1] }
    }

    /// A value no higher than this is not worth judging, as it is below the bar or comes once in `common` readings.
    #[inline]
    pub fn gate(&self, now: u64, common: f64) -> f64 {
        let rank = ((self.age(now) as f64 / common) as usize).clamp(2, FITTED);
        if usize::from(self.count) < FITTED { f64::MAX } else { self.peaks[rank - 1] }
    }

    /// The readings expected between episodes that reach `value`, which is above the gate.
    #[inline]
    pub fn rarity(&mut self, value: f64, now: u64, prior: impl FnOnce() -> Prior) -> f64 {
        if !self.is_fitted {
            self.fit(now, prior());
        }
        // On a trend the peaks are all recent, and only the time that they span is evidence.
        let span = ((now - self.oldest) as f64 * (1.0 + 1.0 / FITTED as f64)).min(self.age(now) as f64);
        // The predictive law of an exponential tail whose scale is unknown: few peaks make it cautious, not wrong.
        let (excess, knee) = (value - self.bar, KNEE * self.width);
        let rarity = span * (1.0 / FITTED as f64) * power(1.0 + excess.min(knee) / self.width, GAPS);
        if excess <= knee {
            return rarity;
        }
        // Hill's index, pushed away from the middle, as a tail is seldom between light and heavy.
        let index = (2.0 * GAPS as f64 * self.reach / self.width - 3.5) as usize;
        rarity * power(((self.reach + excess) / (self.reach + knee)).min(1e18), index.clamp(2, GAPS))
    }

    /// Takes an episode's peak, in place of the lowest if there is no room.
    #[inline]
    pub fn keep(&mut self, peak: f64, now: u64) {
        let mut place = usize::from(self.count).min(KEPT - 1);
        self.count = place as u8 + 1;
        while place > 0 && self.peaks[place - 1] <= peak {
            (self.peaks[place], self.times[place]) = (self.peaks[place - 1], self.times[place - 1]);
            place -= 1;
        }
        (self.peaks[place], self.times[place], self.is_fitted) = (peak, now as u32, false);
    }

    /// Drops the peaks older than `memory`.
    pub fn forget(&mut self, now: u64, memory: u64) {
        self.is_fitted = false;
        if self.age(now) <= memory {
            return;
        }
        let (count, ages) = (usize::from(std::mem::take(&mut self.count)), self.ages(now));
        for place in (0..count.min(KEPT)).filter(|place| u64::from(ages[*place]) <= memory) {
            let kept = usize::from(self.count);
            (self.peaks[kept], self.times[kept]) = (self.peaks[place], self.times[place]);
            self.count += 1;
        }
    }

    fn ages(&self, now: u64) -> [u32; KEPT] {
        self.times.map(|time| (now as u32).wrapping_sub(time))
    }

    fn fit(&mut self, now: u64, prior: Prior) {
        self.is_fitted = true;
        self.oldest = now.saturating_sub(self.ages(now).into_iter().take(FITTED).max().unwrap_or(0).into());
        self.bar = self.peaks[FITTED - 1];
        self.reach = (self.bar - prior.centre).max(0.0);
        let scale = self.prior_scale(self.age(now) as f64, prior).max(prior.least);
        self.width = scale * PRIOR_GAPS as f64;
        // In an exponential tail, each gap times its rank is an independent draw of the tail's scale.
        for rank in (1..FITTED).rev() {
            let gap = rank as f64 * (self.peaks[rank - 1] - self.peaks[rank]);
            // A tie only shows that the values are coarse.
            let gap = if gap == 0.0 { scale } else { gap };
            self.width += if rank <= SUSPECTS { gap.min(WIDEST_GAP * self.width / (GAPS - rank) as f64) } else { gap };
        }
        if let Shape::Light = prior.shape {
            self.width *= NARROWING;
        }
    }

    /// Both kinds are wider early on, when the highest peaks are not yet far out in the tail.
    fn prior_scale(&self, age: f64, prior: Prior) -> f64 {
        match prior.shape {
            Shape::Light => 0.2 * self.reach / libm::log(age / FITTED as f64).max(1.0),
            Shape::Unknown => {
                let seen = self.peaks[..FITTED].iter().map(|peak| peak - self.bar).sum::<f64>() / (FITTED - 1) as f64;
                let heaviest = HEAVIEST * self.reach;
                let heaviness = if seen < heaviest { seen / heaviest } else { 1.0 };
                let caution = (prior.youth / age).min(1.0) * heaviness * heaviness;
                seen.max(LIGHTEST * self.reach).min(heaviest) * (1.0 + caution)
            }
        }
    }
}

/// Unlike `powi`, the same on every processor. The exponent is below 16.
#[inline]
fn power(base: f64, exponent: usize) -> f64 {
    let (mut product, mut square) = (1.0, base);
    for bit in 0..4 {
        product *= if exponent >> bit & 1 == 1 { square } else { 1.0 };
        square *= square;
    }
    product
}
