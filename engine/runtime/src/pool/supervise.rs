//! What the thread that started a run does until it ends: ticks, progress, and stopping.

use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use deciban_core::time;

use super::Pool;
use super::board::{Board, Hand};
use crate::delivery::Delivery;
use crate::job::total;
use crate::{Error, Progress, Report};

/// How often the clock runs on without events, and progress is told.
const TICK: Duration = Duration::from_millis(100);

/// How often live sources are checked for fields that they have never shown.
const TICKS_A_REVIEW: u64 = 20;

impl Pool {
    pub fn supervise(self: &Arc<Self>, started: Instant, total_bytes: Option<u64>) -> Result<Report, Error> {
        let is_live = self.plan.sources().iter().any(|source| source.is_live);
        let (mut reads, mut was_stopped) = (Vec::new(), false);
        let mut board = self.lock();
        for tick in 1.. {
            let waited = self.run_ended.wait_timeout_while(board, TICK, |board| !board.is_over);
            board = waited.unwrap_or_else(PoisonError::into_inner).0;
            was_stopped = self.stopper.is_stopping();
            if board.is_over {
                break;
            }
            let stuck = if was_stopped { abandon_stuck_reads(&mut board, &mut reads) } else { 0 };
            if is_live && board.live.len() < board.depth {
                self.tick(&mut board, tick);
            }
            let bytes = board.suppliers.iter().map(|supplier| supplier.bytes_read).sum();
            let progress = Progress { bytes, total_bytes, total: total(&self.plan, &board.tallies) };
            self.unlock(board, Hand::Worker(0));
            (0..stuck).for_each(|worker| self.hire(worker));
            self.observer.progress(progress);
            board = self.lock();
        }

        let (failure, outlets, tallies) = (board.failure.clone(), board.outlets.take(), board.tallies.clone());
        drop(board);
        self.stopper.stop();
        self.work_came.notify_all();
        self.room_came.notify_all();
        let outlets = failure.map_or(Ok(outlets), Err)?;
        let (was_interrupted, was_unread) =
            (was_stopped && !is_live, outlets.as_ref().is_some_and(|it| it.are_closed()));
        outlets.into_iter().try_for_each(|outlets| outlets.finish(&self.encoders, !was_interrupted))?;
        let (total, nodes) = (total(&self.plan, &tallies), self.plan.nodes().iter().cloned().zip(tallies).collect());
        Ok(Report { total, nodes, elapsed: started.elapsed(), was_interrupted, was_unread })
    }

    /// Lets time pass for the live sources that have nothing to bring.
    fn tick(&self, board: &mut Board, tick: u64) {
        if tick.is_multiple_of(TICKS_A_REVIEW) {
            board.live.push(Delivery::Review);
        }
        let sources = board.suppliers.iter().zip(self.plan.sources()).enumerate().filter(|(_, (it, _))| !it.has_ended);
        let idle_of =
            |(source, (supplier, plan)): (usize, (&super::board::Supplier, &deciban_core::plan::SourcePlan))| {
                let idle = supplier.idle_since.filter(|_| plan.is_live).map_or(Duration::ZERO, |since| since.elapsed());
                (source, time::Duration(idle.as_nanos() as i64))
            };
        let idle: Vec<_> = sources.map(idle_of).collect();
        if let Some(all_idle) = idle.iter().map(|(_, idle)| *idle).min().filter(|_| self.plan.wants_ticks()) {
            board.live.push(Delivery::Tick(idle, all_idle));
        }
    }
}

/// Ends each source that is in the same read as a tick ago, as on a silent pipe, and gives their number.
fn abandon_stuck_reads(board: &mut Board, reads: &mut Vec<Option<u64>>) -> usize {
    reads.resize(board.suppliers.len(), None);
    let mut stuck = 0;
    for (source, (supplier, before)) in board.suppliers.iter_mut().zip(reads).enumerate() {
        if let Some(ticket) = supplier.reading.take_if(|ticket| *before == Some(*ticket)) {
            supplier.inbox.fill(ticket, Delivery::End(source));
            supplier.has_ended = true;
            stuck += 1;
        }
        *before = supplier.reading;
    }
    stuck
}
