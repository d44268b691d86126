//! Text with a record's values in it, such as a webhook's body or a topic.

use std::borrow::Cow;

use deciban_core::field::{Part, path_of};
use deciban_runtime::Run;
use serde_json::Value;

/// How a value is written in its place.
#[derive(Clone, Copy)]
enum Escape {
    JsonValue,
    JsonText,
    Form,
    Xml,
    Nothing,
    By(fn(&str, &mut String)),
}

struct Placeholder {
    /// The text before it.
    lead: String,
    field: String,
    path: Vec<Part>,
    escape: Escape,
    /// Whether a record has been seen to lack its field.
    was_lacking: bool,
}

impl Placeholder {
    fn new(lead: String, field: &str, escape: Escape) -> Self {
        Self { lead, field: field.into(), path: path_of(field), escape, was_lacking: false }
    }
}

pub(super) struct Template {
    placeholders: Vec<Placeholder>,
    tail: String,
}

impl Template {
    /// An error does not show `text`, which may hold a key.
    pub fn new(text: &str, media_type: &str) -> Result<Self, String> {
        let escape = match media_type {
            _ if media_type.ends_with("json") => Some(Escape::JsonValue),
            _ if media_type.ends_with("xml") => Some(Escape::Xml),
            "application/x-www-form-urlencoded" => Some(Escape::Form),
            "text/plain" => Some(Escape::Nothing),
            _ => None,
        };
        let mut template = Self::parse(text, escape.unwrap_or(Escape::Nothing));
        match escape {
            Some(Escape::JsonValue) => template.fit_json()?,
            None if !template.placeholders.is_empty() => {
                return Err("values can be escaped only for a `Content-Type` of JSON, XML, a form or text/plain".into());
            }
            _ => {}
        }
        Ok(template)
    }

    /// One whose values are written by `escape`.
    pub fn escaping(text: &str, escape: fn(&str, &mut String)) -> Self {
        Self::parse(text, Escape::By(escape))
    }

    /// One that is just the value of `field`.
    pub fn of_field(field: &str) -> Self {
        Self { placeholders: vec![Placeholder::new(String::new(), field, Escape::Nothing)], tail: String::new() }
    }

    pub fn has_fields(&self) -> bool {
        !self.placeholders.is_empty()
    }

    fn parse(mut rest: &str, escape: Escape) -> Self {
        let (mut placeholders, mut lead) = (Vec::new(), String::new());
        while let Some(at) = rest.find('{') {
            lead += &rest[..at];
            rest = &rest[at + 1..];
            if let Some((name, after)) = rest.strip_prefix('{').and_then(|rest| name_before(rest, "}}")) {
                lead.extend(["{", name, "}"]);
                rest = after;
            } else if let Some((name, after)) = name_before(rest, "}") {
                placeholders.push(Placeholder::new(std::mem::take(&mut lead), name, escape));
                rest = after;
            } else {
                lead.push('{');
            }
        }
        Self { placeholders, tail: lead + rest }
    }

    /// Finds which placeholders are within strings, and proves that no value can break the whole.
    fn fit_json(&mut self) -> Result<(), String> {
        let (mut is_in_string, mut is_escaped, mut sample) = (false, false, String::new());
        for Placeholder { lead, escape, .. } in &mut self.placeholders {
            for character in lead.chars() {
                is_in_string ^= character == '"' && !is_escaped;
                is_escaped = character == '\\' && !is_escaped;
            }
            // `~` completes no escape, and `null` is valid only where any value is.
            let stand_in;
            (*escape, stand_in) = if is_in_string { (Escape::JsonText, "~") } else { (Escape::JsonValue, "null") };
            sample.extend([lead, stand_in]);
        }
        serde_json::from_str::<Value>(&(sample + &self.tail)).map(drop).map_err(|error| {
            format!("it is not valid JSON ({error}); for another kind of body, set `Content-Type` in `headers`")
        })
    }

    /// The text for `record`. A field that it lacks is null or empty, and is warned of once, by `setting`.
    pub fn fill(&mut self, record: &Value, setting: &str, run: &Run) -> String {
        let mut body = String::new();
        for Placeholder { lead, field, path, escape, was_lacking } in &mut self.placeholders {
            let found = record.get(&*field).or_else(|| path.iter().try_fold(record, step));
            if found.is_none() && !std::mem::replace(was_lacking, true) {
                (run.notice)(&format!("warning: `{setting}` has `{{{field}}}`, and a record has no such field"));
            }
            body += lead;
            escape.write(found.unwrap_or(&Value::Null), &mut body);
        }
        body + &self.tail
    }
}

/// The field name that `text` starts with, if `end` follows it, and what comes after that.
fn name_before<'a>(text: &'a str, end: &str) -> Option<(&'a str, &'a str)> {
    let (name, rest) = text.split_at(text.find(|it: char| !it.is_alphanumeric() && !"_.-@[] ".contains(it))?);
    let is_name = name.starts_with(|it: char| it.is_alphanumeric() || "_@".contains(it));
    Some((name, rest.strip_prefix(end).filter(|_| is_name)?))
}

fn step<'a>(value: &'a Value, part: &Part) -> Option<&'a Value> {
    match part {
        Part::Member(name) => value.get(name),
        Part::Index(index) => value.get(index),
    }
}

impl Escape {
    fn write(self, value: &Value, body: &mut String) {
        let text = match value {
            Value::Null => Cow::Borrowed(""),
            Value::String(text) => text.into(),
            other => other.to_string().into(),
        };
        match self {
            Self::JsonValue => *body += &value.to_string(),
            Self::JsonText => {
                let quoted = Value::from(text).to_string();
                *body += &quoted[1..quoted.len() - 1];
            }
            Self::Form => body.extend(url::form_urlencoded::byte_serialize(text.as_bytes())),
            Self::Xml => text.chars().for_each(|character| match character {
                '&' | '<' | '>' | '"' | '\'' | '\t' | '\n' | '\r' => *body += &format!("&#{};", u32::from(character)),
                // XML has no way to write these.
                ..' ' | '\u{fffe}' | '\u{ffff}' => body.push(char::REPLACEMENT_CHARACTER),
                _ => body.push(character),
            }),
            Self::Nothing => *body += &text,
            Self::By(escape) => escape(&text, body),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn fill(text: &str, media_type: &str, record: Value) -> String {
        Template::new(text, media_type).unwrap().fill(&record, "body", &Run::default())
    }

    #[test]
    fn values_are_escaped_for_the_kind_of_body() {
        let record = || json!({ "a": { "b": [1.5, "<x&\"y\u{1}"] } });
        let json = fill(r#"{"n":{"m":{a.b[0]}},"t":"\"{a.b[1]}{no}","no":{no}}"#, "application/json", record());
        assert_eq!(json, r#"{"n":{"m":1.5},"t":"\"<x&\"y\u0001","no":null}"#);
        assert_eq!(fill("t={a.b[1]}", "application/x-www-form-urlencoded", record()), "t=%3Cx%26%22y%01");
        assert_eq!(fill("<t>{a.b[1]}</t>", "text/xml", record()), "<t>&#60;x&#38;&#34;y\u{fffd}</t>");
        assert_eq!(fill("{{a}} { } {a.b[1]}", "text/plain", record()), "{a} { } <x&\"y\u{1}");
    }

    #[test]
    fn json_that_a_value_could_break_is_refused() {
        for text in [r#"{"a":1{x}}"#, r#"{{x}:1}"#, r#""\{x}""#, r#""\u00{x}""#, "[{x}{x}]", "text {x}"] {
            assert!(Template::new(text, "application/json").is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_survives_json(text in r#"(?s)(.|["\\{}\n])*"#) {
            let body = fill(r#"["\\{x}", {x}]"#, "application/json", json!({ "x": text }));
            prop_assert_eq!(serde_json::from_str::<Value>(&body).unwrap(), json!([format!("\\{text}"), text]));
        }
    }
}
