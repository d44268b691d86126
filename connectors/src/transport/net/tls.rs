//! The setting `tls`, for listeners and for clients.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use deciban_core::problem::Problems;
use deciban_runtime::Setup;
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, ServerConfig, WantsVerifier};
use rustls_platform_verifier::BuilderVerifierExt;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::Secret;

/// `true`, or a table of files.
#[derive(Clone, Debug, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Tls {
    /// Whether a client uses TLS, trusting the system's authorities.
    Switch(bool),
    /// TLS with these files.
    Files(TlsFiles),
}

/// PEM files, relative to the pipeline file.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct TlsFiles {
    /// The file with our own certificate, followed by any intermediate ones. A listener needs it.
    pub cert: Option<PathBuf>,
    /// The file with the private key of `cert`.
    pub key: Option<Secret>,
    /// For a listener: admits only clients with a certificate from an authority in this file.
    pub client_ca: Option<PathBuf>,
    /// For a client: trusts the authorities in this file. Default: those of the system.
    pub ca: Option<PathBuf>,
    /// For a client: the name that the server's certificate must have. Default: the host connected to.
    pub server_name: Option<String>,
}

impl<'de> Deserialize<'de> for Tls {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Bool(is_on) => Ok(Self::Switch(is_on)),
            table @ Value::Object(_) => TlsFiles::deserialize(table).map(Self::Files).map_err(D::Error::custom),
            _ => Err(D::Error::custom("expected `true` or a table")),
        }
    }
}

/// The files of a `tls` that is on. They are read to check the settings, and again for use.
#[derive(Clone, Debug)]
struct Folder {
    path: PathBuf,
    files: TlsFiles,
}

type Identity = (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>);

impl Folder {
    fn of(tls: Option<Tls>, setup: &Setup<'_>) -> Option<Self> {
        let files = match tls? {
            Tls::Switch(is_on) => is_on.then(TlsFiles::default)?,
            Tls::Files(files) => files,
        };
        Some(Self { path: setup.folder.into(), files })
    }

    fn certificates(&self, setting: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>, Problems> {
        let read = CertificateDer::pem_file_iter(self.path.join(file)).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        read.and_then(|all| if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) })
            .map_err(unreadable(setting, "certificate"))
    }

    fn authorities(&self, setting: &str, file: &Path) -> Result<RootCertStore, Problems> {
        let mut store = RootCertStore::empty();
        self.certificates(setting, file)?.into_iter().try_for_each(|it| store.add(it)).map_err(unusable(setting))?;
        Ok(store)
    }

    fn identity(&self) -> Result<Option<Identity>, Problems> {
        match (&self.files.cert, &self.files.key) {
            (Some(cert), Some(key)) => {
                let key = PrivateKeyDer::from_pem_file(self.path.join(key.expose()));
                Ok(Some((self.certificates("tls.cert", cert)?, key.map_err(unreadable("tls.key", "unencrypted key"))?)))
            }
            (None, None) => Ok(None),
            _ => Err(Problems::of("tls", "`cert` and `key` go together")),
        }
    }
}

/// Shows neither the path nor the file, as either may be a key by mistake.
fn unreadable(setting: &str, wanted: &str) -> impl FnOnce(pem::Error) -> Problems {
    move |error| match error {
        pem::Error::Io(error) => Problems::of(setting, format!("cannot read the file: {error}")),
        _ => Problems::of(setting, format!("the file holds no {wanted} in PEM form")),
    }
}

fn unusable<E: ToString>(setting: &str) -> impl FnOnce(E) -> Problems {
    move |error| Problems::of(setting, error.to_string())
}

#[allow(deprecated, reason = "it lacks post-quantum key exchange, but it builds with a C compiler alone")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

/// A listener's TLS.
#[derive(Clone, Debug)]
pub struct ServerTls(Folder);

impl ServerTls {
    pub fn new(tls: Option<Tls>, setup: &Setup<'_>) -> Result<Option<Self>, Problems> {
        let tls = Folder::of(tls, setup).map(Self);
        tls.iter().filter(|_| !setup.is_stored).try_for_each(|tls| tls.read().map(drop))?;
        Ok(tls)
    }

    pub fn checks_clients(&self) -> bool {
        self.0.files.client_ca.is_some()
    }

    pub fn load(&self) -> io::Result<Arc<ServerConfig>> {
        self.read().map(Arc::new).map_err(io::Error::other)
    }

    fn read(&self) -> Result<ServerConfig, Problems> {
        let files = &self.0.files;
        if files.ca.is_some() || files.server_name.is_some() {
            return Err(Problems::of("tls", "`ca` and `server_name` are for clients; a listener has `client_ca`"));
        }
        let identity = self.0.identity()?;
        let (chain, key) = identity.ok_or_else(|| Problems::of("tls", "a listener needs `cert` and `key`"))?;
        let verifier = match &files.client_ca {
            None => WebPkiClientVerifier::no_client_auth(),
            Some(file) => {
                let authorities = self.0.authorities("tls.client_ca", file)?.into();
                let verifier = WebPkiClientVerifier::builder_with_provider(authorities, provider()).build();
                verifier.map_err(unusable("tls.client_ca"))?
            }
        };
        let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let builder = builder.map_err(unusable("tls"))?.with_client_cert_verifier(verifier);
        let mut config = builder.with_single_cert(chain, key).map_err(unusable("tls.key"))?;
        // A client that only writes would leave tickets unread, and its close would then discard its last records.
        config.send_tls13_tickets = 0;
        Ok(config)
    }
}

fn client_builder() -> io::Result<ConfigBuilder<ClientConfig, WantsVerifier>> {
    ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().map_err(io::Error::other)
}

/// For a client without TLS, which must work on a system that has no authorities.
pub fn trusting_nobody() -> io::Result<ClientConfig> {
    Ok(client_builder()?.with_root_certificates(RootCertStore::empty()).with_no_client_auth())
}

/// A client's TLS.
#[derive(Clone, Debug)]
pub struct ClientTls {
    folder: Folder,
    pub server_name: ServerName<'static>,
}

impl ClientTls {
    pub fn new(tls: Option<Tls>, host: &str, setup: &Setup<'_>) -> Result<Option<Self>, Problems> {
        let Some(folder) = Folder::of(tls, setup) else { return Ok(None) };
        let name = folder.files.server_name.as_deref().unwrap_or(host.trim_matches(['[', ']']));
        let server_name = ServerName::try_from(name.to_string()).map_err(unusable("tls.server_name"))?;
        let tls = Self { folder, server_name };
        if !setup.is_stored {
            tls.read()?;
        }
        Ok(Some(tls))
    }

    pub fn load(&self) -> io::Result<ClientConfig> {
        self.read().map_err(io::Error::other)
    }

    fn read(&self) -> Result<ClientConfig, Problems> {
        if self.folder.files.client_ca.is_some() {
            return Err(Problems::of("tls.client_ca", "it is for listeners; a client has `ca`"));
        }
        let builder = client_builder().map_err(unusable("tls"))?;
        let builder = match &self.folder.files.ca {
            Some(file) => builder.with_root_certificates(self.folder.authorities("tls.ca", file)?),
            None => {
                builder.with_platform_verifier().map_err(|error| Problems::of("tls", format!("{error}; set `ca`")))?
            }
        };
        match self.folder.identity()? {
            Some((chain, key)) => builder.with_client_auth_cert(chain, key).map_err(unusable("tls.key")),
            None => Ok(builder.with_no_client_auth()),
        }
    }
}
