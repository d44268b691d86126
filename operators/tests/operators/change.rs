use std::f64::consts::TAU;

use deciban_core::operator::Estimator;
use deciban_core::stored;
use deciban_operators::monitoring::Change;
use rand::Rng;
use serde_json::{Value, json};

use crate::support::{assert_near, at, cases, density, faults, feed, seeded, timed, untimed};

const METHODS: [&str; 3] = ["shiryaev_roberts", "cusum", "bocpd"];
const RARE: &str = "value = 'x'\nfalse_alarm_every = 1e6\n";

fn draws(distribution: Value, count: usize, rng: &mut impl Rng) -> Vec<f64> {
    let density = density(distribution);
    (0..count).map(|_| density.sample(rng)).collect()
}

fn normal(mean: f64, sd: f64, count: usize, rng: &mut impl Rng) -> Vec<f64> {
    draws(json!({ "dist": "normal", "mean": mean, "sd": sd }), count, rng)
}

/// Each decision's name, after the index of its reading. Readings are a minute apart.
fn story(monitor: &mut Estimator<Change>, from: usize, readings: &[f64]) -> Vec<(usize, String)> {
    let decide = |(index, x): (usize, &f64)| {
        let decision = monitor.update_at(at(60.0 * index as f64), &[*x]).unwrap().first();
        decision.map(|decision| (index, decision.name.clone()))
    };
    (from..).zip(readings).filter_map(decide).collect()
}

#[track_caller]
fn assert_story(story: &[(usize, String)], expected: &[(&str, std::ops::Range<usize>)]) {
    let agree = |((index, name), (wanted, when)): (&(usize, String), &(&str, std::ops::Range<usize>))| {
        name == wanted && when.contains(index)
    };
    assert!(story.len() == expected.len() && story.iter().zip(expected).all(agree), "{story:?}");
}

/// The mean readings to the first alert, against a known standard normal baseline.
fn run_length(mut settings: Value, shift: f64, runs: usize) -> f64 {
    settings["value"] = json!("x");
    settings["watch"] = json!("level");
    settings["baseline"] = json!({ "dist": "normal", "mean": 0, "sd": 1 });
    let (mut monitor, mut rng) = (Estimator::<Change>::new(settings).unwrap(), seeded());
    let readings = density(json!({ "dist": "normal", "mean": shift, "sd": 1 }));
    let run = |_| {
        monitor.restart();
        (1..).find(|_| !monitor.update(&[readings.sample(&mut rng)]).unwrap().is_empty()).unwrap()
    };
    (0..runs).map(run).sum::<u32>() as f64 / runs as f64
}

/// Holds the run lengths under each design of a reference against it, given only the one without a shift.
fn matches_run_lengths(reference: &str, is_wanted: impl Fn(&Value) -> bool, settings: impl Fn(&Value) -> Value) {
    let (mut every, mut tested) = (0.0, 0);
    for case in cases(reference).iter().filter(|case| is_wanted(&case["inputs"])) {
        let (shift, expected) = (case["inputs"]["shift"].as_f64().unwrap(), case["expected"]["arl"].as_f64().unwrap());
        every = if shift == 0.0 { expected } else { every };
        let mut settings = settings(&case["inputs"]);
        settings["false_alarm_every"] = json!(every);
        // Three standard errors, or a little more.
        let (runs, tolerance) = if expected > 30.0 { (400, 0.15) } else { (1000, 0.06) };
        assert_near(run_length(settings, shift, runs), expected, tolerance);
        tested += 1;
    }
    assert!(tested > 1);
}

#[test]
fn cusum_has_the_run_lengths_of_the_r_package_spc() {
    let direction = |inputs: &Value| if inputs["sided"] == "one" { "up" } else { "both" };
    let settings = |inputs: &Value| json!({ "method": "cusum", "direction": direction(inputs) });
    matches_run_lengths("cusum_arl", |inputs| inputs["h"] == 4, settings);
}

#[test]
fn shiryaev_roberts_has_the_run_lengths_of_the_r_package_spc() {
    let is_quick = |inputs: &Value| inputs["threshold"] == 100;
    matches_run_lengths("shiryaev_roberts_arl", is_quick, |_| json!({ "shift": 1, "direction": "up" }));
}

#[test]
fn cusum_fires_at_siegmunds_threshold() {
    for case in cases("cusum_threshold") {
        let (k, h) = (case["inputs"]["k"].as_f64().unwrap(), case["expected"]["h_siegmund"].as_f64().unwrap());
        let mut monitor = Estimator::<Change>::new(json!({
            "value": "x", "method": "cusum", "watch": "level", "shift": 2.0 * k,
            "direction": if case["inputs"]["sided"] == "one" { "up" } else { "both" },
            "false_alarm_every": case["inputs"]["arl0"],
            "baseline": { "dist": "normal", "mean": 0, "sd": 1 },
        }))
        .unwrap();
        assert!(feed(&mut monitor, &[k + (h - 0.001) / 10.0; 10]).is_empty(), "{case}");
        assert_eq!(feed(&mut monitor, &[k + 0.002]), ["up"], "{case}");
    }
}

#[test]
fn an_incident_is_one_alert_that_says_what_changed_and_since_when() {
    for method in METHODS {
        let (mut monitor, mut rng) = (timed::<Change>(&format!("{RARE}method = '{method}'")), seeded());
        assert_story(&story(&mut monitor, 0, &normal(50.0, 2.0, 600, &mut rng)), &[]);
        assert_eq!((monitor.estimate("before"), monitor.time_estimate("since")), (None, None));
        assert_story(&story(&mut monitor, 600, &normal(20.0, 2.0, 200, &mut rng)), &[("down", 601..607)]);
        assert_near(monitor.estimate("before"), 50.0, 0.01);
        assert_near(monitor.estimate("after"), 20.0, 0.04);
        assert_eq!((monitor.time_estimate("since"), monitor.label("aspect")), (Some(at(36_000.0)), Some("level")));
        assert_story(&story(&mut monitor, 800, &normal(50.0, 2.0, 600, &mut rng)), &[("resolved", 802..812)]);
        assert_near(monitor.estimate("after"), 20.0, 0.04);
    }
}

#[test]
fn a_constant_never_alarms_until_it_steps() {
    for method in METHODS {
        let mut monitor = untimed::<Change>(&format!("value = 'x'\nfalse_alarm_every = 1000\nmethod = '{method}'"));
        assert!(feed(&mut monitor, &[0.1; 3000]).is_empty());
        let message = (0..8).find_map(|_| monitor.update(&[7.0]).unwrap().first().cloned()).unwrap().message;
        assert!(message.starts_with("The level of `x` has risen from 0.1 to 7 over the last "), "{message}");
        assert!(feed(&mut monitor, &[7.0; 50]).is_empty());
        assert_eq!(feed(&mut monitor, &[0.1; 3000]), ["resolved"]);
    }
}

#[test]
fn a_young_key_does_not_take_a_jump_for_its_baseline() {
    let (mut rng, mut monitor) = (seeded(), timed::<Change>(RARE));
    for _ in 0..40 {
        monitor.restart();
        let errors = [(0.03, 108), (0.7, 30)]
            .map(|(p, count)| draws(json!({ "dist": "binomial", "n": 6, "p": p }), count, &mut rng));
        assert_story(&story(&mut monitor, 0, &errors.concat()), &[("up", 108..125)]);
    }
}

#[test]
fn a_young_key_finds_a_leap_within_a_few_readings() {
    let (mut rng, mut monitor) = (seeded(), timed::<Change>("value = 'x'\nfalse_alarm_every = '30d'"));
    for (slope, leap, name) in [(0.0, 12.0, "up"), (0.05, 12.0, "up"), (1.0, -20.0, "down")] {
        for start in 101..131 {
            monitor.restart();
            let mut readings = [normal(0.0, 1.0, start, &mut rng), normal(leap, 1.0, 10, &mut rng)].concat();
            readings.iter_mut().enumerate().for_each(|(index, x)| *x += slope * index as f64);
            assert_story(&story(&mut monitor, 0, &readings), &[(name, start..start + 6)]);
        }
    }
}

/// Counts that follow the day, a minute apart.
fn traffic(minutes: usize) -> Vec<f64> {
    let noise = normal(0.0, 1.0, minutes, &mut seeded());
    let rates = (0..minutes).map(|minute| 1000.0 + 700.0 * (TAU * minute as f64 / 1440.0).sin());
    rates.zip(noise).map(|(rate, noise)| (rate + rate.sqrt() * noise).round()).collect()
}

#[test]
fn an_outage_of_daily_traffic_is_told_as_zero_and_stays_open() {
    for period in ["", "period = '1d'"] {
        for start in (5760..7200).step_by(240) {
            let (mut monitor, readings) = (timed::<Change>(&format!("{RARE}watch = 'level'\n{period}")), traffic(8400));
            story(&mut monitor, 0, &readings[..start]);
            assert_story(&story(&mut monitor, start, &[0.0; 400]), &[("down", start..start + 6)]);
            let (before, after) = (monitor.estimate("before").unwrap(), monitor.estimate("after").unwrap());
            assert!(before > 250.0 && (0.0..0.1 * before).contains(&after), "{before} to {after}");
            // Without a period, it waits for the cycle to come half the way back, which is before it would be accepted.
            let end = start + if period.is_empty() { 990 } else { 500 };
            let sequel = story(&mut monitor, start + 400, &readings[start + 400..end]);
            assert_eq!(sequel.first().map(|(_, name)| &**name), Some("resolved"), "{period} {start}");
        }
    }
}

#[test]
fn the_figures_of_an_alert_go_its_way() {
    let (mut monitor, mut is_up, mut alerts) = (timed::<Change>("value = 'x'\nfalse_alarm_every = 1000"), false, 0);
    for (minute, x) in traffic(10_000).into_iter().enumerate() {
        let Some((_, name)) = story(&mut monitor, minute, &[x]).pop() else { continue };
        if name != "resolved" {
            (is_up, alerts) = (name == "up", alerts + 1);
        }
        let (before, after) = (monitor.estimate("before").unwrap(), monitor.estimate("after").unwrap());
        assert_eq!(after > before, is_up, "{before} to {after}");
        // The noise never has a standard deviation above 42.
        assert!(monitor.label("aspect") == Some("level") || after < 100.0, "{after}");
    }
    assert!(alerts > 3);
}

#[test]
fn a_swing_to_zero_is_told_as_it_is() {
    let (mut monitor, mut rng) = (timed::<Change>(RARE), seeded());
    story(&mut monitor, 0, &[normal(50.0, 2.0, 600, &mut rng), normal(60.0, 2.0, 100, &mut rng)].concat());
    let decide = |minute| monitor.update_at(at(60.0 * f64::from(minute)), &[0.0]).unwrap().first().cloned();
    let messages: Vec<_> = (700..800).filter_map(decide).map(|decision| decision.message).collect();
    assert!(messages[0].ends_with("has swung the other way.") && messages[1].contains(" to 0 over"), "{messages:?}");
    assert_eq!(monitor.estimate("after"), Some(0.0));
}

#[test]
fn a_lasting_shift_becomes_the_baseline() {
    for (setting, accepted) in [("", 1495..1505), ("relearn_after = 200", 695..705), ("relearn_after = '5h'", 800..810)]
    {
        let (mut monitor, mut rng) = (timed::<Change>(&format!("{RARE}{setting}")), seeded());
        let readings = [(0.0, 500), (9.0, 1500), (0.0, 20)].map(|(mean, count)| normal(mean, 1.0, count, &mut rng));
        let expected = [("up", 500..505), ("resolved", accepted), ("down", 2000..2005)];
        assert_story(&story(&mut monitor, 0, &readings.concat()), &expected);
    }
}

#[test]
fn missing_data_and_outages_resolve_nothing() {
    let (mut monitor, mut rng) = (timed::<Change>(&format!("{RARE}relearn_after = '5h'")), seeded());
    let readings = [normal(0.0, 1.0, 300, &mut rng), normal(9.0, 1.0, 150, &mut rng), vec![f64::NAN; 5000]];
    assert_story(&story(&mut monitor, 0, &readings.concat()), &[("up", 300..306)]);
    assert!(monitor.advance(at(1e6)).is_empty());
    assert_story(&story(&mut monitor, 100_000, &normal(9.0, 1.0, 20, &mut rng)), &[]);
}

#[test]
fn a_shift_that_shrinks_stays_one_alert_and_one_that_swings_is_two() {
    let (mut monitor, mut rng) = (timed::<Change>(RARE), seeded());
    let stages =
        [(0.0, 600), (12.0, 100), (2.0, 300), (-12.0, 50)].map(|(mean, count)| normal(mean, 1.0, count, &mut rng));
    let expected = [("up", 600..605), ("resolved", 1000..1008), ("down", 1004..1014)];
    assert_story(&story(&mut monitor, 0, &stages.concat()), &expected);
}

#[test]
fn wild_readings_neither_alarm_nor_deafen() {
    let (mut monitor, mut rng) = (timed::<Change>(RARE), seeded());
    let mut readings = [normal(1.0, 0.1, 1000, &mut rng), normal(1.3, 0.1, 30, &mut rng)].concat();
    (readings[0], readings[50], readings[400], readings[900]) = (1e12, -1e9, 1e30, -1e15);
    assert_story(&story(&mut monitor, 0, &readings), &[("up", 1001..1010)]);
    assert_near(monitor.estimate("before"), 1.0, 0.03);
    assert!(monitor.update_at(at(1e6), &[1e31]).is_err());
}

#[test]
fn finds_shifts_of_spread_unless_told_not_to() {
    for (sd, name) in [(2.5, "up"), (0.0001, "down")] {
        let mut rng = seeded();
        let readings = [(1.0, 1500), (sd, 300), (1.0, 200)].map(|(sd, count)| normal(5.0, sd, count, &mut rng));
        let mut monitor = timed::<Change>(RARE);
        assert_story(&story(&mut monitor, 0, &readings.concat()), &[(name, 1500..1560), ("resolved", 1800..1940)]);
        assert_eq!(monitor.label("aspect"), Some("spread"));
        assert_near(monitor.estimate("before"), 1.0, 0.1);
        assert_near(monitor.estimate("after"), sd, 0.15);
        assert_story(&story(&mut timed(&format!("{RARE}watch = 'level'")), 0, &readings.concat()), &[]);
    }
}

#[test]
fn heeds_the_direction() {
    let mut rng = seeded();
    let readings = [(0.0, 500), (-20.0, 200), (20.0, 20)].map(|(mean, count)| normal(mean, 1.0, count, &mut rng));
    let mut monitor = timed(&format!("{RARE}direction = 'up'\nbaseline = {{ dist = 'normal', mean = 0, sd = 1 }}"));
    assert_story(&story(&mut monitor, 0, &readings.concat()), &[("up", 700..702)]);
}

#[test]
fn finds_shifts_of_rate_under_a_given_or_a_learned_baseline() {
    let pairs = [("bernoulli", "p", 0.02, 0.25), ("poisson", "rate", 0.2, 1.5), ("exponential", "rate", 1.0, 0.25)];
    for (dist, parameter, before, after) in pairs {
        let (mut rng, of) = (seeded(), |size: f64| json!({ "dist": dist, parameter: size }));
        let readings =
            [(before, 2000), (after, 300), (before, 400)].map(|(size, count)| draws(of(size), count, &mut rng));
        for baseline in [of(before), Value::Null] {
            let settings = json!({ "value": "x", "false_alarm_every": 1e6, "baseline": baseline });
            let mut monitor = Estimator::timed(settings).unwrap();
            assert_story(&story(&mut monitor, 0, &readings.concat()), &[("up", 2000..2100), ("resolved", 2300..2500)]);
            assert_eq!(monitor.label("aspect"), Some("level"), "{dist}");
            assert_eq!(monitor.update_at(at(1e6), &[-1.0]).is_ok(), baseline.is_null());
        }
    }
}

#[test]
fn finds_a_step_in_a_trend_and_none_in_a_line_without_noise() {
    let noise = normal(0.0, 1.0, 1500, &mut seeded());
    let line = |index: usize| 1e6 + 0.7 * index as f64;
    let step = |index: usize| if (1000..1100).contains(&index) { -6.0 } else { 0.0 };
    let readings: Vec<f64> = (0..1500).map(|index| line(index) + step(index) + noise[index]).collect();
    assert_story(&story(&mut timed(RARE), 0, &readings), &[("down", 1000..1008), ("resolved", 1100..1115)]);
    assert_story(&story(&mut timed("value = 'x'"), 0, &(0..5000).map(line).collect::<Vec<_>>()), &[]);
}

#[test]
fn a_declared_season_is_not_a_shift_and_hides_none() {
    let noise = normal(0.0, 1.0, 6000, &mut seeded());
    let season = |index: usize| 20.0 * (TAU * index as f64 / 48.0).sin() + if index % 48 < 10 { 30.0 } else { 0.0 };
    let step = |index: usize| if index < 2020 { 0.0 } else { 4.0 };
    let readings: Vec<f64> = (0..6000).map(|i| season(i) + 0.01 * i as f64 + step(i) + noise[i]).collect();
    for period in ["48", "'48m'"] {
        let mut monitor = timed(&format!("{RARE}period = {period}"));
        assert_story(&story(&mut monitor, 0, &readings), &[("up", 2020..2030), ("resolved", 2100..3030)]);
        assert_near(monitor.estimate("expected"), readings[5999] - noise[5999], 0.02);
    }
}

#[test]
fn a_duration_becomes_readings_at_the_keys_own_pace() {
    for (settings, readings) in [
        ("", 10_080.0),
        ("false_alarm_every = '30d'", 43_200.0),
        ("false_alarm_every = '1d'\nacross_keys = 100", 144_000.0),
        ("false_alarm_every = 500\nacross_keys = 4", 2000.0),
        ("false_alarm_every = '30d'\nthreshold = 30", 1000.0),
    ] {
        let mut monitor = timed::<Change>(&format!("value = 'x'\n{settings}"));
        story(&mut monitor, 0, &[1.0; 10]);
        assert_near(monitor.estimate("threshold"), 10.0 * f64::log10(readings), 1e-9);
    }
}

#[test]
fn a_key_stays_small_and_survives_saving() {
    let (mut monitor, mut rng) = (timed::<Change>(&format!("{RARE}method = 'bocpd'\nperiod = 100")), seeded());
    for (from, mean) in [(0, 0.0), (900, 9.0)] {
        story(&mut monitor, from, &normal(mean, 1.0, 900, &mut rng));
        let mut bytes = Vec::new();
        stored::encode(monitor.state(), &mut bytes).unwrap();
        assert!(bytes.len() <= 8192, "{}", bytes.len());
        assert_eq!(stored::decode(&mut &bytes[..]).as_ref(), Ok(monitor.state()));
    }
}

#[test]
fn extremes_leave_the_state_finite() {
    use rand::seq::IndexedRandom;
    let (mut rng, extremes) = (seeded(), [1e30, -1e30, 5e-324, 1e-40, 0.0, 0.0, 1.0, -3.5]);
    for setting in ["", "period = 7", "period = '1h'\nmethod = 'bocpd'", "method = 'cusum'\nrelearn_after = 1"] {
        let (mut monitor, mut now) = (timed::<Change>(&format!("value = 'x'\nwarmup = 20\n{setting}")), 0.0);
        for _ in 0..100 {
            let (pair, gap) =
                ([(); 2].map(|()| *extremes.choose(&mut rng).unwrap()), [0.0, 1e-9, 60.0, 1e5].choose(&mut rng));
            for _ in 0..40 {
                now += gap.unwrap();
                monitor.update_at(at(now), &[*pair.choose(&mut rng).unwrap()]).unwrap();
            }
            let state = format!("{:?}", monitor.state());
            assert!(!state.contains("NaN") && !state.contains("inf"), "{setting}: {state}");
        }
    }
}

#[test]
fn refuses_settings_that_make_no_sense() {
    let given = "baseline = { dist = 'normal', mean = 0, sd = 1 }";
    for (settings, fault) in [
        ("false_alarm_every = '7d'", "false_alarm_every"),
        ("false_alarm_every = 3", "false_alarm_every"),
        ("across_keys = 0", "across_keys"),
        ("threshold = 2", "threshold"),
        ("shift = 0", "shift"),
        ("warmup = 5", "warmup"),
        ("period = '1d'", "period"),
        ("baseline = { dist = 'uniform', low = 0, high = 1 }", "baseline.dist"),
        ("baseline = { dist = 'bernoulli', p = 0 }", "baseline"),
        (&format!("{given}\nrelearn_after = 5"), "relearn_after"),
    ] {
        assert_eq!(faults::<Change>(&format!("value = 'x'\n{settings}")), [fault]);
    }
}
