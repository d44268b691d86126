//! The estimates and decisions of `change`.

use std::f64::consts::LOG10_E;

use deciban_core::operator::Spec;

use super::config::Method;
use super::finding::Finding;
use super::{Change, Vigil};

pub fn declare(method: Method, spec: &mut Spec<Change>) {
    let found =
        |get: fn(&Finding) -> f64| move |_: &Change, vigil: &Vigil| vigil.finding.as_ref().map_or(f64::NAN, get);
    spec.label("aspect", "What the latest shift changed: `level` or `spread`.", |_, vigil| {
        vigil.finding.as_ref().map(Finding::aspect)
    });
    let before = "The level, or the standard deviation, that was expected but for the latest shift.";
    spec.estimate("before", before, found(|finding| finding.before));
    spec.estimate("after", "What it has been since that shift.", found(|finding| finding.after));
    spec.time_estimate("since", "The time of the reading with which it most likely began.", |_, vigil| {
        vigil.finding?.since.known()
    });
    spec.estimate("shifted_readings", "The readings behind `after`.", found(|finding| finding.readings));
    spec.estimate("expected", "The level of the baseline now.", |change, vigil| {
        change.expected(vigil).unwrap_or(f64::NAN)
    });
    let decibans = "The evidence of a shift: undisturbed readings reach 30 once in 1,000, and 40 once in 10,000. \
        It stands still during an alert.";
    spec.estimate("decibans", decibans, |_, vigil| vigil.score.map_or(f64::NAN, |score| 10.0 * LOG10_E * score));
    spec.estimate("threshold", "The `decibans` that raise an alert.", |change, vigil| {
        change.budget.threshold(&vigil.pace)
    });
    if method == Method::Bocpd {
        let meaning = "With `bocpd`: the probability of a change within the last 50 readings.";
        spec.estimate("probability", meaning, |_, vigil| vigil.segments.probability());
    }
    spec.flag("firing", "Whether the alert is raised.", |_, vigil| vigil.incident.is_some());
    spec.decision("up", "The level has risen, or the spread has widened.");
    spec.decision("down", "The level has fallen, or the spread has narrowed.");
    spec.decision(
        "resolved",
        "The field has come back, its new state is now the baseline, or a small shift is lost in its movement.",
    );
}

impl Change {
    fn expected(&self, vigil: &Vigil) -> Option<f64> {
        let held = vigil.incident.as_ref().map(|incident| incident.stretch.expected);
        let line = held.or_else(|| Some(vigil.baseline.learned()?.forecaster.expected(0.0)));
        let learned = line.map(|line| line.level + vigil.season.as_ref().map_or(0.0, |season| season.offset()));
        self.given.as_ref().map(|given| given.mean).or(learned)
    }
}
