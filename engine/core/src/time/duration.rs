//! Lengths of time, as settings spell them.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::{Time, TimeForm, TimeUnit};

/// A length of time in nanoseconds. Settings spell it `500ms`, `10s`, `5m`, `2h` or `30d`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Duration(pub i64);

const SECOND: i64 = 1_000_000_000;
const EXPECTED: &str = "expected a duration such as \"500ms\", \"10s\", \"5m\", \"2h\" or \"30d\"";

impl Duration {
    /// A whole number of seconds.
    pub const fn from_seconds(seconds: i64) -> Self {
        Self(seconds.saturating_mul(SECOND))
    }

    /// The length in seconds.
    #[inline]
    pub fn seconds(self) -> f64 {
        self.0 as f64 / SECOND as f64
    }
}

impl FromStr for Duration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let nanos = || {
            let span: jiff::Span = text.trim().parse().ok()?;
            let exact = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?;
            i64::try_from(exact.as_nanos()).ok().filter(|nanos| *nanos >= 0)
        };
        nanos().map(Self).ok_or_else(|| format!("found {text:?}, {EXPECTED}"))
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [("d", 86_400 * SECOND), ("h", 3600 * SECOND), ("m", 60 * SECOND)];
        match units.iter().find(|(_, nanos)| self.0 != 0 && self.0 % nanos == 0) {
            Some((unit, nanos)) => write!(f, "{}{unit}", self.0 / nanos),
            None => write!(f, "{}s", TimeForm::Number(TimeUnit::Seconds).show(Time(self.0))),
        }
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer).map_err(|_| D::Error::custom(EXPECTED))?;
        text.parse().map_err(D::Error::custom)
    }
}

impl JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "examples": ["500ms", "10s", "5m", "2h", "30d"] })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_and_shows_durations() {
        for (text, seconds) in [("0.5s", 0.5), ("90s", 90.0), ("5m", 300.0), ("2h", 7200.0), ("30d", 2_592_000.0)] {
            let duration: Duration = text.parse().unwrap();
            assert_eq!((duration.seconds(), duration.to_string().as_str()), (seconds, text));
        }
        assert_eq!("500ms".parse(), Ok(Duration(500_000_000)));
        for text in ["", "5", "-5s", "1 month", "999999d"] {
            assert!(text.parse::<Duration>().is_err(), "{text}");
        }
    }

    #[test]
    fn shows_more_digits_than_a_float_holds() {
        assert_eq!("365d 1ns".parse::<Duration>().unwrap().to_string(), "31536000.000000001s");
    }
}
