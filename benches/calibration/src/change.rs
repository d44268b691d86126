//! The false alarms, delays and incidents of `change`.

use deciban_core::operator::Estimator;
use deciban_core::time::Time;
use deciban_operators::monitoring::Change;
use deciban_operators::simulation::Generator;
use serde_json::json;

use crate::case::{Case, Effort, Figure, median};
use crate::streams::{Stream, false_alarms, fires};

/// How far the rate of false alarms may be from the one asked for, as a factor.
const LEEWAY: f64 = 1.5;

/// What is promised of a rate of false alarms.
#[derive(Clone, Copy, PartialEq)]
enum Promise {
    Near,
    /// A baseline that has to move quickly also smooths away some noise, and a young one is wary.
    NotAbove,
    /// The stream does keep shifting, or nothing backs the method.
    None,
}

/// Undisturbed keys under one setting.
#[derive(Clone, Copy)]
struct Watch {
    label: &'static str,
    method: &'static str,
    every: usize,
    /// The number of keys, and the readings of each.
    size: (usize, usize),
    has_period: bool,
}

impl Watch {
    fn case(self, stream: Stream, promise: Promise) -> Case {
        let Self { label, method, every, size, has_period } = self;
        let period = if has_period { ", with `period`" } else { "" };
        Case::new(format!("{method}, {label}, 1 in {every}: {}{period}", stream.name()), move |generator| {
            let period = has_period.then_some("1d");
            let settings = json!({ "value": "x", "method": method, "false_alarm_every": every, "period": period });
            let alarms = false_alarms::<Change>(&settings, stream, size, generator) as f64;
            let asked = (size.0 * size.1 / every) as f64;
            let figure = Figure::new(format!("false alarms ÷ the {asked} asked for"), alarms / asked);
            vec![match promise {
                _ if stream == Stream::Constant => figure.at_most(0.0),
                Promise::Near => figure.at_least(1.0 / LEEWAY).at_most(LEEWAY),
                Promise::NotAbove => figure.at_most(LEEWAY),
                Promise::None => figure,
            }]
        })
    }

    /// The usual streams. A season is declared.
    fn usual(self, promise: Promise) -> impl Iterator<Item = Case> {
        let case = move |stream| Self { has_period: matches!(stream, Stream::Daily(_)), ..self }.case(stream, promise);
        Stream::USUAL.into_iter().chain([Stream::Constant]).map(case)
    }
}

pub fn cases(effort: Effort) -> Vec<Case> {
    use Stream::{Counts, Daily, DailyCounts, StickyGauge, Trend, Volatile, Wandering};
    let (every, size) = effort.pick((2000, (4, 80_000)), (10_000, (20, 100_000)));
    let old = Watch { label: "old keys", method: "shiryaev_roberts", every, size, has_period: false };
    let new = Watch { label: "new keys", size: (effort.pick(160, 1000), 2000), ..old };
    let moving = [Daily(60), Daily(10), Daily(1), Trend(0.001), Trend(0.03), Trend(3.0)];

    let mut cases: Vec<Case> = old.usual(Promise::Near).chain(new.usual(Promise::NotAbove)).collect();
    cases.extend(moving.map(|stream| old.case(stream, Promise::Near)));
    cases.extend(moving.map(|stream| new.case(stream, Promise::NotAbove)));
    cases.extend([old, new].map(|watch| watch.case(Daily(300), Promise::NotAbove)));
    cases.extend(Watch { method: "cusum", ..old }.usual(Promise::NotAbove));
    let runs = effort.pick(1000, 4000);
    cases.push(delay("shiryaev_roberts", 1.0, runs, Some(16.0)));
    cases.extend([Stream::Normal, Stream::Lognormal, Stream::Autocorrelated(0.5)].map(|on| incidents(on, runs / 10)));
    let bocpd = Watch { method: "bocpd", every: 1000, size: effort.pick((1, 20_000), (4, 40_000)), ..old };
    cases.extend(bocpd.usual(Promise::None));
    if effort == Effort::Full {
        let seasonal = Watch { has_period: true, ..old };
        cases.extend([Daily(10), DailyCounts(300), DailyCounts(10)].map(|on| seasonal.case(on, Promise::Near)));
        cases.extend([Counts(0.01), StickyGauge, Wandering(1.0)].map(|stream| old.case(stream, Promise::NotAbove)));
        cases.extend([Wandering(0.03), Volatile, DailyCounts(300)].map(|stream| old.case(stream, Promise::None)));
        cases.push(new.case(DailyCounts(300), Promise::None));
        cases.push(Watch { every: 1_000_000, size: (40, 1_000_000), ..old }.case(Stream::Normal, Promise::NotAbove));
        cases.extend([0.5, 2.0].map(|shift| delay("shiryaev_roberts", shift, 1000, None)));
        cases.push(delay("cusum", 1.0, runs, Some(16.0)));
        cases.push(delay("bocpd", 1.0, 400, None));
        cases.extend(["shiryaev_roberts", "cusum", "bocpd"].map(|method| delay(method, 20.0, 200, Some(5.0))));
    }
    cases
}

/// Runs a monitor on 1,000 readings of `stream`, and if it is then quiet, gives it to `then` with those to come.
fn once_settled<T>(
    monitor: &mut Estimator<Change>,
    stream: Stream,
    generator: &mut Generator,
    then: impl FnOnce(&mut Estimator<Change>, &mut dyn Iterator<Item = (Time, f64)>) -> T,
) -> Option<T> {
    monitor.restart();
    let mut readings = stream.readings(generator);
    readings.by_ref().take(1000).for_each(|reading| _ = fires(monitor, reading));
    (monitor.estimate("firing") == Some(0.0)).then(|| then(monitor, &mut readings))
}

fn monitor(method: &str) -> Estimator<Change> {
    let settings = json!({ "value": "x", "method": method, "false_alarm_every": 10_000 });
    Estimator::timed(settings).expect("sound settings")
}

fn delay(method: &'static str, shift: f64, runs: usize, most: Option<f64>) -> Case {
    Case::new(format!("{method}, 1 in 10000: a shift of {shift} sd"), move |generator| {
        let mut monitor = monitor(method);
        let run = |_| {
            once_settled(&mut monitor, Stream::Normal, generator, |monitor, readings| {
                let found = readings.take(500).position(|(time, x)| fires(monitor, (time, x + shift)));
                found.map_or(f64::INFINITY, |index| index as f64 + 1.0)
            })
        };
        let delays: Vec<f64> = (0..runs).filter_map(run).collect();
        let missed = Figure::share("not found in 500", delays.iter().filter(|x| x.is_infinite()).count(), delays.len());
        let delay = Figure::new("median readings to the alert", median(delays));
        vec![if let Some(most) = most { delay.at_most(most) } else { delay }, missed]
    })
}

/// A shift that lasts 300 readings, which should be one alert, open until the shift is over.
fn incidents(stream: Stream, runs: usize) -> Case {
    Case::new(format!("an incident of 2 units: {}", stream.name()), move |generator| {
        let mut monitor = monitor("shiryaev_roberts");
        let run = |_| {
            once_settled(&mut monitor, stream, generator, |monitor, readings| {
                let alerts = readings.take(300).filter(|(time, x)| fires(monitor, (*time, x + 2.0))).count();
                let is_open = |monitor: &Estimator<Change>| monitor.estimate("firing") == Some(1.0);
                let is_one = alerts == 1 && is_open(monitor);
                let open_for = readings.take(500).take_while(|reading| fires(monitor, *reading) | is_open(monitor));
                (is_one, open_for.count() as f64 + 1.0)
            })
        };
        let (whole, to_resolve): (Vec<bool>, Vec<f64>) = (0..runs).filter_map(run).unzip();
        vec![
            Figure::share("one alert throughout", whole.iter().filter(|is| **is).count(), whole.len()).at_least(0.9),
            Figure::new("median readings to resolve", median(to_resolve)).at_most(40.0),
        ]
    })
}
