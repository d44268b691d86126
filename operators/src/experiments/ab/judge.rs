//! Looking at an experiment, and deciding.

use deciban_core::operator::{Cx, Status};
use deciban_core::verdict::Verdict;
use libm::log;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::contrast::FEWEST_UNITS;
use super::design::Design;
use super::experiment::{CONTROL, Experiment, Period};
use super::shares::{Counts, mismatch, pearson};
use super::wording;

/// A decision of `ab_test`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Finding {
    Better,
    Worse,
    Futile,
    Inconclusive,
    GuardrailFailed,
    SplitMismatch,
}

impl Finding {
    /// The name, the meaning for a deploy script and the meaning for people of each, in their order.
    pub const ALL: [(&str, Verdict, &str); 6] = [
        ("better", Verdict::Pass, "The arm beats the control, and is within the margin of every guardrail."),
        ("worse", Verdict::Fail, "The control beats the arm."),
        ("futile", Verdict::Fail, "The arm gains less than `min_effect`. It may still gain something."),
        ("inconclusive", Verdict::Inconclusive, "`max_count` units have not settled the question."),
        ("guardrail_failed", Verdict::Fail, "The arm loses more than a guardrail's margin."),
        (
            "split_mismatch",
            Verdict::Inconclusive,
            "Units have not reached the arms as `split` says, or the shares changed unannounced. \
             No comparison can be trusted until the key is reset.",
        ),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].0
    }
}

/// A decision that has been made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Ruling {
    pub finding: Finding,
    pub message: String,
    /// The guardrail that it names, as a metric.
    pub guardrail: Option<usize>,
    pub units: u64,
}

/// Where an undecided arm stands at a look.
#[derive(Clone, Copy, Debug)]
pub(super) struct Standing {
    pub arm: usize,
    /// The evidence that it differs from the control, once there can be any.
    pub evidence: Option<f64>,
    /// What to call it if that suffices; nothing while a guardrail holds a winner back.
    pub claim: Option<Finding>,
    /// What to call it otherwise, if it is not to go on.
    pub end: Option<Finding>,
}

/// The guardrail, as a metric, that stands in an arm's way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Obstacle {
    Failed(usize),
    Open(usize),
}

impl Obstacle {
    pub fn metric(self) -> usize {
        let (Self::Failed(metric) | Self::Open(metric)) = self;
        metric
    }
}

impl Experiment {
    /// The evidence that an arm needs when its experiment is judged alone.
    pub(super) fn bar(&self, design: &Design, arm: usize) -> f64 {
        -log(design.alpha * self.arms[arm].allowance)
    }

    /// A winner must pass every guardrail, so each may use its whole allowance. Any one can fail it, so
    /// for that they share.
    pub(super) fn obstacle(&self, design: &Design, arm: usize) -> Option<Obstacle> {
        let (guardrails, mut open) = (1..design.model.metrics.len(), None);
        for metric in guardrails.clone() {
            let [within, beyond] = self.compare(design, arm, metric).against_margin().unwrap_or_default();
            let bar = self.bar(design, arm);
            if beyond >= bar + log(guardrails.len() as f64) {
                return Some(Obstacle::Failed(metric));
            }
            open = open.or((within < bar).then_some(Obstacle::Open(metric)));
        }
        open
    }
}

/// An experiment at a look, with the means to announce decisions.
pub(super) struct Judge<'a> {
    pub design: &'a Design,
    pub experiment: &'a mut Experiment,
    /// The part of the operator's key that is the experiment's control. The other arms follow it.
    pub first_part: usize,
    pub cx: &'a mut Cx,
}

impl Judge<'_> {
    /// Decides whatever the experiment's own evidence settles.
    #[cold]
    pub fn decide_alone(&mut self, is_last: bool) {
        for Standing { arm, evidence, claim, end } in self.look(is_last) {
            let is_shown = evidence.is_some_and(|nats| nats >= self.experiment.bar(self.design, arm));
            if let Some(finding) = claim.filter(|_| is_shown).or(end) {
                self.rule(arm, finding);
            }
        }
    }

    /// Brings the p-values and the check of the shares up to date, and says how each undecided arm stands.
    /// No event may follow the look that `is_last`.
    pub fn look(&mut self, is_last: bool) -> SmallVec<[Standing; 2]> {
        let Experiment { units, checked, .. } = *self.experiment;
        self.complain(is_last);
        if !self.experiment.is_aligned() {
            return SmallVec::new();
        }
        if is_last || units >= checked + (checked / 32).max(8) {
            self.check_shares();
        }
        let is_fit = self.experiment.mismatch.is_none() && self.experiment.arms[CONTROL].count > 0;
        (1..self.experiment.arms.len()).filter(|_| is_fit).filter_map(|arm| self.standing(arm)).collect()
    }

    fn standing(&mut self, arm: usize) -> Option<Standing> {
        let (design, experiment) = (self.design, &mut *self.experiment);
        let comparison = experiment.compare(design, arm, 0);
        let (evidence, own) = (experiment.evidence(design, arm, &comparison), &mut experiment.arms[arm]);
        own.peak = own.peak.max(evidence.map_or(0.0, |nats| nats + log(own.allowance)));
        if own.ruling.is_some() {
            return None;
        }
        let obstacle = experiment.obstacle(design, arm);
        let claim =
            if comparison.gain() < 0.0 { Some(Finding::Worse) } else { obstacle.is_none().then_some(Finding::Better) };
        let end = match obstacle {
            Some(Obstacle::Failed(_)) => Some(Finding::GuardrailFailed),
            _ if comparison.promise().is_some_and(|nats| nats <= log(design.beta)) => Some(Finding::Futile),
            _ => (experiment.units >= design.max_count).then_some(Finding::Inconclusive),
        };
        Some(Standing { arm, evidence, claim, end })
    }

    /// Gives an undecided arm its decision, unless the shares turn out to be wrong.
    pub fn rule(&mut self, arm: usize, finding: Finding) {
        if self.check_shares() && self.experiment.arms[arm].ruling.is_none() {
            self.announce(arm, finding);
        }
    }

    fn announce(&mut self, arm: usize, finding: Finding) {
        let is_blamed = |obstacle: &Obstacle| match obstacle {
            Obstacle::Failed(_) => finding == Finding::GuardrailFailed,
            Obstacle::Open(_) => finding == Finding::Inconclusive,
        };
        let guardrail = self.experiment.obstacle(self.design, arm).filter(is_blamed).map(Obstacle::metric);
        let message = wording::decision(self.design, self.experiment, arm, finding, guardrail);
        self.cx.decide_on(self.first_part + arm, finding.name(), Status::Final, message.clone());
        self.experiment.arms[arm].ruling = Some(Ruling { finding, message, guardrail, units: self.experiment.units });
    }

    /// Whether the shares are sound. When they first are not, that becomes the decision of every arm but
    /// those that were decided before the shares changed, as when a winner is rolled out.
    pub fn check_shares(&mut self) -> bool {
        let experiment = &mut *self.experiment;
        if experiment.mismatch.is_some() || experiment.checked == experiment.units {
            return experiment.mismatch.is_none();
        }
        let (units, latest) = (experiment.units, experiment.latest());
        experiment.checked = units;
        experiment
            .periods
            .iter_mut()
            .for_each(|period| period.history.mark(period.counts(), period.level(self.design), units, latest));
        let Some((fault, sound_until)) = self.fault_in_shares() else { return true };
        self.experiment.mismatch = Some(fault);
        for arm in 1..self.experiment.arms.len() {
            if self.experiment.arms[arm].ruling.as_ref().is_none_or(|ruling| ruling.units > sound_until) {
                self.announce(arm, Finding::SplitMismatch);
            }
        }
        false
    }

    /// What is wrong with the shares, and how many units came before it.
    fn fault_in_shares(&self) -> Option<(String, u64)> {
        let (experiment, alpha) = (&*self.experiment, self.design.split_alpha);
        if alpha == 0.0 || experiment.arms[CONTROL].count == 0 {
            return None;
        }
        // An undeclared arm that is too small to test, as a few rows of staff make, misleads no comparison.
        let is_stray = |arm: usize| {
            arm != CONTROL && self.design.schedule.arms.is_empty() && (experiment.arms[arm].count as f64) < FEWEST_UNITS
        };
        let counts = |period: &Period| -> Counts {
            period.counts().into_iter().enumerate().map(|(arm, count)| if is_stray(arm) { 0 } else { count }).collect()
        };
        if let Some(change) = experiment.periods.iter().find_map(|it| it.history.change(&counts(it), alpha)) {
            return Some((wording::change(experiment, &change, alpha), change.units.unwrap_or(0)));
        }
        let declared = experiment.periods.iter().filter(|period| !period.shares.is_empty());
        let declared = declared.map(|period| (&period.shares[..], period.counts()));
        let (bar, bounds) =
            (-log(alpha), declared.clone().map(|(shares, counts)| pearson(shares.iter().copied(), &counts)));
        if bounds.sum::<f64>() < bar {
            return None;
        }
        let weighed: Vec<_> = declared.map(|(shares, counts)| (mismatch(shares, &counts), shares, counts)).collect();
        let (_, shares, counts) = weighed.iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
        let is_shown = weighed.iter().map(|(nats, ..)| nats).sum::<f64>() >= bar;
        is_shown.then(|| (wording::wrong_shares(experiment, shares, counts, alpha), 0))
    }
}
