//! The formats of metrics, in which each line is one sample of a series.
//!
//! Each is only a [`Syntax`], which takes a [`line`] apart into a [`sample`]. One [`decoder`] does the rest.

mod decoder;
mod fields;
mod graphite;
mod influx;
mod line;
mod prometheus;
mod sample;

use deciban_core::time::TimeUnit;
pub use graphite::{Graphite, GraphiteConfig};
pub use influx::{Influx, InfluxConfig};
pub(crate) use prometheus::{NAME_LABEL, write_series};
pub use prometheus::{Prometheus, PrometheusConfig, labels_of};

use self::line::Line;
use self::sample::Sample;

/// The name and the value of a label.
pub(crate) type Label<'a> = (&'a [u8], &'a [u8]);

/// How one format spells a sample.
trait Syntax: Send + Sync + 'static {
    /// The field that holds what is measured.
    const NAME_FIELD: &str;
    /// Whether a sample has one number, in the field `value`, rather than fields with names of their own.
    const HAS_VALUE: bool;
    /// What its times count by default.
    const UNIT: TimeUnit;
    /// Whether a time may have a fraction of its unit.
    const HAS_FRACTIONS: bool = true;

    /// Reads a line that is neither blank nor a comment into `sample`, which is empty.
    fn parse(line: &mut Line<'_>, sample: &mut Sample) -> Result<(), String>;

    /// Writes a series in the one way that makes it a key.
    fn write_series<'a>(name: &[u8], labels: impl Iterator<Item = Label<'a>>, out: &mut Vec<u8>);
}

/// The dialect of a stream whose times count units of so many nanoseconds.
pub(crate) fn dialect_of_unit(nanos: i64) -> [u8; 8] {
    nanos.to_le_bytes()
}

fn unit_of_dialect(dialect: &[u8]) -> Option<i64> {
    dialect.try_into().ok().map(i64::from_le_bytes)
}
