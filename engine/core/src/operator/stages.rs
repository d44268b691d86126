//! Operators that span keys, and so are a chain of stages behind one name.

use std::sync::Arc;

use super::{Implementation, Operator};
use crate::config::Settings;
use crate::keyed::Matcher;
use crate::time::Duration;

/// One link of [`Operator::stages`]. It reads the same settings as the others, and the events that the
/// one before it emits. The first reads the operator's input, and the last has its ports.
#[derive(Clone)]
pub struct Stage {
    pub(crate) name: &'static str,
    pub(crate) implementation: Implementation,
    pub(crate) key: Option<Vec<String>>,
    pub(crate) expire_after: Option<Duration>,
}

impl Stage {
    /// `O` under the user's key, with its `overrides`, `expire_after` and `max_keys`.
    pub fn own<O: Operator>(name: &'static str) -> Self {
        Self { name, implementation: Implementation::of::<O>(), key: None, expire_after: None }
    }

    /// `O` under another key. If a stage of the user's key follows, `O` must emit that key's fields.
    pub fn keyed_by<O: Operator>(name: &'static str, fields: Vec<String>) -> Self {
        Self { key: Some(fields), ..Self::own::<O>(name) }
    }

    /// Has a stage of another key forget those keys that have had no event for this long.
    pub fn expiring_after(self, expire_after: Option<Duration>) -> Self {
        Self { expire_after, ..self }
    }
}

/// The user's key and overrides, for a stage that has another key and so must tell them apart itself.
#[derive(Clone, Debug, Default)]
pub struct Served {
    /// The user's key fields.
    pub key: Vec<String>,
    /// The operator's settings, then the same under each row of `overrides`.
    pub settings: Vec<Settings>,
    pub(crate) matcher: Arc<Matcher>,
}

impl Served {
    pub(crate) fn alone(settings: &Settings) -> Arc<Self> {
        Arc::new(Self { settings: vec![settings.clone()], ..Self::default() })
    }

    /// The index into [`Served::settings`] for the key with these texts, one for each of its fields.
    pub fn variant(&self, fields: &[&str]) -> usize {
        if fields.len() == self.key.len() { self.matcher.variant(fields) } else { 0 }
    }
}
