//! Monitors, which raise one alert an incident within a budget of false alarms.

mod anomaly;
mod budget;
mod silence;

pub use anomaly::{Anomaly, AnomalyConfig};
pub use budget::{Budget, BudgetSettings, Pace};
pub use silence::{Silence, SilenceConfig};
