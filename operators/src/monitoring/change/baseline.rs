//! The life of a learned baseline: gathered, followed, held during an incident, and resumed or replaced.

use serde::{Deserialize, Serialize};

use super::evidence::{Line, Sample, Stretch};
use super::learned::{Gathering, Learned, MOST_GATHERED, Suspicion};
use super::shifts::Place;

/// So many steps without a reading are an outage. After one, a baseline that moves is learned afresh.
pub const OUTAGE: f64 = 200.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Baseline {
    Gathering(Gathering),
    Learned {
        learned: Box<Learned>,
        /// The readings that are still part of `warmup`.
        warming: u64,
    },
}

impl Default for Baseline {
    fn default() -> Self {
        Self::Gathering(Gathering::default())
    }
}

impl Baseline {
    pub fn of(gathering: &Gathering, warmup: u64) -> Self {
        Self::Learned { learned: Box::new(gathering.learned()), warming: warmup.saturating_sub(MOST_GATHERED) }
    }

    #[inline(always)]
    pub fn learned(&self) -> Option<&Learned> {
        if let Self::Learned { learned, .. } = self { Some(learned) } else { None }
    }

    /// For how many steps it can be trusted without readings.
    #[inline(always)]
    pub fn horizon(&self) -> f64 {
        self.learned().map_or(f64::INFINITY, |learned| learned.forecaster.horizon())
    }

    /// Learns from the reading `x`. Once warm, it gives the reading's place and what was expected of it.
    #[inline(always)]
    pub fn add(&mut self, x: f64, sample: &Sample, warmup: u64, suspicion: Suspicion) -> Option<(Place, Line)> {
        if sample.steps > OUTAGE.max(0.5 * self.horizon()) {
            *self = Self::default();
        }
        match self {
            Self::Gathering(gathering) => {
                if gathering.add(x, sample, warmup) {
                    *self = Self::of(gathering, warmup);
                }
                None
            }
            Self::Learned { learned, warming } => {
                let expected = learned.forecaster.expected(sample.steps);
                let (place, is_warm) = (learned.add(x, sample, suspicion), *warming == 0);
                *warming = warming.saturating_sub(1);
                is_warm.then_some((place, expected))
            }
        }
    }

    /// Goes on from `latest`, which ended an incident of that `stretch`, or afresh if it has been held too long.
    pub fn resume(&mut self, stretch: &Stretch, latest: f64) {
        let is_stale = stretch.readings > self.horizon();
        match self {
            Self::Learned { learned, .. } if !is_stale => {
                learned.forecaster.resume(stretch.expected, latest, stretch.readings)
            }
            _ => *self = Self::default(),
        }
    }
}
