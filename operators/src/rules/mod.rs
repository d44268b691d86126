//! Rules: conditions and formulas that users write themselves.

mod derive;
mod filter;
mod threshold;

pub use derive::{Derive, DeriveConfig};
pub use filter::{Filter, FilterConfig};
pub use threshold::{Threshold, ThresholdConfig};
