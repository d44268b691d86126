//! The operator: flags outliers, keeps wild readings out of a track, and finds a track that was lost.

use deciban_core::config::About;
use deciban_core::operator::{Cx, Implementation, Input, Operator, Port, Reject, Spec, Status};
use deciban_core::problem::Problems;
use deciban_core::time::Duration;
use serde::{Deserialize, Serialize};

use super::config::{Config, ModelName};
use super::model::{MAX_MAGNITUDE, Model, Normal, Quantity, Score};
use super::{LevelKalman, VelocityKalman, check, chi_square, estimates};

const OUTLIER: &str = "outlier";
const REACQUIRED: &str = "reacquired";

/// How many readings beyond the gate must agree before the track moves to them.
const READINGS_TO_REACQUIRE: u8 = 3;

/// A gate that no reading passes, so that a step only predicts.
const SHUT: f64 = -1.0;

/// A Kalman filter over the model `M`. Use it as [`Kalman`](super::Kalman).
pub struct Tracker<M> {
    model: M,
    fields: Vec<String>,
    /// The `nis` beyond which a reading is an outlier, for one value scored, two, and so on.
    outlier_beyond: Vec<f64>,
    /// The `nis` beyond which a reading does not update the track.
    gate: f64,
    /// The least of those: up to here, there is nothing to decide.
    ordinary: f64,
}

/// One key's state.
#[derive(Clone, Serialize, Deserialize)]
pub struct Track<B> {
    belief: B,
    /// Boxed, as few keys have one at any time.
    candidate: Option<Box<Candidate<B>>>,
}

/// A second filter, fed with the readings that the track turns away in case they are the truth.
#[derive(Clone, Serialize, Deserialize)]
struct Candidate<B> {
    belief: B,
    /// How many readings it rests on.
    readings: u8,
    /// The index of the value that was furthest from the track.
    disputed: usize,
}

impl<M: Model> Operator for Tracker<M> {
    const ABOUT: About = About {
        name: "kalman",
        example: "model = \"level\"\nvalue = \"temperature\"\nmeasurement_sd = 0.5\nprocess_sd = 0.2\n\
                  process_per = \"1m\"\n",
    };
    const MAIN_PORT: Port = Port::Events;
    const DECISION_SETTINGS: &'static [&'static str] = &["outlier_tail", "reject_sd"];
    const FIT: Option<deciban_core::study::Fit> = Some(super::fit::FIT);

    type Config = Config;
    type Reading = M::Reading;
    type State = Track<M::Belief>;
    type Score = Score<M::Residuals>;

    fn build(config: Config, spec: &mut Spec<Self>) -> Result<Self, Problems> {
        let mut problems = Problems::default();
        check::fields(&config, &mut problems);
        check::settings_of_model(&config, spec.has_time(), &mut problems);
        let model = M::build(&config, &mut problems);
        let tail = config.outlier_tail;
        problems.require((0.0..1.0).contains(&tail), "outlier_tail", "must be at least 0 and below 1");
        let gate = check::gate(&config, &mut problems);
        if config.process_per.is_some() && config.model != ModelName::Custom {
            spec.duration("process_per");
        }

        let fields = config.value.names().to_vec();
        fields.iter().for_each(|field| spec.input("value", Input::Number(field.clone())));
        spec.in_time_order();
        spec.sees_missing();
        spec.decision(OUTLIER, "A reading is further from its prediction than `outlier_tail` or `reject_sd` allows.");
        let reacquired = "Three readings beyond `reject_sd` agreed, and the track has moved to them. Also when an \
                          unstable model has outgrown the range of numbers, and the track has started afresh.";
        spec.decision(REACQUIRED, reacquired);
        estimates::declare(&config, spec);

        let Some(model) = model.filter(|_| problems.list().is_empty()) else { return Err(problems) };
        let outlier_beyond: Vec<_> = (1..=fields.len()).map(|count| chi_square::critical_value(count, tail)).collect();
        let ordinary = outlier_beyond.iter().copied().fold(gate, f64::min);
        Ok(Self { model, fields, outlier_beyond, gate, ordinary })
    }

    fn start(&self) -> Self::State {
        Track { belief: self.model.start(), candidate: None }
    }

    #[inline(always)]
    fn update(&self, track: &mut Self::State, reading: &M::Reading, cx: &mut Cx) -> Result<Self::Score, Reject> {
        let reading = reading.as_ref();
        if let Some(value) = reading.iter().find(|value| value.abs() > MAX_MAGNITUDE) {
            return Err(too_large(*value));
        }
        // Without a time a step is one event. Before a key's first reading there is nothing to move on.
        let gap = cx.elapsed().map_or(1.0, Duration::seconds);
        if track.candidate.is_none()
            && let Some(score) = self.model.plain_step(&mut track.belief, gap, reading, self.ordinary)
        {
            return Ok(score);
        }
        // Returning the call's result as it is would send the plain step's score through memory too.
        let Score { nis, residuals } = self.full_step(track, gap, reading, cx)?;
        Ok(Score { nis, residuals })
    }

    fn specialise(config: &Config) -> Option<Implementation> {
        Some(match (config.model, config.value.names().len()) {
            (ModelName::Level, 1) => Implementation::of::<LevelKalman<1>>(),
            (ModelName::Level, 2) => Implementation::of::<LevelKalman<2>>(),
            (ModelName::Level, 3) => Implementation::of::<LevelKalman<3>>(),
            (ModelName::Velocity, 1) => Implementation::of::<VelocityKalman<1>>(),
            (ModelName::Velocity, 2) => Implementation::of::<VelocityKalman<2>>(),
            (ModelName::Velocity, 3) => Implementation::of::<VelocityKalman<3>>(),
            _ => return None,
        })
    }
}

impl<M: Model> Tracker<M> {
    pub(super) fn read(&self, track: &Track<M::Belief>, quantity: Quantity) -> Option<Normal> {
        self.model.read(&track.belief, quantity)
    }

    #[inline(never)]
    fn full_step(
        &self,
        track: &mut Track<M::Belief>,
        gap: f64,
        reading: &[f64],
        cx: &mut Cx,
    ) -> Result<Score<M::Residuals>, Reject> {
        let Ok(score) = self.model.step(&mut track.belief, gap, reading, self.gate) else {
            return self.start_afresh(track, gap, reading, cx);
        };
        if score.nis > self.ordinary || track.candidate.is_some() {
            self.judge(track, gap, reading, &score, cx);
        }
        Ok(score)
    }

    /// Gives up a track that cannot take a step. Left as it is, it would fail every later step too.
    #[cold]
    fn start_afresh(
        &self,
        track: &mut Track<M::Belief>,
        gap: f64,
        reading: &[f64],
        cx: &mut Cx,
    ) -> Result<Score<M::Residuals>, Reject> {
        let mut fresh = self.start();
        let score = self.model.step(&mut fresh.belief, gap, reading, f64::INFINITY)?;
        *track = fresh;
        let message = "The track grew too large to compute, so it has started afresh; check that the model is stable.";
        cx.decide(REACQUIRED, Status::Final, message.into());
        Ok(score)
    }

    /// Makes a reading's decisions, and keeps the candidate up to date.
    #[cold]
    fn judge(&self, track: &mut Track<M::Belief>, gap: f64, reading: &[f64], score: &Score<M::Residuals>, cx: &mut Cx) {
        if score.nis <= self.gate {
            // A reading without the disputed value says nothing against the candidate.
            track.candidate = track.candidate.take().and_then(|mut candidate| {
                let is_silent = reading.get(candidate.disputed)?.is_nan();
                (is_silent && self.model.step(&mut candidate.belief, gap, reading, SHUT).is_ok()).then_some(candidate)
            });
            if self.outlier_beyond.iter().take(score.scored().count()).next_back().is_some_and(|at| score.nis > *at) {
                cx.decide(OUTLIER, Status::Final, self.describe(score, ""));
            }
        } else if self.reacquire(track, gap, reading, score.furthest().unwrap_or(0)) {
            let outcome = ", but agrees with those before it, so the track has moved to them";
            cx.decide(REACQUIRED, Status::Final, self.describe(score, outcome));
        } else {
            let outcome = ", which is beyond reject_sd, so it did not update the track";
            cx.decide(OUTLIER, Status::Final, self.describe(score, outcome));
        }
    }

    /// Gives the candidate a reading that the track turned away, and says whether it is now the track.
    fn reacquire(&self, track: &mut Track<M::Belief>, gap: f64, reading: &[f64], disputed: usize) -> bool {
        if let Some(mut candidate) = track.candidate.take()
            && let Ok(score) = self.model.step(&mut candidate.belief, gap, reading, self.gate)
            && score.nis <= self.gate
        {
            (candidate.readings, candidate.disputed) = (candidate.readings.saturating_add(1), disputed);
            // A reading that the candidate could not predict has not put it to the test.
            if candidate.readings >= READINGS_TO_REACQUIRE && score.defined_nis().is_some() {
                self.model.adopt(&mut track.belief, candidate.belief);
                return true;
            }
            track.candidate = Some(candidate);
        } else {
            let belief = self.model.restart(&track.belief, reading);
            track.candidate = belief.map(|belief| Box::new(Candidate { belief, readings: 1, disputed }));
        }
        false
    }

    fn describe(&self, score: &Score<M::Residuals>, outcome: &str) -> String {
        let distance = match score.nis.sqrt() {
            sds @ ..1e6 => format!("{sds:.1}"),
            _ => "over a million".into(),
        };
        let field = score.furthest().and_then(|index| self.fields.get(index)).map_or("", String::as_str);
        if score.scored().count() == 1 {
            format!("The reading of {field} is {distance} standard deviations from its prediction{outcome}.")
        } else {
            format!("The reading is {distance} standard deviations from its prediction (furthest in {field}){outcome}.")
        }
    }
}

#[cold]
fn too_large(value: f64) -> Reject {
    Reject(format!("{value:e} is beyond ±{MAX_MAGNITUDE:e}; if it stands for no reading, list it under `missing`"))
}
