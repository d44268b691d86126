//! How a live source hands over what arrives.

use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use deciban_core::intake::Piece;

use crate::{Bookmark, Ending, Resume, locked};

/// A live source's way into the engine. It outlasts a reload that leaves the source's settings alone.
pub type Feed = Arc<dyn Inlet>;

/// Called, on any thread, once input is safe. It is dropped uncalled if that never happens.
pub type Durable = Box<dyn FnOnce() + Send>;

/// Opens streams into the engine.
pub trait Inlet: Send + Sync {
    /// A stream, such as one connection. `name` is what `_file` and rejections call it.
    fn stream(self: Arc<Self>, name: &str, resume: Option<Resume>) -> Box<dyn Stream>;

    /// Calls `durable` once every whole record pushed so far, on any stream, would outlast a power
    /// cut. In a run without state, that is once the engine has taken them in.
    fn when_durable(&self, durable: Durable);

    /// Drops the bookmark of a stream that is gone for good.
    fn forget(&self, id: &str);

    /// Whether a push would now have to wait long, so that a sender is better told to come back later.
    fn is_congested(&self) -> bool;
}

/// One stream of bytes, with its own header and its own unfinished record.
pub trait Stream: Send {
    /// Before any bytes, tells the format what the sender has said of them, as a [`Framer::dialect`](crate::Framer::dialect).
    fn set_dialect(&mut self, _dialect: &[u8]) {}

    /// Starts to keep account of the records that give no event, for a sender that must be told.
    fn losses(&mut self) -> Losses {
        Losses::default()
    }

    /// Reads once from `reader` and takes what came, cut anywhere; gives the number of bytes. It waits
    /// while the engine is full, and on an idle engine does the work on this thread.
    ///
    /// `InvalidData` says why nothing more of this stream can be read; the user has been told.
    fn read_from(&mut self, reader: &mut dyn Read, most: usize) -> io::Result<usize>;

    /// As [`Stream::read_from`], for all of `bytes`.
    fn push(&mut self, mut bytes: &[u8]) -> Result<(), String> {
        while !bytes.is_empty() {
            let most = bytes.len();
            self.read_from(&mut bytes, most).map_err(|error| error.to_string())?;
        }
        Ok(())
    }

    /// The place after the last whole record.
    fn bookmark(&self) -> &Bookmark;

    /// Ends the stream. With [`Ending::Paused`], an unfinished record is left for whoever resumes it.
    /// An error says why the rest could not be read; the user has been told.
    fn close(self: Box<Self>, ending: Ending) -> Result<Bookmark, String>;
}

/// The records of one stream that gave no event. It is complete once they are durable.
#[derive(Clone, Default)]
pub struct Losses(Arc<Mutex<Option<(usize, u64, String)>>>);

impl Losses {
    /// If there are any, their number, and the line and the reason of the first.
    pub fn summary(&self) -> Option<(usize, u64, String)> {
        locked(&self.0).clone()
    }

    /// Pieces are decoded in any order.
    pub(crate) fn note(&self, piece: &Piece) {
        let Some((line, reason)) = piece.refusals().next() else { return };
        let mut summary = locked(&self.0);
        let (count, first_line, first_reason) = summary.get_or_insert_with(|| (0, u64::MAX, String::new()));
        *count += piece.refusals().len();
        if line < *first_line {
            (*first_line, *first_reason) = (line, reason.into());
        }
    }
}
