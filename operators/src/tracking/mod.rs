//! State estimation.
