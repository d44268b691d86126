//! Input formats: bytes to batches.
//!
//! Each format only locates the wanted values in a chunk, filling a table of cells. Code that they
//! share then converts the table a column at a time.

mod cell;
mod chunk;
mod columns;
mod csv;
mod json;
mod number;
mod pool;
mod scan;

pub use csv::{Csv, CsvConfig, DecimalMark};
pub use json::{JsonLines, JsonLinesConfig};
