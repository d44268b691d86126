//! Quantiles with a bounded relative error.

mod sketch;

pub use sketch::Sketch;
