//! How a live source hands over what arrives.

use std::sync::Arc;

use crate::Ending;

/// A live source's way into the engine.
pub type Feed = Arc<dyn Inlet>;

/// Opens streams into the engine.
pub trait Inlet: Send + Sync {
    /// A new stream, such as one connection. `name` is what `_file` and rejections call it.
    fn stream(self: Arc<Self>, name: &str) -> Box<dyn Stream>;
}

/// One stream of bytes, with its own header and its own unfinished record.
pub trait Stream: Send {
    /// Takes the next bytes, cut anywhere. It waits while the engine is full, and on an idle engine
    /// does the work on this thread.
    ///
    /// An error says why nothing more of this stream can be read; the user has been told.
    fn push(&mut self, bytes: &[u8]) -> Result<(), String>;

    /// Ends the stream, with [`Ending::Complete`] or [`Ending::Broken`].
    fn close(self: Box<Self>, ending: Ending);
}
