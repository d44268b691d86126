//! The guarantees of `ab_test` on streams as they come, and how soon it decides.

mod gbstats;
mod rig;
mod speed;
mod streams;

use deciban_core::output::Cell;
use deciban_operators::simulation::Generator;
use rig::Rig;
use serde_json::json;
use streams::Stream;

use crate::case::{Case, Effort, Figure};

const ALPHA: f64 = 0.05;

pub fn cases(effort: Effort) -> Vec<Case> {
    let case = |stream: Stream| {
        Case::new(stream.name, move |generator| {
            let mut figures = without_effect(&stream, effort, generator);
            figures.extend(stream.lift.map(|lift| with_effect(&stream, lift, effort, generator)).unwrap_or_default());
            figures
        })
    };
    streams::all().into_iter().map(case).chain(speed::cases(effort)).collect()
}

/// Few runs are held to a looser limit, as their share is rough.
fn slack(effort: Effort) -> f64 {
    effort.pick(0.05, 0.0)
}

fn without_effect(stream: &Stream, effort: Effort, generator: &mut Generator) -> Vec<Figure> {
    let sink = json!({ "type": "memory", "input": "test.decisions", "select": "decision" });
    let (rig, runs) = (Rig::new(stream.settings.clone(), sink, stream.units), effort.pick(30, 600));
    let (mut false_decisions, mut mismatches) = (0, 0);
    for _ in 0..runs {
        let (mut is_false, mut is_mismatched) = (false, false);
        rig.run(&stream.events(0.0, generator), |row| {
            is_false |= matches!(row.cell(0), Cell::Text("better" | "worse"));
            is_mismatched |= matches!(row.cell(0), Cell::Text("split_mismatch"));
        });
        false_decisions += usize::from(is_false);
        mismatches += usize::from(is_mismatched);
    }
    let mismatches = Figure::share("`split_mismatch`", mismatches, runs);
    vec![
        Figure::share("false decisions", false_decisions, runs).at_most(ALPHA + slack(effort)),
        if stream.lift.is_some() { mismatches.at_most(0.005 + slack(effort)) } else { mismatches.at_least(0.99) },
    ]
}

/// Every arm but the control has the `lift`. The intervals are read each time the units have grown by 2%.
fn with_effect(stream: &Stream, lift: f64, effort: Effort, generator: &mut Generator) -> Vec<Figure> {
    let sink = json!({ "type": "memory", "input": "test.summary", "select": ["decision", "lift_low", "lift_high"] });
    let mut settings = stream.settings.clone();
    settings["summary_every"] = "1s".into();
    let (rig, runs) = (Rig::new(settings, sink, stream.units), effort.pick(10, 300));
    let (mut covered, mut found) = (0, 0);
    for _ in 0..runs {
        let (mut is_covered, mut is_found) = (true, false);
        rig.run(&stream.events(lift, generator), |row| {
            is_found |= matches!(row.cell(0), Cell::Text("better"));
            is_covered &= !matches!(row.cell(1), Cell::Number(low) if low > lift);
            is_covered &= !matches!(row.cell(2), Cell::Number(high) if high < lift);
        });
        covered += usize::from(is_covered);
        found += usize::from(is_found);
    }
    vec![
        Figure::share("interval always right", covered, runs).at_least(1.0 - ALPHA - 2.0 * slack(effort)),
        Figure::share(format!("a lift of {}% found", 100.0 * lift), found, runs).at_least(0.5),
    ]
}
