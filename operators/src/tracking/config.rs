//! The settings of `kalman`, as users write them.

use deciban_core::time::Duration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A matrix, as a list of rows.
pub type Matrix = Vec<Vec<f64>>;

/// Follows the true value behind noisy readings with a Kalman filter, and flags readings that do not fit.
///
/// The `velocity` model adds the estimates `velocity` and `velocity_sd`, in units per second. A `custom`
/// model adds `state.NAME.estimate` and `state.NAME.sd` for each of its states.
///
/// Readings may come at uneven times. A row that lacks some values updates the track with the rest,
/// and one that lacks them all only moves it on. A reading beyond ±1e100 is rejected.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Config {
    /// How the true value moves between readings. Default: `level`.
    #[serde(default)]
    pub(super) model: ModelName,
    /// The field to follow, or a list of up to 16. With a list, each field's estimates sit under its
    /// name, as in `x.estimate`, and outliers are judged on the fields together.
    pub(super) value: Fields,
    /// The standard deviation of a reading's error, in the value's units: a number, or a list with one
    /// for each value. Required by `level` and `velocity`.
    pub(super) measurement_sd: Option<Spreads>,
    /// How far the level, or the velocity, wanders in `process_per`, as a standard deviation: a number,
    /// or a list with one for each value. Larger follows changes sooner, and smaller smooths more.
    /// Required by `level` and `velocity`.
    pub(super) process_sd: Option<Spreads>,
    /// The time in which `process_sd` builds up, such as `"1m"`. Required by `level` and `velocity` when
    /// events have a time. Without a time, the model steps once an event and velocities are per event.
    pub(super) process_per: Option<Duration>,
    /// For `velocity`: how far from 0 a new key's velocity may be, as a standard deviation in units per
    /// second: a number, or a list with one for each value. By default nothing is assumed, so there is no
    /// velocity until readings have come at two different times, and no outlier until after that.
    pub(super) initial_velocity_sd: Option<Spreads>,
    /// The share of readings that are called outliers when the model is right. Such a reading still
    /// updates the track. 0 flags only those beyond `reject_sd`. Default: 0.001.
    #[serde(default = "default_outlier_tail")]
    pub(super) outlier_tail: f64,
    /// A reading more than this many standard deviations from the prediction (the square root of `nis`)
    /// is an outlier that does not update the track. After three in a row that agree with one another,
    /// the track moves to them and is `reacquired`. `false` lets every reading update it. Default: 10.
    #[serde(default = "default_reject_sd")]
    pub(super) reject_sd: Gate,
    /// For `custom`: the matrix F that takes the state from one event to the next, as a list of rows.
    /// It has a row and a column for each state, up to 32.
    pub(super) transition: Option<Matrix>,
    /// For `custom`: the matrix H that gives the values from the state, with a row for each value and a
    /// column for each state.
    pub(super) observation: Option<Matrix>,
    /// For `custom`: the covariance Q of the noise that each step adds to the state.
    pub(super) process_covariance: Option<Matrix>,
    /// For `custom`: the covariance R of a reading's errors, with a row and a column for each value.
    pub(super) measurement_covariance: Option<Matrix>,
    /// For `custom`: the expected state one step before a key's first event.
    pub(super) initial_state: Option<Vec<f64>>,
    /// For `custom`: the covariance of `initial_state`.
    pub(super) initial_covariance: Option<Matrix>,
    /// For `custom`: a name for each state, as in `state.NAME.estimate`. Default: 0, 1 and so on.
    pub(super) states: Option<Vec<String>>,
}

pub const DEFAULT_REJECT_SD: f64 = 10.0;

fn default_outlier_tail() -> f64 {
    0.001
}

fn default_reject_sd() -> Gate {
    Gate::Beyond(DEFAULT_REJECT_SD)
}

/// How the true value moves between readings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ModelName {
    /// It wanders at random, as a temperature does.
    #[default]
    Level,
    /// It moves at a velocity that wanders at random, as a vehicle does.
    Velocity,
    /// It follows a linear model given as matrices, which steps once an event whatever the time.
    Custom,
}

impl ModelName {
    pub fn name(self) -> &'static str {
        match self {
            Self::Level => "level",
            Self::Velocity => "velocity",
            Self::Custom => "custom",
        }
    }
}

/// A field or a list of fields.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a field or a list of fields")]
pub enum Fields {
    One(String),
    List(Vec<String>),
}

impl Fields {
    pub fn names(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::List(names) => names,
        }
    }
}

/// A standard deviation for all values, or a list with one for each.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number or a list of numbers")]
pub enum Spreads {
    All(f64),
    Each(Vec<f64>),
}

/// A number of standard deviations, or `false`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number, or false")]
pub enum Gate {
    Beyond(f64),
    Enabled(bool),
}
