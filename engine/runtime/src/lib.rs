//! Deciban's runtime: the workers, and the traits of sources, sinks and formats.
//!
//! It knows no statistic, format or protocol. A transport moves bytes, a format turns bytes into
//! batches and back, and neither knows the other.

mod component;
mod cutter;
mod delivery;
mod feed;
mod finite;
mod format;
mod job;
mod live;
mod outlet;
mod pool;
mod transport;

pub use component::{Component, Setup};
pub use feed::{Feed, Inlet, Stream};
pub use finite::first_fields;
pub use format::{Cut, Decoder, Encoder, Ending, Framer, InputFormat, OutputFormat, Reader};
pub use job::{Error, Job, Observer, Progress, Report, SinkJob, SourceJob, Stopper};
pub use transport::{Input, Run, Sink, Source, Supply};
