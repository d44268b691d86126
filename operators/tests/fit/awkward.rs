//! Readings and settings at the edge of what can be fitted.

use super::truth::{models, readings};
use super::*;

fn level() -> Value {
    json!({ "model": "level", "value": "x" })
}

fn walk(steps: usize, random: &mut StdRng) -> Vec<f64> {
    let step = |sum: &mut f64, _| {
        *sum += normal(random);
        Some(*sum)
    };
    (0..steps).scan(0.0, step).collect()
}

#[track_caller]
fn assert_refused(settings: Value, options: Value, series: &[Series], text: &str) {
    let message = try_fit(&settings, options, series).unwrap_err().to_string();
    assert!(message.contains(text), "no {text:?} in {message:?}");
}

#[test]
fn readings_with_nothing_to_teach_are_refused() {
    assert_refused(level(), json!({}), &untimed([5.0; 100]), "no key has two different readings of `x`");
    assert_refused(level(), json!({}), &untimed([f64::NAN; 100]), "no key has two different readings of `x`");
    assert_refused(level(), json!({}), &untimed([1.0, 2.0, 1.5]), "only 2 readings");
    let line = untimed((0..100).map(|step| 0.1 * f64::from(step)));
    assert_refused(json!({ "model": "velocity", "value": "x" }), json!({}), &line, "no noise to learn");
    assert_refused(level(), json!({}), &untimed((0..100).map(|step| 1e90 * f64::from(step % 7))), "other units");
    assert_refused(json!({ "model": "custom", "value": "x" }), json!({}), &line, "only the built-in models");
}

#[test]
fn a_level_that_never_moves_gets_the_most_process_noise_that_fits() {
    // Readings that alternate are further from a moving level than any noise is.
    let findings = fit(&level(), &untimed((0..200).map(|step| f64::from(step % 2))));
    let [estimate, low, high] = found(&findings, "process_sd");
    assert!(estimate == high && low == 0.0 && high > 0.0 && high < 0.1, "{findings:#?}");
    assert_found(&findings, "measurement_sd", 0.5, 0.01);
    assert_says(&findings, "no process_sd");
}

#[test]
fn readings_without_error_get_settings_that_run() {
    let steps = walk(300, &mut StdRng::seed_from_u64(1));
    let findings = fit(&level(), &untimed(steps.windows(2).map(|pair| pair[0] + pair[1])));
    let [estimate, low, high] = found(&findings, "measurement_sd");
    assert!(low == 0.0 && estimate > 0.0 && estimate < high && high < 0.5, "{findings:#?}");
    assert_says(&findings, "no measurement_sd");
    Estimator::<Kalman>::new(with(&level(), findings.settings)).unwrap();
}

#[test]
fn the_steps_of_a_coarse_sensor_are_not_outliers() {
    let mut steps: Vec<f64> = walk(1500, &mut StdRng::seed_from_u64(2)).iter().map(|it| (0.02 * it).round()).collect();
    steps[700] = 85.0;
    let changes = steps.windows(2).filter(|pair| (pair[0] - pair[1]).abs() == 1.0).count();
    assert!((5..100).contains(&changes));
    let findings = fit(&level(), &untimed(steps));
    assert_says(&findings, "prediction: 1 (");
    assert_says(&findings, "first and last of each run");
    assert_found(&findings, "process_sd", 0.02, 0.3);

    let brisk = walk(1500, &mut StdRng::seed_from_u64(2)).into_iter().map(|it| (0.3 * it).round());
    let findings = fit(&level(), &untimed(brisk));
    assert_found(&findings, "measurement_sd", 12_f64.powf(-0.5), 0.001);
    assert_says(&findings, "The sensor is coarse");
}

#[test]
fn units_and_offsets_do_not_matter() {
    let series = readings(&models()[1], 300, &mut StdRng::seed_from_u64(3));
    let settings = json!({ "model": "velocity", "value": "x" });
    let plain = fit(&settings, std::slice::from_ref(&series));
    for (scale, offset) in [(1e-12, 0.0), (1e15, 0.0), (1.0, 1e9)] {
        let numbers = series.numbers.iter().map(|reading| reading * scale + offset).collect();
        let findings = fit(&settings, &[Series { numbers, ..series.clone() }]);
        for setting in ["measurement_sd", "process_sd"] {
            assert_found(&findings, setting, found(&plain, setting)[0] * scale, 0.01);
        }
    }
}

#[test]
fn a_reading_delivered_twice_counts_once() {
    let once = readings(&models()[0], 200, &mut StdRng::seed_from_u64(4));
    let twice = Series {
        times: once.times.iter().flat_map(|&time| [time; 2]).collect(),
        numbers: once.numbers.iter().flat_map(|&reading| [reading; 2]).collect(),
        key: Vec::new(),
    };
    assert_eq!(fit(&level(), &[twice]).settings, fit(&level(), &[once]).settings);
}

#[test]
fn process_per_is_a_round_time_near_the_gap() {
    let numbers = readings(&models()[0], 60, &mut StdRng::seed_from_u64(5)).numbers;
    for (gap, period) in [(0.01, "0.001s"), (2.0, "1s"), (30.0, "1m"), (900.0, "1h"), (604_800.0, "1d")] {
        let times = (0..60).map(|step| at(gap * f64::from(step))).collect();
        let findings = fit(&level(), &[Series { times, numbers: numbers.clone(), key: Vec::new() }]);
        assert_eq!(findings.settings["process_per"], period);
    }
}

#[test]
fn a_kept_setting_stays_and_is_checked() {
    let series = [readings(&models()[0], 400, &mut StdRng::seed_from_u64(6))];
    let keep = json!({ "keep": "measurement_sd", "rank": false });
    let findings = try_fit(&with(&level(), json!({ "measurement_sd": 3 })), keep.clone(), &series).unwrap();
    assert!(!findings.settings.contains_key("measurement_sd") && findings.settings.contains_key("process_sd"));
    assert_says(&findings, "smaller than the filter expects");
    assert_refused(level(), keep, &series, "write it in the operator");
    assert_refused(level(), json!({ "keep": "proces_sd" }), &series, "did you mean `process_sd`");
}

#[test]
#[cfg_attr(debug_assertions, ignore = "slow unless optimised")]
fn settings_of_another_model_are_removed() {
    let series = [readings(&models()[3], 700, &mut StdRng::seed_from_u64(7))];
    let written = with(&models()[0], json!({ "model": null }));
    let findings = fit(&written, &series);
    assert!(findings.settings["process_sd"].is_null() && findings.settings["process_per"].is_null());
    Estimator::<Kalman>::timed(with(&written, findings.settings)).unwrap();
}

#[test]
fn a_disk_read_in_whole_numbers_is_forecast_to_fill() {
    let free = |minute: u32| (100.0 - 0.02 * f64::from(minute)).round();
    let times: Vec<Time> = (0..600).map(|minute| at(60.0 * f64::from(minute))).collect();
    let series = Series { times, numbers: (0..600).map(free).collect(), ..Series::default() };
    let written = json!({ "value": "free", "limit": { "below": 0 } });
    let mut filter =
        Estimator::<Kalman>::timed(with(&written, fit(&written, std::slice::from_ref(&series)).settings)).unwrap();
    series.times.iter().zip(&series.numbers).for_each(|(time, x)| _ = filter.update_at(*time, &[*x]).unwrap());
    let hours = filter.estimate("time_to_limit").unwrap_or(f64::NAN) / 3600.0;
    assert!((hours / 73.3 - 1.0).abs() < 0.3, "{hours}");
}

#[test]
fn swapped_coordinates_are_named() {
    let numbers = (0..50).flat_map(|step| [120.0 + 1e-4 * f64::from(step * step), 30.0]).collect();
    let series = Series { times: (0..50).map(|step| at(step.into())).collect(), numbers, ..Series::default() };
    let settings = json!({ "value": ["lon", "lat"], "coordinates": "geographic" });
    assert!(try_fit(&settings, json!({}), &[series]).unwrap_err().to_string().contains("takes the latitude first"));
}
