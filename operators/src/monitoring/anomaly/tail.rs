//! How rare a view's value is, judged by that view's own highest peaks.

use serde::{Deserialize, Serialize};

/// The fit uses this many peaks. A few more are kept, to take the place of those that grow too old.
const FITTED: usize = 12;
const KEPT: usize = 16;

/// The prior counts for this many gaps between peaks.
const PRIOR_GAPS: usize = 4;

/// So many of the highest peaks may be incidents, whose gaps count for at most `WIDEST_GAP` usual ones.
const SUSPECTS: usize = 2;
const WIDEST_GAP: f64 = 3.0;

/// Nothing is judged by fewer readings.
pub const WARM_UP: u64 = 100;

/// Early on, the highest peaks are not yet far out in the tail, and lie wider apart. At this age, twice as wide.
const YOUTH: f64 = 100.0;

/// What a fit assumes before it has seen the gaps between peaks.
#[derive(Clone, Copy, Debug)]
pub struct Prior {
    /// The view's mean.
    pub centre: f64,
    /// The tail's scale, as a share of the way from the centre to the bar.
    pub share: f64,
    /// Its least scale, which keeps one step of a coarse value from seeming a leap.
    pub least: f64,
}

/// The highest peaks of one view, and an exponential tail fitted to them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tail {
    /// Times are counts of the key's readings.
    born: u64,
    /// The open episode's peak, and the times at which it began and is to end; 0 if none is open.
    peak: f64,
    began: u64,
    ends: u64,
    /// The fit: the lowest of its peaks, the sum of its gaps (0 if there is no fit), and its oldest peak's time.
    bar: f64,
    width: f64,
    oldest: u64,
    count: u8,
    /// Highest first, with the low bits of their times.
    peaks: [f64; KEPT],
    times: [u32; KEPT],
}

impl Tail {
    pub fn new(now: u64) -> Self {
        Self { born: now, ..Self::default() }
    }

    /// A value no higher than this is of no interest.
    pub fn floor(&self) -> f64 {
        if usize::from(self.count) < KEPT { f64::MIN } else { self.peaks[KEPT - 1] }
    }

    /// When [`Tail::close`] is due.
    pub fn ends(&self) -> u64 {
        if self.ends == 0 { u64::MAX } else { self.ends }
    }

    /// The readings expected between episodes that reach `value`; 0 for one below the bar.
    ///
    /// This is the predictive distribution of an exponential tail whose scale is unknown, so few peaks make it
    /// cautious, not wrong.
    #[inline]
    pub fn rarity(&self, value: f64, now: u64) -> f64 {
        let age = now - self.born;
        if value <= self.bar || self.width == 0.0 || age <= WARM_UP {
            return 0.0;
        }
        // On a trend the peaks are all recent, and only the time that they span is evidence.
        let span = ((now - self.oldest) as f64 * (1.0 + 1.0 / FITTED as f64)).min(age as f64);
        let base = (1.0 + (value - self.bar) / self.width).min(1e6);
        (0..FITTED - 1 + PRIOR_GAPS).fold(span / FITTED as f64, |rarity, _| rarity * base)
    }

    /// Takes a value above the floor. Those that come close together are one episode, with one peak.
    #[inline]
    pub fn note(&mut self, value: f64, now: u64, longest_episode: u64) {
        let length = ((now - self.born) / 32).min(longest_episode).max(8);
        if self.ends == 0 {
            (self.peak, self.began, self.ends) = (value, now, now + length);
        } else if value > self.bar && self.width > 0.0 {
            self.ends = self.ends.max((now + length / 2).min(self.began + 2 * length));
        }
        self.peak = self.peak.max(value);
    }

    /// Ends the episode, forgets the peaks older than `memory`, and fits the rest.
    pub fn close(&mut self, now: u64, memory: u32, prior: Prior) {
        self.ends = 0;
        let count = usize::from(self.count).min(KEPT);
        let place = self.peaks[..count].partition_point(|peak| *peak > self.peak).min(KEPT - 1);
        self.peaks.copy_within(place..KEPT - 1, place + 1);
        self.times.copy_within(place..KEPT - 1, place + 1);
        (self.peaks[place], self.times[place], self.count) = (self.peak, now as u32, KEPT.min(count + 1) as u8);
        self.forget(now, memory, prior);
    }

    /// Forgets the peaks older than `memory`, and fits the rest.
    pub fn forget(&mut self, now: u64, memory: u32, prior: Prior) {
        let mut kept = 0;
        for place in 0..usize::from(self.count).min(KEPT) {
            if (now as u32).wrapping_sub(self.times[place]) <= memory {
                (self.peaks[kept], self.times[kept]) = (self.peaks[place], self.times[place]);
                kept += 1;
            }
        }
        self.count = kept as u8;
        if kept >= FITTED {
            self.fit(now, prior);
        }
    }

    fn fit(&mut self, now: u64, prior: Prior) {
        let ages = self.times[..FITTED].iter().map(|time| (now as u32).wrapping_sub(*time));
        self.oldest = now.saturating_sub(ages.max().unwrap_or(0).into());
        self.bar = self.peaks[FITTED - 1];
        let reach = (self.bar - prior.centre).max(0.0);
        let scale = (prior.share * reach * (1.0 + YOUTH / (now - self.born) as f64)).max(prior.least);
        let (mut width, mut gaps) = (scale * PRIOR_GAPS as f64, PRIOR_GAPS as f64);
        // In an exponential tail, each gap times its rank is an independent draw of the tail's scale.
        for rank in (1..FITTED).rev() {
            let gap = rank as f64 * (self.peaks[rank - 1] - self.peaks[rank]);
            // A tie only shows that the values are coarse.
            let gap = if gap == 0.0 { scale } else { gap };
            width += if rank <= SUSPECTS { gap.min(WIDEST_GAP * width / gaps) } else { gap };
            gaps += 1.0;
        }
        self.width = width;
    }
}
