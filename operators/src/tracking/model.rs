//! What a tracker needs of a model.

use std::f64::consts::TAU;

use deciban_core::operator::{Reading, Reject};
use deciban_core::problem::Problems;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::config::Config;

/// The most values in a reading. With many more, ordinary readings would reach the default gate.
pub const MAX_VALUES: usize = 16;

/// The largest reading. A larger one could leave a track finite, but too large ever to move on.
pub const MAX_MAGNITUDE: f64 = 1e100;

/// The algebra of a filter.
pub trait Model: Sized + Send + Sync + 'static {
    /// One number for each value.
    type Reading: Reading + AsRef<[f64]> + ?Sized;

    /// What is known of one key's state. Every number in it is finite.
    type Belief: Clone + Send + Serialize + DeserializeOwned + 'static;

    /// Room for a residual for each value.
    type Residuals: AsRef<[Residual]>;

    /// The model that `config` describes, or `None` if the settings are faulty.
    fn build(config: &Config, problems: &mut Problems) -> Option<Self>;

    /// The belief before any reading.
    fn start(&self) -> Self::Belief;

    /// Moves `belief` on by `gap` seconds and scores `reading`, then learns from it unless its `nis`
    /// exceeds `gate`. An error leaves `belief` untouched.
    fn step(
        &self,
        belief: &mut Self::Belief,
        gap: f64,
        reading: &[f64],
        gate: f64,
    ) -> Result<Score<Self::Residuals>, Reject>;

    /// A shortcut to [`Model::step`], for a complete reading whose `nis` is at most `limit`. In any
    /// other case it gives `None` and leaves `belief` untouched.
    #[inline(always)]
    fn plain_step(
        &self,
        _belief: &mut Self::Belief,
        _gap: f64,
        _reading: &[f64],
        _limit: f64,
    ) -> Option<Score<Self::Residuals>> {
        None
    }

    /// A belief that starts afresh from `reading`, which `track` has just turned away.
    fn restart(&self, track: &Self::Belief, reading: &[f64]) -> Option<Self::Belief>;

    /// Replaces `track` with `candidate`, except where the candidate knows nothing.
    fn adopt(&self, track: &mut Self::Belief, candidate: Self::Belief);

    /// What `belief` says of `quantity`, once that is defined.
    fn read(&self, belief: &Self::Belief, quantity: Quantity) -> Option<Normal>;
}

/// Something that a model estimates.
#[derive(Clone, Copy)]
pub enum Quantity {
    /// The truth behind the value at this index.
    Value(usize),
    /// Its rate of change.
    Velocity(usize),
    /// A component of the state.
    State(usize),
}

/// An estimate and its uncertainty.
#[derive(Clone, Copy)]
pub struct Normal {
    pub mean: f64,
    pub variance: f64,
}

/// How one value of a reading differs from its prediction.
#[derive(Clone, Copy)]
pub struct Residual {
    /// The value less the prediction.
    pub error: f64,
    /// One over the variance of `error`.
    pub precision: f64,
    /// The same, given the values used before this one. The product over a reading is 1 / det S.
    pub conditional_precision: f64,
}

impl Residual {
    /// For a value that is missing, or had no prediction.
    pub const NONE: Self = Self::independent(f64::NAN, f64::NAN);

    /// For a value of which the others say nothing.
    #[inline]
    pub const fn independent(error: f64, precision: f64) -> Self {
        Self { error, precision, conditional_precision: precision }
    }

    pub fn is_scored(&self) -> bool {
        !self.error.is_nan()
    }

    /// Its share of `nis`, if it is independent of the others.
    #[inline]
    pub fn z_squared(&self) -> f64 {
        self.error * self.error * self.precision
    }

    pub fn z(&self) -> f64 {
        self.error * self.precision.sqrt()
    }
}

/// How a reading differs from its prediction. Roots and logarithms wait until something reads them.
pub struct Score<R> {
    /// The normalised innovation squared, which is 0 if no value was scored.
    pub(super) nis: f64,
    pub(super) residuals: R,
}

impl<R: AsRef<[Residual]>> Score<R> {
    /// The values that were scored, each with its index.
    pub(super) fn scored(&self) -> impl Iterator<Item = (usize, &Residual)> {
        self.residuals.as_ref().iter().enumerate().filter(|(_, residual)| residual.is_scored())
    }

    /// The index of the value furthest from its prediction, if any was scored.
    pub(super) fn furthest(&self) -> Option<usize> {
        self.scored().max_by(|(_, a), (_, b)| a.z().abs().total_cmp(&b.z().abs())).map(|(index, _)| index)
    }

    pub(super) fn defined_nis(&self) -> Option<f64> {
        self.scored().next().map(|_| self.nis)
    }

    pub(super) fn log_likelihood(&self) -> Option<f64> {
        let normaliser: f64 = self.scored().map(|(_, residual)| libm::log(residual.conditional_precision / TAU)).sum();
        Some((normaliser - self.defined_nis()?) / 2.0)
    }
}

/// Why a step that would leave the range of numbers is refused.
#[cold]
pub fn overflow() -> Reject {
    Reject("the track would grow too large to compute; check that the model is stable".into())
}

/// Why a belief that another model made is refused.
#[cold]
pub fn foreign_state() -> Reject {
    Reject("the key's state belongs to another model".into())
}
