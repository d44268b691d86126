//! What the settings say of a reading: which number is which, and whose noise is to be learned.

use deciban_core::config::Settings;
use serde_json::Value;

/// The fields of the operator's own `value`, or of one sensor's.
#[derive(Clone)]
pub struct Instrument {
    /// The sensor's name.
    pub sensor: Option<String>,
    pub values: Vec<Measured>,
    /// Its `measurement_sd`, as written.
    pub written: Value,
    /// Whether it gives a latitude and a longitude.
    pub is_geographic: bool,
}

/// One field.
#[derive(Clone)]
pub struct Measured {
    pub field: String,
    /// Its index in a reading.
    pub column: usize,
    pub is_position: bool,
}

/// The instruments, in the order of their numbers in a reading.
pub fn instruments(settings: &Settings) -> Vec<Instrument> {
    let sensors = settings.get("sensors").and_then(Value::as_object).into_iter().flatten();
    let sensors = sensors.filter_map(|(name, sensor)| Some((Some(name.clone()), sensor.as_object()?)));
    let is_geographic = settings.get("coordinates").is_some_and(|coordinates| coordinates == "geographic");
    let mut columns = 0..;
    let instrument = |(sensor, table): (Option<String>, &Settings)| {
        let measured = |((index, field), column): ((usize, &Value), usize)| Measured {
            field: field.as_str().unwrap_or_default().into(),
            column,
            is_position: table.get("measures").is_none_or(|measures| element(measures, index) == "position"),
        };
        let values: Vec<Measured> =
            elements(table.get("value")?).iter().enumerate().zip(&mut columns).map(measured).collect();
        let is_geographic = is_geographic && values.iter().all(|value| value.is_position);
        Some(Instrument { sensor, values, written: table.get("measurement_sd").cloned().into(), is_geographic })
    };
    [(None, settings)].into_iter().chain(sensors).filter_map(instrument).collect()
}

/// The name of each axis, and the field that measures its position if one does.
pub fn axes<'a>(settings: &Settings, instruments: &'a [Instrument]) -> Vec<(String, Option<&'a Measured>)> {
    let positions =
        |instrument: &'a Instrument| instrument.values.iter().filter(|it| it.is_position).collect::<Vec<_>>();
    let positions = instruments.iter().map(positions).find(|positions| !positions.is_empty()).unwrap_or_default();
    let names: Vec<String> = match settings.get("axes") {
        Some(axes) => elements(axes).iter().map(|name| name.as_str().unwrap_or_default().into()).collect(),
        None if positions.is_empty() => vec!["x".into(), "y".into()],
        None => positions.iter().map(|position| position.field.clone()).collect(),
    };
    names.into_iter().enumerate().map(|(index, name)| (name, positions.get(index).copied())).collect()
}

/// A setting that is one thing or a list, as a list.
fn elements(setting: &Value) -> &[Value] {
    setting.as_array().map_or(std::slice::from_ref(setting), Vec::as_slice)
}

/// What a setting that is one thing for all, or a list, says of the value at `index`.
pub fn element(setting: &Value, index: usize) -> &Value {
    if setting.is_array() { &setting[index] } else { setting }
}
