//! A record's fields under the names that Prometheus and Alertmanager allow.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::Value;

use crate::decode::{NAME_LABEL, labels_of};

/// Texts by name.
pub(super) type Labels = BTreeMap<String, String>;

/// `text` in letters, digits and `_`, with no digit or `__` first. What is not ASCII is spelt by its number.
pub(super) fn name(text: &str) -> String {
    let mut name = String::new();
    for character in text.chars() {
        match character {
            'a'..='z' | 'A'..='Z' | '0'..='9' => name.push(character),
            '\0'..='\x7f' => name.push('_'),
            _ => _ = write!(name, "u{:04x}", u32::from(character)),
        }
    }
    match name.as_bytes() {
        [] | [b'0'..=b'9', ..] | [b'_', b'_', ..] => format!("_{}", name.trim_start_matches('_')),
        _ => name,
    }
}

/// The texts, numbers and conditions within `value`, each after its path with `_` for a dot. Nulls are left out.
pub(super) fn leaves(value: &Value) -> Vec<(String, String)> {
    fn collect(path: String, value: &Value, found: &mut Vec<(String, String)>) {
        match value {
            Value::Null => {}
            Value::Object(members) => members.iter().for_each(|(name, member)| {
                collect(if path.is_empty() { name.clone() } else { format!("{path}_{name}") }, member, found);
            }),
            Value::String(text) => found.push((path, text.clone())),
            other => found.push((path, other.to_string())),
        }
    }
    let mut found = Vec::new();
    collect(String::new(), value, &mut found);
    found
}

/// Adds each of `fields`. One whose name is taken gets `exported_` in front, as Prometheus does it.
pub(super) fn add(labels: &mut Labels, fields: impl IntoIterator<Item = (String, String)>) {
    for (field, value) in fields {
        let mut name = if field == NAME_LABEL { "metric".into() } else { name(&field) };
        while labels.contains_key(&name) {
            name.insert_str(0, "exported_");
        }
        labels.insert(name, value);
    }
}

/// Adds the fields of a record's `key`. A Prometheus series is spread into its own labels, which people route by.
pub(super) fn add_key(labels: &mut Labels, key: &Value) {
    for (field, value) in leaves(key) {
        let spread = (field == "series").then(|| labels_of(&value)).flatten();
        add(labels, spread.unwrap_or_else(|| vec![(field, value)]));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_field_of_a_key_gets_a_valid_name_of_its_own() {
        let mut labels = Labels::from([("alertname".into(), "hot".into())]);
        let key = json!({
            "alertname": "1", "a-b": "2", "a": { "b": "3" }, "5xx": "4", "__x": "5", "é": "6", "arm": null,
            "series": "up{job=\"a\\\"\"}",
        });
        add_key(&mut labels, &key);
        let expected = json!({
            "alertname": "hot", "exported_alertname": "1", "a_b": "2", "exported_a_b": "3", "_5xx": "4", "_x": "5",
            "u00e9": "6", "metric": "up", "job": "a\"",
        });
        assert_eq!(json!(labels), expected);
    }
}
