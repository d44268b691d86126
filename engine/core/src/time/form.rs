//! How a source spells its times, which is how we write them back.

use std::io::Write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Time;

/// What a time given as a number counts, since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TimeUnit {
    /// Seconds.
    #[serde(rename = "s")]
    Seconds,
    /// Milliseconds.
    #[serde(rename = "ms")]
    Milliseconds,
    /// Microseconds.
    #[serde(rename = "us", alias = "µs")]
    Microseconds,
    /// Nanoseconds.
    #[serde(rename = "ns")]
    Nanoseconds,
}

impl TimeUnit {
    /// The nanoseconds in one.
    pub fn nanos(self) -> i64 {
        match self {
            Self::Seconds => 1_000_000_000,
            Self::Milliseconds => 1_000_000,
            Self::Microseconds => 1000,
            Self::Nanoseconds => 1,
        }
    }
}

/// The spelling of a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TimeForm {
    /// A date and time of day, written as RFC 3339 in UTC.
    #[default]
    Text,
    /// A number of some unit.
    Number(TimeUnit),
}

impl TimeForm {
    /// Writes `time` exactly, without quotes.
    pub fn write(self, time: Time, out: &mut Vec<u8>) {
        let Self::Number(unit) = self else {
            if let Ok(stamp) = jiff::Timestamp::from_nanosecond(time.0.into()) {
                let _ = jiff::fmt::temporal::DateTimePrinter::new().print_timestamp(&stamp, out);
            }
            return;
        };
        let (nanos, per_unit) = (time.0.unsigned_abs(), unit.nanos().unsigned_abs());
        if time.0 < 0 {
            out.push(b'-');
        }
        out.extend_from_slice(itoa::Buffer::new().format(nanos / per_unit).as_bytes());
        if nanos % per_unit != 0 {
            let _ = write!(out, ".{:0width$}", nanos % per_unit, width = per_unit.ilog10() as usize);
            while out.pop_if(|digit| *digit == b'0').is_some() {}
        }
    }

    /// `time` as text, for a sentence.
    pub fn show(self, time: Time) -> String {
        let mut out = Vec::new();
        self.write(time, &mut out);
        String::from_utf8_lossy(&out).into_owned()
    }
}
