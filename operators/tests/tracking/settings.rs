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
            "initial_velocity_sd: belongs to model = \"velocity\" or \"acceleration\", not \"level\"",
            "transition: belongs to model = \"custom\", not \"level\"",
            "outlier_tail: must be at least 0 and below 1",
            "reject_sd: must be at least 1, or false to let every reading update the track",
            "value: lists `x` twice",
            "value: `nis` is also the name of an estimate; rename the field with `derive`",
            "measurement_sd.1: must be above 0",
            "measurement_sd: needs an entry for each value: 3, not 2",
            "process_sd: must be 0 or more",
            "initial_velocity_sd: must be between 1e-50 and 1e50; use other units",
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
            "process_sd: does not go with model = \"custom\"",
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
    assert_eq!(fault(level(), json!({ "process_sd": "5%" })), "process_sd: found string \"5%\", expected a number");
    assert_eq!(fault(level(), json!({ "value": [] })), "value: needs 1 to 16 fields, not 0");
    assert_eq!(fault(custom(), json!({ "value": vec!["x"; 17] })), "value: needs 1 to 16 fields, not 17");
    let too_many = json!({ "transition": vec![vec![0; 33]; 33] });
    assert_eq!(fault(custom(), too_many), "transition: needs 1 to 32 rows, one for each state, not 33");
}

#[test]
fn each_contradiction_is_laid_to_its_setting() {
    let plane = with(velocity(), json!({ "value": ["x", "y"] }));
    let globe = with(plane.clone(), json!({ "coordinates": "geographic" }));
    let matern = with(reverting("matern"), json!({ "time_constant": 5 }));
    let seasons = with(seasonal(), json!({ "period": 12 }));
    let sensed = with(velocity(), json!({ "value": null, "measurement_sd": null }));
    let sensor = |changes| json!({ "sensors": { "s": with(json!({ "value": "a", "measurement_sd": 1 }), changes) } });
    let start = json!({ "initial_state": [0, 0], "initial_covariance": [[1, 0], [0, 1]] });
    let cases = [
        (level(), json!({ "value": null }), "value"),
        (level(), json!({ "measurement_sd": null }), "measurement_sd"),
        (level(), json!({ "mean": 1 }), "mean"),
        (level(), json!({ "axes": "a" }), "axes"),
        (level(), json!({ "nonlinear": "unscented" }), "nonlinear"),
        (level(), json!({ "forecast": "1m" }), "forecast"),
        (level(), json!({ "forecast": -1 }), "forecast"),
        (level(), json!({ "limit": {} }), "limit"),
        (level(), json!({ "limit": { "below": 2, "above": 1 } }), "limit"),
        (level(), json!({ "limit": { "under": 2 } }), "limit.under"),
        (level(), json!({ "limit": { "below": 2 }, "coordinates": "degrees" }), "limit"),
        (level(), json!({ "smooth": 1.5 }), "smooth"),
        (level(), json!({ "smooth": 0 }), "smooth"),
        (level(), json!({ "smooth": 1_000_001 }), "smooth"),
        (level(), json!({ "smooth": "every" }), "smooth"),
        (level(), json!({ "smooth": "1m" }), "smooth"),
        (level(), json!({ "smooth": 5, "forecast": 5 }), "forecast"),
        (level(), json!({ "coordinates": "geographic" }), "value"),
        (level(), json!({ "initial_state": [0] }), "initial_covariance"),
        (level(), json!({ "initial_covariance": [[1]] }), "initial_state"),
        (level(), sensor(json!({ "measures": "velocity" })), "sensors.s.measures"),
        (velocity(), with(start.clone(), json!({ "initial_state": [0] })), "initial_state"),
        (velocity(), with(start, json!({ "initial_velocity_sd": 1 })), "initial_velocity_sd"),
        (velocity(), json!({ "initial_acceleration_sd": 1 }), "initial_acceleration_sd"),
        (velocity(), sensor(json!({ "measures": "bearing" })), "sensors.s.measures"),
        (acceleration(), json!({ "value": ('a'..'l').collect::<Vec<_>>() }), "value"),
        (matern.clone(), json!({ "process_sd": 1 }), "process_sd"),
        (matern.clone(), json!({ "stationary_sd": 0 }), "stationary_sd"),
        (matern.clone(), json!({ "time_constant": 0 }), "time_constant"),
        (matern.clone(), json!({ "mean": null }), "mean"),
        (matern, json!({ "coordinates": "degrees" }), "coordinates"),
        (seasons.clone(), json!({ "harmonics": 16 }), "harmonics"),
        (seasons.clone(), json!({ "period": null }), "period"),
        (seasons, json!({ "measurement_sd": "accuracy", "initial_seasonal_sd": null }), "initial_seasonal_sd"),
        (globe.clone(), json!({ "process_sd": [1, 2] }), "process_sd"),
        (globe.clone(), json!({ "value": ["speed", "y"] }), "value"),
        (globe, sensor(json!({ "measures": "range" })), "sensors.s.measures"),
        (plane.clone(), sensor(json!({})), "sensors.s.value"),
        (plane.clone(), sensor(json!({ "axes": "z" })), "sensors.s.axes"),
        (plane.clone(), sensor(json!({ "axes": "x", "at": [0, 0] })), "sensors.s.at"),
        (plane.clone(), sensor(json!({ "measures": "range", "at": [0] })), "sensors.s.at"),
        (plane.clone(), sensor(json!({ "measures": "range", "angle_unit": "degrees" })), "sensors.s.angle_unit"),
        (plane.clone(), sensor(json!({ "measures": ["range", "bearing"] })), "sensors.s.measures"),
        (plane.clone(), sensor(json!({ "measures": "rnge" })), "sensors.s.measures"),
        (plane, sensor(json!({ "measures": "range", "measurement_sd": -1 })), "sensors.s.measurement_sd"),
        (sensed.clone(), json!({ "sensors": {} }), "sensors"),
        (sensed.clone(), sensor(json!({ "measures": "range" })), "initial_state"),
        (sensed, with(sensor(json!({})), json!({ "measurement_sd": 1 })), "measurement_sd"),
        (custom(), json!({ "controls": "u" }), "control_matrix"),
        (custom(), json!({ "control_matrix": [[1], [1]] }), "controls"),
        (custom(), json!({ "controls": "u", "control_matrix": [[1]] }), "control_matrix"),
        (custom(), json!({ "forecast": 1.5 }), "forecast"),
        (custom(), json!({ "limit": { "below": 0 } }), "limit"),
    ];
    for (settings, changes, setting) in cases {
        let faults = faults(with(settings, changes.clone()));
        assert!(faults.len() == 1 && faults[0].starts_with(&format!("{setting}: ")), "{changes}: {faults:?}");
    }
    let counted = Estimator::<Kalman>::timed(with(reverting("matern"), json!({ "time_constant": 5 })));
    assert!(counted.err().unwrap().to_string().starts_with("time_constant: must be a duration"));
}
