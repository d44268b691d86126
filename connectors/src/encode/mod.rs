//! Output formats: records to bytes.

mod csv;
mod flat;
mod jsonl;
mod table;

pub use csv::{Csv, CsvConfig};
pub use jsonl::{JsonLines, JsonLinesConfig};
pub use table::{Table, TableConfig};
