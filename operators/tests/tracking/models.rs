//! Each model follows its own law, over any gap.

use super::textbook::{every_model, uneven_readings};
use super::*;

#[test]
fn every_model_and_its_forecast_match_the_textbook_filter() {
    let readings = uneven_readings(40);
    for model in every_model() {
        let mut filter = timed::<Kalman>(with(model.settings.clone(), json!({ "forecast": "7s" })));
        for (&(seconds, value), estimate) in readings.iter().zip(model.filter(&readings)) {
            filter.update_at(at(seconds), &[value]).unwrap();
            model.assert_matches(&estimate, |name| filter.estimate(name));
            let [mean, sd] = model.value(&model.predict(&estimate, 7.0));
            assert_near(filter.estimate("forecast"), mean, 1e-9);
            assert_near(filter.estimate("forecast_sd"), sd, 1e-9);
        }
    }
}

#[test]
fn the_joint_filter_agrees_with_independent_axes_from_the_first_reading() {
    let names =
        ["estimate", "sd", "velocity", "velocity_sd", "forecast", "forecast_sd", "z", "innovation", "log_likelihood"];
    for settings in [level(), velocity(), with(velocity(), json!({ "initial_velocity_sd": 2 }))] {
        let settings = with(settings, json!({ "forecast": "3s" }));
        let mut joint = timed::<Kalman>(with(settings.clone(), json!({ "measurement_sd": "accuracy" })));
        let mut axes = timed::<Kalman>(settings);
        for (seconds, value) in [(-3.0, 1.0), (-2.0, MISSING), (-1.0, 2.0)].into_iter().chain(uneven_readings(40)) {
            assert_eq!(joint.update_at(at(seconds), &[value, 1.0]), axes.update_at(at(seconds), &[value]));
            for name in names {
                match axes.estimate(name) {
                    Some(want) => assert_near(joint.estimate(name), want, 1e-11),
                    None => assert_eq!(joint.estimate(name), None, "{name} at {seconds}"),
                }
            }
        }
    }
}

#[test]
fn an_acceleration_is_found_exactly_from_three_times_at_any_scale() {
    for unit in [1e-9, 1.0, 1e8] {
        let mut filter = timed::<Kalman>(with(acceleration(), json!({ "process_sd": 0 })));
        for step in [0.0, 0.0, 1.0, 1.0, 3.0] {
            assert_eq!(filter.estimate("acceleration"), None);
            filter.update_at(at(step * unit), &[7.0 + 2.0 * step + 5.0 * step * step]).unwrap();
        }
        assert_near(filter.estimate("velocity").map(|it| it * unit), 32.0, 1e-12);
        assert_near(filter.estimate("acceleration").map(|it| it * unit * unit), 10.0, 1e-12);
        assert_near(filter.estimate("sd"), 1.0, 1e-12);
    }
}

#[test]
fn a_tiny_gap_adds_the_leading_term_of_the_noise() {
    let rate = 3_f64.sqrt() / 5.0;
    let cases = [
        (reverting("mean_reverting"), 1, 1.6 * 1e-9),
        (reverting("matern"), 2, 16.0 * rate.powi(3) * 1e-27 / 3.0),
        (acceleration(), 3, 0.01 * 1e-45 / 20.0),
    ];
    for (settings, states, variance) in cases {
        let certain = json!({ "initial_state": vec![0; states], "initial_covariance": vec![vec![0; states]; states] });
        let mut filter = timed::<Kalman>(with(settings, certain));
        [0, 1].into_iter().for_each(|nanos| _ = filter.update_at(Time(nanos), &[MISSING]).unwrap());
        assert_near(filter.estimate("sd").map(|sd| sd * sd / variance), 1.0, 1e-8);
    }
}

#[test]
fn after_a_century_a_reverting_value_is_forgotten_and_a_fixed_pattern_is_not() {
    let century = 12.0 * 262_800_000.0;
    for model in ["mean_reverting", "matern"] {
        let mut filter = timed::<Kalman>(reverting(model));
        filter.update_at(at(0.0), &[8.0]).unwrap();
        filter.update_at(at(century), &[MISSING]).unwrap();
        assert_eq!(["estimate", "sd"].map(|name| filter.estimate(name)), [Some(3.0), Some(2.0)]);
    }
    let mut filter = timed::<Kalman>(with(seasonal(), json!({ "seasonal_sd": 0 })));
    (0..=24).for_each(|step| _ = filter.update_at(at(step.into()), &[f64::from(step % 12)]).unwrap());
    let before = filter.estimate("season").unwrap();
    filter.update_at(at(century), &[MISSING]).unwrap();
    assert_near(filter.estimate("season"), before, 1e-14);
}

#[test]
fn a_steady_custom_model_agrees_with_one_that_works_each_step_out() {
    let settings = json!({
        "value": ["x", "y"], "observation": [[1, 0], [1, 2]], "measurement_covariance": [[1, 0.5], [0.5, 2]],
        "controls": "u", "control_matrix": [[0.5], [1]],
    });
    // A smoother needs every step's covariance, so it takes no shortcut.
    let [mut quick, mut slow] =
        [None, Some(1)].map(|lag| untimed(with(with(custom(), settings.clone()), json!({ "smooth": lag }))));
    let mut steady_steps = 0;
    for step in 0..600 {
        let wave = libm::sin(f64::from(step));
        let reading = [if step == 250 { MISSING } else { wave }, if step == 500 { 1e3 } else { -wave }, 0.1 * wave];
        steady_steps += i32::from(json!(quick.state())["belief"]["Joint"]["is_steady"] == true);
        assert_eq!(quick.update(&reading), slow.update(&reading));
        for name in ["x.estimate", "y.sd", "y.z", "state.speed.estimate", "nis", "log_likelihood"] {
            assert_near(quick.estimate(name), slow.estimate(name).unwrap(), 1e-10);
        }
    }
    assert!((200..550).contains(&steady_steps), "{steady_steps}");
    let refusal = quick.update(&[0.0, 0.0, MISSING]).unwrap_err();
    assert!(refusal.0.starts_with("`u` is missing"), "{refusal}");
}
