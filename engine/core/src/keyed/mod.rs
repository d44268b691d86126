//! Keyed state: the stages that share a key look-up, their shards, and the driver of operators.

mod clerk;
mod driver;
mod events;
mod keys;
mod lives;
mod matcher;
mod notes;
mod pass;
mod records;
mod saved;
mod shard;
mod stage;
mod timers;

pub(crate) use driver::{Built, Variants};
pub(crate) use keys::SEPARATOR;
pub(crate) use matcher::Matcher;
pub(crate) use records::{Cause, LabelPart, RecordField, RecordsPlan};
pub(crate) use saved::restore;
pub use saved::{Keys, SavedBlocks, SavedKey};
pub use shard::{Shard, ShardInput, ShardOutput};
pub(crate) use stage::{OperatorPlan, Stage};
