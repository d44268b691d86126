use std::f64::consts::TAU;
use std::ops::Range;

use deciban_core::operator::{Estimator, Status};
use deciban_core::stored;
use deciban_core::time::Time;
use deciban_operators::monitoring::Anomaly;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_distr::StandardNormal;

use crate::support::{assert_near, at, faults, seeded, timed, untimed};

/// False alarms so rare that every alert in a test is of its making.
const STRICT: &str = "value = 'x'\nfalse_alarm_every = 100000";
const DAY: usize = 288;

#[derive(Debug)]
struct Alert {
    row: usize,
    resolved: Option<usize>,
    reason: String,
    message: String,
    before: f64,
    after: f64,
    since: Option<Time>,
}

fn time_of(row: usize) -> Time {
    at(300.0 * row as f64)
}

/// Normal readings about 50, with `fault` applied to those of `rows`.
fn stream(length: usize, rows: Range<usize>, fault: impl Fn(f64) -> f64) -> Vec<f64> {
    let noise = seeded().sample_iter::<f64, _>(StandardNormal).take(length).enumerate();
    noise.map(|(row, noise)| 50.0 + if rows.contains(&row) { fault(noise) } else { noise }).collect()
}

fn noise(length: usize) -> Vec<f64> {
    stream(length, 0..0, |noise| noise)
}

fn alerts_of(mut monitor: Estimator<Anomaly>, time_of: impl Fn(usize) -> Time, values: &[f64]) -> Vec<Alert> {
    let mut alerts: Vec<Alert> = Vec::new();
    for (row, value) in values.iter().enumerate() {
        let Some(decision) = monitor.update_at(time_of(row), &[*value]).unwrap().first().cloned() else { continue };
        if decision.status == Status::Resolved {
            assert_eq!(alerts.last_mut().unwrap().resolved.replace(row), None);
            continue;
        }
        assert!(alerts.iter().all(|alert| alert.resolved.is_some()));
        assert!(monitor.estimate("decibans").unwrap() >= monitor.estimate("threshold").unwrap());
        let [before, after] = ["before", "after"].map(|name| monitor.estimate(name).unwrap());
        let (reason, since) = (monitor.label("reason").unwrap().into(), monitor.time_estimate("since"));
        alerts.push(Alert { row, resolved: None, reason, message: decision.message, before, after, since });
    }
    alerts
}

fn alerts(values: &[f64]) -> Vec<Alert> {
    alerts_of(timed(STRICT), time_of, values)
}

#[track_caller]
fn only(alerts: Vec<Alert>) -> Alert {
    let [alert] = alerts.try_into().unwrap();
    alert
}

#[test]
fn a_spike_is_told_with_its_figures_with_or_without_time() {
    let mut values = noise(4000);
    (values[2999], values[3000]) = (50.5, 80.0);
    let with_time = only(alerts(&values));
    let without = only(alerts_of(untimed(STRICT), |_| Time::NONE, &values));
    assert_eq!((with_time.since, without.since), (Some(time_of(3000)), None));
    for alert in [with_time, without] {
        assert_eq!((alert.row, &*alert.reason, alert.before, alert.after), (3000, "spike", 50.5, 80.0));
        assert_eq!(alert.message, "`x` has jumped from 50.5 to 80 in one reading.");
        assert!((3048..3070).contains(&alert.resolved.unwrap()), "{alert:?}");
    }
}

#[test]
fn each_kind_of_fault_raises_one_alert_with_its_reason() {
    type Fault = fn(f64) -> f64;
    let faults: [(&str, Fault); 6] = [
        ("dip", |noise| noise - 30.0),
        ("high", |noise| noise + 2.5),
        ("low", |noise| noise - 2.5),
        ("noisy", |noise| 3.0 * noise),
        ("calm", |noise| 0.1 * noise),
        ("stuck", |_| 0.25),
    ];
    for (reason, fault) in faults {
        let alert = only(alerts(&stream(3000 + 8 * DAY, 3000..3080, fault)));
        assert_eq!(alert.reason, reason, "{alert:?}");
        assert!((3000..3040).contains(&alert.row) && (3080..3200).contains(&alert.resolved.unwrap()), "{alert:?}");
        assert!((time_of(2990)..time_of(3010)).contains(&alert.since.unwrap()), "{alert:?}");
    }
}

#[test]
fn a_shift_is_told_from_what_to_what_and_since_when() {
    let alert = only(alerts(&stream(3100, 3000..3100, |noise| 0.5 * noise + 3.0)));
    assert!((alert.before - 50.0).abs() < 0.7 && (alert.after - 53.0).abs() < 0.7, "{alert:?}");
    assert!(alert.message.starts_with("`x` has been high, about 5"), "{alert:?}");
    assert!(alert.message.ends_with("readings, since 1970-01-11T10:00:00Z."), "{alert:?}");
}

#[test]
fn a_lasting_change_becomes_normal_and_a_later_spike_is_found() {
    let mut values = stream(7000, 3000..7000, |noise| noise + 20.0);
    values[6000] += 40.0;
    assert_eq!(alerts(&values).iter().map(|alert| alert.row).collect::<Vec<_>>(), [3000, 6000]);
}

#[test]
fn corrupt_readings_hide_no_later_incident() {
    let mut values = noise(6000);
    (values[2000], values[3000], values[5000]) = (1e12, f64::MIN, 80.0);
    let alerts = alerts(&values);
    assert_eq!(alerts.iter().map(|alert| alert.row).collect::<Vec<_>>(), [2000, 3000, 5000]);
    assert!(alerts.iter().all(|alert| alert.resolved.unwrap() < alert.row + 200), "{alerts:?}");
}

#[test]
fn a_working_day_that_looks_like_a_weekend_is_found() {
    let holiday = 7 * 8 + 2;
    let load = |row: usize| {
        let is_working = row / DAY % 7 < 5 && row / DAY != holiday;
        (1.0 - libm::cos(TAU * row as f64 / DAY as f64)) * if is_working { 10.0 } else { 4.0 }
    };
    let values: Vec<_> = noise(63 * DAY).iter().enumerate().map(|(row, x)| x + load(row)).collect();
    let alerts = alerts_of(timed("value = 'x'"), time_of, &values);
    let found = alerts.iter().find(|alert| alert.row / DAY == holiday).unwrap();
    assert_eq!(found.reason, "low", "{alerts:?}");
    let at_weekends = alerts.iter().filter(|alert| alert.row > 14 * DAY && alert.row / DAY % 7 >= 5);
    assert!(at_weekends.count() <= 3, "{alerts:?}");
}

#[test]
fn streams_without_noise_raise_nothing_until_they_change() {
    let shapes: [fn(usize) -> f64; 5] = [|_| 0.0, |_| 0.1, |_| 1e15, |row| 0.1 * row as f64, |row| (row % 2) as f64];
    for shape in shapes {
        let mut values: Vec<_> = (0..3001).map(shape).collect();
        values[3000] = 3.0 * values[3000] + 100.0;
        assert_eq!(only(alerts_of(timed("value = 'x'"), time_of, &values)).row, 3000);
    }
}

#[test]
fn missing_readings_and_passing_time_resolve_nothing() {
    let mut monitor = timed::<Anomaly>(STRICT);
    for (row, value) in stream(1001, 1000..1001, |_| 100.0).into_iter().enumerate() {
        monitor.update_at(time_of(row), &[value]).unwrap();
        assert_eq!(monitor.estimate("decibans").is_some(), row >= 100);
    }
    for row in 1001..2000 {
        assert!(monitor.update_at(time_of(row), &[f64::NAN]).unwrap().is_empty());
    }
    assert!(monitor.advance(time_of(100_000)).is_empty());
    assert!(monitor.update_at(time_of(100_000), &[50.0]).unwrap().is_empty());
    assert_eq!(monitor.estimate("firing"), Some(1.0));
}

#[test]
fn alerts_do_not_depend_on_the_unit() {
    let rows = |scale: f64, zero: f64| {
        let values: Vec<_> = stream(12_000, 3000..3050, |noise| noise + 3.0).iter().map(|x| scale * x + zero).collect();
        alerts_of(timed("value = 'x'"), time_of, &values).iter().map(|alert| alert.row).collect::<Vec<_>>()
    };
    let plain = rows(1.0, 0.0);
    assert!(plain.len() > 2);
    for (scale, zero) in [(1e-12, 0.0), (1e12, 0.0), (-1.0, 1e6)] {
        assert_eq!(rows(scale, zero), plain);
    }
}

#[test]
fn the_default_budget_is_the_rarer_of_a_week_and_2000_readings() {
    for (gap, readings) in [(15.0, 40_320.0), (3600.0, 2000.0)] {
        let mut monitor = timed::<Anomaly>("value = 'x'");
        for row in 0..10 {
            monitor.update_at(at(gap * f64::from(row)), &[1.0]).unwrap();
        }
        assert_near(monitor.estimate("threshold"), 10.0 * libm::log10(readings), 1e-9);
    }
    assert_eq!(faults::<Anomaly>("value = 'x'\nfalse_alarm_every = '7d'"), ["false_alarm_every"]);
}

#[test]
fn a_state_stays_finite_and_within_8_kib_whatever_it_reads() {
    let (mut monitor, mut rng) = (timed::<Anomaly>("value = 'x'"), seeded());
    let extremes = [f64::MAX, f64::MIN, 1e154, 1e-160, 5e-324, 0.0];
    for (row, value) in noise(6000).into_iter().enumerate() {
        let is_wild = rng.random_bool(if row / 1000 % 2 == 0 { 0.005 } else { 0.5 });
        let time = if is_wild { Time(rng.random::<i64>().max(i64::MIN + 1)) } else { time_of(row) };
        monitor.update_at(time, &[if is_wild { *extremes.choose(&mut rng).unwrap() } else { value }]).unwrap();
        assert!(row < 100 || monitor.estimate("decibans").is_some());
    }
    // JSON has only null for what is not finite.
    assert!(!serde_json::to_string(monitor.state()).unwrap().contains("null"));
    let mut bytes = Vec::new();
    stored::encode(monitor.state(), &mut bytes).unwrap();
    assert_eq!(stored::decode(&mut &bytes[..]).as_ref(), Ok(monitor.state()));
    // Every field is stored, at nearly its size in memory.
    let fixed = bincode::config::standard().with_fixed_int_encoding();
    assert!(bincode::serde::encode_to_vec(monitor.state(), fixed).unwrap().len() < 7600);
}
