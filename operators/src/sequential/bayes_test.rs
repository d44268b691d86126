//! The `bayes_test` operator.
//!
//! Baum and Veeravalli, "A Sequential Procedure for Multihypothesis Testing", IEEE Transactions on
//! Information Theory 40(6) (1994).

use deciban_core::config::About;
use deciban_core::operator::{Cx, Operator, Reject, Spec};
use deciban_core::problem::Problems;
use indexmap::{IndexMap, IndexSet};
use libm::{exp, log};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::progress::Progress;
use super::{AfterDecision, DECIBANS_PER_NAT, figure, forgiving, kept_finite};
use crate::distribution::{Alternatives, Distribution, LARGEST_LOG_RATIO, log_sum, shares};

/// The finite stand-in for the logarithm of a probability of 0. No sum of evidence gets this low.
const RULED_OUT: f64 = f64::MIN;

/// Updates the probabilities of two or more hypotheses by Bayes' rule, and decides for the first that
/// is probable enough.
///
/// Readings, and the fields of one reading, count as independent under each hypothesis (naive Bayes).
/// A missing field is skipped. A reading rules out, for the rest of the test, the hypotheses under which
/// it is impossible; if none would be left, it is rejected.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct BayesTestConfig {
    /// The hypotheses, by name. A decision takes the name of the one that it accepts.
    pub hypotheses: IndexMap<String, Hypothesis>,
    /// The posterior probability at which to decide, above 0.5. Set it above every prior, or the first
    /// reading may decide on the prior alone. At 1, only ruling out all the others decides.
    #[serde(default = "default_decide_at")]
    pub decide_at: f64,
    /// What follows a key's decision: `stop` (the default), or `restart` from the priors.
    #[serde(default)]
    pub after_decision: AfterDecision,
}

fn default_decide_at() -> f64 {
    0.99
}

/// One explanation of the readings.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hypothesis {
    /// Its probability before any reading. The priors add up to 1, or are whole numbers in proportion.
    /// Hypotheses without one share equally what the others leave.
    pub prior: Option<f64>,
    /// The distribution of each field if it is true. Every hypothesis lists the same fields.
    pub likelihood: IndexMap<String, Distribution>,
}

/// A sequential test of several hypotheses.
#[derive(Clone, Debug)]
pub struct BayesTest {
    names: Vec<String>,
    ln_priors: Vec<f64>,
    fields: Vec<(String, Alternatives)>,
    /// The log odds that decide.
    bound: f64,
    after_decision: AfterDecision,
}

/// What [`BayesTest`] remembers of a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Beliefs {
    /// The logarithm of each posterior probability, give or take one constant.
    ln_weights: Box<[f64]>,
    progress: Progress,
}

impl Beliefs {
    /// The most probable hypothesis; among equals, the first.
    fn best(&self) -> usize {
        let weights = &self.ln_weights;
        (1..weights.len()).fold(0, |best, index| if weights[index] > weights[best] { index } else { best })
    }

    /// The log odds of each rival that is still possible against the hypothesis at `index`.
    fn rivals(&self, index: usize) -> impl Iterator<Item = f64> {
        let possible = self.ln_weights.iter().enumerate().filter(|(_, weight)| **weight != RULED_OUT);
        possible.filter(move |(rival, _)| *rival != index).map(move |(_, weight)| weight - self.ln_weights[index])
    }

    /// The log odds of the hypothesis at `index` against all the others together.
    fn ln_odds(&self, index: usize) -> f64 {
        -log_sum(self.rivals(index))
    }

    fn posterior(&self, index: usize) -> f64 {
        exp(self.ln_weights[index]) / self.ln_weights.iter().copied().map(exp).sum::<f64>()
    }
}

impl Operator for BayesTest {
    const ABOUT: About = About {
        name: "bayes_test",
        example: "hypotheses.sound = { prior = 0.9, likelihood.knocks = { dist = \"poisson\", rate = 1 } }\n\
                  hypotheses.worn = { prior = 0.1, likelihood.knocks = { dist = \"poisson\", rate = 3 } }\n\
                  decide_at = 0.999",
    };
    const DECISION_SETTINGS: &'static [&'static str] = &["decide_at", "after_decision"];
    type Config = BayesTestConfig;
    type Reading = [f64];
    type State = Beliefs;
    type Score = ();

    fn build(config: BayesTestConfig, spec: &mut Spec<Self>) -> Result<Self, Problems> {
        let BayesTestConfig { hypotheses, decide_at, after_decision } = config;
        spec.problems.require(decide_at > 0.5 && decide_at <= 1.0, "decide_at", "must be above 0.5 and at most 1");
        if hypotheses.len() < 2 {
            return Err(Problems::of("hypotheses", "a test needs at least two"));
        }
        let ln_priors = spec.problems.note(&["hypotheses"], ln_priors(&hypotheses)).unwrap_or_default();
        let fields = fields(&hypotheses, &mut spec.problems);
        for (field, alternatives) in &fields {
            spec.input("hypotheses", alternatives.input(field));
        }
        for (index, name) in hypotheses.keys().enumerate() {
            if name.is_empty() || name.contains(['.', '[']) {
                let problem = Problems::of("", "the name becomes a field's, so it cannot be empty or hold `.` or `[`");
                spec.problems.adopt(&["hypotheses", name], problem);
            }
            let meaning = "The probability of this hypothesis, given the readings so far.";
            spec.estimate(&format!("posterior.{name}"), meaning, move |_, state| state.posterior(index));
            spec.decision(name, "The probability of this hypothesis has reached `decide_at`.");
        }
        spec.label("best", "The most probable hypothesis.", |test, state| test.name(state.best()));
        let decibans = "The odds of the best against all the others; 10,000 once they are ruled out.";
        spec.estimate("decibans", decibans, |_, state| kept_finite(state.ln_odds(state.best())) * DECIBANS_PER_NAT);
        Progress::declare(spec, |state| &state.progress, Self::name);
        let bound = forgiving(log(decide_at / (1.0 - decide_at)));
        Ok(Self { names: hypotheses.into_keys().collect(), ln_priors, fields, bound, after_decision })
    }

    fn start(&self) -> Beliefs {
        Beliefs { ln_weights: self.ln_priors.as_slice().into(), progress: Progress::default() }
    }

    fn update(&self, state: &mut Beliefs, reading: &[f64], cx: &mut Cx) -> Result<(), Reject> {
        let before = if state.progress.ended() { &self.ln_priors[..] } else { &state.ln_weights };
        let mut ln_weights = SmallVec::<[f64; 16]>::from_slice(before);
        self.rule_out(reading, &mut ln_weights)?;
        self.weigh(reading, &mut ln_weights)?;
        if state.progress.stopped(self.after_decision) {
            return Ok(());
        }
        state.ln_weights.copy_from_slice(&ln_weights);
        state.progress.step();
        let best = state.best();
        // A single close rival settles most readings without a logarithm.
        if state.rivals(best).all(|rival| -rival >= self.bound) && state.ln_odds(best) >= self.bound {
            self.decide(best, state, cx);
        }
        Ok(())
    }
}

impl BayesTest {
    fn name(&self, index: usize) -> Option<&str> {
        self.names.get(index).map(String::as_str)
    }

    /// Each field that `reading` has: its name, its distributions and its value.
    fn present(&self, reading: &[f64]) -> impl Iterator<Item = (&str, &Alternatives, f64)> {
        let fields = self.fields.iter().zip(reading).filter(|(_, x)| !x.is_nan());
        fields.map(|((field, alternatives), x)| (field.as_str(), alternatives, *x))
    }

    fn rule_out(&self, reading: &[f64], ln_weights: &mut [f64]) -> Result<(), Reject> {
        for (field, alternatives, x) in self.present(reading) {
            for (weight, density) in ln_weights.iter_mut().zip(alternatives.densities()) {
                if !density.supports(x) {
                    *weight = RULED_OUT;
                }
            }
            if ln_weights.iter().all(|weight| *weight == RULED_OUT) {
                let shown = alternatives.show(x);
                return Err(Reject(format!("{shown} in `{field}` is impossible under every remaining hypothesis")));
            }
        }
        Ok(())
    }

    /// Adds each field's evidence, and leaves the greatest weight at 0.
    fn weigh(&self, reading: &[f64], ln_weights: &mut [f64]) -> Result<(), Reject> {
        let possible: SmallVec<[usize; 16]> = (0..ln_weights.len()).filter(|at| ln_weights[*at] != RULED_OUT).collect();
        for (_, alternatives, x) in self.present(reading) {
            // Ratios to the likeliest stay small for its close rivals, however far off the rest are.
            let mut likeliest = possible[0];
            for &index in &possible[1..] {
                if alternatives.ln_ratio(index, likeliest, x)? > 0.0 {
                    likeliest = index;
                }
            }
            for &index in possible.iter().filter(|index| **index != likeliest) {
                ln_weights[index] += alternatives.ln_ratio(index, likeliest, x)?;
            }
        }
        let greatest = ln_weights.iter().copied().fold(RULED_OUT, f64::max);
        for index in possible {
            ln_weights[index] = (ln_weights[index] - greatest).max(-LARGEST_LOG_RATIO);
        }
        Ok(())
    }

    #[cold]
    fn decide(&self, best: usize, state: &mut Beliefs, cx: &mut Cx) {
        let (name, ln_odds) = (&self.names[best], state.ln_odds(best));
        let (decibans, risk) = (figure(kept_finite(ln_odds) * DECIBANS_PER_NAT), figure(1.0 / (1.0 + exp(ln_odds))));
        let finding = format_args!(
            "the odds favour {name} by {decibans} decibans; \
             given the priors and likelihoods, that is wrong with probability {risk}"
        );
        state.progress.decide(best, name, finding, cx);
    }
}

fn ln_priors(hypotheses: &IndexMap<String, Hypothesis>) -> Result<Vec<f64>, Problems> {
    let mut problems = Problems::default();
    let stated: Vec<f64> = hypotheses.values().filter_map(|hypothesis| hypothesis.prior).collect();
    let default = (1.0 - stated.iter().sum::<f64>()) / (hypotheses.len() - stated.len()) as f64;
    for (name, hypothesis) in hypotheses {
        match hypothesis.prior {
            Some(prior) if prior <= 0.0 => problems.adopt(&[name], Problems::of("prior", "must be above 0")),
            None if default < f64::EPSILON => {
                problems.adopt(&[name], Problems::of("", "the other priors leave it nothing; give it a `prior`"));
            }
            _ => {}
        }
    }
    problems.check()?;
    let priors = shares("priors", hypotheses.values().map(|hypothesis| hypothesis.prior.unwrap_or(default)));
    let priors = priors.map_err(|message| Problems::of("", message))?;
    Ok(priors.into_iter().map(|prior| log(prior).max(RULED_OUT)).collect())
}

/// The fields in the order first written, each with its distribution under every hypothesis.
fn fields(hypotheses: &IndexMap<String, Hypothesis>, problems: &mut Problems) -> Vec<(String, Alternatives)> {
    let names: IndexSet<&String> = hypotheses.values().flat_map(|hypothesis| hypothesis.likelihood.keys()).collect();
    problems.require(!names.is_empty(), "hypotheses", "each `likelihood` needs at least one field");
    let mut fields = Vec::new();
    for field in names {
        let mut distributions = Vec::new();
        for (name, hypothesis) in hypotheses {
            if let Some(distribution) = hypothesis.likelihood.get(field) {
                distributions.push((["hypotheses", name, "likelihood", field], distribution));
            } else {
                let message = format!("`{field}` is lacking; every hypothesis must list the same fields");
                problems.adopt(&["hypotheses", name], Problems::of("likelihood", message));
            }
        }
        fields.extend(problems.note(&[], Alternatives::new(distributions)).map(|all| (field.clone(), all)));
    }
    fields
}
