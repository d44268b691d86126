//! A model, the numbers that it has to learn, and the settings that these make.

use deciban_core::config::Settings;
use deciban_core::operator::Estimator;
use deciban_core::problem::{Problems, suggest};
use deciban_core::study::Question;
use deciban_core::time::Duration;
use serde_json::{Value, json};

use super::super::Kalman;
use super::data::{Column, Data};
use super::layout::{self, Instrument, Measured, element};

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

/// Near enough, for a first guess.
const METRES_IN_A_DEGREE: f64 = 1e5;

/// What sort of number is learned.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// The standard deviation of a reading's error.
    Measurement,
    /// That of what is added to the state, which may be 0.
    Process,
    /// That of a stationary state.
    Stationary,
    /// A time constant, in seconds or events.
    Time,
    Mean,
}

/// One number to learn.
#[derive(Clone)]
pub struct Parameter {
    /// The dotted name of its setting.
    pub setting: String,
    /// The field or axis that it is for, where the setting is a list.
    pub of: Option<String>,
    pub kind: Kind,
    pub start: f64,
    /// A change that matters, for a mean.
    pub scale: f64,
    sensor: Option<String>,
    /// Its index in the list, and that list's length.
    place: Option<(usize, usize)>,
}

/// A model that is to be fitted.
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
        let instruments = layout::instruments(written);
        let values = || instruments.iter().flat_map(|instrument| &instrument.values);
        let harmonics = written.get("harmonics").and_then(Value::as_u64).unwrap_or(3).min(100) as usize;
        // Range and bearing alone may not place a new key.
        let starts = &STARTS[..if values().any(|value| value.is_position) { STARTS.len() } else { 2 }];
        let mut candidate = Self {
            model,
            parameters: Vec::new(),
            fields: values().map(|value| value.field.clone()).collect(),
            warm_up: if model == "seasonal" { 2 * harmonics + 1 } else { 0 },
            has_time: question.has_time,
            written: written.clone(),
            fixed: Settings::from_iter([("model".into(), model.into())]),
            unused: starts.iter().chain(&OF_OUTPUT).copied().collect(),
            kept: Vec::new(),
            constant: Vec::new(),
        };
        let is_rival = written.get("model").is_some_and(|named| named != model);
        let of_named = STARTS.iter().chain(&OF_SEASONS).filter(|_| is_rival);
        let stale = LEARNED.iter().chain(of_named).filter(|setting| written.contains_key(**setting));
        candidate.fixed.extend(stale.map(|setting| (setting.to_string(), Value::Null)));

        let sizes = Sizes::new(&instruments, data, &mut candidate.constant);
        instruments.iter().for_each(|instrument| candidate.add_noise(instrument, &sizes));
        candidate.add_motion(&instruments, &sizes);
        let is_named = written.get("model").is_some_and(|named| named == model);
        candidate.keep(keep.iter().filter(|setting| is_named || setting.ends_with("measurement_sd")));
        candidate
    }

    /// Adds an instrument's `measurement_sd`, except where a field gives it.
    fn add_noise(&mut self, instrument: &Instrument, sizes: &Sizes) {
        let Instrument { sensor, values, written, is_geographic } = instrument;
        let setting = sensor.as_ref().map_or("measurement_sd".into(), |name| format!("sensors.{name}.measurement_sd"));
        let is_learned = |index: &usize| !element(written, *index).is_string();
        let is_one = values.len() == 1 || *is_geographic && (0..values.len()).all(|index| is_learned(&index));
        for index in (0..if is_one { values.len().min(1) } else { values.len() }).filter(is_learned) {
            let start = sizes.of(Some(&values[index])).step;
            self.parameters.push(Parameter {
                setting: setting.clone(),
                of: (!is_one).then(|| values[index].field.clone()),
                kind: Kind::Measurement,
                start,
                scale: start,
                sensor: sensor.clone(),
                place: (!is_one).then_some((index, values.len())),
            });
        }
    }

    /// Adds what says how the true value moves.
    fn add_motion(&mut self, instruments: &[Instrument], sizes: &Sizes) {
        let mut axes = layout::axes(&self.written, instruments);
        if self.written.get("coordinates").is_some_and(|coordinates| coordinates == "geographic") {
            axes.truncate(1);
        }
        let is_stationary = matches!(self.model, "mean_reverting" | "matern");
        let period = if self.has_time && !is_stationary { self.choose_period(sizes.gap) } else { 1.0 };
        let mut add = |setting: &str, kind, count: usize, start: &dyn Fn(Column) -> f64| {
            for (index, (name, position)) in axes.iter().enumerate().take(count) {
                let (column, place) = (sizes.of(*position), (count > 1).then_some((index, count)));
                let (setting, of) = (setting.into(), place.map(|_| name.clone()));
                let (start, scale) = (start(column), column.spread);
                self.parameters.push(Parameter { setting, of, kind, start, scale, sensor: None, place });
            }
        };
        if is_stationary {
            add("mean", Kind::Mean, axes.len(), &|column| column.median);
            add("stationary_sd", Kind::Stationary, axes.len(), &|column| column.spread);
            return add("time_constant", Kind::Time, 1, &|_| 10.0 * sizes.gap);
        }
        let order = ["velocity", "acceleration"].iter().position(|model| *model == self.model).map_or(0, |at| at + 1);
        let per_step = 0.3 * (period / sizes.gap).sqrt() / libm::pow(sizes.gap, order as f64);
        add("process_sd", Kind::Process, axes.len(), &|column| column.step * per_step);
        if self.model == "seasonal" {
            add("seasonal_sd", Kind::Process, axes.len(), &|column| 0.1 * column.step * per_step);
        }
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
            let Some(parameter) = self.parameters.iter().find(|it| it.setting == *setting) else { continue };
            let table =
                parameter.sensor.as_ref().map_or(Some(&self.written), |it| self.written["sensors"][it].as_object());
            if table.is_some_and(|table| table.contains_key(parameter.name())) {
                self.fixed.shift_remove(setting);
                self.parameters.retain(|parameter| parameter.setting != *setting);
                self.kept.push(setting.clone());
            }
        }
    }

    /// Refuses what cannot be kept, and readings from which nothing can be learned.
    pub fn check(&self, keep: &[String]) -> Result<(), Problems> {
        let mut problems = Problems::default();
        for setting in keep.iter().filter(|setting| !self.kept.contains(setting)) {
            let mut learned: Vec<&str> = self.parameters.iter().map(|parameter| parameter.setting.as_str()).collect();
            learned.dedup();
            let message = match learned.contains(&setting.as_str()) {
                true => format!("to keep `{setting}`, write it in the operator, with the `model` that it is for"),
                false => format!("`{setting}` is not something that is learned; {}", suggest(setting, learned)),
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
            let (name, written) = (parameter.name(), |name| self.written.get(name).cloned().unwrap_or_default());
            let mut setting = match &parameter.sensor {
                Some(sensor) => &mut changes.entry("sensors").or_insert_with(|| written("sensors"))[sensor][name],
                None => changes.entry(name).or_insert_with(|| written(name)),
            };
            if let Some((index, length)) = parameter.place {
                *setting = (0..length).map(|index| element(setting, index).clone()).collect();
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

    /// The operator with these `values`, and with `gate` as its `reject_sd`.
    pub fn filter(&self, values: &[f64], gate: Option<f64>) -> Option<Estimator<Kalman>> {
        let mut settings = self.settings(values);
        settings.retain(|setting, _| !self.unused.contains(&setting.as_str()));
        settings.insert("outlier_tail".into(), 0.into());
        settings.insert("reject_sd".into(), gate.map_or(false.into(), Value::from));
        Estimator::of(serde_json::from_value(settings.into()).ok()?, self.has_time).ok()
    }
}

impl Parameter {
    /// The name of its setting within the operator's table, or the sensor's.
    fn name(&self) -> &str {
        self.setting.rsplit('.').next().unwrap_or_default()
    }
}

/// What first guesses are made from.
struct Sizes {
    /// For each value of a reading, in the units of its noise.
    columns: Vec<Column>,
    gap: f64,
}

impl Sizes {
    const UNIT: Column = Column { median: 0.0, spread: 1.0, step: 1.0 };

    /// Notes in `constant` each field that has no size.
    fn new(instruments: &[Instrument], data: Option<&Data<'_>>, constant: &mut Vec<String>) -> Self {
        let Some(data) = data else { return Self { columns: Vec::new(), gap: 1.0 } };
        let mut columns = Vec::new();
        for Instrument { values, is_geographic, .. } in instruments {
            let mut found: Vec<_> = values.iter().map(|value| data.column(value.column)).collect();
            if *is_geographic {
                // A track may run due north or due east.
                let moving =
                    found.iter().flatten().next().map(|it| Column { step: it.step * METRES_IN_A_DEGREE, ..*it });
                found.fill(moving);
            }
            constant.extend(values.iter().zip(&found).filter(|(_, it)| it.is_none()).map(|(it, _)| it.field.clone()));
            columns.extend(found.into_iter().map(|column| column.unwrap_or(Self::UNIT)));
        }
        Self { columns, gap: data.gap() }
    }

    /// The size of a value, or of the first if there is none.
    fn of(&self, value: Option<&Measured>) -> Column {
        self.columns.get(value.map_or(0, |value| value.column)).copied().unwrap_or(Self::UNIT)
    }
}
