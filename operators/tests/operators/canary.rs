use deciban_core::operator::{Decision, Estimator};
use deciban_operators::experiments::Canary;
use rand::RngExt;
use serde_json::json;

use crate::support::{assert_near, at, density, faults, seeded, timed, untimed};

const ERRORS: &str = "arm = 'release'\nerror_when = 'failed'\n";
const LATENCY: &str = "arm = 'release'\nlatency = 'ms'\n";

/// Gives the canary every other request, with `value(arm)`, until it decides or has had `most`.
fn verdict(canary: &mut Estimator<Canary>, most: usize, mut value: impl FnMut(usize) -> f64) -> Option<Decision> {
    (0..most).map(|index| index % 2).find_map(|arm| canary.update(&[arm as f64, value(arm)]).unwrap().first().cloned())
}

#[test]
fn a_service_without_errors_is_promoted_no_sooner_than_chance_allows() {
    let mut canary = untimed::<Canary>(ERRORS);
    assert_eq!(verdict(&mut canary, 20_000, |_| 0.0).unwrap().name, "promote");
    // A canary that fails one request in 1,000 gets through 2,994 of them one time in 20.
    assert!((2994.0..8000.0).contains(&canary.estimate("treatment.count").unwrap()));
    assert_eq!((canary.label("decision"), canary.estimate("treatment.error_rate")), (Some("promote"), Some(0.0)));
    assert_eq!(verdict(&mut canary, 1000, |arm| arm as f64), None);
    assert!(canary.finish().is_empty());
}

#[test]
fn a_relative_tolerance_alone_says_why_it_cannot_promote_that() {
    let mut canary = untimed::<Canary>(&format!("{ERRORS}error_tolerance = '50%'\nmax_count = 20000"));
    let decision = verdict(&mut canary, 30_000, |_| 0.0).unwrap();
    assert_eq!((decision.name.as_str(), canary.estimate("count")), ("inconclusive", Some(20_000.0)));
    assert!(decision.message.contains("`error_tolerance` needs an absolute part"), "{}", decision.message);
}

#[test]
fn a_rollback_names_the_measure() {
    let (mut generator, usual) = (seeded(), density(json!({ "dist": "lognormal", "median": 100, "log_sd": 0.2 })));
    let mut canary = untimed::<Canary>(LATENCY);
    let stalls = |arm| if arm == 1 && generator.random_bool(0.04) { 2000.0 } else { usual.sample(&mut generator) };
    let decision = verdict(&mut canary, 50_000, stalls).unwrap();
    assert_eq!((decision.name.as_str(), canary.label("measure")), ("rollback", Some("p99")));
    assert!(decision.message.contains("the p99 latency is beyond its tolerance of 10%: 2000 for canary against"));
    assert_near(canary.estimate("control.p50"), 100.0, 0.03);
    assert!(canary.estimate("rollback_decibans").unwrap() >= 10.0 * (3.0f64 / 0.025).log10());
}

#[test]
fn latencies_that_are_all_ties_are_judged_by_their_quantiles() {
    for (tolerance, latencies, expected) in [
        ("'10%'", [0.0, 0.0], "promote"),
        ("0", [3.0, 3.0], "promote"),
        ("'10%'", [3.0, 4.0], "rollback"),
        ("['10%', 1]", [3.0, 4.0], "promote"),
        ("0.1", [0.7, 0.8], "promote"),
    ] {
        let mut canary = untimed::<Canary>(&format!("{LATENCY}latency_tolerance = {tolerance}"));
        assert_eq!(verdict(&mut canary, 20_000, |arm| latencies[arm]).unwrap().name, expected, "{latencies:?}");
    }
}

#[test]
fn arms_that_never_overlap_get_no_verdict() {
    for failing_arm in [0, 1] {
        let mut canary = untimed::<Canary>(ERRORS);
        for arm in [0, 1, 0] {
            let reading = [arm.into(), (arm == failing_arm).into()];
            (0..10_000).for_each(|_| assert!(canary.update(&reading).unwrap().is_empty()));
        }
        assert_eq!(canary.finish()[0].name, "inconclusive");
    }
}

#[test]
fn an_arm_that_never_appears_is_named() {
    let mut canary = untimed::<Canary>(&format!("{ERRORS}control = 'stable'"));
    (0..20_000).for_each(|_| assert!(canary.update(&[1.0, 0.0]).unwrap().is_empty()));
    assert!(canary.finish().is_empty());
    assert_eq!(canary.complaints(), ["`release` was never \"stable\", which is the `control`"]);
}

#[test]
fn a_measure_without_values_blocks_a_promotion() {
    let mut canary = untimed::<Canary>(&format!("{ERRORS}latency = 'ms'"));
    (0..30_000).for_each(|index| assert!(canary.update(&[(index % 2).into(), 0.0, f64::NAN]).unwrap().is_empty()));
    assert!(canary.finish()[0].message.contains("no value for canary against no value for baseline"));
    assert!(untimed::<Canary>(LATENCY).update(&[0.0, -1.0]).unwrap_err().0.contains("negative"));
}

#[test]
fn time_limits_delay_a_promotion_and_end_the_wait() {
    let settings = format!("{ERRORS}error_tolerance = 0.5\nmin_duration = '10m'\nmax_duration = '1h'");
    let mut canary = timed::<Canary>(&settings);
    let mut decides =
        |second: i32| !canary.update_at(at(second.into()), &[(second % 2).into(), 0.0]).unwrap().is_empty();
    assert!((601..610).contains(&(0..3600).find(|second| decides(*second)).unwrap()));

    canary.restart();
    canary.update_at(at(5.0), &[0.0, 0.0]).unwrap();
    assert!(canary.advance(at(3604.0)).is_empty());
    let message =
        "`max_duration` ran out after 1 request, and `release` was never \"canary\", which is the `treatment`.";
    assert_eq!(canary.advance(at(3605.0))[0].message, message);
}

#[test]
fn faulty_settings_are_named() {
    assert_eq!(faults::<Canary>("arm = 'release'"), [""]);
    for (line, setting) in [
        ("treatment = 'baseline'", "treatment"),
        ("latency_tolerance = '-5%'", "latency_tolerance"),
        ("error_tolerance = 0.01", "error_tolerance"),
        ("error_when = 'failed'\nerror_tolerance = 20", "error_tolerance"),
        ("quantiles = [50, 99]", "quantiles"),
        ("quantiles = []", "quantiles"),
        ("beta = 1", "beta"),
        ("max_duration = '1m'", "max_duration"),
    ] {
        assert_eq!(faults::<Canary>(&format!("{LATENCY}{line}")), [setting]);
    }
}
