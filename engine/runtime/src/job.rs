//! Running a pipeline from start to end.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use deciban_core::frame::{Rejection, Tally};
use deciban_core::plan::{Node, Plan, Role};
use deciban_core::problem::Problems;

use crate::cutter::CHUNK_BYTES;
use crate::finite::FiniteReader;
use crate::live::LiveInlet;
use crate::outlet::{Encoders, Outlets};
use crate::pool::Pool;
use crate::{InputFormat, OutputFormat, Run, Sink, Source, Supply};

/// A plan with its sources and sinks, ready to run.
pub struct Job {
    /// What to compute.
    pub plan: Arc<Plan>,
    /// One for each of the plan's sources.
    pub sources: Vec<SourceJob>,
    /// One for each of the plan's sinks.
    pub sinks: Vec<SinkJob>,
    /// The number of workers. It never shows in the output.
    pub threads: usize,
    /// The most bytes read from a finite source at once. It never shows in the output.
    pub chunk_bytes: usize,
    /// Hears of the run as it goes.
    pub observer: Arc<dyn Observer>,
    /// Ends the run from outside.
    pub stopper: Stopper,
}

/// A source's transport and format.
pub type SourceJob = (Box<dyn Source>, Box<dyn InputFormat>);
/// A sink's transport and format.
pub type SinkJob = (Box<dyn Sink>, Box<dyn OutputFormat>);

/// Hears of a run as it goes, on any thread. Each method should return quickly.
pub trait Observer: Send + Sync {
    /// One line for the user, such as a listener's address or a warning.
    fn notice(&self, _message: &str) {}

    /// A record that `node` could not use, in order.
    fn rejected(&self, _node: &Node, _rejection: &Rejection) {}

    /// How far the run has come, about ten times a second.
    fn progress(&self, _progress: Progress) {}
}

impl Observer for () {}

/// How far a run has come.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// The bytes read from finite sources.
    pub bytes: u64,
    /// The bytes that there are to read, if every source is a set of files.
    pub total_bytes: Option<u64>,
    /// The counts so far.
    pub total: Tally,
}

/// Asks a run to finish what it has taken in, and end.
#[derive(Clone, Debug, Default)]
pub struct Stopper(Arc<AtomicBool>);

impl Stopper {
    /// Asks the run to stop.
    pub fn stop(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether it has been asked to.
    pub fn is_stopping(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// The flag itself, for a signal handler to set.
    pub fn flag(&self) -> Arc<AtomicBool> {
        self.0.clone()
    }
}

/// What a run did.
#[derive(Clone, Debug)]
pub struct Report {
    /// The sources' events, and all nodes' other counts.
    pub total: Tally,
    /// Each node, with its own counts.
    pub nodes: Vec<(Node, Tally)>,
    /// How long it took.
    pub elapsed: Duration,
    /// Whether a finite run was stopped before the end of its input, so that no file was replaced.
    pub was_interrupted: bool,
    /// Whether it ended because nobody was reading its output any more.
    pub was_unread: bool,
}

/// Why a run did not succeed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The pipeline is wrong, or does not suit its input.
    #[error(transparent)]
    Pipeline(#[from] Problems),
    /// Something failed while it ran.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub(crate) fn at(plan: &Plan, node: usize, cause: impl Display) -> Self {
        Self::Failed(about(plan, node, cause))
    }
}

/// `message`, after the node that it concerns.
pub(crate) fn about(plan: &Plan, node: usize, message: impl Display) -> String {
    let Node { name, role, .. } = &plan.nodes()[node];
    let (heading, message) = (format!("{} {name}: ", role.section().trim_end_matches('s')), message.to_string());
    if message.starts_with(&heading) { message } else { heading + &message }
}

/// The sum of `tallies`, one for each node, counting only the sources' events.
pub(crate) fn total(plan: &Plan, tallies: &[Tally]) -> Tally {
    let mut total = Tally::default();
    for (node, tally) in plan.nodes().iter().zip(tallies) {
        total += Tally { events: if node.role == Role::Source { tally.events } else { 0 }, ..*tally };
    }
    total
}

impl Job {
    /// A job with a worker for each core, which tells nobody how it goes.
    pub fn new(plan: Plan, sources: Vec<SourceJob>, sinks: Vec<SinkJob>) -> Self {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let (observer, stopper) = (Arc::new(()), Stopper::default());
        Self { plan: Arc::new(plan), sources, sinks, threads, chunk_bytes: CHUNK_BYTES, observer, stopper }
    }

    /// Runs until every source has ended, or until stopped.
    pub fn run(self) -> Result<Report, Error> {
        let Self { plan, sources, sinks, threads, chunk_bytes, observer, stopper } = self;
        let (started, is_live) = (Instant::now(), plan.sources().iter().any(|source| source.is_live));
        let (listener, flag) = (observer.clone(), stopper.clone());
        let run = Run {
            is_live,
            notice: Arc::new(move |message| listener.notice(message)),
            is_stopping: Arc::new(move || flag.is_stopping()),
        };

        let (mut transports, mut encoders) = (Vec::new(), Vec::new());
        for ((mut sink, format), sink_plan) in sinks.into_iter().zip(plan.sinks()) {
            sink.open(&run).map_err(|error| Error::at(&plan, sink_plan.node, error))?;
            encoders.push(format.encoder(&sink_plan.layouts(), is_live));
            transports.push(sink);
        }

        let total_bytes = sources.iter().map(|(source, _)| size_of_files(source.as_ref())).sum();
        let (mut readers, mut feeders) = (Vec::new(), Vec::new());
        for (index, ((source, format), source_plan)) in sources.into_iter().zip(plan.sources()).enumerate() {
            let (format, is_only_stream) = (format.reader(source_plan.request.clone()), source.files().len() == 1);
            let supply = source.open(&run).map_err(|error| Error::at(&plan, index, error))?;
            readers.push(match (supply, source_plan.is_live) {
                (Supply::Finite(inputs), false) => {
                    Some(FiniteReader::new(index, inputs, format, is_only_stream, chunk_bytes.clamp(1, CHUNK_BYTES)))
                }
                (Supply::Live(feeder), true) => {
                    feeders.push((index, feeder, format));
                    None
                }
                _ => return Err(Error::at(&plan, index, "its `is_live` and its supply disagree")),
            });
        }

        let outlets = Outlets::new(transports, is_live);
        let pool = Pool::start(
            Encoders::new(plan.clone(), encoders),
            outlets,
            readers,
            threads.max(1),
            observer,
            stopper,
            plan,
        );
        for (source, feeder, format) in feeders {
            let inlet = LiveInlet { pool: pool.clone(), source, format, has_named_fields: AtomicBool::new(false) };
            pool.feed(source, move || feeder(Arc::new(inlet)));
        }
        pool.supervise(started, total_bytes)
    }
}

fn size_of_files(source: &dyn Source) -> Option<u64> {
    let size = |path: &std::path::PathBuf| path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
    (!source.is_live() && !source.files().is_empty()).then(|| source.files().iter().map(size).sum())?
}
