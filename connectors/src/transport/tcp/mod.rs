//! TCP, as client or server, in both directions.

mod connection;
mod endpoint;
mod http;
mod notices;
mod peer;
mod sink;
mod source;

pub use endpoint::Address;
pub use sink::{TcpSink, TcpSinkConfig};
pub use source::{TcpSource, TcpSourceConfig};
