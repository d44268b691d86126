//! Bounds on input, each set well above real use.

/// The longest record, in bytes, without its line end.
pub const RECORD_BYTES: usize = 1 << 20;

/// The deepest nesting of objects and arrays in a record, the record itself included.
pub const NESTING: usize = 64;

/// The longest key, in bytes, all of its fields together.
pub const KEY_BYTES: usize = 1024;

/// The longest expression, in bytes.
pub const EXPRESSION_BYTES: usize = 16 << 10;
