//! Keeping gross outliers out of a fit, and comparing fits that kept out different ones.
//!
//! A fit leaves out what the operator, so fitted, rejects at its default gate. That is found by turns. Outliers
//! can inflate a fit until they all pass the gate, so the first turns set it by the bulk of the residuals.

use std::f64::consts::LN_10;

use deciban_core::operator::Estimator;

use super::super::Kalman;
use super::super::config::DEFAULT_REJECT_SD;
use super::candidate::Candidate;
use super::data::{Data, quantile};
use super::likelihood::{Likelihood, Mark, Point, scored};

const MOST_TURNS: usize = 12;

/// The bulk is this share of the residuals. Of normal ones, it lies within [`BULK_SDS`].
const BULK: f64 = 0.75;
const BULK_SDS: f64 = 1.1503;

/// The narrowest gate of a turn. Whatever inflates a fit lies beyond it.
const NARROWEST_GATE: f64 = 2.0;

/// Turns end when one changes the spread of the predictions by less than this share.
const SETTLED: f64 = 0.01;

/// A model at its most likely.
pub struct Fitted<'a> {
    pub candidate: &'a Candidate,
    pub best: Point,
    pub marks: Vec<Mark>,
}

/// Fits `candidate`, beginning without the outliers that `marks` tell of.
pub fn fit<'a>(candidate: &'a Candidate, data: &Data<'_>, marks: Option<Vec<Mark>>) -> Result<Fitted<'a>, String> {
    let marks = marks.unwrap_or_else(|| vec![Mark::Used; data.rows().count()]);
    let mut fitted = Fitted { candidate, best: Likelihood { candidate, data, marks: &marks }.maximum(None)?, marks };
    for _ in 0..MOST_TURNS {
        let gate = (DEFAULT_REJECT_SD * fitted.bulk_spread(data)).max(NARROWEST_GATE);
        // Values that outliers have shaped are no good start.
        if gate > 0.8 * DEFAULT_REJECT_SD || !fitted.take_turn(data, gate, false) {
            break;
        }
    }
    Ok(fitted.settled(data))
}

/// Fits to all the `data` what was fitted to a sample of it.
pub fn extend<'a>(Fitted { candidate, best, .. }: Fitted<'a>, data: &Data<'_>) -> Result<Fitted<'a>, String> {
    let marks = marks(candidate, &best, data, DEFAULT_REJECT_SD);
    let is_clean = marks.iter().all(|mark| *mark == Mark::Used);
    let fitted = Fitted { candidate, best: Likelihood { candidate, data, marks: &marks }.maximum(Some(&best))?, marks };
    Ok(if is_clean { fitted } else { fitted.settled(data) })
}

impl Fitted<'_> {
    pub fn likelihood<'a>(&'a self, data: &'a Data<'a>) -> Likelihood<'a> {
        Likelihood { candidate: self.candidate, data, marks: &self.marks }
    }

    fn settled(mut self, data: &Data<'_>) -> Self {
        let _ = (0..MOST_TURNS).all(|_| self.take_turn(data, DEFAULT_REJECT_SD, true));
        self
    }

    /// Fits again without what `gate` rejects, and says whether that changed much.
    fn take_turn(&mut self, data: &Data<'_>, gate: f64, goes_on: bool) -> bool {
        let marks = marks(self.candidate, &self.best, data, gate);
        if marks == self.marks {
            return false;
        }
        // If no noise is left, the outliers were the signal: the steps of a coarse sensor, say.
        let likelihood = Likelihood { candidate: self.candidate, data, marks: &marks };
        let Ok(best) = likelihood.maximum(goes_on.then_some(&self.best)) else { return false };
        let change = (best.log_spread() - self.best.log_spread()).abs();
        (self.best, self.marks) = (best, marks);
        change > SETTLED
    }

    /// The spread of the bulk of the residuals, where the model expects 1.
    fn bulk_spread(&self, data: &Data<'_>) -> f64 {
        let mut sizes = vec![Vec::new(); self.candidate.fields.len()];
        let mut filter = Vec::from_iter(self.candidate.filter(&self.best.values, None));
        self.likelihood(data).walk(&mut filter, |filter, _| {
            let residuals = filter.first().and_then(scored).into_iter().flat_map(|(_, residuals)| residuals);
            sizes.iter_mut().zip(residuals).for_each(|(sizes, it)| sizes.extend(it.is_scored().then(|| it.z().abs())));
        });
        sizes.into_iter().filter_map(|sizes| quantile(sizes, BULK)).fold(BULK_SDS, f64::min) / BULK_SDS
    }
}

/// Runs the operator as a pipeline would. `visit` gets it after each reading, with that reading's mark and place.
fn run(
    candidate: &Candidate,
    at: &Point,
    data: &Data<'_>,
    gate: f64,
    mut visit: impl FnMut(&Estimator<Kalman>, Mark, usize),
) {
    let (Some(mut filter), mut place) = (candidate.filter(&at.values, Some(gate)), 0) else { return };
    for row in data.rows() {
        if row.is_first {
            filter.restart();
            place = 0;
        }
        let mark = match filter.update_at(row.time, row.numbers) {
            Ok([]) => Mark::Used,
            Ok([.., last]) if last.name == "reacquired" => Mark::Jump,
            _ => Mark::Skipped,
        };
        visit(&filter, mark, place);
        place += 1;
    }
}

fn marks(candidate: &Candidate, at: &Point, data: &Data<'_>, gate: f64) -> Vec<Mark> {
    let mut marks = Vec::with_capacity(data.len());
    run(candidate, at, data, gate, |_, mark, _| marks.push(mark));
    marks
}

/// How well one model does.
pub struct Rank {
    /// Its index among the fits.
    pub index: usize,
    pub model: &'static str,
    pub parameters: usize,
    pub log_likelihood: f64,
    /// The evidence against it beside the best, in decibans, by Schwarz's criterion.
    pub behind: f64,
}

/// The models, best first.
///
/// They are judged on the same readings: those of which all score the same values, and some model takes. One that
/// a model rejects costs it as much as one at its gate.
pub fn rank(fits: &[Fitted<'_>], data: &Data<'_>) -> Vec<Rank> {
    let warm_up = fits.iter().map(|fitted| fitted.candidate.warm_up).max().unwrap_or(0);
    let scores = |fitted: &Fitted<'_>| {
        let mut scores = Vec::new();
        run(fitted.candidate, &fitted.best, data, DEFAULT_REJECT_SD, |filter, mark, place| {
            let (nis, residuals) = scored(filter).filter(|_| place >= warm_up).unwrap_or((0.0, &[]));
            let precisions = || residuals.iter().filter(|it| it.is_scored()).map(|it| it.conditional_precision);
            let normaliser: f64 = precisions().map(|it| libm::log(it / std::f64::consts::TAU)).sum();
            let capped = nis.min(DEFAULT_REJECT_SD * DEFAULT_REJECT_SD);
            scores.push((precisions().count(), mark, (normaliser - capped) / 2.0));
        });
        scores
    };
    let scores: Vec<_> = fits.iter().map(scores).collect();
    let is_common = |&row: &usize| {
        let count = scores[0][row].0;
        count > 0 && scores.iter().all(|it| it[row].0 == count) && scores.iter().any(|it| it[row].1 == Mark::Used)
    };
    let common: Vec<usize> = (0..scores.iter().map(Vec::len).min().unwrap_or(0)).filter(is_common).collect();
    let rank = |(index, fitted): (usize, &Fitted<'_>)| {
        let (model, parameters) = (fitted.candidate.model, fitted.candidate.parameters.len());
        let log_likelihood: f64 = common.iter().map(|&row| scores[index][row].2).sum();
        let cost = parameters as f64 * libm::log(common.len().max(1) as f64) / 2.0 - log_likelihood;
        Rank { index, model, parameters, log_likelihood, behind: cost * 10.0 / LN_10 }
    };
    let mut ranks: Vec<Rank> = fits.iter().enumerate().map(rank).collect();
    ranks.sort_by(|a, b| a.behind.total_cmp(&b.behind));
    let least = ranks.first().map_or(0.0, |best| best.behind);
    ranks.iter_mut().for_each(|rank| rank.behind -= least);
    ranks
}
