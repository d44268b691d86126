//! Output formats and transports, on real files and loopback sockets.

mod encode;
mod files;
mod stdio;
mod support;
mod tcp_sink;
mod tcp_source;
