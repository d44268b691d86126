//! Flagging, turning away and re-acquiring.

use super::*;

/// A letter for each reading's decision: `o` an outlier, `x` one turned away, `R` reacquired.
fn run<const N: usize>(filter: &mut Estimator<Kalman>, readings: impl IntoIterator<Item = [f64; N]>) -> String {
    let letter = |reading: [f64; N]| match filter.update(&reading).unwrap() {
        [] => '.',
        [only] if only.name == "reacquired" => 'R',
        [only] if only.message.contains("did not update") => 'x',
        [only] if only.name == "outlier" => 'o',
        other => panic!("{other:?}"),
    };
    readings.into_iter().map(letter).collect()
}

fn settled(settings: Value) -> Estimator<Kalman> {
    let mut filter = untimed(settings);
    assert_eq!(run(&mut filter, [[0.0]; 50]), ".".repeat(50));
    filter
}

fn models() -> [Value; 5] {
    let joint = with(velocity(), json!({ "smooth": 1 }));
    [level(), velocity(), with(velocity(), json!({ "initial_velocity_sd": 2 })), custom(), joint]
}

#[test]
fn a_mild_outlier_updates_the_track_and_a_wild_one_counts_as_missing() {
    for settings in models() {
        let [mut mild, mut wild, mut missing] = [(); 3].map(|()| settled(settings.clone()));
        assert_eq!(run(&mut mild, [[6.0]]), "o");
        assert!(mild.estimate("estimate").unwrap() > 0.5);
        assert_eq!(run(&mut wild, [[1e9], [0.5]]), "x.");
        run(&mut missing, [[MISSING], [0.5]]);
        assert_eq!(json!(wild.state())["belief"], json!(missing.state())["belief"]);
    }
}

#[test]
fn a_jump_is_reacquired_at_its_third_reading() {
    for settings in models() {
        for jump in [50.0, -1e9] {
            let mut filter = settled(settings.clone());
            assert_eq!(run(&mut filter, [jump, MISSING, jump, jump, jump, jump].map(|x| [x])), "x.xR..", "{settings}");
            assert!((filter.estimate("estimate").unwrap() - jump).abs() < 0.1);
        }
    }
}

#[test]
fn wild_readings_that_disagree_or_are_interrupted_do_not_take_the_track() {
    for settings in models() {
        let mut filter = settled(settings);
        let readings = [1e3, -1e3, 1e4, 500.0, -1e5, 0.0, 500.0, 500.0, 0.0, 500.0, 0.0];
        assert_eq!(run(&mut filter, readings.map(|x| [x])), "xxxxx.xx.x.");
        assert_eq!(filter.estimate("estimate"), Some(0.0));
    }
}

#[test]
fn a_wild_first_reading_does_not_lose_the_track() {
    for (settings, decisions) in models().into_iter().zip([".xxR..", "..xxR.", ".xxR..", "x.....", "..xxR."]) {
        for first in [1e4, -1e100] {
            let mut filter = untimed(settings.clone());
            assert_eq!(run(&mut filter, [first, 3.0, 3.0, 3.0, 3.0, 3.0].map(|x| [x])), decisions);
            assert_near(filter.estimate("estimate"), 3.0, 0.01);
        }
    }
}

#[test]
fn a_velocity_far_beyond_the_assumed_one_is_found() {
    let mut filter = untimed(with(velocity(), json!({ "initial_velocity_sd": 1 })));
    assert_eq!(run(&mut filter, (0..6).map(|step| [1000.0 * f64::from(step)])), ".xxR..");
    assert_near(filter.estimate("velocity"), 1000.0, 1e-12);
}

#[test]
fn values_that_come_in_separate_rows_are_reacquired() {
    let cases = [(7.0, "x.x.R..."), (-90.0, "xxR.....")];
    for (smooth, (y, decisions)) in [None, Some(1)].into_iter().flat_map(|smooth| cases.map(|case| (smooth, case))) {
        let mut filter = untimed(with(level(), json!({ "value": ["x", "y"], "smooth": smooth })));
        run(&mut filter, [[0.0, 7.0]; 20]);
        assert_eq!(run(&mut filter, [[[80.0, MISSING], [MISSING, y]]; 4].concat()), decisions);
        assert_eq!(["x.estimate", "y.estimate"].map(|name| filter.estimate(name)), [Some(80.0), Some(y)]);
    }
}

#[test]
fn a_seasonal_track_keeps_its_pattern_over_a_jump_and_drops_one_that_a_wild_start_spoiled() {
    let settings = with(level(), json!({ "model": "seasonal", "period": 24, "process_sd": 0.01 }));
    let wave = |step: i32| 30.0 * libm::sin(std::f64::consts::TAU * f64::from(step) / 24.0);
    let mut filter = untimed(settings.clone());
    assert_eq!(run(&mut filter, (0..246).map(|step| [wave(step)])), ".".repeat(246));
    assert_eq!(run(&mut filter, (246..252).map(|step| [500.0 + wave(step)])), "xxR...");
    assert_near(filter.estimate("level"), 500.0, 1e-6);

    let mut spoiled = untimed(settings);
    run(&mut spoiled, (0..100).map(|step| [if step == 2 { 1e4 } else { wave(step) }]));
    assert_eq!(run(&mut spoiled, (100..150).map(|step| [wave(step)])), ".".repeat(50));
    assert_near(spoiled.estimate("season"), wave(149), 1e-3);
}

#[test]
fn the_gate_and_the_flag_can_each_be_turned_off() {
    let mut ungated = settled(with(level(), json!({ "reject_sd": false })));
    assert_eq!(run(&mut ungated, [[1e3]; 4]), "oooo");
    assert!(ungated.estimate("estimate").unwrap() > 300.0);
    assert_eq!(run(&mut settled(with(level(), json!({ "outlier_tail": 0 }))), [[9.0], [1e3]]), ".x");
}

#[test]
fn the_threshold_follows_the_number_of_values_observed() {
    for (count, quantile) in [(1, 10.828), (2, 13.816), (3, 16.266)] {
        for (nis, decision) in [(quantile - 0.001, ".."), (quantile + 0.001, ".o")] {
            let mut filter = untimed(with(level(), json!({ "value": ["x", "y", "z"], "process_sd": 0 })));
            let mut reading = [f64::sqrt(2.0 * nis), 0.0, 0.0];
            reading[count..].fill(MISSING);
            assert_eq!(run(&mut filter, [[0.0; 3], reading]), decision);
        }
    }
}

#[test]
fn a_message_names_the_value_and_the_distance() {
    let mut filter = untimed(with(level(), json!({ "value": ["x", "y"], "process_sd": 2_f64.sqrt() })));
    filter.update(&[0.0, 0.0]).unwrap();
    assert_eq!(
        filter.update(&[6.0, -8.0]).unwrap()[0].message,
        "The reading is 5.0 standard deviations from its prediction (furthest in y)."
    );
}
