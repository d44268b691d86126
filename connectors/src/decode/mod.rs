//! Input formats: bytes to batches.
