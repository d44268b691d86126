//! Topics: patterns whose levels name fields, and values made safe to be levels.

use std::fmt::Write;

use deciban_core::problem::quote;

use super::packet::TEXT_BYTES;

/// The field that holds a message's whole topic.
pub(super) const TOPIC_FIELD: &str = "_topic";

/// Whether a broker may hang up on a text that holds `character`.
pub(super) fn is_forbidden(character: char) -> bool {
    character.is_control() || matches!(character, '\u{fdd0}'..='\u{fdef}') || u32::from(character) & 0xfffe == 0xfffe
}

/// Checks what holds for any topic.
pub(super) fn check(topic: &str) -> Result<(), String> {
    match topic.len() {
        0 => Err("the topic is empty".into()),
        length if length > TEXT_BYTES => Err(format!("the topic is longer than {TEXT_BYTES} bytes")),
        _ if topic.contains(is_forbidden) => Err("the topic holds a control character".into()),
        _ => Ok(()),
    }
}

/// Writes `text` so that it stays within one level, is no wildcard, and cannot start a broker's own topic.
pub(super) fn escape(text: &str, topic: &mut String) {
    for character in text.chars() {
        if "/+#$%".contains(character) || is_forbidden(character) {
            character.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| _ = write!(topic, "%{byte:02X}"));
        } else {
            topic.push(character);
        }
    }
}

#[derive(Debug, PartialEq)]
enum Level {
    Exactly(String),
    /// Any one level, and the field that it is.
    One(Option<String>),
    Rest,
}

/// One entry of a source's `topic`.
#[derive(Debug)]
pub(super) struct Pattern {
    /// What the broker is asked for.
    pub filter: String,
    levels: Vec<Level>,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, String> {
        check(text)?;
        // A shared subscription's messages come without its prefix.
        let shared = text.strip_prefix("$share/").and_then(|rest| rest.split_once('/'));
        let (prefix, own) = text.split_at(shared.map_or(0, |(_, own)| text.len() - own.len()));
        let (mut levels, mut asked) = (Vec::new(), Vec::new());
        for word in own.split('/') {
            let name = word.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).filter(|name| !name.is_empty());
            let level = match word {
                _ if levels.last() == Some(&Level::Rest) => return Err(format!("`#` must end {}", quote(text))),
                "#" => Level::Rest,
                "+" => Level::One(None),
                _ if name.unwrap_or(word).contains(['{', '}', '+', '#']) => {
                    return Err(format!("in {}, a wildcard or a `{{field}}` must be a whole level", quote(text)));
                }
                _ => name.map_or_else(|| Level::Exactly(word.into()), |name| Level::One(Some(name.into()))),
            };
            if let Some(name) = name.filter(|name| levels.contains(&level) || *name == TOPIC_FIELD) {
                return Err(format!("in {}, the name `{name}` is already taken", quote(text)));
            }
            levels.push(level);
            asked.push(if name.is_some() { "+" } else { word });
        }
        Ok(Self { filter: prefix.to_string() + &asked.join("/"), levels })
    }

    pub fn names_fields(&self) -> bool {
        self.levels.iter().any(|level| matches!(level, Level::One(Some(_))))
    }

    /// The fields that `topic` gives, if it matches.
    pub fn fields<'a>(&'a self, topic: &'a str) -> Option<Vec<(&'a str, &'a str)>> {
        if topic.starts_with('$') && !self.is_of_broker() {
            return None;
        }
        let (mut words, mut fields) = (topic.split('/'), vec![(TOPIC_FIELD, topic)]);
        for level in &self.levels {
            match (level, words.next()) {
                (Level::Rest, _) => return Some(fields),
                (Level::One(name), Some(word)) => fields.extend(name.as_deref().zip(Some(word))),
                (Level::Exactly(wanted), Some(word)) if wanted == word => {}
                _ => return None,
            }
        }
        words.next().is_none().then_some(fields)
    }

    /// No wildcard matches the first level of a topic such as `$SYS/broker/uptime`.
    fn is_of_broker(&self) -> bool {
        matches!(self.levels.first(), Some(Level::Exactly(word)) if word.starts_with('$'))
    }

    /// Whether some topic matches both.
    pub fn overlaps(&self, other: &Self) -> bool {
        let verdict = |index| match (self.levels.get(index), other.levels.get(index)) {
            (Some(Level::Rest), _) | (_, Some(Level::Rest)) | (None, None) => Some(true),
            (None, _) | (_, None) => Some(false),
            (Some(Level::Exactly(one)), Some(Level::Exactly(another))) if one != another => Some(false),
            _ => None,
        };
        self.is_of_broker() == other.is_of_broker() && (0..).find_map(verdict) == Some(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_become_fields() {
        let pattern = Pattern::new("$share/g/{site}/+/{device}/#").unwrap();
        assert_eq!(pattern.filter, "$share/g/+/+/+/#");
        assert_eq!(pattern.fields("a/b/").unwrap(), [("_topic", "a/b/"), ("site", "a"), ("device", "")]);
        assert!(pattern.fields("a/b").is_none() && pattern.fields("$SYS/b/c").is_none());
        assert!(Pattern::new("a/{b}").unwrap().fields("a/b/c").is_none());
        for wrong in ["", "a/#/b", "a+", "x{y}", "{}", "{a}{b}", "{a}/{a}", "{_topic}", "a\n"] {
            assert!(Pattern::new(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn patterns_overlap_just_if_a_topic_matches_both() {
        let patterns = ["#", "a", "a/#", "a/+", "+/b", "a/c", "+", "b/+/#", "$S/#"].map(|it| Pattern::new(it).unwrap());
        let topics = ["a", "b", "a/b", "a/c", "b/b", "$S/b"];
        for (one, other) in patterns.iter().flat_map(|one| patterns.iter().map(move |other| (one, other))) {
            let is_shared = topics.iter().any(|topic| one.fields(topic).and(other.fields(topic)).is_some());
            assert_eq!(one.overlaps(other), is_shared, "{one:?} {other:?}");
        }
    }
}
