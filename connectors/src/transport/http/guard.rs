//! Which requests are admitted.

use base64::prelude::{BASE64_STANDARD, Engine};
use deciban_core::problem::Problems;
use hyper::header::{AUTHORIZATION, HOST, HeaderValue, ORIGIN};
use hyper::{HeaderMap, StatusCode};

use super::refusal::Refusal;
use crate::transport::net::{Address, Secret, ip_of, is_loopback};

/// Refuses what a page on another site can make a browser send, directly or by pointing its own name here.
#[derive(Clone, Debug)]
pub struct HostGuard {
    /// The names that the listener goes by, beside `localhost` and any IP address.
    pub names: Vec<String>,
    /// What a refusal calls the setting of the token.
    pub token_setting: &'static str,
    /// What a refusal calls the setting of `names`.
    pub names_setting: &'static str,
}

impl HostGuard {
    /// The guard of a source or sink, from its settings of these names.
    pub(crate) fn of(listen: &Address, mut hosts: Vec<String>) -> Result<Self, Problems> {
        hosts.push(listen.host_and_port("listen")?.0.into());
        Ok(Self { names: hosts, token_setting: "`token`", names_setting: "`hosts`" })
    }

    /// Admits a request that bears `token` or, if there is none, one that is not foreign.
    pub(super) fn admit(&self, token: Option<&Secret>, headers: &HeaderMap) -> Result<(), Refusal> {
        let value = |name| headers.get(name).map(HeaderValue::as_bytes);
        let Some(token) = token else {
            return self.check(value(HOST), value(ORIGIN)).map_err(|header| {
                let mut reason = format!("the `{header}` is foreign; set {}", self.token_setting);
                if header == "Host" {
                    reason += &format!(", or list the name in {}", self.names_setting);
                }
                Refusal(StatusCode::FORBIDDEN, reason)
            });
        };
        match value(AUTHORIZATION).and_then(offered_token) {
            Some(offered) if token.matches(&offered) => Ok(()),
            _ => Err(Refusal(StatusCode::UNAUTHORIZED, "send the token as `Authorization: Bearer TOKEN`".into())),
        }
    }

    /// Checks the values of a request's `Host` and `Origin` headers. An error is the name of the foreign one.
    fn check(&self, host: Option<&[u8]>, origin: Option<&[u8]>) -> Result<(), &'static str> {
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

/// The token in an `Authorization`. Clients of InfluxDB send it as a `Token`, or as the password of any user.
fn offered_token(authorization: &[u8]) -> Option<Vec<u8>> {
    let mut words = authorization.splitn(2, |&byte| byte == b' ');
    match (&*words.next()?.to_ascii_lowercase(), words.next()?) {
        (b"bearer" | b"token", token) => Some(token.into()),
        (b"basic", both) => BASE64_STANDARD.decode(both).ok()?.splitn(2, |&byte| byte == b':').nth(1).map(Vec::from),
        _ => None,
    }
}
