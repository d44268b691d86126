//! A baseline learned from the key's own readings.
//!
//! A reading is ranked, by its surprise, among the latest. Such sequential ranks are uniform and independent
//! whatever the distribution: Barndorff-Nielsen, "On the Limit Behaviour of Extreme Order Statistics", Annals
//! of Mathematical Statistics 34(3) (1963).

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::evidence::{Line, Sample};
use super::forecast::{Forecaster, UNJUDGED};
use super::shifts::{CELLS, Place};

/// The surprises that a reading is ranked among.
const REMEMBERED: usize = CELLS - 1;

/// The most readings that a baseline starts from.
pub const MOST_GATHERED: u64 = 100;

const GRAIN_MEMORY: u16 = 256;

/// A surprise is far beyond all others at so many times the distance from their middle to their edge.
const FAR: f64 = 1.5;

/// How coarse the readings are. Counts and stuck gauges repeat themselves, and the small movements of a forecast
/// must not put such repeats in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Grain {
    latest: f64,
    /// The share of readings that equal the one before.
    repeats: f64,
    /// The mean of the bits of the other changes: near enough, their geometric mean.
    step_bits: i64,
    readings: u16,
    steps: u16,
}

impl Grain {
    #[inline(always)]
    fn add(&mut self, x: f64) {
        let step = (x - std::mem::replace(&mut self.latest, x)).abs();
        if self.readings > 0 {
            self.repeats += (f64::from(step == 0.0) - self.repeats) / f64::from(self.readings);
            if step > 0.0 {
                self.steps = (self.steps + 1).min(GRAIN_MEMORY);
                self.step_bits += ((step.to_bits() as i64 - self.step_bits) as f64 / f64::from(self.steps)) as i64;
            }
        }
        self.readings = (self.readings + 1).min(GRAIN_MEMORY);
    }

    #[inline(always)]
    fn step(&self) -> f64 {
        f64::from_bits(self.step_bits as u64)
    }

    /// Surprises closer than this are tied: about a half, for whole numbers. It also hides rounding, and what is
    /// left of a curve without noise.
    #[inline(always)]
    fn tolerance(&self) -> f64 {
        (1.8 * self.repeats).clamp(0.03, 0.5) * self.step() + 1e-13 * self.latest.abs()
    }
}

/// What the evidence so far suggests. A baseline that learned freely from a shift would hide it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Suspicion {
    #[default]
    None,
    /// The baseline keeps its form.
    Shift,
    /// It learns nothing.
    Jump,
}

/// A run of readings beyond all that came before it, of which the first was far beyond.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leap {
    pub is_up: bool,
    pub readings: u8,
    /// The furthest surprise on that side before the run.
    edge: f64,
}

impl Leap {
    /// 1 for one that goes up, and -1 for one that goes down.
    fn sign(is_up: bool) -> f64 {
        if is_up { 1.0 } else { -1.0 }
    }

    /// The run that `surprise` begins, if it is far beyond all `others`.
    #[cold]
    fn begin(surprise: f64, tolerance: f64, is_up: bool, others: &[i16]) -> Option<Self> {
        let mut others = others.to_vec();
        let (half, sign) = (others.len() / 2, Self::sign(is_up));
        let edge = disorder(*if is_up { others.iter().max() } else { others.iter().min() }?);
        let middle = disorder(*others.select_nth_unstable(half).1);
        let is_far = sign * (surprise - middle) > FAR * sign * (edge - middle) + tolerance;
        is_far.then_some(Self { is_up, readings: 1, edge })
    }

    /// The run with `surprise` added, if that is part of it.
    fn extend(self, surprise: f64, tolerance: f64) -> Option<Self> {
        let is_beyond = Self::sign(self.is_up) * (surprise - self.edge) > tolerance;
        is_beyond.then_some(Self { readings: self.readings.saturating_add(1), ..self })
    }
}

/// The latest readings, from which a baseline can start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gathering {
    grain: Grain,
    /// Each one's value, its steps and its `per_scale`.
    readings: VecDeque<(f64, f32, f32)>,
}

impl Gathering {
    /// Takes in the reading `x`, and says whether there are now `wanted` of them.
    pub fn add(&mut self, x: f64, sample: &Sample, wanted: u64) -> bool {
        let wanted = wanted.min(MOST_GATHERED) as usize;
        self.grain.add(x);
        self.readings.drain(..(self.readings.len() + 1).saturating_sub(wanted));
        self.readings.reserve_exact(wanted - self.readings.len());
        self.readings.push_back((sample.value, sample.steps as f32, sample.per_scale as f32));
        self.readings.len() == wanted
    }

    /// Whether the latest readings are all the same, as when traffic has stopped.
    pub fn is_stuck(&self) -> bool {
        self.grain.repeats > 0.9
    }

    fn samples(&self) -> impl Iterator<Item = Sample> {
        let sample = |&(value, steps, per_scale): &(f64, f32, f32)| Sample {
            value,
            steps: steps.into(),
            offset: 0.0,
            per_scale: per_scale.into(),
        };
        self.readings.iter().map(sample)
    }

    /// Learns from the readings twice: first to choose a tracker, then to find its surprises.
    pub fn learned(&self) -> Learned {
        let first: Vec<Sample> = self.samples().take(UNJUDGED as usize).collect();
        let step = self.grain.step();
        let untaught = Forecaster::new(&first, 8.0 * step);
        let (mut forecaster, mut imitator) = (untaught.clone(), untaught);
        for sample in self.samples() {
            forecaster.learn(&sample);
            if forecaster.is_due_for_review() {
                forecaster.review(step, false);
            }
        }
        forecaster.review(step, false);
        forecaster.drop_anchor();
        let mut surprises = Vec::with_capacity(REMEMBERED);
        for (index, sample) in (0..).zip(self.samples()) {
            imitator.imitate(&forecaster);
            if index >= UNJUDGED {
                surprises.push(order(imitator.surprise(&sample) * sample.per_scale));
            }
            imitator.learn(&sample);
            if imitator.is_due_for_review() {
                imitator.review(step, false);
            }
        }
        Learned { forecaster, grain: self.grain, surprises, oldest: 0, leap: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Learned {
    pub forecaster: Forecaster,
    grain: Grain,
    /// As [`order`] gives them.
    surprises: Vec<i16>,
    oldest: u16,
    pub leap: Option<Leap>,
}

impl Learned {
    /// Ranks the reading `x`, and then learns from it as far as `suspicion` allows.
    #[inline(always)]
    pub fn add(&mut self, x: f64, sample: &Sample, suspicion: Suspicion) -> Place {
        let surprise = self.forecaster.surprise(sample) * sample.per_scale;
        let place = self.place(surprise, self.grain.tolerance() * sample.per_scale, suspicion);
        if suspicion == Suspicion::Jump {
            self.forecaster.coast(sample);
            return place;
        }
        if self.surprises.len() < REMEMBERED {
            self.surprises.reserve_exact(REMEMBERED - self.surprises.len());
            self.surprises.push(order(surprise));
        } else {
            self.surprises[usize::from(self.oldest) % REMEMBERED] = order(surprise);
            self.oldest = self.oldest.wrapping_add(1);
        }
        self.grain.add(x);
        self.forecaster.learn(sample);
        if self.forecaster.is_due_for_review() {
            self.forecaster.review(self.grain.step(), suspicion == Suspicion::Shift);
            // A season would scale the anchor's error into a pattern.
            if sample.per_scale != 1.0 {
                self.forecaster.drop_anchor();
            }
        }
        place
    }

    /// Ranks `surprise`, and follows any leap. The readings of a leap are not ranked against its first.
    #[inline(always)]
    fn place(&mut self, surprise: f64, tolerance: f64, suspicion: Suspicion) -> Place {
        self.leap =
            self.leap.filter(|_| suspicion == Suspicion::Jump).and_then(|leap| leap.extend(surprise, tolerance));
        if let Some(leap) = self.leap {
            return self.rank(Leap::sign(leap.is_up) * f64::INFINITY, 0.0);
        }
        let place = self.rank(surprise, tolerance);
        if let Place::Between(low, high) = place
            && (low == 0.0 || high == 1.0)
            && (high - low) * (self.surprises.len() as f64) < 1.0
        {
            self.leap = Leap::begin(surprise, tolerance, low > 0.0, &self.surprises);
        }
        place
    }

    /// Ranks `sample` by its distance from `held`, a baseline that no longer follows the readings.
    pub fn rank_against(&self, held: Line, sample: &Sample) -> Place {
        let carry = self.forecaster.carry();
        let narrowing = (1.0 - carry * carry).sqrt();
        let surprise =
            (sample.value - held.level) * narrowing + (held.level - self.forecaster.origin(held)) * (1.0 - carry);
        self.rank(surprise * sample.per_scale, self.grain.tolerance() * narrowing * sample.per_scale)
    }

    #[inline(always)]
    fn rank(&self, surprise: f64, tolerance: f64) -> Place {
        let (low, high) = (order(surprise - tolerance), order(surprise + tolerance));
        let (mut below, mut above) = (0u16, 0u16);
        for other in &self.surprises {
            below += u16::from(*other < low);
            above += u16::from(*other > high);
        }
        let per_rank = 1.0 / (self.surprises.len() + 1) as f64;
        Place::Between(f64::from(below) * per_rank, 1.0 - f64::from(above) * per_rank)
    }
}

/// The leading bits of `x`, in the same order. They tell apart numbers that differ by 1%, from 1e-38 up.
#[inline(always)]
fn order(x: f64) -> i16 {
    let size = ((x as f32).abs().to_bits() >> 16) as i16;
    if x < 0.0 { -size } else { size }
}

/// The number that [`order`] turned into `bits`, within 1%.
fn disorder(bits: i16) -> f64 {
    f64::from(f32::from_bits(u32::from(bits.unsigned_abs()) << 16)).copysign(bits.into())
}
