//! Whichever model the settings name, with any number of values.

use deciban_core::operator::Reject;
use deciban_core::problem::Problems;
use serde::{Deserialize, Serialize};

use super::axes::{self, Axis, Noise};
use super::check;
use super::config::{Config, ModelName};
use super::custom::Custom;
use super::level::Level;
use super::model::{MAX_VALUES, Model, Normal, Quantity, Residual, Score, foreign_state};
use super::velocity::Velocity;

/// A model chosen at run time.
pub enum AnyModel {
    Level(Vec<Noise>),
    Velocity(Vec<Noise>),
    Custom(Box<dyn Custom>),
}

/// The belief of the [`AnyModel`] of the same name.
#[derive(Clone, Serialize, Deserialize)]
pub enum AnyBelief {
    Level(Vec<Level>),
    Velocity(Vec<Velocity>),
    Custom(Vec<f64>),
}

impl Model for AnyModel {
    type Reading = [f64];
    type Belief = AnyBelief;
    type Residuals = [Residual; MAX_VALUES];

    fn build(config: &Config, problems: &mut Problems) -> Option<Self> {
        Some(match config.model {
            ModelName::Level => Self::Level(check::noises(config, problems)?),
            ModelName::Velocity => Self::Velocity(check::noises(config, problems)?),
            ModelName::Custom => Self::Custom(check::matrices(config, problems)?.into_filter()),
        })
    }

    fn start(&self) -> AnyBelief {
        match self {
            Self::Level(noises) => AnyBelief::Level(vec![Level::UNSEEN; noises.len()]),
            Self::Velocity(noises) => AnyBelief::Velocity(vec![Velocity::UNSEEN; noises.len()]),
            Self::Custom(filter) => AnyBelief::Custom(filter.start()),
        }
    }

    fn step(
        &self,
        belief: &mut AnyBelief,
        gap: f64,
        reading: &[f64],
        gate: f64,
    ) -> Result<Score<Self::Residuals>, Reject> {
        match (self, belief) {
            (Self::Level(noises), AnyBelief::Level(axes)) => axes::step(noises, axes, gap, reading, gate),
            (Self::Velocity(noises), AnyBelief::Velocity(axes)) => axes::step(noises, axes, gap, reading, gate),
            (Self::Custom(filter), AnyBelief::Custom(belief)) => filter.step(belief, reading, gate),
            _ => Err(foreign_state()),
        }
    }

    fn restart(&self, track: &AnyBelief, reading: &[f64]) -> Option<AnyBelief> {
        match (self, self.start(), track) {
            (Self::Level(noises), AnyBelief::Level(unseen), _) => {
                Some(AnyBelief::Level(axes::restart(noises, unseen, reading)))
            }
            (Self::Velocity(noises), AnyBelief::Velocity(unseen), _) => {
                Some(AnyBelief::Velocity(axes::restart(noises, unseen, reading)))
            }
            (Self::Custom(filter), _, AnyBelief::Custom(track)) => {
                filter.restart(track, reading).map(AnyBelief::Custom)
            }
            _ => None,
        }
    }

    fn adopt(&self, track: &mut AnyBelief, candidate: AnyBelief) {
        match (track, candidate) {
            (AnyBelief::Level(track), AnyBelief::Level(candidate)) => axes::adopt(track, &candidate),
            (AnyBelief::Velocity(track), AnyBelief::Velocity(candidate)) => axes::adopt(track, &candidate),
            (track, candidate) => *track = candidate,
        }
    }

    fn read(&self, belief: &AnyBelief, quantity: Quantity) -> Option<Normal> {
        match (self, belief) {
            (_, AnyBelief::Level(axes)) => axes::read(axes, quantity),
            (_, AnyBelief::Velocity(axes)) => axes::read(axes, quantity),
            (Self::Custom(filter), AnyBelief::Custom(belief)) => filter.read(belief, quantity),
            _ => None,
        }
    }
}
