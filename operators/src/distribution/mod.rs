//! Probability distributions.
