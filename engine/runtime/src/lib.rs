//! Deciban's runtime: the workers, and the traits of sources, sinks and formats.
//!
//! It knows no statistic, format or protocol. A transport moves bytes, a format turns bytes into
//! batches and back, and neither knows the other.

mod component;
mod feed;
mod format;
mod transport;

pub use component::{Component, Setup};
pub use feed::{Feed, Inlet, Stream};
pub use format::{Cut, Decoder, Encoder, Ending, Framer, InputFormat, OutputFormat, Reader};
pub use transport::{Input, Run, Sink, Source, Supply};
