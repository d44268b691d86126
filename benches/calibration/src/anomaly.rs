//! The false alarms of `anomaly`, and what it finds.

use deciban_core::operator::Estimator;
use deciban_operators::monitoring::Anomaly;
use deciban_operators::simulation::Generator;
use serde_json::{Value, json};

use crate::case::{Case, Effort, Figure};
use crate::streams::{Stream, false_alarms, fires};

const TOLERANCE: f64 = 1.5;
const DEFAULT_INTERVAL: usize = 2000;

/// A week of readings at 15 seconds.
const FAST: Stream = Stream::Daily(15);
const FAST_INTERVAL: usize = 40_320;

/// Changes a reading, given the one before and how many the fault has had.
type Fault = fn(f64, f64, usize) -> f64;

/// Each with the readings in which it must be found, and the least share of runs that must find it by default.
const FAULTS: [(&str, Fault, usize, f64); 7] = [
    ("spike of 10 sd", |x, _, age| if age == 0 { x + 10.0 } else { x }, 1, 0.95),
    ("spike of 7 sd", |x, _, age| if age == 0 { x + 7.0 } else { x }, 1, 0.7),
    ("step of 3 sd", |x, _, _| x + 3.0, 20, 0.95),
    ("step of 1 sd", |x, _, _| x + 1.0, 100, 0.7),
    ("three times the spread", |x, _, _| 3.0 * x, 50, 0.95),
    ("a fifth of the spread", |x, _, _| 0.2 * x, 50, 0.9),
    ("stuck", |_, before, _| before, 50, 0.95),
];

pub fn cases(effort: Effort) -> Vec<Case> {
    let others = [Stream::DailyCounts(300), Stream::Counts(0.01), Stream::Trend(0.01), Stream::Wandering(0.1)];
    let mut cases: Vec<_> = Stream::USUAL.into_iter().chain(others).map(|stream| budget(stream, effort)).collect();
    cases.push(Case::new("constant", |generator| {
        let alarms = false_alarms::<Anomaly>(&settings(None), Stream::Constant, (1, 100_000), generator);
        vec![Figure::new("false alarms", alarms as f64).at_most(0.0)]
    }));
    cases.push(Case::new(FAST.name(), move |generator| {
        let mut ratio = |runs| ratio(&settings(None), FAST, FAST_INTERVAL, runs, generator);
        let mut figures = vec![within_tolerance("default, old keys", ratio((effort.pick(2, 8), 50)))];
        if effort == Effort::Full {
            figures.push(within_tolerance("default, new keys", ratio((200, 2))));
        }
        figures
    }));
    cases.extend(FAULTS.map(|(name, fault, patience, least)| {
        Case::new(name, move |generator| {
            let mut figures = |interval| finding(interval, fault, patience, effort.pick(60, 400), generator);
            let [found, delay] = figures(DEFAULT_INTERVAL);
            [found.at_least(least), delay].into_iter().chain(figures(1_000_000)).collect()
        })
    }));
    cases
}

fn settings(interval: Option<usize>) -> Value {
    json!({ "value": "x", "false_alarm_every": interval })
}

/// A new key is followed for two intervals. It may be quieter than asked, as it has yet to learn.
fn budget(stream: Stream, effort: Effort) -> Case {
    Case::new(stream.name(), move |generator| {
        let mut ratio = |interval, runs| ratio(&settings(Some(interval)), stream, interval, runs, generator);
        let mut figures = vec![within_tolerance("2,000, old keys", ratio(2000, (effort.pick(4, 20), 100)))];
        if effort == Effort::Full {
            figures.extend([
                Figure::new("alarms / budget at 2,000, new keys", ratio(2000, (1000, 2))).at_most(TOLERANCE),
                within_tolerance("10,000, old keys", ratio(10_000, (6, 100))),
                Figure::new("alarms / budget at 10,000, new keys", ratio(10_000, (200, 2))),
                within_tolerance("100,000, old keys", ratio(100_000, (3, 60))),
            ]);
        }
        figures
    })
}

/// False alarms over those requested, for so many keys that each live so many intervals.
fn ratio(settings: &Value, stream: Stream, interval: usize, runs: (usize, usize), generator: &mut Generator) -> f64 {
    let (keys, intervals) = runs;
    false_alarms::<Anomaly>(settings, stream, (keys, intervals * interval), generator) as f64
        / (keys * intervals) as f64
}

fn within_tolerance(what: &str, ratio: f64) -> Figure {
    Figure::new(format!("alarms / budget at {what}"), ratio).at_least(1.0 / TOLERANCE).at_most(TOLERANCE)
}

/// How often a fault is found after 5,000 normal readings, and how soon.
fn finding(interval: usize, fault: Fault, patience: usize, runs: usize, generator: &mut Generator) -> [Figure; 2] {
    let delay = |_| {
        let mut monitor = Estimator::<Anomaly>::timed(settings(Some(interval))).expect("sound settings");
        let (mut readings, mut before) = (Stream::Normal.readings(generator), 0.0);
        for (count, reading) in readings.by_ref().enumerate() {
            fires(&mut monitor, reading);
            before = reading.1;
            if count >= 5000 && monitor.estimate("firing") == Some(0.0) {
                break;
            }
        }
        readings.take(patience).enumerate().position(|(age, (time, x))| {
            before = fault(x, before, age);
            fires(&mut monitor, (time, before))
        })
    };
    let mut delays: Vec<_> = (0..runs).filter_map(delay).collect();
    delays.sort_unstable();
    let median = delays.get(runs / 2).map_or(f64::NAN, |delay| *delay as f64 + 1.0);
    [
        Figure::share(format!("found within {patience} at {interval}"), delays.len(), runs),
        Figure::new(format!("median readings to find at {interval}"), median),
    ]
}
