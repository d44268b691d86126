//! The gate: the intake as the pool drives it, from the first delivery to the last summary.

use std::sync::Arc;

use deciban_core::frame::Frame;
use deciban_core::intake::{Closing, Intake};
use deciban_core::plan::Plan;
use deciban_core::problem::{Problem, Problems};

use super::board::Board;
use crate::delivery::Delivery;
use crate::{Error, Observer};

pub(super) struct Gate {
    plan: Arc<Plan>,
    intake: Intake,
    observer: Arc<dyn Observer>,
    phase: Phase,
    /// What the next turn takes in.
    loaded: Vec<Delivery>,
    /// Whether the intake may have another frame without further input.
    may_have_frame: bool,
    warned: Vec<Problem>,
}

enum Phase {
    Reading,
    /// The operators up to this node have closed. The next can once every frame has landed.
    Closed(usize),
    Closing(usize, Closing),
    Done,
}

impl Gate {
    pub fn new(plan: Arc<Plan>, observer: Arc<dyn Observer>) -> Self {
        let intake = Intake::new(plan.clone());
        Self {
            plan,
            intake,
            observer,
            phase: Phase::Reading,
            loaded: Vec::new(),
            may_have_frame: false,
            warned: Vec::new(),
        }
    }

    pub fn is_done(&self) -> bool {
        matches!(self.phase, Phase::Done)
    }

    pub fn can_proceed(&self, board: &Board) -> bool {
        let can_feed = |source: usize| board.suppliers[source].inbox.is_ready() && self.intake.is_hungry(source);
        match self.phase {
            Phase::Reading => self.may_have_frame || board.live.is_ready() || (0..board.suppliers.len()).any(can_feed),
            Phase::Closed(_) => board.is_settled(),
            Phase::Closing(..) => true,
            Phase::Done => false,
        }
    }

    /// Takes from the board what the next turn needs.
    pub fn load(&mut self, board: &mut Board) {
        match self.phase {
            Phase::Reading if !self.may_have_frame => {
                let hungry =
                    board.suppliers.iter_mut().enumerate().filter(|(source, _)| self.intake.is_hungry(*source));
                self.loaded.extend(hungry.filter_map(|(_, supplier)| supplier.inbox.pop()).chain(board.live.pop()));
            }
            Phase::Closed(node) => {
                let shards =
                    |stage: usize| board.lanes[stage].iter().filter_map(|lane| lane.shard.as_deref()).collect();
                self.phase =
                    self.intake.closing(node, shards).map_or(Phase::Done, |(node, it)| Phase::Closing(node, it));
            }
            _ => {}
        }
    }

    /// Takes in what was loaded, and gives the next frame if there is one.
    pub fn turn(&mut self) -> Result<Option<Frame>, Error> {
        match &mut self.phase {
            Phase::Reading => {}
            Phase::Closing(node, closing) => {
                let frame = self.intake.closing_frame(closing);
                if frame.is_none() {
                    self.phase = Phase::Closed(*node);
                }
                return Ok(frame);
            }
            Phase::Closed(_) | Phase::Done => return Ok(None),
        }
        for delivery in std::mem::take(&mut self.loaded) {
            self.take_in(delivery)?;
        }
        let frame = self.intake.next_frame().map_err(Error::Failed)?;
        self.may_have_frame = frame.is_some() && self.intake.has_more();
        if self.intake.is_drained() {
            self.phase = Phase::Closed(0);
        }
        Ok(frame)
    }

    fn take_in(&mut self, delivery: Delivery) -> Result<(), Error> {
        match delivery {
            Delivery::Events { source, piece, names } => {
                piece.into_iter().for_each(|piece| self.intake.accept(source, *piece));
                if let Some((names, is_all)) = names {
                    let declared = self.intake.declare(source, names, is_all);
                    self.judge(source, declared.and_then(|()| self.intake.absent_fields(false)))?;
                }
            }
            Delivery::Tick(idle, all_idle) => self.intake.tick(&idle, all_idle),
            Delivery::Review => self.warn(self.intake.absent_fields(true)),
            Delivery::End(source) => {
                self.intake.end(source);
                self.judge(source, self.intake.absent_fields(false))?;
            }
        }
        Ok(())
    }

    /// Fails on what a finite source has shown. What a live one has is only a warning.
    fn judge(&mut self, source: usize, verdict: Result<(), Problems>) -> Result<(), Error> {
        if self.plan.sources()[source].is_live {
            self.warn(verdict);
            return Ok(());
        }
        Ok(verdict?)
    }

    fn warn(&mut self, verdict: Result<(), Problems>) {
        for problem in verdict.err().unwrap_or_default().list() {
            if self.warned.iter().all(|warned| warned.path != problem.path) {
                self.observer.notice(&format!("warning: {problem}"));
                self.warned.push(problem.clone());
            }
        }
    }
}
