//! What sources, sinks and formats have in common: a name and settings.

use std::path::Path;

use deciban_core::config::About;
use deciban_core::problem::Problems;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

/// A source, sink or format, as a pipeline file configures it.
pub trait Component: Sized + Send + 'static {
    /// Its name and an example.
    const ABOUT: About;

    /// Its settings. The doc comments become `deciban describe` and the reference.
    type Config: DeserializeOwned + JsonSchema;

    /// Checks `config`. `deciban check` stops here, so this must not write, listen or connect.
    fn build(config: Self::Config, setup: &Setup<'_>) -> Result<Self, Problems>;
}

/// What a component may need to know beside its settings.
#[derive(Clone, Copy, Debug)]
pub struct Setup<'a> {
    /// Its name in the pipeline.
    pub name: &'a str,
    /// The folder that relative paths start from.
    pub folder: &'a Path,
    /// Whether the pipeline comes from a checkpoint, so that files which it read may be gone by now.
    pub is_stored: bool,
}
