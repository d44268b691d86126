//! Running statistics.

mod fading;
mod moments;
mod quantiles;
mod span;
mod summary;
mod window;

pub use fading::Fading;
pub use moments::{CumulativeMoments, Moments, MomentsConfig};
pub use quantiles::{Quantiles, QuantilesConfig, Sketch, quantile_name};
pub use span::Span;
pub use summary::{Statistics, Summary};
pub use window::Window;
