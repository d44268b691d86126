//! Transports: where bytes come from and go to.

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;

use crate::Feed;

/// Brings streams of UTF-8 bytes. Its errors name what failed, such as the path or the address.
pub trait Source: Send {
    /// Whether it can go on for ever. A live source gives [`Supply::Live`], any other [`Supply::Finite`].
    fn is_live(&self) -> bool;

    /// The files that it will read, so that no sink overwrites one. The first names the default format.
    fn files(&self) -> &[PathBuf] {
        &[]
    }

    /// Starts it. A listener is bound when this returns.
    fn open(self: Box<Self>, run: &Run) -> io::Result<Supply>;
}

/// An opened source.
pub enum Supply {
    /// Streams that the workers read to their ends, one after another.
    Finite(Box<dyn Iterator<Item = io::Result<Input>> + Send>),
    /// A function that gets a thread, and feeds what arrives until told to stop or until no more can.
    Live(Box<dyn FnOnce(Feed) -> io::Result<()> + Send>),
}

/// One finite stream.
pub struct Input {
    /// What `_file` and rejections call it.
    pub name: String,
    /// Its bytes. A short read is passed on at once, so a slow pipe is not held up.
    pub reader: Box<dyn Read + Send>,
}

/// Takes encoded records. Its errors name what failed, and end the run.
pub trait Sink: Send {
    /// The file that it will write, which must be nobody's input, and which names the default format.
    fn file(&self) -> Option<PathBuf> {
        None
    }

    /// The format to use when the pipeline names none, if not the file's or JSON Lines.
    fn default_format(&self) -> Option<&'static str> {
        None
    }

    /// Starts it, before any source is read.
    fn open(&mut self, run: &Run) -> io::Result<()>;

    /// Called once, before any write, with what each new reader must get first. It may be empty.
    fn begin(&mut self, header: &[u8]) -> io::Result<()> {
        self.write(header)
    }

    /// Delivers whole records now, waiting for as long as the other side needs.
    /// `BrokenPipe` means that nobody wants more, and ends a finite run quietly.
    fn write(&mut self, records: &[u8]) -> io::Result<()>;

    /// Called when the run has succeeded. After a failed one, the sink is dropped without this.
    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The run that a transport takes part in.
#[derive(Clone)]
pub struct Run {
    /// Whether any source is live, so that output must be visible as it is made.
    pub is_live: bool,
    /// Tells the user something in one line, such as the address of a listener or a lost connection.
    pub notice: Arc<dyn Fn(&str) + Send + Sync>,
    /// Whether the run has been told to stop. A transport that waits asks at least every 100 ms.
    pub is_stopping: Arc<dyn Fn() -> bool + Send + Sync>,
}
