//! The text of a pipeline file: its settings, and where each is written.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use deciban_core::config::Settings;
use deciban_core::problem::{Problem, Problems};
use encoding_rs_io::DecodeReaderBytes;
use serde_json::{Number, Value};
use toml::Spanned;
use toml::de::DeValue;

use crate::{Error, Place};

/// The largest pipeline or overrides file.
const MOST_BYTES: u64 = 16 << 20;

/// The text of a file in UTF-8, or in the encoding that its byte order mark names.
pub(super) fn read_text(path: &Path) -> Result<String, String> {
    let read = || {
        let text = io::read_to_string(DecodeReaderBytes::new(File::open(path)?).take(MOST_BYTES + 1))?;
        let too_large = || io::Error::other(format!("it is larger than {} MiB", MOST_BYTES >> 20));
        if text.len() as u64 > MOST_BYTES { Err(too_large()) } else { Ok(text) }
    };
    read().map_err(|error| format!("cannot read `{}`: {error}", path.display()))
}

pub(super) struct Document {
    pub name: String,
    pub text: String,
}

impl Document {
    /// Fails on bad TOML. Values that no setting can have are noted in `problems`.
    pub fn settings(&self, problems: &mut Problems) -> Result<Settings, Error> {
        let table = self.text.parse().map_err(|error: toml::de::Error| {
            let place = error.span().map(|span| Place::new(&self.name, 1, &self.text, span));
            Error::of(format!("this is not valid TOML: {}", error.message()), place)
        })?;
        Ok(from_toml_table(table, &mut Vec::new(), problems))
    }

    /// A function that finds a setting or, if it is absent, the nearest one around it.
    pub fn finder(&self) -> impl Fn(&[String]) -> Option<Place> {
        let root = toml::de::DeTable::parse(&self.text).map(|table| DeValue::Table(table.into_inner())).ok();
        move |path| {
            let (mut value, mut span) = (root.as_ref()?, None);
            for part in path {
                let found = match value {
                    DeValue::Table(table) => table.get_key_value(part.as_str()).map(|(key, it)| (key.span(), it)),
                    _ => part.parse().ok().and_then(|index: usize| value.get(index)).map(|it| (it.span(), it)),
                };
                let Some((start, inner)) = found else { break };
                (value, span) = (Spanned::get_ref(inner), Some(start.start..start.end.max(inner.span().end)));
            }
            Some(Place::new(&self.name, 1, &self.text, span?))
        }
    }
}

/// The setting at `path`. Dates become text, and a number that is not finite is a problem.
pub(crate) fn from_toml_value(value: toml::Value, path: &mut Vec<String>, problems: &mut Problems) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Float(number) => Number::from_f64(number).map(Value::Number).unwrap_or_else(|| {
            problems.push(Problem { path: path.clone(), message: format!("expected a finite number, not {number}") });
            Value::Null
        }),
        toml::Value::Array(list) => {
            let indexed = list.into_iter().enumerate().map(|(index, element)| (index.to_string(), element));
            from_toml_table(indexed.collect(), path, problems).into_values().collect()
        }
        toml::Value::Table(table) => from_toml_table(table, path, problems).into(),
    }
}

fn from_toml_table(table: toml::Table, path: &mut Vec<String>, problems: &mut Problems) -> Settings {
    let convert = |(key, value): (String, toml::Value)| {
        path.push(key.clone());
        let value = from_toml_value(value, path, problems);
        path.pop();
        (key, value)
    };
    table.into_iter().map(convert).collect()
}
