//! Operators without state, which drop events or add fields.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::config::About;
use crate::problem::Problems;

/// An operator that looks at each event alone, and so is nothing but expressions.
pub trait Transform: 'static {
    /// Its name and an example.
    const ABOUT: About;

    /// Its settings. The doc comments become `deciban describe` and the reference.
    type Config: DeserializeOwned + JsonSchema;

    /// Turns `config` into expressions.
    fn build(config: Self::Config) -> Result<TransformSpec, Problems>;
}

/// What a [`Transform`] does. Each expression is SQL, and follows the setting that is blamed for it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TransformSpec {
    /// The setting and the condition that an event must meet to pass.
    pub keep: Option<(String, String)>,
    /// The setting, name and expression of each field to add. Each can read those before it.
    pub fields: Vec<(String, String, String)>,
}
