//! HTTP: a source that takes POST requests, and a sink that calls a webhook.

mod body;
mod client;
mod guard;
mod refusal;
mod request;
mod source;
mod template;
mod webhook;

pub use guard::HostGuard;
pub use source::{HttpSource, HttpSourceConfig};
pub use webhook::{Webhook, WebhookConfig};

/// The type in a `Content-Type`, in lower case and without its parameters.
fn media_type(content_type: &[u8]) -> String {
    String::from_utf8_lossy(content_type).split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}
