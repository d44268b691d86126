//! The admin listener, which only reads: metrics, health, and the estimates of any key.

mod metrics;
mod pages;
mod server;

use std::net::TcpListener;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::Context;
use deciban::{Control, Problems};
use deciban_connectors::transport::{Address, HostGuard, Secret};
use server::Admin;

use super::log::{self, Level};

const TOKEN_VARIABLE: &str = "DECIBAN_ADMIN_TOKEN";

/// Whether and for whom to listen.
#[derive(clap::Args)]
#[command(next_help_heading = "Admin listener")]
pub struct AdminOptions {
    /// Serve /metrics, /healthz, /readyz and /estimates on this port of loopback, or on HOST:PORT
    #[arg(long, value_name = "PORT|ADDRESS")]
    admin: Option<String>,
    /// A file with the token that requests must bear [default: the token in $DECIBAN_ADMIN_TOKEN, if set]
    #[arg(long, value_name = "FILE", requires = "admin")]
    admin_token_file: Option<PathBuf>,
    /// Allow an address beyond loopback without a token
    #[arg(long, requires = "admin")]
    admin_allow_anonymous: bool,
    /// A host name by which clients without a token reach it, beside localhost and IP addresses
    #[arg(long, value_name = "NAME", requires = "admin")]
    admin_host: Vec<String>,
}

impl AdminOptions {
    /// Answers for the run behind `control` until the process ends, if that was asked for.
    pub fn start(self, control: Control) -> anyhow::Result<()> {
        let Some(address) = self.admin.clone() else { return Ok(()) };
        let token = self.token()?;
        let remedy = format!("set ${TOKEN_VARIABLE}, `--admin-token-file` or `--admin-allow-anonymous`");
        let address =
            Address::Text(address).to_listen("--admin", token.is_some() || self.admin_allow_anonymous, &remedy)?;
        let mut names = self.admin_host;
        names.extend(address.rsplit_once(':').map(|(host, _)| host.into()));

        let listener = TcpListener::bind(&address).with_context(|| format!("--admin: cannot listen on {address}"))?;
        let bound = listener.local_addr()?;
        Admin { control, token, guard: HostGuard { names } }.spawn(listener).context("--admin")?;
        log::line(Level::Info, &format!("admin: listening on {bound}"));
        Ok(())
    }

    fn token(&self) -> Result<Option<Secret>, Problems> {
        let (origin, text) = match (&self.admin_token_file, env::var_os(TOKEN_VARIABLE)) {
            (Some(file), _) => {
                let origin = "--admin-token-file";
                let unreadable = |error| Problems::of(origin, format!("cannot read `{}`: {error}", file.display()));
                (origin, fs::read_to_string(file).map_err(unreadable)?)
            }
            (None, Some(text)) => (TOKEN_VARIABLE, text.to_string_lossy().into()),
            (None, None) => return Ok(None),
        };
        let token = Secret::from(text.trim().to_string());
        token.check_as_token().map_err(|problems| Problems::of(origin, problems.to_string()))?;
        Ok(Some(token))
    }
}
