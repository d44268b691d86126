//! Tests of the `kalman` operator.
//!
//! The files under `cases/` are synthetic. Each names the libraries that computed its expected values:
//! FilterPy and SciPy, or mpmath at 80 digits.

mod outliers;
mod reference;
mod robustness;
mod settings;
mod simulation;

use deciban_core::operator::{Estimator, Operator};
use deciban_core::time::Time;
use deciban_operators::tracking::Kalman;
use serde_json::{Value, json};

const MISSING: f64 = f64::NAN;

fn at(seconds: f64) -> Time {
    Time((seconds * 1e9).round() as i64)
}

/// `settings` with those of `changes` added or replaced.
fn with(mut settings: Value, changes: Value) -> Value {
    settings.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    settings
}

fn level() -> Value {
    json!({ "value": "x", "measurement_sd": 1, "process_sd": 0.1 })
}

fn velocity() -> Value {
    with(level(), json!({ "model": "velocity" }))
}

/// The model of [`velocity`], as matrices.
fn custom() -> Value {
    json!({
        "model": "custom", "value": "x", "states": ["position", "speed"],
        "transition": [[1, 1], [0, 1]], "observation": [[1, 0]],
        "process_covariance": [[0.01 / 3.0, 0.005], [0.005, 0.01]], "measurement_covariance": [[1]],
        "initial_state": [0, 0], "initial_covariance": [[100, 0], [0, 4]],
    })
}

fn untimed(settings: Value) -> Estimator<Kalman> {
    Estimator::new(settings).unwrap()
}

fn timed<O: Operator>(settings: Value) -> Estimator<O> {
    Estimator::timed(with(json!({ "process_per": "1s" }), settings)).unwrap()
}

fn saved<O: Operator>(filter: &Estimator<O>) -> Vec<u8> {
    bincode::serde::encode_to_vec(filter.state(), bincode::config::standard()).unwrap()
}

#[track_caller]
fn assert_near(got: Option<f64>, want: f64, tolerance: f64) {
    assert!(got.is_some_and(|got| (got - want).abs() <= tolerance * want.abs().max(1.0)), "{got:?} is not {want}");
}
