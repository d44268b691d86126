//! What network transports share: addresses, access control, TLS, and serving many clients.

mod address;
mod listen;
mod notices;
mod patience;
mod secret;
mod server;
mod tls;

pub use address::Address;
pub(super) use address::{ip_of, is_loopback};
pub use listen::Access;
pub(super) use listen::{BACKLOG, Door, Listen, tune};
pub(super) use notices::{Notices, Topic};
pub(super) use patience::Patience;
pub use secret::Secret;
pub(super) use server::{FAREWELL_TIME, GREETING_TIME, Server};
pub(super) use tls::{ClientTls, trusting_nobody};
pub use tls::{Tls, TlsFiles};
