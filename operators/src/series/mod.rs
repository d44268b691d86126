//! Operators that turn raw events and counters into series worth watching.

mod latest;
mod rate;
mod window;

pub use latest::{Latest, LatestConfig};
pub use rate::{Rate, RateConfig};
pub use window::{WindowConfig, Windows};
