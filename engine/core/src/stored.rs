//! The encoding of everything that is stored. No other module knows it.
//!
//! It is positional: adding, removing or moving a field of a stored type makes a new format.

use bincode::config::{Configuration, Limit, LittleEndian, Varint};
use serde::{Deserialize, Serialize};

/// No length in damaged bytes can ask for more memory than this.
const MOST_BYTES: usize = 1 << 31;

const CONFIG: Configuration<LittleEndian, Varint, Limit<MOST_BYTES>> = bincode::config::standard().with_limit();

/// Appends `value` to `out`.
pub fn encode(value: &impl Serialize, out: &mut Vec<u8>) -> Result<(), String> {
    bincode::serde::encode_into_std_write(value, out, CONFIG).map(drop).map_err(|error| error.to_string())
}

/// Takes one value from the front of `bytes`.
pub fn decode<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Result<T, String> {
    let (value, length) = bincode::serde::borrow_decode_from_slice(bytes, CONFIG).map_err(|error| error.to_string())?;
    *bytes = &bytes[length..];
    Ok(value)
}
