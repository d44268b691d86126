//! The core on one thread: pieces in, finished frames out.

use std::sync::Arc;

use crate::frame::Frame;
use crate::intake::{Closing, Intake};
use crate::keyed::Shard;
use crate::plan::{Next, Plan};

/// A plan with its state, driven by the caller. It defines what any other driver must produce.
pub struct Engine {
    /// Takes the input.
    pub intake: Intake,
    plan: Arc<Plan>,
    shards: Vec<Vec<Shard>>,
    shard_count: usize,
    closing: Option<(usize, Closing)>,
}

impl Engine {
    /// An engine that has had no input. The number of `shards` never shows in its output.
    pub fn new(plan: Arc<Plan>, shards: usize) -> Self {
        Self { intake: Intake::new(plan.clone()), shards: plan.start(shards), shard_count: shards, closing: None, plan }
    }

    /// The next frame that the input so far settles, ready for [`Plan::rows_for`].
    ///
    /// Once every source has ended, the frames of the closing summaries follow.
    pub fn next_frame(&mut self) -> Result<Option<Frame>, String> {
        let Some(mut frame) = self.intake.next_frame()?.or_else(|| self.closing_frame()) else { return Ok(None) };
        let mut outputs = Vec::new();
        while let Next::Shards(stage, inputs) = self.plan.advance(&mut frame, outputs, self.shard_count) {
            outputs = self.shards[stage]
                .iter_mut()
                .zip(inputs)
                .filter_map(|(shard, input)| Some(shard.run(input?)))
                .collect();
        }
        Ok(Some(frame))
    }

    fn closing_frame(&mut self) -> Option<Frame> {
        while self.intake.is_drained() {
            if let Some(frame) = self.closing.as_mut().and_then(|(_, closing)| self.intake.closing_frame(closing)) {
                return Some(frame);
            }
            let closed = self.closing.as_ref().map_or(0, |(node, _)| *node);
            self.closing = Some(self.intake.closing(closed, |stage| self.shards[stage].iter().collect())?);
        }
        None
    }
}
