//! Receiving over HTTP.

use std::io;
use std::rc::Rc;

use deciban_core::config::About;
use deciban_core::problem::Problems;
use deciban_runtime::{Component, Run, Setup, Source, Supply};
use schemars::JsonSchema;
use serde::Deserialize;

use super::connection::serve;
use super::guard::HostGuard;
use super::request::Desk;
use crate::transport::net::{Access, Address, Listen, Secret, Server, Tls};

/// Receives records in the bodies of POST requests, on any path, and answers 204 once they are durable.
///
/// A body has at most 16 MiB, may be gzipped, and counts only if it arrives whole. JSON may be one object a
/// line, an array of objects, or objects that span lines. Each CSV body has its own header. With
/// `format = "prometheus"` it takes remote write, and with `format = "influx"` the writes of InfluxDB's clients.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct HttpSourceConfig {
    /// Where to wait for clients: a port on loopback, or `"HOST:PORT"`. Port 0 picks a free one.
    pub listen: Address,
    /// The format of the bodies. A request whose `Content-Type` says otherwise is refused. Default: `"jsonl"`.
    pub format: Option<String>,
    /// What clients must send, as `Authorization: Bearer TOKEN` or `Token TOKEN`, or as a basic password.
    pub token: Option<Secret>,
    /// Serves HTTPS: `{ cert, key }`, with `client_ca` to demand client certificates.
    pub tls: Option<Tls>,
    /// Allows `listen` beyond loopback without `token` or `tls.client_ca`, so that anyone who can reach it
    /// can send events. Default: `false`.
    #[serde(default)]
    pub allow_anonymous: bool,
    /// The host names by which clients reach a source without a `token`, beside `localhost`, IP addresses and
    /// the one in `listen`. Others are refused, which keeps web pages out.
    #[serde(default)]
    pub hosts: Vec<String>,
    /// The most connections at once; further ones are closed. Default: 1024.
    pub max_connections: Option<usize>,
}

/// The `http` source.
#[derive(Debug)]
pub struct HttpSource {
    listen: Listen,
    guard: HostGuard,
    format: String,
}

impl Component for HttpSource {
    const ABOUT: About = About { name: "http", example: "listen = 8080" };
    type Config = HttpSourceConfig;

    fn build(config: HttpSourceConfig, setup: &Setup<'_>) -> Result<Self, Problems> {
        let HttpSourceConfig { listen, format, token, tls, allow_anonymous, hosts, max_connections } = config;
        let guard = HostGuard::of(&listen, hosts)?;
        let listen = Listen::new(&listen, Access { token, tls, allow_anonymous, max_connections }, setup)?;
        Ok(Self { listen, guard, format: format.unwrap_or_else(|| "jsonl".into()) })
    }
}

impl Source for HttpSource {
    fn is_live(&self) -> bool {
        true
    }

    fn open(self: Box<Self>, run: &Run) -> io::Result<Supply> {
        let ((listener, door), run) = (self.listen.bind(run)?, run.clone());
        Ok(Supply::Live(Box::new(move |feed| {
            Server::run(&run, async |server| {
                let desk = Rc::new(Desk::new(server, door, feed, self.guard, self.format));
                let client = |socket, peer: String| {
                    let desk = desk.clone();
                    async move { serve(&desk.server, &desk.door, socket, &peer, |it| desk.answer(it, &peer)).await }
                };
                let outcome = desk.server.accept(listener, desk.door.limit, client).await;
                desk.settle().await;
                outcome
            })
        })))
    }
}
