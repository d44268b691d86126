//! Running statistics.
