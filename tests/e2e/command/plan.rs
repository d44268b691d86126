//! `deciban plan`, for the tests that end in a decision.

use serde_json::Value;

use crate::harness::Folder;

/// Its input does not exist.
const PIPELINE: &str = r#"
sources.in = { type = "file", path = "${PLANNED_INPUT}" }
operators.stats = { type = "moments", input = "in", value = "x" }
operators.rates = { type = "sprt", input = "in", value = "x", h0 = { dist = "normal", mean = 0, sd = 1 }, h1 = { dist = "normal", mean = 0.5, sd = 1 } }
operators.sales = { type = "ab_test", input = "in", arm = "arm", value = "x", unit = "user", min_effect = "2%" }
operators.health = { type = "canary", input = "in", arm = "arm", error_when = "x > 1", error_tolerance = 0.02 }
"#;

fn folder() -> Folder {
    Folder::with(&[("p.toml", PIPELINE)])
}

/// Gives the figure in a table, row and named column of a plan.
fn plan(words: &str) -> impl Fn(usize, usize, &str) -> f64 + use<> {
    let findings: Value = folder().run(&format!("plan p.toml {words} --json")).exits(0).records().remove(0);
    move |table, row, column| {
        let table = &findings["tables"][table];
        let column = table["columns"].as_array().unwrap().iter().position(|name| name == column).unwrap();
        table["rows"][row][column].as_f64().unwrap()
    }
}

#[test]
fn sprt_keeps_its_error_rates_with_fewer_readings_than_one_look() {
    let figure = plan("rates --truth '{dist=\"normal\",mean=2,sd=1}'");
    assert!(figure(0, 0, "accept_h1") < 6.0 && (8.0..20.0).contains(&figure(0, 1, "accept_h0")));
    assert_eq!(figure(0, 2, "accept_h1"), 100.0);
    // ((1.645 + 0.842) / 0.5)^2 is 24.7.
    assert_eq!(figure(1, 0, "fixed horizon"), 25.0);
    assert!(figure(1, 0, "mean") < 20.0);
}

#[test]
fn ab_test_is_planned_for_millions_of_units() {
    let figure = plan("sales --baseline 0.01 --lift 0,2% --per-day 100000 --runs 60");
    assert!((figure(1, 1, "fixed horizon") - 7_847_294.0).abs() < 10.0);
    assert!((figure(2, 1, "fixed horizon") - 78.47).abs() < 0.01);
    assert!(figure(0, 0, "futile") > 85.0 && (68.0..95.0).contains(&figure(0, 1, "better")));
    assert!((0.4..0.9).contains(&(figure(1, 1, "median") / 7_847_294.0)));
}

#[test]
fn canary_is_planned_for_a_healthy_release_and_a_bad_one() {
    let figure = plan("health --share 0.5 --error-rate 0 --more-errors 0.2 --runs 20");
    assert_eq!([figure(0, 0, "promote"), figure(0, 1, "rollback")], [100.0; 2]);
    // Ruling out 2% of errors takes at least 149 requests of the canary.
    assert!((298.0..1000.0).contains(&figure(1, 0, "median")));
}

#[test]
fn the_seed_fixes_the_figures() {
    let text = |seed| folder().run(&format!("plan p.toml health --runs 5 --seed {seed}")).exits(0).stdout;
    assert!(text(1) == text(1) && text(1) != text(2));
}

#[test]
fn faults_name_their_flag() {
    for (words, message) in [
        ("stats", "which has no plan"),
        ("slaes", "did you mean `sales`?"),
        ("sales", "`--baseline` is required"),
        ("sales --baseline 5", "give `--sd`"),
        ("sales --baseline 0.9 --lift 20%", "--lift: 20% takes the conversion rate out"),
        ("health --slowdown 10%", "--slowdown: the operator does not compare this"),
        ("health --runs 0", "--runs: must be from 1"),
        ("health --set operators.health.alpha=2", "alpha: must be above 0 and below 1"),
    ] {
        folder().run(&format!("plan p.toml {words}")).exits(2).says(message);
    }
}
