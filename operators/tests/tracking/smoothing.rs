//! Fixed-lag and whole-track smoothing.

use super::textbook::{every_model, uneven_readings};
use super::*;

fn smooth_one(settings: Value, readings: &[(f64, f64)]) -> Vec<BTreeMap<String, f64>> {
    smoothed(settings, readings.iter().map(|&(seconds, value)| (seconds, vec![value])))
}

fn each_second(values: impl IntoIterator<Item = f64>) -> Vec<(f64, f64)> {
    (0..).map(f64::from).zip(values).collect()
}

#[track_caller]
fn assert_same_track(got: &[BTreeMap<String, f64>], want: &[BTreeMap<String, f64>], tolerance: f64) {
    assert_eq!(got.len(), want.len());
    for (got, want) in got.iter().zip(want) {
        ["time", "estimate", "sd"].into_iter().for_each(|name| assert_near(Some(got[name]), want[name], tolerance));
    }
}

#[test]
fn the_whole_track_matches_the_textbook_smoother() {
    let readings = uneven_readings(40);
    for model in every_model() {
        let events = smooth_one(model.settings.clone(), &readings);
        assert_eq!(events.len(), readings.len());
        for ((event, estimate), (seconds, value)) in
            events.iter().zip(model.smooth(&readings, &model.filter(&readings))).zip(&readings)
        {
            model.assert_matches(&estimate, |name| event.get(name).copied());
            assert_eq!((event["time"], event["reading"].to_bits()), (*seconds, value.to_bits()));
            assert_eq!(event["z"].is_nan(), value.is_nan());
        }
    }
}

#[test]
fn a_lag_matches_the_textbook_smoother_on_the_readings_so_far() {
    let readings = uneven_readings(24);
    for model in every_model() {
        let filtered = model.filter(&readings);
        for lag in [json!(1), json!(5), json!("3s")] {
            let events = smooth_one(with(model.settings.clone(), json!({ "smooth": lag })), &readings);
            assert_eq!(events.len(), readings.len());
            for (k, event) in events.iter().enumerate() {
                let is_due = |j: &usize| {
                    lag.as_u64().map_or(readings[*j].0 >= readings[k].0 + 3.0, |lag| *j == k + lag as usize)
                };
                let last = (k..readings.len()).find(is_due).unwrap_or(readings.len() - 1);
                let estimate = &model.smooth(&readings[k..=last], &filtered[k..=last])[0];
                model.assert_matches(estimate, |name| event.get(name).copied());
            }
        }
    }
}

#[test]
fn a_start_that_assumes_nothing_is_the_limit_of_wide_priors() {
    let readings = [vec![(-2.0, MISSING)], uneven_readings(30)].concat();
    let wide = json!({ "initial_state": [0, 0, 0], "initial_covariance": [[1e14, 0, 0], [0, 1e14, 0], [0, 0, 1e14]] });
    assert_same_track(&smooth_one(acceleration(), &readings), &smooth_one(with(acceleration(), wide), &readings), 1e-9);

    let [only] = &smooth_one(velocity(), &[(0.0, 4.0)])[..] else { panic!() };
    assert!(only["estimate"] == 4.0 && only["velocity"].is_nan());
}

#[test]
fn without_process_noise_the_track_is_the_least_squares_line() {
    let wide = json!({ "process_covariance": [[0, 0], [0, 0]], "initial_covariance": [[1e12, 0], [0, 1e12]] });
    let precise = with(with(custom(), wide), json!({ "measurement_covariance": [[1e-8]] }));
    for settings in [with(velocity(), json!({ "process_sd": 0, "measurement_sd": 1e-4 })), precise] {
        let readings = each_second([1.0 + 1e-4, 3.0 - 2e-4, 5.0, 7.0 + 2e-4, 9.0 - 1e-4]);
        for (event, offset) in smooth_one(settings, &readings).iter().zip([-2.0, -1.0, 0.0, 1.0, 2.0]) {
            assert_near(Some(event["estimate"]), 5.0 + 2.0 * offset, 1e-12);
            assert_near(Some(event["sd"] * 1e4), f64::sqrt(0.2 + offset * offset / 10.0), 1e-9);
        }
    }
}

#[test]
fn controls_shift_the_track_by_their_known_effect() {
    let readings = each_second((0..20).map(|step| libm::sin(f64::from(step))));
    let push = |seconds: f64| (seconds + 1.0) * (seconds + 1.0);
    let driven = with(custom(), json!({ "controls": "u", "control_matrix": [[0.5], [1]] }));
    let mut events =
        smoothed(driven, readings.iter().map(|&(seconds, value)| (seconds, vec![value + push(seconds), 2.0])));
    for event in &mut events {
        event.insert("estimate".into(), event["estimate"] - push(event["time"]));
    }
    assert_same_track(&events, &smooth_one(custom(), &readings), 1e-10);
}

#[test]
fn a_wild_reading_does_not_bend_the_track() {
    let with_tenth =
        |value| each_second((0..20).map(|step| if step == 10 { value } else { libm::sin(f64::from(step)) }));
    for settings in [velocity(), with(velocity(), json!({ "smooth": 4 })), custom()] {
        let events = smooth_one(settings.clone(), &with_tenth(1e6));
        assert_same_track(&events, &smooth_one(settings, &with_tenth(MISSING)), 0.0);
        assert_eq!(events[10]["reading"], 1e6);
    }
}

#[test]
fn the_tracks_before_and_after_a_jump_are_smoothed_apart() {
    let value = |step| match step {
        13 => MISSING,
        _ => libm::sin(f64::from(step)) + if step < 12 { 0.0 } else { 500.0 },
    };
    let readings = each_second((0..30).map(value));
    for settings in [level(), velocity(), with(velocity(), json!({ "smooth": 6 }))] {
        let apart = [&readings[..12], &readings[12..]].map(|part| smooth_one(settings.clone(), part)).concat();
        assert_same_track(&smooth_one(settings, &readings), &apart, 1e-10);
    }
}

#[test]
fn a_key_holds_back_no_more_than_its_limit() {
    let fields: Vec<char> = ('a'..='i').collect();
    let mut filter = timed::<Kalman>(with(velocity(), json!({ "value": fields, "smooth": "1s" })));
    (0..10_000).for_each(|_| _ = filter.update_at(at(0.0), &[MISSING; 9]).unwrap());
    let refusal = filter.update_at(at(0.5), &[MISSING; 9]).unwrap_err();
    assert_eq!(
        refusal.0,
        "the key already holds back 10000 readings, which is the most; set `smooth` to a shorter lag"
    );
}
