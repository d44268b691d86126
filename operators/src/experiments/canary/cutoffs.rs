//! Turning quantiles of latency into counts: the requests that are slower than a cut-off.

use serde::{Deserialize, Serialize};

use super::Tolerance;

/// A quantile is first estimated from at least this many latencies, and this many above it.
const LEAST_SAMPLE: usize = 100;
const LEAST_ABOVE: f64 = 5.0;

/// The sample grows to at least this many, and this many above the highest quantile.
const FULL_SAMPLE: usize = 1000;
const FULL_ABOVE: f64 = 40.0;

/// One quantile of the control's recent latencies.
///
/// Latencies that were rounded are taken to lie evenly over their step. A quantile would otherwise jump by a
/// whole step, which may be more than the tolerance, for a change however small.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Cutoff {
    /// The latency that holds the quantile.
    at: f64,
    /// How far a latency equal to it counts as slow, so that just the right share of the control's do.
    tie: f64,
    /// What latencies are rounded to; 0 if they show no sign of that.
    step: f64,
    /// How much slower the tolerance allows the treatment to be.
    allowed: f64,
}

impl Cutoff {
    fn of(sample: &mut [f64], quantile: f64, tolerance: Tolerance) -> Option<Self> {
        let slower = (1.0 - quantile) * sample.len() as f64;
        if sample.len() < LEAST_SAMPLE || slower < LEAST_ABOVE {
            return None;
        }
        let rank = (sample.len() - 1).saturating_sub(slower as usize);
        let at = *sample.select_nth_unstable_by(rank, f64::total_cmp).1;
        let above = sample.iter().filter(|latency| **latency > at).count() as f64;
        let equal = sample.iter().filter(|latency| **latency == at).count() as f64;
        let tie = (slower - above) / equal;

        let gaps = sample.iter().map(|latency| (latency - at).abs()).filter(|gap| *gap > 0.0);
        let gap = if equal > 1.0 { gaps.reduce(f64::min) } else { None };
        let step = gap.filter(|gap| *gap <= at || at == 0.0).unwrap_or(0.0);
        let level = (at + step * (0.5 - tie)).max(0.5 * step).min(f64::MAX);
        // A latency that meets the limit but for the last digits is within it.
        let allowed = (level * (tolerance.relative + 1e-12) + tolerance.absolute * (1.0 + 1e-12)).min(f64::MAX);
        Some(Self { at, tie, step, allowed })
    }

    /// How far a request of `arm` counts as slow. The treatment has more of those than the control if, and
    /// only if, its quantile is higher than is allowed.
    #[inline]
    pub fn hit(&self, arm: usize, latency: f64) -> f64 {
        let excess = latency - self.at - if arm == 0 { 0.0 } else { self.allowed };
        match excess {
            _ if self.step > 0.0 => (self.tie + excess / self.step).clamp(0.0, 1.0),
            0.0 if arm == 0 => self.tie,
            _ => f64::from(excess > 0.0),
        }
    }
}

/// The control's latest latencies. A sketch will not do, as ties must be told exactly.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Sample {
    latencies: Vec<f64>,
    /// Where the next goes, once it is full.
    oldest: usize,
    /// How many more it takes before the cut-offs are estimated again.
    awaited: usize,
}

impl Sample {
    /// How many latencies to keep for `quantiles`, which rise.
    pub fn room_for(quantiles: &[f64]) -> usize {
        quantiles.last().map_or(0, |highest| (FULL_ABOVE / (1.0 - highest)).round() as usize).max(FULL_SAMPLE)
    }

    #[inline]
    pub fn add(&mut self, latency: f64, room: usize) {
        self.awaited = self.awaited.saturating_sub(1);
        if self.latencies.len() < room {
            return self.latencies.push(latency);
        }
        self.latencies[self.oldest] = latency;
        self.oldest = if self.oldest + 1 < room { self.oldest + 1 } else { 0 };
    }

    /// The cut-off of each quantile, if enough latencies have come since they were last given.
    pub fn renewed(&mut self, quantiles: &[f64], tolerance: Tolerance) -> Option<Vec<Option<Cutoff>>> {
        if self.awaited > 0 || self.latencies.len() < LEAST_SAMPLE {
            return None;
        }
        let mut sample = self.latencies.clone();
        self.awaited = sample.len() / 2;
        Some(quantiles.iter().map(|quantile| Cutoff::of(&mut sample, *quantile, tolerance)).collect())
    }
}
