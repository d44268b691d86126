//! Settings that must never be shown.

use std::borrow::Cow;
use std::fmt;

use deciban_core::problem::Problems;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use subtle::ConstantTimeEq;

const TOKEN_BYTES: usize = 1024;

/// Text that no message shows. Its schema is marked `writeOnly`.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    /// The text itself, for sending to whom it is meant for.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Whether `offered` is the secret. The time taken does not depend on where they differ.
    pub(crate) fn matches(&self, offered: &[u8]) -> bool {
        self.0.as_bytes().ct_eq(offered).into()
    }

    /// Checks that it can serve as the setting `token`: as one word in a line or in a header.
    pub fn check_as_token(&self) -> Result<(), Problems> {
        let fault = match self.0.as_bytes() {
            [] => "it is empty; is its variable set?".into(),
            bytes if bytes.len() > TOKEN_BYTES => format!("it is longer than {TOKEN_BYTES} characters"),
            bytes if !bytes.iter().all(u8::is_ascii_graphic) => "it must be printable ASCII without spaces".into(),
            _ => return Ok(()),
        };
        Err(Problems::of("token", fault))
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer) {
            Ok(Value::String(text)) => Ok(Self(text)),
            _ => Err(D::Error::custom("expected text in quotes")),
        }
    }
}

impl JsonSchema for Secret {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Secret".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "writeOnly": true })
    }
}
