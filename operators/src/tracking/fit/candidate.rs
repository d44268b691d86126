//! A model that is to be fitted, and the settings that its parameters make.

use deciban_core::config::Settings;
use deciban_core::operator::Estimator;
use deciban_core::problem::{Problems, suggest};
use deciban_core::study::Question;
use deciban_core::time::Duration;
use serde_json::{Value, json};

use super::super::config::{Config, Measure};
use super::super::layout::Layout;
use super::super::model::Model;
use super::super::{Kalman, Tracker};
use super::data::Data;
use super::parameter::{Item, Kind, Parameter, Sizes, is_stationary};

/// The models that can be fitted, the simplest first.
pub const MODELS: [&str; 6] = ["level", "velocity", "acceleration", "mean_reverting", "matern", "seasonal"];

/// What one model or another learns.
const LEARNED: [&str; 6] = ["process_sd", "process_per", "seasonal_sd", "mean", "stationary_sd", "time_constant"];

/// What is assumed of a new key. The likelihood is that of a start which assumes nothing.
const STARTS: [&str; 4] = ["initial_velocity_sd", "initial_acceleration_sd", "initial_state", "initial_covariance"];

/// What only the `seasonal` model takes.
const OF_SEASONS: [&str; 3] = ["period", "harmonics", "initial_seasonal_sd"];

/// What has no bearing on the likelihood.
const OF_OUTPUT: [&str; 3] = ["forecast", "limit", "smooth"];

/// The choices for `process_per`, in seconds.
const READABLE_PERIODS: [f64; 5] = [86_400.0, 3600.0, 60.0, 1.0, 0.001];

/// A model that is to be fitted.
#[derive(Default)]
pub struct Candidate {
    pub model: &'static str,
    pub parameters: Vec<Parameter>,
    /// The field of each value in a reading.
    pub fields: Vec<String>,
    /// How many of a key's first readings go to finding its place, though the filter scores them.
    pub warm_up: usize,
    pub has_time: bool,
    written: Settings,
    /// The changes to `written` that do not depend on the parameters.
    fixed: Settings,
    /// Settings that the likelihood is computed without.
    unused: Vec<&'static str>,
    /// The settings that were to be learned, and are kept.
    kept: Vec<String>,
    /// The fields whose readings never change.
    constant: Vec<String>,
}

impl Candidate {
    /// `model` under the settings in question, with first guesses from `data`, or else all of 1.
    pub fn new(model: &'static str, question: &Question<'_>, keep: &[String], data: Option<&Data<'_>>) -> Self {
        let written = question.settings;
        let harmonics = written.get("harmonics").and_then(Value::as_u64).unwrap_or(3).min(100) as usize;
        let is_rival = written.get("model").is_some_and(|named| named != model);
        let of_named = STARTS.iter().chain(&OF_SEASONS).filter(|_| is_rival);
        let stale = LEARNED.iter().chain(of_named).filter(|setting| written.contains_key(**setting));
        let mut candidate = Self {
            model,
            warm_up: if model == "seasonal" { 2 * harmonics + 1 } else { 0 },
            has_time: question.has_time,
            written: written.clone(),
            fixed: stale.map(|setting| (setting.to_string(), Value::Null)).collect(),
            ..Self::default()
        };
        if let Some(layout) = candidate.layout() {
            candidate.add_parameters(&layout, data);
        }
        let is_named = written.get("model").is_some_and(|named| named == model);
        candidate.keep(keep.iter().filter(|setting| is_named || setting.ends_with("measurement_sd")));
        candidate
    }

    /// What each number of a reading is, unless the settings are faulty.
    fn layout(&self) -> Option<Layout> {
        let mut settings = self.settings(&[]);
        let sensors = settings.get_mut("sensors").and_then(Value::as_object_mut).into_iter().flatten();
        for sensor in sensors.filter_map(|(_, sensor)| sensor.as_object_mut()) {
            sensor.entry("measurement_sd").or_insert(1.into());
        }
        Layout::new(&serde_json::from_value(settings.into()).ok()?, &mut Problems::default())
    }

    fn add_parameters(&mut self, layout: &Layout, data: Option<&Data<'_>>) {
        let sizes = Sizes::new(layout, data);
        let period = if self.has_time && !is_stationary(self.model) { self.choose_period(sizes.gap) } else { 1.0 };
        let sensors = self.written.get("sensors").and_then(Value::as_object).into_iter().flatten();
        let own = self.written.contains_key("value").then_some(None);
        self.parameters = sizes.noises(own.into_iter().chain(sensors.map(|(name, _)| Some(name.clone()))));
        self.parameters.extend(sizes.motion(self.model, period));
        self.constant = sizes.constant();
        self.fields = layout.channels.iter().map(|channel| channel.field.clone()).collect();
        // Without a position on every axis, a new key may need `initial_state` to be placed at all.
        let is_read = |axis| layout.channels.iter().any(|it| it.measure == Measure::Position && it.axis == axis);
        let starts = &STARTS[..if (0..layout.axes.len()).all(is_read) { STARTS.len() } else { 2 }];
        self.unused = starts.iter().chain(&OF_OUTPUT).copied().collect();
    }

    /// Sets `process_per` as it is written, or to a round time near `gap`, and gives it in seconds.
    fn choose_period(&mut self, gap: f64) -> f64 {
        let readable = READABLE_PERIODS.into_iter().find(|period| *period <= 6.0 * gap).unwrap_or(0.001);
        let period = self.written.get("process_per").cloned().unwrap_or_else(|| self.show(Kind::Time, readable));
        let seconds = period.as_str().and_then(|text| text.parse().ok()).map_or(readable, Duration::seconds);
        self.fixed.insert("process_per".into(), period);
        seconds
    }

    fn keep<'a>(&mut self, settings: impl Iterator<Item = &'a String>) {
        for setting in settings {
            let Some(parameter) = self.parameters.iter().find(|it| it.setting() == *setting) else { continue };
            let table =
                parameter.sensor.as_ref().map_or(Some(&self.written), |it| self.written["sensors"][it].as_object());
            if table.is_some_and(|table| table.contains_key(parameter.name)) {
                self.fixed.shift_remove(setting);
                self.parameters.retain(|parameter| parameter.setting() != *setting);
                self.kept.push(setting.clone());
            }
        }
    }

    /// Refuses what cannot be kept, and readings from which nothing can be learned.
    pub fn check(&self, keep: &[String]) -> Result<(), Problems> {
        let mut problems = Problems::default();
        for setting in keep.iter().filter(|setting| !self.kept.contains(setting)) {
            let mut learned: Vec<String> = self.parameters.iter().map(Parameter::setting).collect();
            learned.dedup();
            let message = match learned.contains(setting) {
                true => format!("to keep `{setting}`, write it in the operator, with the `model` that it is for"),
                false => format!(
                    "`{setting}` is not something that is learned; {}",
                    suggest(setting, learned.iter().map(String::as_str))
                ),
            };
            problems.add("keep", message);
        }
        problems.require(!self.parameters.is_empty(), "keep", "that leaves nothing to learn");
        for field in &self.constant {
            let message = format!("no key has two different readings of `{field}`, so its noise cannot be learned");
            problems.add("value", message);
        }
        problems.check()
    }

    /// The first guess of each parameter.
    pub fn start(&self) -> Vec<f64> {
        self.parameters.iter().map(|parameter| parameter.start).collect()
    }

    /// Whether the operator takes this model with its other settings.
    pub fn is_possible(&self) -> bool {
        let config = serde_json::from_value(self.settings(&self.start()).into());
        config.is_ok_and(|config| Estimator::<Kalman>::of(config, self.has_time).is_ok())
    }

    /// A parameter's value as a setting.
    pub fn show(&self, kind: Kind, value: f64) -> Value {
        if kind == Kind::Time && self.has_time {
            Duration((value * 1e9).round() as i64).to_string().into()
        } else {
            json!(value)
        }
    }

    /// What to lay over the written settings for the parameters to have `values`.
    pub fn changes(&self, values: &[f64]) -> Settings {
        let mut changes = Settings::from_iter([("model".into(), self.model.into())]);
        for (parameter, value) in self.parameters.iter().zip(values) {
            let (name, written) = (parameter.name, |name| self.written.get(name).cloned().unwrap_or_default());
            let mut setting = match &parameter.sensor {
                Some(sensor) => &mut changes.entry("sensors").or_insert_with(|| written("sensors"))[sensor][name],
                None => changes.entry(name).or_insert_with(|| written(name)),
            };
            if let Some(Item { index, count, .. }) = parameter.item {
                // The others of a list may name fields.
                *setting = (0..count).map(|index| setting[index].clone()).collect();
                setting = &mut setting[index];
            }
            *setting = self.show(parameter.kind, *value);
        }
        for (setting, value) in &self.fixed {
            changes.entry(setting).or_insert_with(|| value.clone());
        }
        changes
    }

    fn settings(&self, values: &[f64]) -> Settings {
        let mut settings = self.written.clone();
        settings.extend(self.changes(values));
        settings.retain(|_, value| !value.is_null());
        settings
    }

    /// The operator's settings with these `values`, and with `gate` as its `reject_sd`.
    pub fn config(&self, values: &[f64], gate: Option<f64>) -> Option<Config> {
        let mut settings = self.settings(values);
        settings.retain(|setting, _| !self.unused.contains(&setting.as_str()));
        settings.insert("outlier_tail".into(), 0.into());
        settings.insert("reject_sd".into(), gate.map_or(false.into(), Value::from));
        serde_json::from_value(settings.into()).ok()
    }

    /// The operator under [`Candidate::config`].
    pub fn filter<M: Model>(&self, values: &[f64], gate: Option<f64>) -> Option<Estimator<Tracker<M>>> {
        Estimator::of(self.config(values, gate)?, self.has_time).ok()
    }
}
