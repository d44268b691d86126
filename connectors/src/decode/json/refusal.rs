//! Why a line is no JSON record, in words that say what to do.

use deciban_core::limits::NESTING;
use jiter::{JiterError, JiterErrorType, JsonErrorType};

use crate::decode::chunk::BOM;

/// What stopped the parser.
#[derive(Debug)]
pub enum Flaw {
    NoObject,
    TooDeep,
    Syntax(JiterError),
}

impl From<JiterError> for Flaw {
    fn from(error: JiterError) -> Self {
        Self::Syntax(error)
    }
}

const SPREAD: &str = "this looks like part of JSON that is spread over several lines; \
    put each object on one line, as `jq -c .` does";
const ARRAY: &str = "this looks like a JSON array or part of one; \
    put each object on a line of its own, as `jq -c '.[]'` does";
const DELIMITED: &str = r#"this looks like CSV, not a JSON object; set `format = "csv"`"#;

impl Flaw {
    /// The reason for refusing `line`.
    pub fn explain(&self, line: &str) -> String {
        let text = line.trim_start_matches(BOM).trim();
        let is_member = text.starts_with('"') && text.contains("\":");
        let has_trailer = JiterErrorType::JsonError(JsonErrorType::TrailingCharacters);
        match self {
            Self::TooDeep => format!("the record nests deeper than the limit of {NESTING} levels"),
            Self::NoObject if text.starts_with(['[', ']']) => ARRAY.into(),
            Self::NoObject if is_member || text.starts_with('}') => SPREAD.into(),
            Self::NoObject if text.trim_end_matches(',').contains([',', ';', '\t', '|']) => DELIMITED.into(),
            Self::NoObject => r#"the line is not a JSON object such as {"value": 1}"#.into(),
            Self::Syntax(_) if text == "{" => SPREAD.into(),
            Self::Syntax(error) if error.error_type == has_trailer && text.ends_with([',', ']']) => ARRAY.into(),
            Self::Syntax(error) if error.error_type == has_trailer => {
                format!("more follows the object, at byte {}; end each object with a line feed", error.index + 1)
            }
            Self::Syntax(error) if error.index >= line.trim_end().len() => {
                "the line ends before its JSON object does; each object must be whole and on one line".into()
            }
            Self::Syntax(error) => {
                format!("the line is not valid JSON: {} at byte {}", error.error_type, error.index + 1)
            }
        }
    }
}
