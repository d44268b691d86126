//! Properties that hold for any readings and gaps.

use deciban_operators::tracking::{LevelKalman, VelocityKalman};
use rand::prelude::*;

use super::*;

/// Short runs of ordinary, missing and extreme readings, at gaps from nothing to years.
fn rough_stream(rng: &mut StdRng, width: usize) -> Vec<(Time, Vec<f64>)> {
    let (mut time, mut centre) = (Time(i64::MIN + 1), 0.0);
    let mut event = |_| {
        time.0 += [0, 1, 1_000_000_000, 2_500_000_000, 1 << 56].choose(rng).unwrap();
        if rng.random_bool(0.15) {
            centre = *[0.0, 1e3, 5e-324, 1e100, -1e100, f64::MAX].choose(rng).unwrap();
        }
        let value = |_| if rng.random_bool(0.2) { MISSING } else { centre + rng.random_range(-5.0..5.0) };
        (time, (0..width).map(value).collect())
    };
    (0..100).map(&mut event).collect()
}

fn assert_same_as_general<O: Operator>(model: &str, width: usize) {
    let fields = &["x", "y", "z"][..width];
    let per_value = |field| ["estimate", "sd", "velocity", "velocity_sd", "z"].map(|name| format!("{field}.{name}"));
    let names: Vec<_> = fields.iter().flat_map(per_value).chain(["nis".into(), "log_likelihood".into()]).collect();
    let settings = json!({ "model": model, "value": fields, "measurement_sd": &[1, 2, 3][..width], "process_sd": 0.1 });
    let (mut rng, mut reacquired) = (StdRng::seed_from_u64(1), 0);
    for _ in 0..10 {
        let (mut special, mut general) = (timed::<O>(settings.clone()), timed::<Kalman>(settings.clone()));
        for (time, reading) in rough_stream(&mut rng, width) {
            let stored = saved(&general);
            assert_eq!(saved(&special), stored);
            let format = bincode::config::standard();
            let (loaded, _): (O::State, _) = bincode::serde::decode_from_slice(&stored, format).unwrap();
            assert_eq!(json!(loaded), json!(general.state()));
            let decisions = special.update_at(time, &reading);
            assert_eq!(decisions, general.update_at(time, &reading));
            reacquired += decisions.unwrap_or(&[]).iter().filter(|decision| decision.name == "reacquired").count();
            for name in &names {
                assert_eq!(special.estimate(name).map(f64::to_bits), general.estimate(name).map(f64::to_bits));
            }
        }
    }
    assert!(reacquired > 0);
}

#[test]
fn specialised_forms_agree_with_the_general_one_bit_for_bit() {
    assert_same_as_general::<LevelKalman<1>>("level", 1);
    assert_same_as_general::<LevelKalman<2>>("level", 2);
    assert_same_as_general::<LevelKalman<3>>("level", 3);
    assert_same_as_general::<VelocityKalman<1>>("velocity", 1);
    assert_same_as_general::<VelocityKalman<2>>("velocity", 2);
    assert_same_as_general::<VelocityKalman<3>>("velocity", 3);
}

#[test]
fn two_velocity_axes_take_88_bytes() {
    assert_eq!(size_of::<<VelocityKalman<2> as Operator>::State>(), 88);
}

/// Checks that the state is finite, and comes back from bincode as it was.
fn assert_sound(filter: &Estimator<Kalman>) {
    let (restored, _): (<Kalman as Operator>::State, _) =
        bincode::serde::decode_from_slice(&saved(filter), bincode::config::standard()).unwrap();
    let text = serde_json::to_string(filter.state()).unwrap();
    assert_eq!(serde_json::to_string(&restored).unwrap(), text);
    // JSON writes a number that is not finite as null.
    let absent = ["candidate", "history", "age", "frame"].map(|name| format!("\"{name}\":null"));
    assert!(!absent.iter().fold(text.clone(), |text, it| text.replace(it, "")).contains("null"), "{text}");
}

#[test]
fn extreme_readings_gaps_and_settings_never_spoil_a_state() {
    let mut rng = StdRng::seed_from_u64(2);
    let mut filters = Vec::new();
    for gate in [json!({}), json!({ "reject_sd": false })] {
        filters.push(Estimator::<Kalman>::timed(with(custom(), gate.clone())).unwrap());
        for (measurement, process) in [(1.0, 0.1), (1e-50, 0.0), (1e-50, 1e50), (1e50, 1e-50), (1e50, 1e50)] {
            let noise = with(gate.clone(), json!({ "measurement_sd": measurement, "process_sd": process }));
            for model in [level(), velocity(), with(velocity(), json!({ "process_per": "1ns" }))] {
                filters.push(timed(with(model, noise.clone())));
            }
            for model in [acceleration(), seasonal(), with(velocity(), json!({ "coordinates": "degrees" }))] {
                filters.push(timed(with(model, noise.clone())));
            }
            let noise =
                with(gate.clone(), json!({ "measurement_sd": measurement, "stationary_sd": f64::max(process, 1e-50) }));
            filters.extend(["mean_reverting", "matern"].map(|model| timed(with(reverting(model), noise.clone()))));
        }
    }
    for mut filter in filters {
        for (time, reading) in rough_stream(&mut rng, 1) {
            let before = saved(&filter);
            let is_rejected = filter.update_at(time, &reading).is_err();
            assert_eq!(is_rejected, reading[0] == f64::MAX);
            assert!(!is_rejected || saved(&filter) == before);
            assert!(filter.estimate("estimate").is_none() || filter.estimate("sd").is_some_and(|sd| sd > 0.0));
            assert_sound(&filter);
        }
    }
}

#[test]
fn an_unstable_model_starts_afresh_instead_of_overflowing() {
    let mut filter = untimed(with(custom(), json!({ "transition": [[1, 0], [0, 1e30]] })));
    let mut restarts = 0;
    for _ in 0..40 {
        restarts += filter.update(&[0.0]).unwrap().iter().filter(|it| it.message.contains("stable")).count();
        assert_sound(&filter);
    }
    assert!((2..20).contains(&restarts), "{restarts}");

    let mut hopeless = untimed(with(
        custom(),
        json!({ "transition": [[1, 0], [0, 1e100]], "initial_covariance": [[1, 0], [0, 1e100]], "observation": [[0, 1e100]] }),
    ));
    assert!(hopeless.update(&[0.0]).unwrap_err().0.contains("stable"));
}

#[test]
fn variances_may_be_zero_or_fade_to_it() {
    let mut fading = untimed(with(
        custom(),
        json!({ "transition": [[0.5, 0.1], [0, 0.5]], "process_covariance": [[0, 0], [0, 0]] }),
    ));
    (0..1500).for_each(|_| _ = fading.update(&[1.0]).unwrap());
    assert_eq!(fading.estimate("sd"), Some(0.0));

    let mut exact = untimed(with(custom(), json!({ "measurement_covariance": [[0]] })));
    for value in [1.0, 2.1, 3.0] {
        exact.update(&[value]).unwrap();
        assert_near(exact.estimate("estimate"), value, 1e-14);
        assert_near(exact.estimate("sd"), 0.0, 1e-14);
    }
}
