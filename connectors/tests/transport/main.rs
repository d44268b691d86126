//! Output formats and transports, on real files and loopback sockets.

mod access;
mod encode;
mod files;
mod http_source;
mod stdio;
mod support;
mod tcp_ack;
mod tcp_sink;
mod tcp_source;
mod webhook;
