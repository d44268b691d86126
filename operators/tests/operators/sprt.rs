use deciban_core::operator::{Estimator, Status};
use deciban_operators::sequential::Sprt;
use rand::RngExt;
use serde_json::{Value, json};

use crate::support::{assert_near, cases, density, faults, feed, numbers, seeded, untimed};

fn bernoulli(p0: f64, p1: f64, more: &str) -> Estimator<Sprt> {
    let [h0, h1] = [p0, p1].map(|p| format!("{{ dist = 'bernoulli', p = {p} }}"));
    untimed(&format!("value = 'x'\nh0 = {h0}\nh1 = {h1}\n{more}"))
}

#[test]
fn evidence_matches_scipy() {
    for case in cases("log_likelihood_ratios") {
        let given = &case["inputs"];
        let [h0, h1] = [0, 1].map(|h| {
            let own = |name: &str| &given[format!("{name}{h}")];
            match given["family"].as_str().unwrap() {
                "bernoulli" => json!({ "dist": "bernoulli", "p": own("p") }),
                "normal" => json!({ "dist": "normal", "mean": own("mean"), "sd": given["sd"] }),
                "normal_variance" => json!({ "dist": "normal", "mean": given["mean"], "sd": own("sd") }),
                family => json!({ "dist": family, "rate": own("rate") }),
            }
        });
        let settings = json!({ "value": "x", "h0": h0, "h1": h1, "alpha": 1e-9, "beta": 1e-9 });
        let mut test = Estimator::<Sprt>::new(settings).unwrap();
        for (x, want) in numbers(&given["x"]).into_iter().zip(numbers(&case["expected"]["decibans"])) {
            feed(&mut test, &[x]);
            assert_near(test.estimate("decibans"), want, 1e-12);
        }
    }
}

#[test]
fn simulated_errors_stay_within_alpha_and_beta() {
    const TESTS: u32 = 4000;
    let pairs: [Value; 4] = [
        json!([{ "dist": "normal", "mean": 0, "sd": 1 }, { "dist": "normal", "mean": 0.5, "sd": 1 }]),
        json!([{ "dist": "bernoulli", "p": 0.1 }, { "dist": "bernoulli", "p": 0.3 }]),
        json!([{ "dist": "poisson", "rate": 2 }, { "dist": "poisson", "rate": 3 }]),
        json!([{ "dist": "exponential", "rate": 1 }, { "dist": "lognormal", "median": 1, "log_sd": 0.8 }]),
    ];
    // Each pair's two error rates in 200,000 tests simulated with SciPy 1.17.1.
    let expected: [[f64; 2]; 4] = [[0.0324, 0.1436], [0.0282, 0.171], [0.0274, 0.1395], [0.039, 0.0522]];
    let mut rng = seeded();
    for (pair, expected) in pairs.into_iter().zip(expected) {
        for (truth, error, allowed) in [(0, "accept_h1", 0.05), (1, "accept_h0", 0.2)] {
            let settings = json!({ "value": "x", "h0": pair[0], "h1": pair[1], "after_decision": "restart" });
            let (mut test, source) = (Estimator::<Sprt>::new(settings).unwrap(), density(pair[truth].clone()));
            let decisions = std::iter::repeat_with(|| feed(&mut test, &[source.sample(&mut rng)])).flatten();
            let rate = decisions.take(TESTS as usize).filter(|name| name == error).count() as f64 / f64::from(TESTS);
            println!("{pair}: {error} wrongly at a rate of {rate}");
            assert!(rate <= allowed, "{pair}: {rate}");
            assert_near(rate, expected[truth], 3.5 * (expected[truth] / f64::from(TESTS)).sqrt());
        }
    }
}

#[test]
fn restarting_decides_as_the_textbook_loop_does() {
    let mut test = bernoulli(0.10, 0.15, "alpha = 0.01\nbeta = 0.01\nbounds = 'wald'\nafter_decision = 'restart'");
    let (mut rng, mut sum, mut decided) = (seeded(), 0.0, 0);
    for _ in 0..500_000 {
        let success = rng.random_bool(0.125);
        sum += if success { f64::ln(0.15 / 0.10) } else { f64::ln(0.85 / 0.90) };
        let want = (sum.abs() >= 99f64.ln()).then_some(if sum > 0.0 { "accept_h1" } else { "accept_h0" });
        assert_eq!(test.update(&[success.into()]).unwrap().first().map(|decision| decision.name.as_str()), want);
        if want.is_some() {
            (sum, decided) = (0.0, decided + 1);
        }
    }
    assert!(decided > 300);
}

#[test]
fn a_stop_freezes_and_a_restart_waits_for_the_next_reading() {
    for (after, count, decibans) in [("stop", 2.0, 10.0 * 16f64.log10()), ("restart", 1.0, -10.0 * 1.5f64.log10())] {
        let mut test = bernoulli(0.1, 0.4, &format!("alpha = 0.0625\nafter_decision = '{after}'"));
        feed(&mut test, &[1.0]);
        assert_eq!(test.label("decision"), None);
        let decision = test.update(&[1.0]).unwrap()[0].clone();
        let message = "After 2 readings, the evidence favours h1 by 12.04 decibans; \
                       if h0 is true, this happens in a test with probability at most 0.0625.";
        assert_eq!((decision.status, decision.message.as_str()), (Status::Final, message));
        assert_eq!(test.estimate("count"), Some(2.0));
        assert!(feed(&mut test, &[0.0]).is_empty());
        assert_eq!((test.estimate("count"), test.label("decision")), (Some(count), Some("accept_h1")));
        assert_near(test.estimate("decibans"), decibans, 1e-12);
    }
}

#[test]
fn max_count_gives_up_unless_that_reading_decides() {
    assert_eq!(feed(&mut bernoulli(0.1, 0.5, "max_count = 2"), &[1.0, 0.0, 1.0]), ["inconclusive"]);
    assert_eq!(feed(&mut bernoulli(0.1, 0.5, "max_count = 2"), &[1.0, 1.0]), ["accept_h1"]);
}

#[test]
fn impossible_readings_decide_or_are_rejected() {
    let mut test = bernoulli(0.0, 0.1, "alpha = 1e-300");
    for (x, shown) in [(2.0, "2"), (0.5, "0.5"), (-1.0, "-1")] {
        assert_eq!(test.update(&[x]).unwrap_err().0, format!("{shown} is impossible under both h0 and h1"));
    }
    assert_eq!(feed(&mut test, &[0.0, 1.0]), ["accept_h1"]);
    assert_eq!(test.estimate("decibans"), Some(10_000.0));
}

#[test]
fn categories_share_one_list_in_the_order_written() {
    let mut test = untimed::<Sprt>(
        "value = 'x'\nh0 = { dist = 'categorical', p = { up = 0.8, down = 0.2 } }\n\
         h1 = { dist = 'categorical', p = { down = 2, gone = 1, up = 1 } }",
    );
    feed(&mut test, &[1.0]);
    assert_near(test.estimate("decibans"), 10.0 * 2.5f64.log10(), 1e-12);
    assert_eq!(feed(&mut test, &[2.0]), ["accept_h1"]);
}

#[test]
fn faulty_settings_are_all_named() {
    let hypotheses = "value = 'x'\nh0 = { dist = 'bernoulli', p = 0.5 }\nh1 = { dist = 'bernoulli', p = 7 }";
    let paths = faults::<Sprt>(&format!("{hypotheses}\nalpha = 0\nbeta = 1\nmax_count = 0"));
    assert_eq!(paths, ["alpha", "beta", "max_count", "h1.p"]);
    assert_eq!(faults::<Sprt>(&format!("{hypotheses}\nalpha = 0.8")), ["beta", "h1.p"]);
}
