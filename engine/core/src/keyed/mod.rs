//! Keyed state: the stages that share a key look-up, their shards, and the driver of operators.

mod driver;
mod keys;
mod matcher;
mod records;
mod shard;
mod stage;
mod timers;

pub(crate) use driver::{Built, Variants};
pub(crate) use keys::SEPARATOR;
pub(crate) use matcher::Matcher;
pub(crate) use records::{LabelPart, RecordField, RecordsPlan};
pub use shard::{Shard, ShardInput, ShardOutput};
pub(crate) use stage::{OperatorPlan, Stage};
