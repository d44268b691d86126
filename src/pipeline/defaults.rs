//! The settings that a source gets from its format.

use deciban_core::config::Settings;
use deciban_core::plan::Role;
use deciban_core::problem::Problems;
use deciban_runtime::first_fields;
use serde_json::Value;

use super::{Pipeline, text_of};

impl Pipeline {
    /// Writes out each source's default `key` and `time`. A checkpoint stores them as if the user had.
    pub(super) fn add_format_defaults(&self, settings: &mut Settings) {
        let sources = settings.get_mut(Role::Source.section()).and_then(Value::as_object_mut);
        for (name, source) in sources.filter(|_| self.stored.is_none()).into_iter().flatten() {
            let Some(source) = source.as_object_mut() else { continue };
            let end = self.source_end((name, source), &mut Problems::default());
            let Some(format) = end.format.as_deref() else { continue };
            let defaults = format.defaults();
            // A file has no arrival to stand in for the times that it lacks.
            let is_there = |time: &&str| {
                let first =
                    self.stored_inputs(&end).next().map(|input| first_fields(input, format)).unwrap_or_default();
                first.is_empty() || first.iter().any(|(field, _)| field == time)
            };
            let time = defaults.time.filter(is_there);
            for (setting, field) in [("key", defaults.key), ("time", time)] {
                source.extend(field.filter(|_| !source.contains_key(setting)).map(|it| (setting.into(), it.into())));
            }
            if defaults.time.is_some() && text_of(source, "time") == Some("") {
                source.shift_remove("time");
            }
        }
    }
}
