//! The filter's stated spreads are true, and stay positive however long it runs.

use super::truth::{GAPS, Truth, models, moved, offset, track};
use super::*;

const Z: f64 = 1.959_964;

/// Asserts that the truth is within the 95% interval 95% of the time, at the end of each of many short tracks.
///
/// `read` makes a reading, and `errors` gives the name of each spread with the error that it describes.
fn assert_spreads(
    settings: &Value,
    axes: &mut [Truth],
    tracks: usize,
    read: impl Fn(&[f64], &mut StdRng) -> Vec<f64>,
    errors: impl Fn(&dyn Fn(&str) -> f64, &[f64], &[Truth]) -> Vec<(&'static str, f64)>,
) {
    let (mut random, mut hits) = (StdRng::seed_from_u64(1), std::collections::BTreeMap::new());
    let mut filter = Estimator::<Kalman>::timed(settings).unwrap();
    for _ in 0..tracks {
        let mut last = Vec::new();
        let series = track(axes, random.random_range(25..45), &mut random, |values, _, random| {
            last = values.into();
            let reading = read(values, random);
            if random.random_bool(0.2) { vec![f64::NAN; reading.len()] } else { reading }
        });
        filter.restart();
        for (time, reading) in series.times.iter().zip(series.numbers.chunks(series.numbers.len() / series.times.len()))
        {
            filter.update_at(*time, reading).unwrap();
        }
        let estimate = |name: &str| filter.estimate(name).unwrap();
        for (spread, error) in errors(&estimate, &last, axes) {
            *hits.entry(spread).or_insert(0) += usize::from(error.abs() < Z * estimate(spread));
        }
    }
    assert!(!hits.is_empty());
    hits.iter().for_each(|(spread, hits)| assert_covers(&format!("{} {spread}", settings["model"]), *hits, tracks));
}

fn assert_every_model(tracks: usize) {
    for settings in models() {
        let rates: &[_] = match settings["model"].as_str().unwrap() {
            "velocity" | "matern" => &[("velocity", "velocity_sd")],
            "acceleration" => &[("velocity", "velocity_sd"), ("acceleration", "acceleration_sd")],
            _ => &[],
        };
        let read = |values: &[f64], random: &mut StdRng| vec![values[0] + 0.5 * normal(random)];
        assert_spreads(&settings, &mut [Truth::new(&settings)], tracks, read, |estimate, values, axes| {
            let rates = rates.iter().zip(&axes[0].state[1..]).map(|((mean, sd), truth)| (*sd, estimate(mean) - truth));
            rates.chain([("sd", estimate("estimate") - values[0])]).collect()
        });
    }

    let velocity = &models()[1];
    let plane = &mut [Truth::new(velocity), Truth::new(velocity)];
    let (home, settings) = ([-60.0, 180.0], json!({ "coordinates": "geographic", "value": ["lat", "lon"] }));
    let read = |at: &[f64], random: &mut StdRng| {
        moved(home, at[0] + 0.5 * normal(random), at[1] + 0.5 * normal(random)).into()
    };
    assert_spreads(&with(velocity, settings), plane, tracks, read, |estimate, at, _| {
        let errors = offset(moved(home, at[0], at[1]), [estimate("lat.estimate"), estimate("lon.estimate")]);
        ["lat.sd", "lon.sd"].into_iter().zip(errors).collect()
    });

    let radar = json!({ "value": ["r", "b"], "measures": ["range", "bearing"], "measurement_sd": [1, 0.001] });
    for nonlinear in ["extended", "unscented"] {
        let settings =
            json!({ "value": null, "measurement_sd": null, "sensors": { "radar": radar }, "nonlinear": nonlinear });
        let read = |at: &[f64], random: &mut StdRng| {
            vec![(at[0] - 2000.0).hypot(at[1]) + normal(random), at[1].atan2(at[0] - 2000.0) + 0.001 * normal(random)]
        };
        assert_spreads(&with(velocity, settings), plane, tracks / 2, read, |estimate, at, _| {
            vec![("x.sd", estimate("x.estimate") - (at[0] - 2000.0)), ("y.sd", estimate("y.estimate") - at[1])]
        });
    }
}

#[test]
fn the_truth_is_within_the_interval_95_times_in_100() {
    assert_every_model(if cfg!(debug_assertions) { 150 } else { 3000 });
}

#[test]
#[ignore = "takes seconds when optimised"]
fn the_truth_is_within_the_interval_95_times_in_100_on_many_tracks() {
    assert_every_model(40_000);
}

/// A damped oscillator, of which only the position is seen.
fn custom() -> Value {
    json!({
        "model": "custom", "value": "x", "transition": [[0.9, 0.3], [-0.3, 0.9]], "observation": [[1, 0]],
        "process_covariance": [[0.04, 0], [0, 0.25]], "measurement_covariance": [[1]],
        "initial_state": [0, 0], "initial_covariance": [[0, 0], [0, 0]],
    })
}

#[test]
fn so_it_is_for_a_custom_model() {
    let (mut random, mut filter) = (StdRng::seed_from_u64(2), Estimator::<Kalman>::new(custom()).unwrap());
    let (mut state, mut hits, trials) = ([0.0; 2], [0; 2], 2000);
    for _ in 0..trials {
        for _ in 0..10 {
            let [a, b, error] = [0.2, 0.5, 1.0].map(|sd| sd * normal(&mut random));
            state = [0.9 * state[0] + 0.3 * state[1] + a, 0.9 * state[1] - 0.3 * state[0] + b];
            filter.update(&[state[0] + error]).unwrap();
        }
        for (index, hits) in hits.iter_mut().enumerate() {
            let [mean, sd] = ["estimate", "sd"].map(|name| filter.estimate(&format!("state.{index}.{name}")).unwrap());
            *hits += usize::from((mean - state[index]).abs() < Z * sd);
        }
    }
    hits.iter().for_each(|hits| assert_covers("custom", *hits, trials));
}

/// Runs each model for `steps`, under a sensor far finer than its motion, which is hardest on a covariance.
///
/// A covariance does not depend on the readings, and forgets its past. So after the same last stretch of gaps, it
/// must be what it was after the first: rounding has left nothing behind.
fn assert_endures(steps: usize) {
    const STRETCH: usize = 2000;
    let fine = models().map(|settings| with(&settings, json!({ "measurement_sd": 1e-7 })));
    for settings in fine.into_iter().chain([with(&custom(), json!({ "measurement_covariance": [[1e-14]] }))]) {
        let mut filter = Estimator::<Kalman>::timed(&settings).unwrap();
        let names = ["sd", "velocity_sd", "acceleration_sd", "level_sd", "season_sd", "state.1.sd"];
        let (mut nanos, mut ends) = (0, Vec::new());
        for stretch in 0..steps / STRETCH {
            let is_end = stretch == 0 || stretch == steps / STRETCH - 1;
            let mut random = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(if is_end { 0 } else { stretch as u64 });
            let mut spreads = Vec::new();
            for step in 0..STRETCH {
                // Now and then a gap is a microsecond, or minutes, or the reading is missing.
                let gap = [1e-6, 300.0].get(random.random_range(0..100)).unwrap_or(&GAPS[step % GAPS.len()]);
                nanos += (gap * 1e9) as i64;
                let reading = if random.random_range(0..10) == 0 { f64::NAN } else { 20.0 };
                filter.update_at(Time(nanos), &[reading]).unwrap();
                if step % 100 == 99 {
                    spreads = names.iter().filter_map(|name| filter.estimate(name)).collect();
                    let is_whole = ends.first().is_none_or(|first: &Vec<f64>| first.len() == spreads.len());
                    assert!(
                        is_whole && spreads.iter().all(|sd| *sd > 0.0),
                        "{settings}: {spreads:?} in stretch {stretch}"
                    );
                }
            }
            ends.extend(is_end.then_some(spreads));
        }
        println!("{}: {ends:?}", settings["model"]);
        let agree = ends[0].iter().zip(&ends[1]).all(|(first, last)| (last / first - 1.0).abs() < 1e-6);
        assert!(agree && !ends[0].is_empty(), "{settings}: {ends:?}");
    }
}

#[test]
fn covariance_stays_positive() {
    assert_endures(6000);
}

#[test]
#[ignore = "takes minutes when optimised"]
fn covariance_stays_positive_over_100_million_steps() {
    assert_endures(100_000_000);
}
