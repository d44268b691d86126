//! The frames that follow the end of the input: last timers, then summaries, one operator at a time.

use std::collections::VecDeque;

use super::Intake;
use crate::frame::{Cue, Frame, Position};
use crate::keyed::Shard;

/// The most keys that one shard summarises in one frame, so that summaries need little memory.
const KEYS_A_PAGE: usize = 2048;

/// The closing frames of one operator.
pub struct Closing {
    cues: VecDeque<Cue>,
}

impl Intake {
    /// The closing frames of the next operator after `node` that has any, and its own node.
    ///
    /// `shards` gives those of a stage, which must have run every frame so far. Start from node 0.
    pub fn closing<'a>(&self, node: usize, shards: impl Fn(usize) -> Vec<&'a Shard>) -> Option<(usize, Closing)> {
        let stages = self.plan.stages.iter().enumerate();
        let operators = stages.flat_map(|(index, stage)| stage.operators.iter().map(move |operator| (index, operator)));
        let is_next =
            |(_, it): &(usize, &crate::keyed::OperatorPlan)| it.node > node && (it.uses_timers || it.summary.is_read);
        let (stage, operator) = operators.filter(is_next).min_by_key(|(_, operator)| operator.node)?;

        let mut cues = VecDeque::from_iter(operator.uses_timers.then_some(Cue::Flush(operator.node)));
        if operator.summary.is_read {
            let mut bounds = vec![Position::default(), Position::END];
            bounds.extend(shards(stage).into_iter().flat_map(|shard| shard.page_starts(KEYS_A_PAGE)));
            bounds.sort_unstable();
            cues.extend(bounds.windows(2).map(|page| Cue::Summarise(operator.node, page[0]..page[1])));
        }
        Some((operator.node, Closing { cues }))
    }

    /// The next frame of `closing`.
    pub fn closing_frame(&mut self, closing: &mut Closing) -> Option<Frame> {
        // Each summary takes a step, and no page has this many.
        Some(self.cued_frame(closing.cues.pop_front()?, u32::MAX.into()))
    }
}
