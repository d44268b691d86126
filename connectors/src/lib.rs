//! Deciban's formats and transports.
