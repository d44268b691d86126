//! A shard: the state of one stage for a share of its keys.

use std::sync::Arc;

use super::Stage;
use super::driver::{Drive, Outcome, Scene};
use super::keys::{KeyTable, Probes};
use crate::batch::Batch;
use crate::frame::{Moment, Position, Steps};

/// The state of one stage for a share of its keys. It must get its frames in order.
pub struct Shard {
    pub(crate) stage: Arc<Stage>,
    pub(super) keys: KeyTable,
    pub(super) drivers: Vec<Box<dyn Drive>>,
}

/// A shard's share of one frame.
pub struct ShardInput {
    /// Its own rows only.
    pub(super) batch: Batch,
    pub(super) probes: Probes,
    /// The steps of the whole table.
    pub(super) steps: Steps,
    pub(super) moment: Moment,
}

/// What a shard made of its share.
pub struct ShardOutput {
    /// Which rows of the table were its own.
    pub(super) rows: Vec<u32>,
    /// Those rows, with the estimates.
    pub(super) batch: Batch,
    /// One for each operator.
    pub(super) results: Vec<Outcome>,
}

impl Shard {
    pub(crate) fn new(stage: Arc<Stage>) -> Self {
        let drivers = stage.operators.iter().map(|operator| operator.variants.clone().driver()).collect();
        Self { keys: KeyTable::new(stage.hasher.clone()), drivers, stage }
    }

    /// Updates the state with its share of the next frame.
    pub fn run(&mut self, input: ShardInput) -> ShardOutput {
        let ShardInput { mut batch, probes, steps, moment } = input;
        let position = |row: u32| Position { step: moment.first_step + u64::from(steps.of(row as usize)), row };
        let slots = self.keys.resolve(&probes, position);
        let mut results = Vec::with_capacity(self.drivers.len());
        for (driver, plan) in self.drivers.iter_mut().zip(&self.stage.operators) {
            let (stage, keys, rows) = (&*self.stage, &self.keys, &probes.rows);
            let scene = Scene { stage, plan, keys, batch: &batch, slots: &slots, rows, steps: &steps, moment: &moment };
            let mut outcome = driver.run(&scene);
            for (column, &(_, id)) in std::mem::take(&mut outcome.estimates).into_iter().zip(&plan.estimates) {
                batch.set(id, column);
            }
            results.push(outcome);
        }
        ShardOutput { rows: probes.rows, batch, results }
    }

    /// Positions that cut its keys into pages of `keys_a_page`.
    pub(crate) fn page_starts(&self, keys_a_page: usize) -> impl Iterator<Item = Position> {
        self.keys.first_seen().iter().step_by(keys_a_page).skip(1).copied()
    }
}
