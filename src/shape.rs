//! Text from a command line or a CSV cell, as a typed setting.

use deciban_core::limits::NESTING;
use deciban_core::problem::Problems;
use schemars::Schema;
use serde_json::{Number, Value, json};

use crate::pipeline::from_toml_value;

/// What a setting may hold, as far as JSON Schemas say. The default says nothing.
#[derive(Clone, Debug, Default)]
pub struct Shape<'a> {
    /// Each alternative, after the document that its references point into.
    options: Vec<(&'a Value, &'a Value)>,
}

impl<'a> Shape<'a> {
    /// A table with the settings of all of `schemas`.
    pub fn of(schemas: impl IntoIterator<Item = &'a Schema>) -> Self {
        let mut shape = Self::default();
        schemas.into_iter().for_each(|schema| shape.add(schema.as_value(), schema.as_value(), 0));
        shape
    }

    fn add(&mut self, root: &'a Value, schema: &'a Value, depth: usize) {
        self.options.push((root, schema));
        let target = schema["$ref"].as_str().and_then(|pointer| root.pointer(pointer.strip_prefix('#')?));
        let branches = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|word| schema[word].as_array()).flatten();
        for inner in target.into_iter().chain(branches).filter(|_| depth < NESTING) {
            self.add(root, inner, depth + 1);
        }
    }

    fn inner(&self, pick: impl Fn(&'a Value) -> Option<&'a Value>) -> Self {
        let mut shape = Self::default();
        for (root, inner) in self.options.iter().filter_map(|&(root, schema)| Some((root, pick(schema)?))) {
            shape.add(root, inner, 0);
        }
        shape
    }

    /// The shape of a table's setting, or of a list's element if `name` is a number.
    pub fn member(&self, name: &str) -> Self {
        self.inner(|schema| {
            let element = schema.get("items").filter(|_| name.parse::<usize>().is_ok());
            schema["properties"].get(name).or(element).or(schema.get("additionalProperties"))
        })
    }

    /// Whether it may be of the JSON type `kind`, such as `"array"`.
    pub fn allows(&self, kind: &str) -> bool {
        let lists =
            |types: &Value| types == kind || types.as_array().is_some_and(|all| all.iter().any(|it| it == kind));
        self.options.iter().any(|(_, schema)| lists(&schema["type"]))
    }

    /// Whether it may be a number.
    pub fn allows_number(&self) -> bool {
        self.allows("number") || self.allows("integer")
    }

    /// The setting that `text` stands for.
    ///
    /// It is a number or truth value only where the setting can be one, a list where it can be one
    /// and there are commas, and TOML where it starts with a bracket or brace. `name=value` is a table
    /// of one. Text that fits nothing stays text, for the pipeline's check to explain.
    pub fn read(&self, text: &str) -> Result<Value, String> {
        let [is_text, is_list, is_table, is_flag] = ["string", "array", "object", "boolean"].map(|it| self.allows(it));
        let is_open = !(is_text || is_list || is_table || is_flag || self.allows_number());
        let trimmed = text.trim();
        if trimmed.starts_with(['[', '{']) && (is_list || is_table || is_open) {
            match structured(trimmed) {
                Err(_) if is_open || (is_text && !trimmed.contains('=')) => {}
                result => return result,
            }
        }
        // Where nothing is known, only text that would be written back the same may change its type.
        let is_plain = |value: &Value| is_open && serde_json::to_string(value).is_ok_and(|written| written == text);
        let number = number(trimmed).filter(|number| self.allows_number() || is_plain(number));
        let flag = trimmed.to_lowercase().parse().ok().map(Value::Bool).filter(|flag| is_flag || is_plain(flag));
        if let Some(scalar) = number.or(flag) {
            return Ok(scalar);
        }
        if let Some((name, value)) = text.split_once('=').filter(|_| is_table && !is_text) {
            return Ok(json!({ name.trim(): self.member(name.trim()).element(value.trim(), true)? }));
        }
        let element = self.inner(|schema| schema.get("items"));
        if is_list && !element.allows("object") && (text.contains(',') || !(is_text || self.allows_number())) {
            return text.split(',').map(|part| element.element(part.trim(), false)).collect();
        }
        Ok(text.into())
    }

    /// Part of a setting. Only a table's member may be split further, so that reading always ends.
    fn element(&self, text: &str, is_member: bool) -> Result<Value, String> {
        match (self.allows("object"), self.allows("array")) {
            (true, _) if !text.starts_with('{') => Ok(text.into()),
            (_, true) if !is_member && !self.allows_number() => Ok(text.into()),
            _ => self.read(text),
        }
    }
}

fn number(text: &str) -> Option<Value> {
    let fraction = || Number::from_f64(text.parse().ok()?);
    text.parse::<i64>().ok().map(Number::from).or_else(fraction).map(Value::Number)
}

fn structured(text: &str) -> Result<Value, String> {
    let parsed = text.parse().map_err(|error: toml::de::Error| {
        format!("{}; write it as TOML, such as `{{ name = \"text\", size = 1 }}` or `[1, 2]`", error.message())
    })?;
    let mut problems = Problems::default();
    let value = from_toml_value(parsed, &mut Vec::new(), &mut problems);
    problems.check().map(|()| value).map_err(|problems| problems.to_string())
}

#[cfg(test)]
mod tests {
    use schemars::json_schema;

    use super::*;

    #[test]
    fn the_schema_decides_the_type() {
        let schema = json_schema!({
            "properties": {
                "field": { "type": "string" },
                "names": { "type": ["string", "array"], "items": { "type": "string" } },
                "span": { "anyOf": [{ "$ref": "#/$defs/Span" }, { "type": "null" }] },
                "state": { "type": "array", "items": { "type": "number" } },
                "sort": { "type": "boolean" },
                "labels": { "type": "object", "additionalProperties": true },
            },
            "$defs": { "Span": { "type": ["number", "string"] } },
        });
        let cases = [
            ("field", "2020", json!("2020")),
            ("field", "[a], b", json!("[a], b")),
            ("names", "007", json!("007")),
            ("names", "a, 1", json!(["a", "1"])),
            ("names", "[a-c]*.csv", json!("[a-c]*.csv")),
            ("names", "[]", json!([])),
            ("span", "100", json!(100)),
            ("span", "5m", json!("5m")),
            ("span", "inf", json!("inf")),
            ("state", "-.5", json!([-0.5])),
            ("sort", "TRUE", json!(true)),
            ("labels", "{ on = 2026-03-01 }", json!({ "on": "2026-03-01" })),
            ("labels", "release=1.10", json!({ "release": "1.10" })),
            ("labels", "host={host}", json!({ "host": "{host}" })),
        ];
        for (setting, text, expected) in cases {
            assert_eq!(Shape::of([&schema]).member(setting).read(text), Ok(expected), "{setting} {text}");
        }
        assert!(Shape::of([&schema]).member("state").read("[1, nan]").unwrap_err().contains("finite"));
    }
}
