//! How long a remote sink waits within one write.

use std::time::{Duration, Instant};

use deciban_runtime::Run;
use tokio::time::sleep;

use crate::transport::wait::STOP_POLL;

const GRACE: Duration = Duration::from_secs(1);

/// The clock of one write.
pub struct Patience<'a> {
    run: &'a Run,
    start: Instant,
}

impl<'a> Patience<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self { run, start: Instant::now() }
    }

    /// Whether the run is stopping, and the write has had its chance.
    pub fn is_stopped(&self) -> bool {
        self.start.elapsed() >= GRACE && (self.run.is_stopping)()
    }

    /// The outcome of `work`, unless it [`Patience::is_stopped`] first.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let stopped = async {
            while !self.is_stopped() {
                sleep(STOP_POLL).await;
            }
        };
        tokio::select! {
            () = stopped => None,
            outcome = work => Some(outcome),
        }
    }

    /// Whether to give the write back to the engine, when the peer last took bytes at `progress`.
    /// Without an outbox, the engine could only wait too.
    pub fn is_spent(&self, progress: Option<Instant>) -> bool {
        let since = progress.map_or(self.start, |progress| progress.max(self.start));
        self.is_stopped() || self.run.keeps_state && since.elapsed() >= GRACE
    }
}
