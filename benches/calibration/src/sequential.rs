//! The error rates of `sprt`.

use deciban_core::operator::Estimator;
use deciban_operators::sequential::Sprt;
use deciban_operators::simulation::Generator;
use rand::RngExt;
use serde_json::json;

use crate::case::{Case, Effort, Figure};

const PASS_RATES: [f64; 2] = [0.95, 0.99];

pub fn cases(effort: Effort) -> Vec<Case> {
    let runs = effort.pick(10_000, 50_000);
    vec![Case::new("sprt, 95% against 99%", move |generator| {
        let mut count = |rate, wrong| (0..runs).filter(|_| decision(rate, generator) == wrong).count();
        vec![
            Figure::share("false `accept_h1`", count(PASS_RATES[0], "accept_h1"), runs).at_most(0.05),
            Figure::share("false `accept_h0`", count(PASS_RATES[1], "accept_h0"), runs).at_most(0.2),
        ]
    })]
}

fn decision(rate: f64, generator: &mut Generator) -> String {
    let [h0, h1] = PASS_RATES.map(|p| json!({ "dist": "bernoulli", "p": p }));
    let mut test = Estimator::<Sprt>::new(json!({ "value": "passed", "h0": h0, "h1": h1 })).expect("sound settings");
    loop {
        if let [decision, ..] = test.update(&[generator.random_bool(rate).into()]).expect("a reading of 0 or 1") {
            return decision.name.clone();
        }
    }
}
