//! Deciban's formats and transports, each unaware of the other.

pub mod decode;
pub mod encode;
pub mod transport;
