//! Keeping web pages out of a listener that has no token.

use crate::transport::net::{ip_of, is_loopback};

/// Refuses what a page on another site can make a browser send, directly or by pointing its own name here.
#[derive(Clone, Debug, Default)]
pub struct HostGuard {
    /// The names that the listener goes by, beside `localhost` and any IP address.
    pub names: Vec<String>,
}

impl HostGuard {
    /// Checks the values of a request's `Host` and `Origin` headers. An error is the name of the foreign one.
    pub fn check(&self, host: Option<&[u8]>, origin: Option<&[u8]>) -> Result<(), &'static str> {
        let [host, origin] = [host, origin].map(|value| value.map(String::from_utf8_lossy));
        if host.as_ref().is_some_and(|host| !self.is_ours(host)) {
            return Err("Host");
        }
        let is_same = |origin: &str| {
            origin
                .split_once("://")
                .zip(host.as_ref())
                .is_some_and(|((_, origin), host)| origin.eq_ignore_ascii_case(host))
        };
        if origin.is_none_or(|origin| is_same(&origin)) { Ok(()) } else { Err("Origin") }
    }

    fn is_ours(&self, host: &str) -> bool {
        let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
        is_loopback(name) || ip_of(name).is_some() || self.names.iter().any(|ours| ours.eq_ignore_ascii_case(name))
    }
}
