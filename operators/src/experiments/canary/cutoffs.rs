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
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Cutoff {
    at: f64,
    /// How far a latency equal to it counts as slower, so that just the right share of the control's do.
    tie: f64,
    /// The most that the tolerance allows the treatment.
    limit: f64,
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
        // A latency that meets the limit but for rounding is within it.
        let limit = (tolerance.limit(at) * (1.0 + 1e-12)).min(f64::MAX);
        Some(Self { at, tie: (slower - above) / equal, limit })
    }

    /// How far a request of `arm` counts as slow. The treatment has more of those than the control if, and
    /// only if, its quantile is above the limit.
    #[inline]
    pub fn hit(&self, arm: usize, latency: f64) -> f64 {
        match arm {
            0 if latency == self.at => self.tie,
            0 => f64::from(latency > self.at),
            _ => f64::from(latency > self.limit),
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
