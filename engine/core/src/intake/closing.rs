//! The frames that follow the end of the input: last timers, then summaries, one operator at a time.

use std::collections::VecDeque;

use super::Intake;
use crate::frame::{Cue, Frame, Position};
use crate::keyed::{OperatorPlan, Shard, Stage};

/// The most keys that one shard summarises in one frame, so that summaries need little memory.
const KEYS_A_PAGE: usize = 2048;

/// How far the closing frames have come.
pub struct Closing {
    /// Whether the input is over for good. At a mere pause, timers wait for the next run.
    is_final: bool,
    /// The operators up to this node have had their cues listed.
    node: usize,
    cues: VecDeque<Cue>,
}

impl Closing {
    /// Whether its frames have run out, so that [`Intake::close_next`] is due.
    pub fn is_between_operators(&self) -> bool {
        self.cues.is_empty()
    }
}

impl Intake {
    /// Whether [`Intake::closing`] would only repeat the last, as no event has come since.
    pub fn has_closed(&self, is_final: bool) -> bool {
        self.closed >= Some(is_final)
    }

    /// Begins the closing frames. Unless the end `is_final`, they are summaries only.
    pub fn closing(&mut self, is_final: bool) -> Closing {
        self.closed = self.closed.max(Some(is_final));
        Closing { is_final, node: 0, cues: VecDeque::new() }
    }

    /// Moves on to the next operator that has closing frames; false if none is left.
    ///
    /// `shards` gives those of a stage, which must have run every frame so far.
    pub fn close_next<'a>(&self, closing: &mut Closing, shards: impl Fn(usize) -> Vec<&'a Shard>) -> bool {
        let later = self.plan.operators().filter(|(.., operator)| operator.node > closing.node);
        let flushes = |stage: &Stage, operator: &OperatorPlan| {
            closing.is_final && (operator.uses_timers || operator.finishes || stage.expire_after.is_some())
        };
        let later = later.map(|(index, stage, operator)| (index, flushes(stage, operator), operator));
        let cued = later.filter(|(_, flushes, operator)| *flushes || operator.summary.is_read);
        let Some((stage, flushes, operator)) = cued.min_by_key(|(.., operator)| operator.node) else { return false };

        closing.node = operator.node;
        closing.cues.extend(flushes.then_some(Cue::Flush(operator.node)));
        if operator.summary.is_read {
            let mut bounds = vec![Position::default(), Position::END];
            bounds.extend(shards(stage).into_iter().flat_map(|shard| shard.page_starts(KEYS_A_PAGE)));
            bounds.sort_unstable();
            closing.cues.extend(bounds.windows(2).map(|page| Cue::Summarise(operator.node, page[0]..page[1])));
        }
        true
    }

    /// The next closing frame of the present operator.
    pub fn closing_frame(&mut self, closing: &mut Closing) -> Option<Frame> {
        // Each summary takes a step, and no page has this many.
        Some(self.cued_frame(closing.cues.pop_front()?, u32::MAX.into()))
    }
}
