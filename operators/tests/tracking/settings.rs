//! Faulty settings are refused, all at once and each with its path.

use deciban_core::time::NEEDS_TIME;

use super::*;

fn faults(settings: Value) -> Vec<String> {
    Estimator::<Kalman>::new(settings).err().unwrap().list().iter().map(ToString::to_string).collect()
}

#[test]
fn the_example_builds() {
    Estimator::<Kalman>::timed(toml::from_str::<toml::Table>(Kalman::ABOUT.example).unwrap()).unwrap();
}

#[test]
fn a_built_in_model_reports_every_fault() {
    let settings = json!({
        "value": ["x", "x", "nis"], "measurement_sd": [1, 0], "process_sd": -1, "initial_velocity_sd": 1e60,
        "transition": [[1]], "outlier_tail": 1, "reject_sd": 0,
    });
    assert_eq!(
        faults(settings),
        [
            "value: lists `x` twice",
            "value: `nis` is also the name of an estimate; rename the field with `derive`",
            "initial_velocity_sd: belongs to model = \"velocity\", not \"level\"",
            "transition: belongs to model = \"custom\", not \"level\"",
            "measurement_sd.1: must be above 0",
            "measurement_sd: needs a number for each value: 3, not 2",
            "process_sd: must be 0 or more",
            "initial_velocity_sd: must be between 1e-50 and 1e50; use other units",
            "outlier_tail: must be at least 0 and below 1",
            "reject_sd: must be above 0, or false to let every reading update the track",
        ]
    );
}

#[test]
fn a_custom_model_reports_every_fault() {
    let changes = json!({
        "process_sd": 1, "states": ["a.b"], "transition": [[1, 1], [0]], "observation": [[1, 0], [0, 1e200]],
        "process_covariance": [[1, 0.5], [0.4, 1]], "measurement_covariance": null, "initial_state": [0],
    });
    assert_eq!(
        faults(with(custom(), changes)),
        [
            "process_sd: belongs to model = \"level\" or \"velocity\", not \"custom\"",
            "measurement_covariance: is required by the `custom` model",
            "states: needs a name for each state: 2, not 1",
            "states: a name cannot be empty, or hold a dot or a bracket",
            "transition.1: needs a number for each state: 2, not 1",
            "observation: needs a row for each value: 1, not 2",
            "observation.1: has a number beyond ±1e100; use other units",
            "process_covariance.1.0: must be symmetric, but has 0.4 here and 0.5 opposite",
            "initial_state: needs a number for each state: 2, not 1",
        ]
    );
}

#[test]
fn a_covariance_may_be_singular_but_not_indefinite() {
    let settings = |matrix: [[f64; 2]; 2]| with(custom(), json!({ "process_covariance": matrix }));
    for matrix in [[[0.0025, 0.015], [0.015, 0.09]], [[0.0, 0.0], [0.0, 1.0]], [[1e-20, 0.9], [0.9, 1e20]]] {
        untimed(settings(matrix));
    }
    for matrix in [[[1.0, 1.001], [1.001, 1.0]], [[1.0, 0.1], [0.1, 0.0]], [[-1e-20, 0.0], [0.0, 1e20]]] {
        assert!(faults(settings(matrix))[0].starts_with("process_covariance: must be positive semi-definite"));
    }
}

#[test]
fn process_per_goes_with_a_time() {
    let timed_fault = |settings| Estimator::<Kalman>::timed(settings).err().unwrap().to_string();
    assert!(timed_fault(level()).starts_with("process_per: is required, as events have a time"));
    assert_eq!(timed_fault(with(level(), json!({ "process_per": "0s" }))), "process_per: must be longer than 0");
    assert_eq!(faults(with(level(), json!({ "process_per": "1s" }))), [format!("process_per: {NEEDS_TIME}")]);
}

#[test]
fn wrong_types_and_sizes_are_named() {
    let fault = |settings, changes| faults(with(settings, changes)).remove(0);
    assert_eq!(fault(level(), json!({ "reject_sd": "off" })), "reject_sd: expected a number, or false");
    assert_eq!(fault(level(), json!({ "process_sd": "5%" })), "process_sd: expected a number or a list of numbers");
    assert_eq!(fault(level(), json!({ "value": [] })), "value: needs 1 to 16 fields, not 0");
    assert_eq!(fault(custom(), json!({ "value": vec!["x"; 17] })), "value: needs 1 to 16 fields, not 17");
    let too_many = json!({ "transition": vec![vec![0; 33]; 33] });
    assert_eq!(fault(custom(), too_many), "transition: needs 1 to 32 rows, one for each state, not 33");
}
