//! Monitors, which raise one alert an incident within a budget of false alarms.

mod anomaly;
mod budget;
mod change;
mod silence;
mod study;

pub use anomaly::{Anomaly, AnomalyConfig};
pub use budget::{Budget, BudgetSettings, Pace};
pub use change::{Change, ChangeConfig};
pub use silence::{Silence, SilenceConfig};
