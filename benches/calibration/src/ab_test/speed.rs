//! The units that `ab_test` needs, as a multiple of what a test with one look needs for a power of 80%.
//!
//! It reads `totals`, at the spacing of its own looks, so that millions of units take little time.

use deciban_core::operator::Estimator;
use deciban_core::time::Time;
use deciban_operators::distribution::{Density, Distribution};
use deciban_operators::experiments::AbTest;
use deciban_operators::simulation::Generator;
use deciban_operators::special::normal_quantile;
use serde_json::{Value, json};

use super::{ALPHA, gbstats};
use crate::case::{Case, Effort, Figure, median};

/// Conversion rates, and lifts.
const GAINS: [(f64, f64); 5] = [(0.01, 0.02), (0.01, 0.1), (0.05, 0.05), (0.05, 0.3), (0.2, 0.1)];

/// Each arm's units at a look, and the law of the conversions since the last.
type Look = (f64, [Density; 2]);

/// Each arm's units and conversions.
type Totals = [(f64, f64); 2];

pub fn cases(effort: Effort) -> Vec<Case> {
    // The median of few runs is rough.
    let (runs, slack) = effort.pick((150, 1.25), (3000, 1.0));
    let case = |(rate, lift): (f64, f64)| {
        Case::new(format!("speed, {}% lifted by {}%", 100.0 * rate, 100.0 * lift), move |generator| {
            let size = fixed_size(rate, lift);
            let (mut tuned, mut plain) = (test(json!(format!("{}%", 100.0 * lift))), test(Value::Null));
            let (gain, none) = (looks(rate, lift, size, 2.5), looks(rate, 0.0, size, 10.0));
            let (mut found, mut unchanged) = ([(); 3].map(|()| Vec::new()), 0.0);
            for _ in 0..runs {
                let path: Vec<Totals> = totals(&gain, generator).collect();
                for (test, found) in [&mut tuned, &mut plain].into_iter().zip(&mut found) {
                    let ending = ending(test, path.iter().copied()).filter(|(decision, _)| decision == "better");
                    found.push(ending.map_or(f64::INFINITY, |(_, units)| units));
                }
                let first = path.iter().find(|totals| gbstats::interval(**totals, ALPHA)[0] > 0.0);
                found[2].push(first.map_or(f64::INFINITY, |[(units, _), _]| 2.0 * units));
            }
            for _ in 0..runs / 3 {
                unchanged += ending(&mut tuned, totals(&none, generator)).map_or(10.0 * size, |(_, units)| units);
            }
            let [tuned, plain, peer] = found.map(|units| median(units) / size);
            vec![
                Figure::new("fixed-horizon size", size),
                Figure::new("median with `min_effect`", tuned).at_most(0.85 * slack),
                Figure::new("median without", plain).at_most(1.25 * slack),
                Figure::new("median of gbstats", peer),
                Figure::new("mean under no effect", unchanged / (runs / 3) as f64 / size).at_most(0.5 * slack),
            ]
        })
    };
    GAINS.map(case).into()
}

fn fixed_size(rate: f64, lift: f64) -> f64 {
    let reach = (normal_quantile(1.0 - ALPHA / 2.0) + normal_quantile(0.8)) / (rate * lift);
    2.0 * reach * reach * [rate, rate * (1.0 + lift)].map(|p| p * (1.0 - p)).iter().sum::<f64>()
}

fn test(min_effect: Value) -> Estimator<AbTest> {
    let totals = json!({ "count": "count", "mean": "mean" });
    let settings =
        json!({ "arm": "arm", "totals": totals, "split": { "control": 1, "b": 1 }, "min_effect": min_effect });
    Estimator::new(settings).expect("sound settings")
}

/// The looks up to `most` times `size`. They are sparser while no decision is likely, which can only cost units.
fn looks(rate: f64, lift: f64, size: f64, most: f64) -> Vec<Look> {
    let (mut looks, mut units) = (Vec::new(), 0.0);
    while 2.0 * units < most * size {
        let more = (units / if 2.0 * units < size / 20.0 { 8.0 } else { 128.0 }).floor().max(2.0);
        let law = |p| Distribution::Binomial { n: more as u64, p }.prepare(&mut Default::default());
        units += more;
        looks.push((units, [rate, rate * (1.0 + lift)].map(|p| law(p).expect("a sound distribution"))));
    }
    looks
}

fn totals(looks: &[Look], generator: &mut Generator) -> impl Iterator<Item = Totals> {
    looks.iter().scan([(0.0, 0.0); 2], |totals, (units, laws)| {
        *totals = [0, 1].map(|arm| (*units, totals[arm].1 + laws[arm].sample(generator)));
        Some(*totals)
    })
}

/// The decision, and the units of both arms by then.
fn ending(test: &mut Estimator<AbTest>, path: impl Iterator<Item = Totals>) -> Option<(String, f64)> {
    test.restart();
    path.flat_map(|totals| totals.into_iter().zip(["control", "b"])).find_map(|((units, conversions), arm)| {
        let decisions = test.update_with(Time::NONE, &[units, conversions / units], &[arm]).expect("sound totals");
        Some((decisions.first()?.name.clone(), 2.0 * units))
    })
}
