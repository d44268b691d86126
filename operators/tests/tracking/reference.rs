//! Agreement with other implementations and with closed forms.

use nalgebra::{Matrix2x3, Matrix3, Vector3};

use super::*;

fn numbers(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|number| number.as_f64().unwrap_or(MISSING)).collect()
}

fn flattened(matrix: &Value) -> Vec<f64> {
    matrix.as_array().unwrap().iter().flat_map(numbers).collect()
}

fn state(filter: &Estimator<Kalman>, index: usize, name: &str) -> Option<f64> {
    filter.estimate(&format!("state.{index}.{name}"))
}

#[test]
fn custom_matches_filterpy_with_controls_correlated_noise_and_missing_values() {
    let case: Value = serde_json::from_str(include_str!("cases/general_linear.json")).unwrap();
    let (inputs, expected) = (&case["inputs"], &case["expected"]);
    let mut filter = untimed(json!({
        "model": "custom", "value": ["a", "b"], "transition": inputs["F"], "observation": inputs["H"],
        "process_covariance": inputs["Q"], "measurement_covariance": inputs["R"],
        "initial_state": inputs["x0"], "initial_covariance": inputs["P0"],
        "controls": "u", "control_matrix": numbers(&inputs["B"]).into_iter().map(|it| [it]).collect::<Vec<_>>(),
    }));
    let matrix = |rows: &Value| Matrix3::from_row_slice(&flattened(rows));
    let vector = |list: &Value| Vector3::from_vec(numbers(list));
    let (f, h) = (matrix(&inputs["F"]), Matrix2x3::from_row_slice(&flattened(&inputs["H"])));
    let (mut x, mut p) = (vector(&inputs["x0"]), matrix(&inputs["P0"]));
    for (row, control) in numbers(&inputs["u"]).into_iter().enumerate() {
        let push = vector(&inputs["B"]) * control;
        let reading = numbers(&inputs["z"][row]);
        filter.update(&[reading[0], reading[1], control]).unwrap();

        let (predicted, spread) =
            (h * (f * x + push), h * (f * p * f.transpose() + matrix(&inputs["Q"])) * h.transpose());
        (x, p) = (vector(&expected["x"][row]), matrix(&expected["P"][row]));
        for i in 0..3 {
            assert_near(state(&filter, i, "estimate"), x[i], 1e-9);
            assert_near(state(&filter, i, "sd"), p[(i, i)].sqrt(), 1e-9);
        }
        for (i, field) in ["a", "b"].into_iter().enumerate() {
            let get = |name: &str| filter.estimate(&format!("{field}.{name}"));
            assert_near(get("estimate"), (h * x)[i], 1e-9);
            assert_near(get("sd"), (h * p * h.transpose())[(i, i)].sqrt(), 1e-9);
            let z = (reading[i] - predicted[i]) / (spread[(i, i)] + numbers(&inputs["R"][i])[i]).sqrt();
            if z.is_nan() { assert_eq!(get("z"), None) } else { assert_near(get("z"), z, 1e-9) }
        }
        for (name, key) in [("nis", "nis"), ("log_likelihood", "loglik")] {
            if reading.iter().all(|value| value.is_nan()) {
                assert_eq!(filter.estimate(name), None);
            } else {
                assert_near(filter.estimate(name), expected[key][row].as_f64().unwrap(), 1e-9);
            }
        }
    }
}

#[test]
fn custom_stays_accurate_where_the_textbook_filter_fails() {
    let case: Value = serde_json::from_str(include_str!("cases/ill_conditioned.json")).unwrap();
    for (name, inputs) in case["inputs"].as_object().unwrap() {
        // Each distinct sensor is a value, and each step a row that lacks the others.
        let steps = inputs["steps"].as_array().unwrap();
        let mut sensors: Vec<&Value> = steps.iter().map(|step| &step["h"]).collect();
        sensors.dedup();
        let (indices, noise) = (0..sensors.len(), steps[0]["r"].as_f64().unwrap());
        let noise_row = |i| indices.clone().map(|j| f64::from(i == j) * noise).collect::<Vec<_>>();
        let mut filter = untimed(json!({
            "model": "custom", "value": &["a", "b"][indices.clone()], "transition": inputs["F"], "observation": sensors,
            "process_covariance": vec![[0; 3]; 3],
            "measurement_covariance": indices.clone().map(noise_row).collect::<Vec<_>>(),
            "initial_state": inputs["x0"], "initial_covariance": inputs["P0"],
        }));
        for step in steps {
            let value = |sensor: &&Value| if **sensor == step["h"] { step["z"].as_f64().unwrap() } else { MISSING };
            filter.update(&sensors.iter().map(value).collect::<Vec<_>>()).unwrap();
        }
        let expected = &case["expected"][name];
        for (i, mean) in numbers(&expected["x"]).into_iter().enumerate() {
            let sd = numbers(&expected["P"][i])[i].sqrt();
            assert_near(state(&filter, i, "estimate").map(|got| (got - mean) / sd), 0.0, 1e-6);
            assert_near(state(&filter, i, "sd").map(|got| got / sd), 1.0, 1e-6);
        }
    }
}

/// Checks a track on the axes x and y against a case's means and covariances, and gives each row's scores.
fn follow_plane(settings: Value, inputs: &Value, expected: &Value, tolerance: f64) -> Vec<[Option<f64>; 2]> {
    let mut filter = timed::<Kalman>(with(
        json!({
            "model": "velocity", "process_sd": inputs["q"].as_f64().unwrap().sqrt(),
            "initial_state": inputs["x0"], "initial_covariance": inputs["P0"],
        }),
        settings,
    ));
    filter.update_at(at(0.0), &[MISSING; 2]).unwrap();
    let names = [
        ("x.estimate", "x.sd"),
        ("x.velocity", "x.velocity_sd"),
        ("y.estimate", "y.sd"),
        ("y.velocity", "y.velocity_sd"),
    ];
    let step = |(row, seconds): (usize, f64)| {
        filter.update_at(at(seconds), &numbers(&inputs["z"][row])).unwrap();
        for (i, (mean, sd)) in names.into_iter().enumerate() {
            assert_near(filter.estimate(mean), numbers(&expected["x"][row])[i], tolerance);
            assert_near(filter.estimate(sd).map(|sd| sd * sd), numbers(&expected["P"][row][i])[i], tolerance);
        }
        scores(&filter)
    };
    numbers(&inputs["t"]).into_iter().enumerate().map(step).collect()
}

fn scores(filter: &Estimator<Kalman>) -> [Option<f64>; 2] {
    ["nis", "log_likelihood"].map(|name| filter.estimate(name))
}

fn assert_scores(scores: [Option<f64>; 2], inputs: &Value, expected: &Value, row: usize) {
    let reading = &inputs["z"][row];
    if reading.as_array().map_or(reading.is_null(), |values| values.iter().all(Value::is_null)) {
        return assert_eq!(scores, [None; 2]);
    }
    assert_near(scores[0], expected["nis"][row].as_f64().unwrap(), 1e-9);
    assert_near(scores[1], expected["loglik"][row].as_f64().unwrap(), 1e-9);
}

#[test]
fn velocity_matches_filterpy_over_uneven_steps_and_missing_values() {
    let case: Value = serde_json::from_str(include_str!("cases/cv2d_irregular.json")).unwrap();
    let (inputs, expected) = (&case["inputs"], &case["expected"]);
    let scores = follow_plane(json!({ "value": ["x", "y"], "measurement_sd": [2, 3] }), inputs, expected, 1e-9);
    scores.into_iter().enumerate().for_each(|(row, scores)| assert_scores(scores, inputs, expected, row));
}

#[test]
fn range_and_bearing_match_filterpy_extended_and_unscented() {
    let case: Value = serde_json::from_str(include_str!("cases/range_bearing.json")).unwrap();
    for (method, name) in [("extended", "ekf"), ("unscented", "ukf")] {
        let radar = json!({ "measures": ["range", "bearing"], "value": ["r", "b"], "measurement_sd": [1, 0.02] });
        let settings = json!({ "sensors": { "radar": radar }, "nonlinear": method });
        assert_eq!(follow_plane(settings, &case["inputs"], &case["expected"][name], 1e-8).len(), 50);
    }
}

#[test]
fn mean_reverting_matches_filterpy() {
    let case: Value = serde_json::from_str(include_str!("cases/ou_irregular.json")).unwrap();
    let (inputs, expected) = (&case["inputs"], &case["expected"]);
    let settings = json!({ "mean": 20, "stationary_sd": 2, "time_constant": "10s", "measurement_sd": 0.5 });
    let mut filter = timed::<Kalman>(with(reverting("mean_reverting"), settings));
    for (row, (seconds, value)) in numbers(&inputs["t"]).into_iter().zip(numbers(&inputs["z"])).enumerate() {
        filter.update_at(at(seconds), &[value]).unwrap();
        assert_near(filter.estimate("estimate"), expected["x"][row].as_f64().unwrap(), 1e-9);
        assert_near(filter.estimate("sd").map(|sd| sd * sd), expected["P"][row].as_f64().unwrap(), 1e-9);
        assert_scores(scores(&filter), inputs, expected, row);
    }
}

#[test]
fn the_nile_matches_statsmodels_filtered_and_smoothed() {
    let Some(rows) = public_data("nile/nile.csv") else { return };
    let settings = json!({ "value": "volume", "measurement_sd": 15099_f64.sqrt(), "process_sd": 1469.1_f64.sqrt() });
    // The log-likelihood; the last level and variance; the smoothed level and variance in the 30th year, and summed.
    let whole = [
        -632.545_625_116,
        798.370_292_608,
        4_032.157_941_808,
        919.489_869_036,
        2_326.756_895_294,
        91_935.0,
        240_045.910_290,
    ];
    let gapped = [
        -380.587_062_775,
        798.315_114_618,
        4_032.186_797_448,
        903.421_102_958,
        9_715.005_902_461,
        90_072.964_895,
        473_498.712_690,
    ];
    for (has_gaps, expected) in [(false, whole), (true, gapped)] {
        let reading = |(year, row): (usize, &Vec<String>)| {
            (year as f64, vec![if has_gaps && year / 20 % 2 == 1 { MISSING } else { row[1].parse().unwrap() }])
        };
        let (mut filter, mut log_likelihood) = (untimed(settings.clone()), 0.0);
        for (_, volume) in rows.iter().enumerate().map(reading) {
            filter.update(&volume).unwrap();
            log_likelihood += filter.estimate("log_likelihood").unwrap_or(0.0);
        }
        let [level, sd] = ["estimate", "sd"].map(|name| filter.estimate(name).unwrap());
        let events = smoothed(settings.clone(), rows.iter().enumerate().map(reading));
        let (levels, variances): (Vec<_>, Vec<_>) =
            events.iter().map(|it| (it["estimate"], it["sd"] * it["sd"])).unzip();
        let got =
            [log_likelihood, level, sd * sd, levels[29], variances[29], levels.iter().sum(), variances.iter().sum()];
        got.into_iter().zip(expected).for_each(|(got, want)| assert_near(Some(got), want, 1e-9));
    }
}

/// The log's makers state the noise: that of each sensor, and accelerations of variance 9 held for 50 ms.
#[test]
fn the_lidar_and_radar_log_is_tracked_as_well_as_by_the_filter_published_with_it() {
    let Some(rows) = public_data("lidar-radar/fusion.csv") else { return };
    for method in ["extended", "unscented"] {
        let mut filter = timed::<Kalman>(json!({
            "model": "velocity", "process_sd": 3.0 * 0.05, "process_per": "50ms", "initial_velocity_sd": 1000_f64.sqrt(),
            "nonlinear": method,
            "sensors": {
                "lidar": { "value": ["x", "y"], "measurement_sd": 0.15 },
                "radar": {
                    "measures": ["range", "bearing", "range_rate"], "value": ["range", "bearing", "range_rate"],
                    "measurement_sd": [0.3, 0.03, 0.3],
                },
            },
        }));
        let mut squares = [0.0; 4];
        for row in &rows {
            let numbers: Vec<f64> = row[2..].iter().map(|text| text.parse().unwrap_or(MISSING)).collect();
            filter.update_at(Time(row[0].parse::<i64>().unwrap() * 1000), &numbers[..5]).unwrap();
            for (i, name) in ["x.estimate", "y.estimate", "x.velocity", "y.velocity"].into_iter().enumerate() {
                squares[i] += (filter.estimate(name).unwrap() - numbers[5 + i]).powi(2) / rows.len() as f64;
            }
        }
        let errors = squares.map(f64::sqrt);
        println!("{method}: {errors:?}");
        assert!(
            errors.iter().zip([0.0972, 0.0854, 0.4509, 0.4396]).all(|(got, most)| *got <= most),
            "{method}: {errors:?}"
        );
    }
}

#[test]
fn the_gain_of_a_level_settles_at_its_closed_form() {
    for (q, r) in [(1.0_f64, 1.0_f64), (0.01, 4.0), (9.0, 0.25)] {
        let mut filter = untimed(json!({ "value": "x", "measurement_sd": r.sqrt(), "process_sd": q.sqrt() }));
        (0..1000).for_each(|_| _ = filter.update(&[0.0]).unwrap());
        filter.update(&[1.0]).unwrap();
        let d = q * ((1.0 + 4.0 * r / q).sqrt() - 1.0) / 2.0;
        assert_near(filter.estimate("estimate"), d / r, 1e-12);
        assert_near(filter.estimate("sd"), d.sqrt(), 1e-12);
    }
}

#[test]
fn velocity_equals_the_same_model_as_matrices() {
    // Both start diffuse: one exactly, the other by a prior too wide to matter.
    let mut matrices = untimed(with(custom(), json!({ "initial_covariance": [[1e14, 0], [0, 1e14]] })));
    let mut built_in = untimed(velocity());
    for step in 0..200 {
        let value = if step % 7 == 1 { MISSING } else { 0.5 * f64::from(step) + 3.0 * libm::sin(f64::from(step)) };
        let decisions = built_in.update(&[value]).unwrap().to_vec();
        assert_eq!(decisions, matrices.update(&[value]).unwrap());
        let of_state = [("estimate", "state.position.estimate"), ("sd", "sd"), ("velocity", "state.speed.estimate")];
        let others = [("velocity_sd", "state.speed.sd"), ("z", "z"), ("log_likelihood", "log_likelihood")];
        for (ours, theirs) in of_state.into_iter().chain(others).filter(|_| step > 2) {
            match matrices.estimate(theirs) {
                Some(want) => assert_near(built_in.estimate(ours), want, 1e-9),
                None => assert_eq!(built_in.estimate(ours), None),
            }
        }
    }
}

#[test]
fn every_size_of_custom_model_equals_a_level_on_the_sum_of_its_states() {
    for size in [1, 2, 3, 4, 5, 7, 12, 17, 32] {
        let diagonal =
            |x: f64| (0..size).map(|i| (0..size).map(|j| f64::from(i == j) * x).collect()).collect::<Vec<Vec<_>>>();
        let mut matrices = untimed(json!({
            "model": "custom", "value": "x", "transition": diagonal(1.0), "observation": [vec![1; size]],
            "process_covariance": diagonal(0.01 / size as f64), "measurement_covariance": [[1]],
            "initial_state": vec![0; size], "initial_covariance": diagonal(1.0 / size as f64),
        }));
        let mut built_in = untimed(level());
        built_in.update(&[0.0]).unwrap();
        for value in [1.0, -0.5, 2.0] {
            built_in.update(&[value]).unwrap();
            matrices.update(&[value]).unwrap();
            for name in ["estimate", "sd", "nis"] {
                assert_near(matrices.estimate(name), built_in.estimate(name).unwrap(), 1e-12);
            }
        }
    }
}

#[test]
fn a_velocity_needs_two_times() {
    let mut filter = timed::<Kalman>(with(velocity(), json!({ "process_sd": 0, "process_per": "1m" })));
    let mut step = |seconds, value| {
        assert_eq!(filter.update_at(at(seconds), &[value]).unwrap(), []);
        ["estimate", "velocity", "velocity_sd", "nis"].map(|name| filter.estimate(name))
    };
    assert_eq!(step(0.0, MISSING), [None; 4]);
    assert_eq!(step(1.0, 0.0), [Some(0.0), None, None, None]);
    assert_eq!(step(1.0, 100.0), [Some(50.0), None, None, None]);
    assert_eq!(step(2.0, MISSING), [None; 4]);
    assert_eq!(step(5.0, 70.0), [Some(70.0), Some(5.0), Some(1.5_f64.sqrt() / 4.0), None]);
}

#[test]
fn a_level_widens_with_time_and_not_at_equal_stamps() {
    let mut filter = timed::<Kalman>(with(level(), json!({ "process_sd": 2, "process_per": "1m" })));
    for (seconds, value, variance) in [(0.0, 5.0, 1.0), (0.0, 5.0, 0.5), (30.0, MISSING, 2.5), (120.0, MISSING, 8.5)] {
        filter.update_at(at(seconds), &[value]).unwrap();
        assert_near(filter.estimate("sd"), f64::sqrt(variance), 1e-14);
    }
}
