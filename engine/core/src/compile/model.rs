//! The model that an operator's stored state belongs to.

use schemars::Schema;
use serde_json::Value;

use crate::config::{Settings, keys_of};
use crate::time::Duration;

/// Those of `settings` that make up the model, spelled so that two which mean the same are equal.
pub(super) fn model_of(
    settings: &Settings,
    schema: &Schema,
    decision_settings: &[&str],
    key: &[String],
    has_time: bool,
) -> Settings {
    let mut model = Settings::new();
    model.insert("type".into(), settings.get("type").cloned().into());
    model.insert("key".into(), key.into());
    model.insert("time".into(), has_time.into());
    for name in keys_of(schema).into_iter().filter(|name| !decision_settings.contains(name)) {
        let default = schema.pointer(&format!("/properties/{name}/default"));
        model.extend(
            settings.get(name).or(default).filter(|value| !value.is_null()).map(|value| (name.into(), plain(value))),
        );
    }
    model
}

fn plain(value: &Value) -> Value {
    match value {
        Value::Number(number) => number.as_f64().into(),
        Value::String(text) => {
            text.parse::<Duration>().map_or_else(|_| text.clone(), |duration| duration.to_string()).into()
        }
        Value::Array(items) => items.iter().map(plain).collect(),
        // State is laid out in the order of a table's keys, which is so part of the model; but a
        // distribution is the same however it is written.
        Value::Object(table) if table.contains_key("dist") && !table.values().any(Value::is_object) => {
            table.iter().map(|(name, value)| (name.clone(), plain(value))).collect()
        }
        Value::Object(table) => {
            table.iter().map(|(name, value)| Value::Array(vec![name.clone().into(), plain(value)])).collect()
        }
        other => other.clone(),
    }
}
