//! Where to listen or connect.

use std::net::{IpAddr, SocketAddr};

use deciban_core::problem::{Problems, quote};
use schemars::JsonSchema;
use serde::Deserialize;

/// A port on this machine's loopback interface, or `"HOST:PORT"`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a port from 0 to 65535, or \"HOST:PORT\"")]
#[schemars(inline)]
pub enum Address {
    /// A port on the loopback interface.
    Port(u16),
    /// `"PORT"` or `"HOST:PORT"`, with an IPv6 host in brackets.
    Text(String),
}

impl Address {
    /// The `HOST:PORT` to bind, without looking up any host. Problems are of `setting`.
    ///
    /// An address beyond loopback is refused with `remedy`, unless it `may_be_public`.
    pub fn to_listen(&self, setting: &str, may_be_public: bool, remedy: &str) -> Result<String, Problems> {
        let (host, port) = self.host_and_port(setting)?;
        if !is_loopback(host) && !may_be_public {
            let risk = format!("anyone who can reach {host} could connect");
            return Err(Problems::of(
                setting,
                format!("{risk}; give just the port to stay on this machine, or {remedy}"),
            ));
        }
        Ok(format!("{}:{port}", if host.eq_ignore_ascii_case("localhost") { "127.0.0.1" } else { host }))
    }

    pub(crate) fn host_and_port(&self, setting: &str) -> Result<(&str, u16), Problems> {
        let text = match self {
            Self::Port(port) => return Ok(("127.0.0.1", *port)),
            Self::Text(text) => text,
        };
        let (host, port) = text.rsplit_once(':').unwrap_or(("127.0.0.1", text));
        let is_name = !host.is_empty() && !host.contains([':', '/', ' ', '[', '@']);
        let found = if text.contains('@') { "a URL".into() } else { quote(text) };
        match port.parse() {
            Ok(port) if is_name || text.parse::<SocketAddr>().is_ok() => Ok((host, port)),
            _ => Err(Problems::of(setting, format!("found {found}, expected a port or \"HOST:PORT\""))),
        }
    }
}

/// The IP address that `host` spells, if it is not a name.
pub fn ip_of(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

/// Whether `host` is this machine, whatever any name server says.
pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || ip_of(host).is_some_and(|ip| ip.is_loopback())
}
