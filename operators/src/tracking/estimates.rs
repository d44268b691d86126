//! The estimates of `kalman`: their names and meanings.

use deciban_core::operator::Spec;

use super::config::{Config, Fields, ModelName};
use super::model::{Model, Quantity, Residual};
use super::tracker::Tracker;

const NIS: &str = "nis";
const LOG_LIKELIHOOD: &str = "log_likelihood";

/// The estimates that sit beside the fields of a list.
pub const JOINT_SCORES: [&str; 2] = [NIS, LOG_LIKELIHOOD];

/// The name and meaning of a quantity's mean, then of its standard deviation.
type Pair = [(&'static str, &'static str); 2];

const VALUE: Pair = [
    ("estimate", "The best estimate of the true value, given the readings so far."),
    ("sd", "The standard deviation of the estimate's error."),
];
const VELOCITY: Pair = [
    ("velocity", "The estimated change of the value in a second, or in an event if events have no time."),
    ("velocity_sd", "The standard deviation of the velocity's error."),
];
const STATE: Pair = [
    ("estimate", "The best estimate of this state, given the readings so far."),
    ("sd", "The standard deviation of the error in this state's estimate."),
];

/// Declares every estimate of the model that `config` describes.
pub fn declare<M: Model>(config: &Config, spec: &mut Spec<Tracker<M>>) {
    for (index, field) in config.value.names().iter().enumerate() {
        let prefix = if let Fields::List(_) = config.value { format!("{field}.") } else { String::new() };
        declare_pair(spec, &prefix, VALUE, Quantity::Value(index));
        if config.model == ModelName::Velocity {
            declare_pair(spec, &prefix, VELOCITY, Quantity::Velocity(index));
        }
        let meaning = "How many standard deviations this reading lies above its prediction.";
        spec.score(&format!("{prefix}z"), meaning, move |_, score| {
            score.residuals.as_ref().get(index).map_or(f64::NAN, Residual::z)
        });
    }
    for index in 0..config.transition.as_ref().map_or(0, Vec::len) {
        let name = config.states.as_ref().and_then(|names| names.get(index).cloned()).unwrap_or(index.to_string());
        declare_pair(spec, &format!("state.{name}."), STATE, Quantity::State(index));
    }
    let meaning = "This reading's squared distance from its prediction, in standard deviations. When the model \
                   is right, it averages the number of values.";
    spec.score(NIS, meaning, |_, score| score.defined_nis().unwrap_or(f64::NAN));
    let meaning = "The natural logarithm of this reading's density, given the readings before it.";
    spec.score(LOG_LIKELIHOOD, meaning, |_, score| score.log_likelihood().unwrap_or(f64::NAN));
}

fn declare_pair<M: Model>(spec: &mut Spec<Tracker<M>>, prefix: &str, [mean, sd]: Pair, quantity: Quantity) {
    spec.estimate(&format!("{prefix}{}", mean.0), mean.1, move |tracker, track| {
        tracker.read(track, quantity).map_or(f64::NAN, |normal| normal.mean)
    });
    spec.estimate(&format!("{prefix}{}", sd.0), sd.1, move |tracker, track| {
        tracker.read(track, quantity).map_or(f64::NAN, |normal| normal.variance.sqrt())
    });
}
