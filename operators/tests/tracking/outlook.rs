//! Forecasts and limits.

use super::*;

/// A filter that is certain of its state.
fn certain(settings: Value, state: &[f64], limit: Value) -> Estimator<Kalman> {
    let zeros = vec![vec![0; state.len()]; state.len()];
    let start =
        json!({ "initial_state": state, "initial_covariance": zeros, "initial_seasonal_sd": null, "limit": limit });
    let mut filter = timed(with(settings, start));
    filter.update_at(at(0.0), &[MISSING]).unwrap();
    filter
}

#[test]
fn a_disk_that_fills_steadily_is_full_in_forty_minutes() {
    let settings = json!({ "process_sd": 1e-4, "forecast": "40m", "limit": { "below": 0 } });
    let mut filter = timed::<Kalman>(with(velocity(), settings));
    filter.update_at(at(0.0), &[100.0]).unwrap();
    assert_eq!(["forecast", "time_to_limit", "limit_probability"].map(|name| filter.estimate(name)), [None; 3]);
    (1..=60).for_each(|minute| _ = filter.update_at(at(f64::from(60 * minute)), &[f64::from(100 - minute)]).unwrap());
    assert_near(filter.estimate("time_to_limit"), 2400.0, 1e-9);
    assert_near(filter.estimate("forecast"), 0.0, 1e-9);
    assert_near(filter.estimate("limit_probability"), 0.5, 1e-9);
}

#[test]
fn the_time_to_a_limit_is_that_of_the_first_crossing() {
    let (below, above) = (|bound: f64| json!({ "below": bound }), |bound: f64| json!({ "above": bound }));
    let rate = 3_f64.sqrt() / 5.0;
    let cases = [
        (level(), &[5.0][..], below(6.0), Some(0.0)),
        (level(), &[5.0], below(4.0), None),
        (velocity(), &[5.0, 2.0], below(0.0), None),
        (velocity(), &[5.0, 2.0], json!({ "below": 0, "above": 10 }), Some(2.5)),
        // Thrown up: 10 t - t².
        (acceleration(), &[0.0, 10.0, -2.0], above(16.0), Some(2.0)),
        (acceleration(), &[0.0, 10.0, -2.0], above(26.0), None),
        (acceleration(), &[0.0, 10.0, -2.0], below(-11.0), Some(11.0)),
        (reverting("mean_reverting"), &[11.0], below(5.0), Some(5.0 * 4_f64.ln())),
        (reverting("mean_reverting"), &[11.0], below(3.0), None),
        // It rises as t exp(-rate t), and falls back.
        (reverting("matern"), &[3.0, 1.0], above(3.0 + 2.0 * (-2.0 * rate).exp()), Some(2.0)),
        (seasonal(), &[10.0, 4.0, 0.0, 0.0, 0.0], below(8.0), Some(4.0)),
        (seasonal(), &[10.0, 4.0, 0.0, 0.0, 0.0], below(5.9), None),
    ];
    for (settings, state, limit, expected) in cases {
        let time = certain(settings, state, limit).estimate("time_to_limit");
        expected.map_or_else(|| assert_eq!(time, None), |expected| assert_near(time, expected, 1e-12));
    }
}

#[test]
fn the_probability_is_that_of_either_tail_at_the_forecast() {
    let limit = json!({ "below": -1.0, "above": 2.0 });
    assert_eq!(certain(level(), &[0.0], limit.clone()).estimate("limit_probability"), Some(0.0));
    let filter = certain(with(level(), json!({ "forecast": "100s" })), &[0.0], limit);
    assert_near(filter.estimate("limit_probability"), 0.158_655_253_931_457 + 0.022_750_131_948_179, 1e-12);
}

#[test]
fn a_custom_forecast_is_the_estimate_after_so_many_empty_events() {
    for steps in [1, 2, 13] {
        let mut filter = untimed(with(custom(), json!({ "forecast": steps })));
        [1.0, 2.5, 3.0].into_iter().for_each(|value| _ = filter.update(&[value]).unwrap());
        let [mean, sd] = ["forecast", "forecast_sd"].map(|name| filter.estimate(name).unwrap());
        (0..steps).for_each(|_| _ = filter.update(&[MISSING]).unwrap());
        assert_near(filter.estimate("estimate"), mean, 1e-12);
        assert_near(filter.estimate("sd"), sd, 1e-12);
    }
}
