//! What is wrong with an expression, and where.

use std::fmt;

use sqlparser::tokenizer::Location;

pub(super) const QUOTE_TEXT: &str = "text goes in single quotes, as in 'text'";
pub(super) const USE_OR: &str = "`||` joins texts, so write OR for either of two conditions";

pub(super) type Result<T> = std::result::Result<T, Box<Mistake>>;

/// Shown as "`cause` at column 7; `hint`".
#[derive(Debug)]
pub(super) struct Mistake {
    at: Location,
    cause: String,
    hint: String,
}

impl Mistake {
    pub(super) fn new(at: Location, cause: impl Into<String>) -> Box<Self> {
        Self::with_hint(at, cause, "")
    }

    pub(super) fn with_hint(at: Location, cause: impl Into<String>, hint: impl Into<String>) -> Box<Self> {
        Box::new(Self { at, cause: cause.into(), hint: hint.into() })
    }

    /// From someone else's message, which may end in a hint of its own.
    pub(super) fn from_message(at: Location, message: &str) -> Box<Self> {
        let (cause, hint) = message.rsplit_once("; ").unwrap_or((message, ""));
        Self::with_hint(at, cause, hint)
    }

    pub(super) fn and_hint(mut self: Box<Self>, hint: &str) -> Box<Self> {
        self.hint = if self.hint.is_empty() { hint.into() } else { format!("{} ({hint})", self.hint) };
        self
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = if self.at.line > 1 { format!("line {}, ", self.at.line) } else { String::new() };
        let separator = if self.hint.is_empty() { "" } else { "; " };
        write!(f, "{} at {line}column {}{separator}{}", self.cause, self.at.column, self.hint)
    }
}
