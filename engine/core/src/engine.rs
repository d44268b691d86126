//! The core on one thread: pieces in, finished frames out.

use std::sync::Arc;

use crate::frame::Frame;
use crate::intake::{Closing, Intake};
use crate::keyed::Shard;
use crate::plan::{Next, Plan};

/// A plan with its state, driven by the caller. It defines what any other driver must produce.
pub struct Engine {
    /// What it computes.
    pub plan: Arc<Plan>,
    /// Takes the input.
    pub intake: Intake,
    /// The shards of each stage.
    pub shards: Vec<Vec<Shard>>,
    /// The number that the shards were made with. It never shows in the output.
    pub shard_count: usize,
}

impl Engine {
    /// An engine that has had no input.
    pub fn new(plan: Arc<Plan>, shard_count: usize) -> Self {
        Self { intake: Intake::new(plan.clone()), shards: plan.start(shard_count), shard_count, plan }
    }

    /// The next frame that the input so far settles, ready for [`Plan::rows_for`].
    pub fn next_frame(&mut self) -> Result<Option<Frame>, String> {
        Ok(self.intake.next_frame()?.map(|frame| self.run(frame)))
    }

    /// The next of the frames that [`Intake::closing`] began, likewise.
    pub fn closing_frame(&mut self, closing: &mut Closing) -> Option<Frame> {
        if closing.is_between_operators() {
            self.intake.close_next(closing, |stage| self.shards[stage].iter().collect());
        }
        self.intake.closing_frame(closing).map(|frame| self.run(frame))
    }

    /// Takes one of the intake's frames through every operator.
    pub fn run(&mut self, mut frame: Frame) -> Frame {
        let mut outputs = Vec::new();
        while let Next::Shards(stage, inputs) = self.plan.advance(&mut frame, outputs, self.shard_count) {
            outputs = self.shards[stage]
                .iter_mut()
                .zip(inputs)
                .filter_map(|(shard, input)| Some(shard.run(input?)))
                .collect();
        }
        frame
    }
}
