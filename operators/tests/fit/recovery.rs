//! A fit finds the settings that made the readings.

use super::truth::{Truth, models, moved, readings, track};
use super::*;

const LEARNED: [&str; 6] = ["measurement_sd", "process_sd", "seasonal_sd", "mean", "stationary_sd", "time_constant"];

/// `settings` without what a fit learns.
fn unlearned(settings: &Value) -> Value {
    with(settings, Value::from_iter(LEARNED.map(|setting| (setting, Value::Null))))
}

/// Spoils one reading in 25, by 30 to a million times the noise.
fn spoil(series: &mut Series, random: &mut StdRng) {
    for reading in &mut series.numbers {
        if random.random_bool(0.04) {
            *reading += 30.0 * 10_f64.powf(random.random_range(0.0..4.0)) * [-1.0, 1.0].choose(random).unwrap();
        }
    }
}

#[test]
fn the_nile_has_the_variances_of_durbin_and_koopman() {
    let Some(rows) = public_data("nile/nile.csv") else { return };
    let findings = fit(&json!({ "value": "volume" }), &untimed(rows.iter().map(|row| row[1].parse().unwrap())));
    assert_eq!(findings.settings["model"], "level");
    for (setting, variance) in [("measurement_sd", 15098.5), ("process_sd", 1469.18)] {
        let fitted = findings.settings[setting].as_f64().unwrap().powi(2);
        assert!((fitted / variance - 1.0).abs() < 0.001, "{setting} gives {fitted}");
    }
}

/// Whether the interval of each setting covers the truth, for a simulated track.
fn covered(settings: &Value, length: usize, is_spoilt: bool, random: &mut StdRng) -> Vec<bool> {
    let mut series = readings(settings, length, random);
    if is_spoilt {
        spoil(&mut series, random);
    }
    let findings = fit(&unlearned(settings), &[series]);
    let truths =
        LEARNED.iter().filter_map(|setting| Some((found_if(&findings, setting)?, number(&settings[setting])?)));
    truths.map(|([_, low, high], truth)| (low..=high).contains(&truth)).collect()
}

fn found_if(findings: &Findings, setting: &str) -> Option<[f64; 3]> {
    findings.settings.contains_key(setting).then(|| found(findings, setting))
}

#[test]
#[cfg_attr(debug_assertions, ignore = "slow unless optimised")]
fn intervals_cover_the_truth_with_and_without_gross_outliers() {
    let mut random = StdRng::seed_from_u64(1);
    for is_spoilt in [false, true] {
        let cases = models().into_iter().flat_map(|settings| covered(&settings, 250, is_spoilt, &mut random));
        let trials: Vec<bool> = cases.collect();
        assert_covers("every setting", trials.iter().filter(|hit| **hit).count(), trials.len());
    }
}

#[test]
#[ignore = "takes minutes when optimised"]
fn the_interval_of_each_setting_covers_the_truth() {
    let mut random = StdRng::seed_from_u64(2);
    for (settings, is_spoilt) in models().iter().flat_map(|settings| [(settings, false), (settings, true)]) {
        let runs: Vec<_> = (0..150).map(|_| covered(settings, 500, is_spoilt, &mut random)).collect();
        for index in 0..runs[0].len() {
            let what = format!("{}, setting {index}, spoilt: {is_spoilt}", settings["model"]);
            assert_covers(&what, runs.iter().filter(|run| run[index]).count(), runs.len());
        }
    }
}

#[test]
fn gross_outliers_and_a_jump_change_nothing() {
    let mut random = StdRng::seed_from_u64(3);
    for settings in &models()[..2] {
        let mut series = [readings(settings, 600, &mut random)];
        let clean = fit(&unlearned(settings), &series);
        spoil(&mut series[0], &mut random);
        series[0].numbers[0] = -1e9;
        series[0].numbers[300..].iter_mut().for_each(|reading| *reading += 1e5);
        let spoilt = fit(&unlearned(settings), &series);
        for setting in ["measurement_sd", "process_sd"] {
            assert_found(&spoilt, setting, found(&clean, setting)[0], 0.06);
        }
        assert_says(&spoilt, "Left out");
    }
}

#[test]
#[cfg_attr(debug_assertions, ignore = "slow unless optimised")]
fn without_a_model_it_picks_the_one_that_made_the_readings() {
    let mut random = StdRng::seed_from_u64(4);
    for settings in models() {
        let written = with(&unlearned(&settings), json!({ "model": null, "process_per": null }));
        let findings = fit(&written, &[readings(&settings, 700, &mut random)]);
        assert_eq!(findings.settings["model"], settings["model"], "{findings:#?}");
        assert_says(&findings, "no pattern unexplained");
        Estimator::<Kalman>::timed(with(&written, findings.settings)).unwrap();
    }
}

#[test]
#[cfg_attr(debug_assertions, ignore = "slow unless optimised")]
fn a_wrong_model_is_fitted_and_found_wanting() {
    let series = [readings(&models()[1], 400, &mut StdRng::seed_from_u64(5))];
    let findings = try_fit(&json!({ "model": "level", "value": "x" }), json!({}), &series).unwrap();
    assert_eq!(findings.settings["model"], "level");
    assert_says(&findings, "The `velocity` model explains them better");
    assert_says(&findings, "misses some pattern");
}

#[test]
fn many_short_keys_are_pooled_beyond_the_sample() {
    let (settings, mut random) = (&models()[0], StdRng::seed_from_u64(6));
    let mut axes = [Truth::new(settings)];
    let mut key = |index: u32| {
        track(&mut axes, 10, &mut random, |values, _, random| vec![f64::from(index) + values[0] + 0.5 * normal(random)])
    };
    let findings = fit(&unlearned(settings), &(0..2500).map(&mut key).collect::<Vec<_>>());
    assert_found(&findings, "measurement_sd", 0.5, 0.02);
    assert_found(&findings, "process_sd", 0.8, 0.04);
    assert_eq!(findings.tables[1].rows[0][1], 2500 * 9);
}

#[test]
fn each_of_a_list_has_its_own_noise() {
    let (settings, mut random) = (&models()[0], StdRng::seed_from_u64(7));
    let read = |values: &[f64], _: &[Truth], random: &mut StdRng| {
        let pressure =
            if random.random_bool(0.3) { f64::NAN } else { 1e5 + 1000.0 * values[1] + 2000.0 * normal(random) };
        vec![values[0] + 0.5 * normal(random), pressure]
    };
    let series = track(&mut [Truth::new(settings), Truth::new(settings)], 1500, &mut random, read);
    let findings = fit(&with(&unlearned(settings), json!({ "value": ["heat", "pressure"] })), &[series]);
    assert_found(&findings, "measurement_sd of heat", 0.5, 0.1);
    assert_found(&findings, "measurement_sd of pressure", 2000.0, 0.1);
    assert_found(&findings, "process_sd of pressure", 800.0, 0.25);
}

#[test]
#[cfg_attr(debug_assertions, ignore = "slow unless optimised")]
fn sensors_are_fitted_together_and_a_reported_accuracy_is_kept() {
    let (settings, mut random) = (&models()[1], StdRng::seed_from_u64(8));
    let read = |values: &[f64], axes: &[Truth], random: &mut StdRng| {
        let (accuracy, mut reading) = (random.random_range(1.0..5.0), vec![f64::NAN; 4]);
        match random.random_range(0..3) {
            0 => (reading[0], reading[3]) = (values[0] + accuracy * normal(random), accuracy),
            1 => reading[1] = values[0] + 0.7 * normal(random),
            _ => reading[2] = axes[0].state[1] + 0.1 * normal(random),
        }
        reading
    };
    let sensors = json!({
        "gps": { "value": "fix", "measurement_sd": "accuracy" },
        "laser": { "value": "distance" },
        "wheel": { "value": "speed", "measures": "velocity" },
    });
    let series = track(&mut [Truth::new(settings)], 1500, &mut random, read);
    let findings = fit(&json!({ "sensors": sensors, "process_per": "4s" }), &[series]);
    assert_eq!(
        (&findings.settings["model"], &findings.settings["sensors"]["gps"]),
        (&json!("velocity"), &sensors["gps"])
    );
    assert_found(&findings, "sensors.laser.measurement_sd", 0.7, 0.15);
    assert_found(&findings, "sensors.wheel.measurement_sd", 0.1, 0.25);
    assert_found(&findings, "process_sd", 0.3, 0.15);
}

#[test]
#[cfg_attr(debug_assertions, ignore = "slow unless optimised")]
fn a_radar_is_fitted_by_range_and_bearing() {
    let (settings, mut random) = (&models()[1], StdRng::seed_from_u64(9));
    let read = |values: &[f64], _: &[Truth], random: &mut StdRng| {
        let (x, y) = (values[0] + 3000.0, values[1] + 2000.0);
        vec![x.hypot(y) + 2.0 * normal(random), y.atan2(x) + 0.001 * normal(random)]
    };
    let series = track(&mut [Truth::new(settings), Truth::new(settings)], 600, &mut random, read);
    let radar = json!({ "value": ["range", "bearing"], "measures": ["range", "bearing"] });
    let findings = fit(&json!({ "model": "velocity", "sensors": { "radar": radar }, "process_per": "4s" }), &[series]);
    assert_found(&findings, "sensors.radar.measurement_sd of range", 2.0, 0.12);
    assert_found(&findings, "sensors.radar.measurement_sd of bearing", 0.001, 0.12);
    assert_found(&findings, "process_sd of x", 0.3, 0.4);
}

#[test]
fn geographic_noise_is_one_number_of_metres() {
    let (settings, mut random) = (&models()[1], StdRng::seed_from_u64(10));
    let read = |values: &[f64], _: &[Truth], random: &mut StdRng| {
        moved([65.0, 180.0], values[0] + 4.0 * normal(random), values[1] + 4.0 * normal(random)).into()
    };
    let series = track(&mut [Truth::new(settings), Truth::new(settings)], 800, &mut random, read);
    let written = json!({ "model": "velocity", "coordinates": "geographic", "value": ["lat", "lon"] });
    let findings = fit(&written, &[series]);
    assert_eq!(findings.settings["process_per"], "1s");
    assert_found(&findings, "measurement_sd", 4.0, 0.07);
    assert_found(&findings, "process_sd", 0.15, 0.25);
}
