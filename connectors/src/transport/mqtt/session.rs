//! What a source must remember of its session at the broker. It is stored as a bookmark.

use std::io;

use deciban_runtime::{Bookmark, Ending, Feed, Resume, Run};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::broker::fresh_client_id;

const BOOKMARK: &str = "mqtt session";

#[derive(Deserialize, Serialize)]
pub(super) struct Session {
    /// The client id to use where the settings give none.
    pub client_id: String,
    /// Every filter ever asked for, since the broker keeps each until it is told otherwise.
    pub filters: Vec<String>,
    /// Whether the broker should know of it.
    #[serde(skip)]
    pub has_begun: bool,
}

impl Session {
    /// The session of the last run or else a new one, which is to ask for `filters`.
    pub fn of(run: &Run, filters: &[String]) -> Self {
        let stored = run.bookmarks.iter().find(|bookmark| bookmark.id == BOOKMARK);
        let mut session = match stored.and_then(|bookmark| serde_json::from_slice(&bookmark.tag).ok()) {
            Some(session) => Self { has_begun: true, ..session },
            None => Self { client_id: fresh_client_id(), filters: Vec::new(), has_begun: false },
        };
        session.filters.retain(|filter| !filters.contains(filter));
        session.filters.extend_from_slice(filters);
        session
    }

    /// Waits until it would outlast a crash.
    pub async fn store(&self, feed: &Feed) -> io::Result<()> {
        let resume =
            Resume { bookmark: Bookmark::start(BOOKMARK.into(), serde_json::to_vec(self)?), can_reread: false };
        feed.clone().stream(BOOKMARK, Some(resume)).close(Ending::Paused).map_err(io::Error::other)?;
        durability(feed).await.map_err(io::Error::other)
    }
}

/// Answers once all that has been pushed so far is durable, and fails if the run ends first.
pub(super) fn durability(feed: &Feed) -> oneshot::Receiver<()> {
    let (sender, answer) = oneshot::channel();
    feed.when_durable(Box::new(move || _ = sender.send(())));
    answer
}
