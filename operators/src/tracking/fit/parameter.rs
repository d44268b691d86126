//! The numbers that a model has to learn, and a first guess at each.

use super::super::config::Measure;
use super::super::layout::{Channel, Layout};
use super::data::{Column, Data};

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
pub struct Parameter {
    /// The sensor whose setting it is, unless it is the operator's own.
    pub sensor: Option<String>,
    pub name: &'static str,
    /// Where the setting is a list, its place in that.
    pub item: Option<Item>,
    pub kind: Kind,
    pub start: f64,
    /// A change that matters, for a mean.
    pub scale: f64,
    /// For a reading's error, that of rounding it. A fit that went lower would reject every step of a coarse sensor.
    pub rounding: f64,
}

/// One of a list.
pub struct Item {
    pub index: usize,
    pub count: usize,
    /// The field or the axis that it is for.
    pub of: String,
}

impl Parameter {
    /// The dotted name of its setting.
    pub fn setting(&self) -> String {
        self.sensor.as_ref().map_or(self.name.into(), |sensor| format!("sensors.{sensor}.{}", self.name))
    }

    /// What a report calls it.
    pub fn label(&self) -> String {
        self.item.as_ref().map_or(self.setting(), |item| format!("{} of {}", self.setting(), item.of))
    }
}

/// The rough sizes of the readings, from which first guesses are made.
pub struct Sizes<'a> {
    layout: &'a Layout,
    /// For each channel, in the units of its noise; `None` if it never changes.
    columns: Vec<Option<Column>>,
    /// The usual seconds between readings.
    pub gap: f64,
}

impl<'a> Sizes<'a> {
    const UNIT: Column = Column { median: 0.0, spread: 1.0, step: 1.0, resolution: 0.0 };

    /// Without `data`, every size is 1.
    pub fn new(layout: &'a Layout, data: Option<&Data<'_>>) -> Self {
        let own = |index| data.map_or(Some(Self::UNIT), |data| data.column(|reading| layout.value(reading, index)));
        let column = |(index, channel): (usize, &Channel)| match channel.partner {
            // A track may run due north or due east.
            Some(partner) => own(index)
                .or_else(|| own(partner))
                .map(|it| Column { step: it.step * METRES_IN_A_DEGREE, ..Self::UNIT }),
            None => own(index),
        };
        Self {
            layout,
            columns: layout.channels.iter().enumerate().map(column).collect(),
            gap: data.map_or(1.0, Data::gap),
        }
    }

    /// The fields whose noise is to be learned, and which never change.
    pub fn constant(&self) -> Vec<String> {
        let channels = self.layout.channels.iter().zip(&self.columns);
        let is_constant =
            |(channel, column): &(&Channel, &Option<Column>)| column.is_none() && channel.fixed_variance().is_some();
        channels.filter(is_constant).map(|(channel, _)| channel.field.clone()).collect()
    }

    /// The `measurement_sd` of each sensor, except where a field gives it. A latitude and longitude share theirs.
    pub fn noises(&self, names: impl Iterator<Item = Option<String>>) -> Vec<Parameter> {
        let mut parameters = Vec::new();
        for (sensor, name) in self.layout.sensors.iter().zip(names) {
            let (channels, columns) =
                (&self.layout.channels[sensor.channels.clone()], &self.columns[sensor.channels.clone()]);
            let is_learned = |channel: &Channel| channel.fixed_variance().is_some();
            let is_one = channels.len() == 1 || channels.iter().all(|it| it.partner.is_some() && is_learned(it));
            let own = channels.iter().zip(columns).enumerate().take(if is_one { 1 } else { channels.len() });
            for (index, (channel, column)) in own.filter(|(_, (channel, _))| is_learned(channel)) {
                let Column { step, resolution, .. } = column.unwrap_or(Self::UNIT);
                parameters.push(Parameter {
                    sensor: name.clone(),
                    name: "measurement_sd",
                    item: (!is_one).then(|| Item { index, count: channels.len(), of: channel.field.clone() }),
                    kind: Kind::Measurement,
                    start: step,
                    scale: step,
                    rounding: resolution / 12_f64.sqrt(),
                });
            }
        }
        parameters
    }

    /// What says how the true value moves under `model`, where `period` is the seconds of `process_per`.
    pub fn motion(&self, model: &str, period: f64) -> Vec<Parameter> {
        let is_geographic = self.layout.channels.iter().any(|channel| channel.partner.is_some());
        let (axes, mut parameters) = (if is_geographic { 1 } else { self.layout.axes.len() }, Vec::new());
        let mut add = |name, kind, count: usize, start: &dyn Fn(Column) -> f64| {
            for (index, prefix) in self.layout.axes.iter().enumerate().take(count) {
                let item = (count > 1).then(|| Item { index, count, of: prefix.trim_end_matches('.').into() });
                let column = self.of_axis(index);
                let (start, scale) = (start(column), column.spread);
                parameters.push(Parameter { sensor: None, name, item, kind, start, scale, rounding: 0.0 });
            }
        };
        if is_stationary(model) {
            add("mean", Kind::Mean, axes, &|column| column.median);
            add("stationary_sd", Kind::Stationary, axes, &|column| column.spread);
            add("time_constant", Kind::Time, 1, &|_| 10.0 * self.gap);
        } else {
            let order = ["level", "velocity", "acceleration"].iter().position(|it| *it == model).unwrap_or(0);
            let share = 0.3 * (period / self.gap).sqrt() / libm::pow(self.gap, order as f64);
            add("process_sd", Kind::Process, axes, &|column| share * column.step);
            add("seasonal_sd", Kind::Process, if model == "seasonal" { axes } else { 0 }, &|it| 0.1 * share * it.step);
        }
        parameters
    }

    /// The size of an axis's position, or else of the first value.
    fn of_axis(&self, axis: usize) -> Column {
        let index = self.layout.channels.iter().position(|it| it.measure == Measure::Position && it.axis == axis);
        self.columns.get(index.unwrap_or(0)).copied().flatten().unwrap_or(Self::UNIT)
    }
}

/// Whether `model` has a `time_constant`, and no `process_per`.
pub fn is_stationary(model: &str) -> bool {
    matches!(model, "mean_reverting" | "matern")
}
