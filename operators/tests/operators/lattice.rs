//! The exact error rates of `sprt`, from running it down every path of successes and failures.

use std::collections::BTreeMap;

use deciban_core::config::About;
use deciban_core::operator::{Cx, Estimator, Input, Operator, Reject, Spec};
use deciban_core::problem::Problems;
use deciban_operators::sequential::{Sprt, SprtConfig};
use serde_json::json;

use crate::support::{assert_near, cases};

/// Keeps a state of the test for each number of successes, in two alternating layers.
/// A reading names a layer, a number of successes and the outcome that comes next.
struct Branching(Sprt);

impl Operator for Branching {
    const ABOUT: About = Sprt::ABOUT;
    type Config = SprtConfig;
    type Reading = [f64; 3];
    type State = BTreeMap<(bool, u32), <Sprt as Operator>::State>;
    type Score = ();

    fn build(config: SprtConfig, spec: &mut Spec<Self>) -> Result<Self, Problems> {
        for field in ["layer", "successes", "outcome"] {
            spec.input("value", Input::Number(field.into()));
        }
        Sprt::new(&config).map(Self)
    }

    fn start(&self) -> Self::State {
        BTreeMap::from([((false, 0), self.0.start())])
    }

    fn update(&self, states: &mut Self::State, &[layer, successes, x]: &[f64; 3], cx: &mut Cx) -> Result<(), Reject> {
        let mut state = states[&(layer == 1.0, successes as u32)];
        self.0.update(&mut state, &x, cx)?;
        states.insert((layer == 0.0, (successes + x) as u32), state);
        Ok(())
    }
}

/// The probability of accepting h1, and the mean count, at each of two true rates.
fn enumerate(mut test: Estimator<Branching>, rates: [f64; 2]) -> [(f64, f64); 2] {
    let (mut open, mut totals, mut layer) = (BTreeMap::from([(0_u32, [1.0; 2])]), [(0.0, 0.0); 2], false);
    while open.values().flatten().sum::<f64>() > 1e-13 {
        for (successes, mass) in std::mem::take(&mut open) {
            for x in [0, 1] {
                let decision = test.update(&[layer.into(), successes.into(), x.into()]).unwrap().first();
                for (truth, p) in rates.into_iter().enumerate() {
                    let mass = mass[truth] * if x == 1 { p } else { 1.0 - p };
                    totals[truth].1 += mass;
                    match decision {
                        Some(decision) => totals[truth].0 += mass * f64::from(decision.name == "accept_h1"),
                        None => open.entry(successes + x).or_insert([0.0; 2])[truth] += mass,
                    }
                }
            }
        }
        layer = !layer;
    }
    totals
}

#[test]
fn error_rates_are_exactly_those_of_the_lattice() {
    for case in cases("sprt_bernoulli_exact") {
        let [p0, p1, alpha, beta] = ["p0", "p1", "alpha", "beta"].map(|name| case["inputs"][name].as_f64().unwrap());
        let [h0, h1] = [p0, p1].map(|p| json!({ "dist": "bernoulli", "p": p }));
        let bounds = if case["inputs"]["thresholds"] == "wald" { "wald" } else { "exact" };
        let settings = json!({ "value": "x", "h0": h0, "h1": h1, "alpha": alpha, "beta": beta, "bounds": bounds });
        let [(type1, n0), (power, n1)] = enumerate(Estimator::new(settings).unwrap(), [p0, p1]);
        for (name, got) in [("type1", type1), ("type2", 1.0 - power), ("mean_n_h0", n0), ("mean_n_h1", n1)] {
            assert_near(got - case["expected"][name].as_f64().unwrap(), 0.0, 1e-8);
        }
    }
}
