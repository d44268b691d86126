//! Monitors, which raise one alert an incident within a budget of false alarms.

mod budget;

pub use budget::{Budget, BudgetSettings, Pace};
