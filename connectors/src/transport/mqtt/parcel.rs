//! Messages on their way into the engine.

use deciban_runtime::{Ending, Feed, Stream};

/// What one read from the broker has brought, in order.
#[derive(Default)]
pub(super) struct Parcel {
    /// Payloads that are streams of their own, so that `_file` and rejections name the topic. Each follows some lines.
    apart: Vec<(Vec<u8>, String, Vec<u8>)>,
    /// Events as JSON Lines, after those.
    pub lines: Vec<u8>,
}

impl Parcel {
    pub fn is_empty(&self) -> bool {
        self.apart.is_empty() && self.lines.is_empty()
    }

    pub fn add_apart(&mut self, topic: &str, bytes: Vec<u8>) {
        self.apart.push((std::mem::take(&mut self.lines), topic.into(), bytes));
    }

    /// Waits while the engine is full. It fails only if the run has ended.
    pub fn push(self, feed: &Feed, stream: &mut dyn Stream) -> Result<(), String> {
        for (lines, topic, bytes) in self.apart {
            stream.push(&lines)?;
            let mut own = feed.clone().stream(&topic, None);
            // The user has been told of a payload that cannot be read, and it would be no better a second time.
            let _ = own.push(&bytes).and_then(|()| own.close(Ending::Complete));
        }
        stream.push(&self.lines)
    }
}
