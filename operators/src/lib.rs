//! Deciban's estimators, sequential tests and distributions.
