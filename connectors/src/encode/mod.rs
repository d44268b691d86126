//! Output formats: records to bytes.
