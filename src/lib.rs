//! Deciban.
