//! What keeps an experiment from a verdict, however long it runs. Each is told once, on `rejected`.

use super::design::Design;
use super::experiment::{CONTROL, Experiment};
use super::judge::Judge;
use super::wording;

/// By so many units, what is amiss is no accident of the first few.
const PATIENCE: f64 = 2000.0;

/// So many units without an outcome are worth a message: at the end, and while outcomes may yet be on their way.
const BARREN_AT_END: u64 = 200;
const BARREN: u64 = 100_000;

/// Gives its complaint, if it has one, at a look that may be the last.
type Check = fn(&Design, &Experiment, bool) -> Option<String>;

pub(super) const KINDS: usize = 4;
const CHECKS: [Check; KINDS] = [missing_control, no_outcomes, unknown_outcomes, impossible_gain];

impl Judge<'_> {
    pub fn complain(&mut self, is_last: bool) {
        for (kind, check) in CHECKS.into_iter().enumerate() {
            if !self.experiment.has_complained[kind]
                && let Some(complaint) = check(self.design, self.experiment, is_last)
            {
                self.experiment.has_complained[kind] = true;
                self.cx.complain(complaint);
            }
        }
    }
}

fn missing_control(_: &Design, experiment: &Experiment, is_last: bool) -> Option<String> {
    let share = experiment.periods.last().and_then(|period| period.shares.first()).copied().unwrap_or(1.0);
    let is_overdue = is_last || experiment.units as f64 >= PATIENCE.max(20.0 / share);
    (is_overdue && experiment.arms[CONTROL].count == 0).then(|| wording::missing_control(experiment))
}

fn no_outcomes(design: &Design, experiment: &Experiment, is_last: bool) -> Option<String> {
    let is_overdue = experiment.units >= if is_last { BARREN_AT_END } else { BARREN };
    is_overdue.then(|| wording::no_outcomes(design, experiment))?
}

fn unknown_outcomes(design: &Design, experiment: &Experiment, is_last: bool) -> Option<String> {
    undecided(experiment, is_last).find_map(|arm| wording::withheld(design, experiment, arm))
}

fn impossible_gain(design: &Design, experiment: &Experiment, is_last: bool) -> Option<String> {
    design.model.metrics[0].effect?;
    let arms = 1..if is_ripe(experiment, is_last) { experiment.arms.len() } else { 0 };
    let is_large = |arm: &usize| is_last || experiment.arms[*arm].count.min(experiment.arms[CONTROL].count) >= 500;
    arms.filter(is_large).find_map(|arm| wording::impossible_gain(&experiment.compare(design, arm, 0)))
}

fn is_ripe(experiment: &Experiment, is_last: bool) -> bool {
    is_last || experiment.units as f64 >= PATIENCE
}

fn undecided(experiment: &Experiment, is_last: bool) -> impl Iterator<Item = usize> {
    let is_ripe = is_ripe(experiment, is_last);
    (1..experiment.arms.len()).filter(move |&arm| is_ripe && experiment.arms[arm].ruling.is_none())
}
