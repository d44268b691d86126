use deciban_core::operator::Estimator;
use deciban_operators::sequential::BayesTest;
use serde_json::{Map, Value, json};

use crate::support::{assert_near, faults, feed, untimed};

/// Hypotheses `a`, `b` and so on, each with its prior and each field's probability of 1.
fn coins(hypotheses: &[(Option<f64>, &[f64])], mut settings: Value) -> Estimator<BayesTest> {
    for (name, (prior, rates)) in ["a", "b", "c"].into_iter().zip(hypotheses) {
        let fields = ["y", "x"].into_iter().zip(*rates);
        let likelihood: Map<_, _> = fields.map(|(f, p)| (f.into(), json!({ "dist": "bernoulli", "p": p }))).collect();
        settings["hypotheses"][name] = json!({ "prior": prior, "likelihood": likelihood });
    }
    Estimator::new(settings).unwrap()
}

#[test]
fn one_reading_follows_bayes_rule() {
    let mut two = coins(&[(Some(0.1), &[0.3]), (None, &[0.05])], json!({}));
    assert_near(two.estimate("posterior.a"), 0.1, 1e-15);
    feed(&mut two, &[1.0]);
    assert_near(two.estimate("posterior.a"), 0.4, 1e-14);
    assert_eq!(two.label("best"), Some("b"));

    let mut three = coins(&[(Some(0.5), &[0.01]), (Some(0.3), &[0.02]), (Some(0.2), &[0.05])], json!({}));
    feed(&mut three, &[1.0]);
    assert_near(three.estimate("posterior.c"), 10.0 / 21.0, 1e-14);
    assert_near(three.estimate("decibans"), 10.0 * f64::log10(10.0 / 11.0), 1e-14);
}

#[test]
fn fields_count_in_any_order_or_together() {
    let start = || coins(&[(Some(2.0), &[0.1, 0.4]), (Some(1.0), &[0.2, 0.1]), (Some(1.0), &[0.3, 0.1])], json!({}));
    let (first, second) = ([1.0, f64::NAN], [f64::NAN, 1.0]);
    for (readings, want) in [
        (vec![first], 2.0 / 7.0),
        (vec![first, second], 8.0 / 13.0),
        (vec![second, first], 8.0 / 13.0),
        (vec![[1.0, 1.0]], 8.0 / 13.0),
    ] {
        let mut test = start();
        for reading in readings {
            test.update(&reading).unwrap();
        }
        assert_near(test.estimate("posterior.a"), want, 1e-14);
    }
}

#[test]
fn a_biased_coin_is_found_out() {
    for (after, count, posterior) in [("stop", 12.0, 1.0 / (1.0 + 1.5f64.powi(-12))), ("restart", 1.0, 0.4)] {
        let mut test = coins(&[(None, &[0.6]), (None, &[0.4])], json!({ "after_decision": after }));
        for want in [0.6, 9.0 / 13.0] {
            feed(&mut test, &[1.0]);
            assert_near(test.estimate("posterior.a"), want, 1e-14);
        }
        assert!(feed(&mut test, &[1.0; 9]).is_empty());
        let message = "After 12 readings, the odds favour a by 21.13 decibans; \
                       given the priors and likelihoods, that is wrong with probability 0.00765.";
        assert_eq!(test.update(&[1.0]).unwrap()[0].message, message);
        assert!(feed(&mut test, &[0.0]).is_empty());
        assert_eq!((test.estimate("count"), test.label("decision")), (Some(count), Some("a")));
        assert_near(test.estimate("posterior.a"), posterior, 1e-14);
    }
}

#[test]
fn the_best_must_beat_all_the_others_together() {
    let test = |decide_at| coins(&[(None, &[0.6]), (None, &[0.2]), (None, &[0.2])], json!({ "decide_at": decide_at }));
    assert!(feed(&mut test(0.61), &[1.0]).is_empty());
    assert_eq!(feed(&mut test(0.6), &[1.0]), ["a"]);
}

#[test]
fn what_is_ruled_out_stays_out() {
    let mut test =
        coins(&[(None, &[0.0, 0.5]), (None, &[0.999, 1.0]), (None, &[0.9999, 0.5])], json!({ "decide_at": 1 }));
    assert_eq!(test.update(&[1.0, 2.0]).unwrap_err().0, "2 in `x` is impossible under every remaining hypothesis");
    assert_near(test.estimate("posterior.a"), 1.0 / 3.0, 1e-15);
    for y in std::iter::once(1.0).chain([0.0; 1000]) {
        assert!(test.update(&[y, f64::NAN]).unwrap().is_empty());
    }
    assert_eq!((test.estimate("posterior.a"), test.label("best")), (Some(0.0), Some("b")));
    assert_eq!(test.update(&[f64::NAN, 0.0]).unwrap()[0].name, "c");
    assert_eq!((test.estimate("posterior.c"), test.estimate("decibans")), (Some(1.0), Some(10_000.0)));
}

#[test]
fn a_remote_hypothesis_does_not_blur_the_close_ones() {
    let mut test = untimed::<BayesTest>(
        "hypotheses.far.likelihood.x = { dist = 'normal', mean = 1e12, sd = 1 }\n\
         hypotheses.low.likelihood.x = { dist = 'normal', mean = 0, sd = 1 }\n\
         hypotheses.high.likelihood.x = { dist = 'normal', mean = 1, sd = 1 }",
    );
    feed(&mut test, &[1.5]);
    assert_near(test.estimate("posterior.high"), 1.0 / (1.0 + f64::exp(-1.0)), 1e-14);
}

#[test]
fn faulty_settings_are_all_named() {
    let a = "hypotheses.a = { prior = 0.7, likelihood.x = { dist = 'poisson', rate = 1 } }";
    let with = |b: &str| faults::<BayesTest>(&format!("{a}\n{b}"));
    assert_eq!(with("decide_at = 0.2"), ["hypotheses", "decide_at"]);
    assert_eq!(
        with("hypotheses.b = { prior = 0.7, likelihood.x = { dist = 'exponential', rate = 0 } }"),
        ["hypotheses", "hypotheses.b.likelihood.x", "hypotheses.b.likelihood.x.rate"]
    );
    assert_eq!(
        with("hypotheses.b = { prior = 0, likelihood = {} }"),
        ["hypotheses.b.prior", "hypotheses.b.likelihood"]
    );
    assert_eq!(with("hypotheses.b = { prio = 0.3, likelihood = {} }"), ["hypotheses.b.prio"]);
}
