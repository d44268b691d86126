//! One pool of workers, each of which reads, decodes, updates and writes as the board directs.

mod board;
mod gate;
mod inbox;
mod supervise;

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Instant, SystemTime};

use board::{Board, Hand, Task};
use deciban_core::frame::Frame;
use deciban_core::keyed::ShardOutput;
use deciban_core::plan::{Next, Plan};
use deciban_core::time::Time;
use gate::Gate;

use crate::delivery::{Delivery, Raw};
use crate::finite::{Fetched, FiniteReader};
use crate::job::about;
use crate::outlet::{Encoded, Encoders, Outlets};
use crate::{Error, Observer, Stopper};

/// A live chunk up to this size is less work than waking a worker for it would be delay.
const INLINE_BYTES: usize = 8 << 10;

type Locked<'a> = MutexGuard<'a, Board>;

pub(crate) struct Pool {
    plan: Arc<Plan>,
    encoders: Encoders,
    threads: usize,
    observer: Arc<dyn Observer>,
    stopper: Stopper,
    board: Mutex<Board>,
    work_came: Condvar,
    room_came: Condvar,
    run_ended: Condvar,
}

/// The wall clock, for arrival stamps.
pub(crate) fn now() -> Time {
    Time(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as i64))
}

impl Pool {
    pub fn start(
        encoders: Encoders,
        outlets: Outlets,
        readers: Vec<Option<FiniteReader>>,
        threads: usize,
        observer: Arc<dyn Observer>,
        stopper: Stopper,
        plan: Arc<Plan>,
    ) -> Arc<Self> {
        let gate = Gate::new(plan.clone(), observer.clone());
        let board =
            Mutex::new(Board::new(gate, plan.start(threads), readers, outlets, plan.nodes().len(), 2 * threads + 2));
        let (work_came, room_came, run_ended) = Default::default();
        let pool =
            Arc::new(Self { plan, encoders, threads, observer, stopper, board, work_came, room_came, run_ended });
        (0..threads).for_each(|worker| pool.hire(worker));
        pool
    }

    fn lock(&self) -> Locked<'_> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `work` on a thread of its own. Its error or panic ends the run.
    fn spawn(self: &Arc<Self>, name: String, work: impl FnOnce(&Self) -> Result<(), Error> + Send + 'static) {
        let pool = self.clone();
        let guarded = move || {
            let panicked = |_| Err(Error::Failed("an internal error ended the run; please report it".into()));
            if let Err(error) = catch_unwind(AssertUnwindSafe(|| work(&pool))).unwrap_or_else(panicked) {
                pool.fail(error);
            }
        };
        if let Err(error) = std::thread::Builder::new().name(name).spawn(guarded) {
            self.fail(Error::Failed(format!("cannot start a thread: {error}")));
        }
    }

    fn fail(&self, error: Error) {
        self.lock().fail(error);
        self.run_ended.notify_all();
    }

    fn hire(self: &Arc<Self>, worker: usize) {
        self.spawn(format!("worker-{worker}"), move |pool| {
            let mut board = pool.lock();
            while !board.is_over {
                board = match board.take(Hand::Worker(worker)) {
                    Some(task) => pool.perform(board, task, Hand::Worker(worker))?,
                    None => {
                        board.sleepers += 1;
                        board = pool.work_came.wait(board).unwrap_or_else(PoisonError::into_inner);
                        board.sleepers -= 1;
                        board
                    }
                };
            }
            Ok(())
        });
    }

    /// Runs a live source on a thread of its own.
    pub fn feed(self: &Arc<Self>, source: usize, feeder: impl FnOnce() -> io::Result<()> + Send + 'static) {
        self.spawn(format!("source-{source}"), move |pool| {
            feeder().map_err(|error| Error::at(&pool.plan, source, error))?;
            let mut board = pool.lock();
            board.suppliers[source].has_ended = true;
            board.live.push(Delivery::End(source));
            pool.unlock(board, Hand::Worker(0));
            Ok(())
        });
    }

    pub fn notice(&self, node: usize, message: &str) {
        self.observer.notice(&about(&self.plan, node, message));
    }

    /// Takes a live source's chunk, once there is room. A small one on an idle engine is done here and now.
    pub fn submit(&self, raw: Raw) -> Result<(), String> {
        let (source, is_small) = (raw.source, raw.cutting.chunk.bytes.len() <= INLINE_BYTES);
        let plan = &self.plan.sources()[source];
        let decoded = if is_small || plan.awaits_first_time() { Ok(raw.decode(plan)) } else { Err(raw) };

        let mut board = self.lock();
        board.suppliers[source].idle_since = None;
        while board.live.len() >= board.depth && !board.is_over {
            board.waiting_sources += 1;
            board = self.room_came.wait(board).unwrap_or_else(PoisonError::into_inner);
            board.waiting_sources -= 1;
        }
        let is_idle = board.live.len() == 0 && board.is_settled();
        let ticket = board.live.reserve();
        match decoded {
            Ok(delivery) => board.live.fill(ticket, delivery),
            Err(raw) => board.undecoded.push_back((ticket, raw)),
        }
        while is_small
            && is_idle
            && board.live.issued() == ticket + 1
            && let Some(task) = board.take(Hand::Guest)
        {
            board = self.perform(board, task, Hand::Guest).unwrap_or_else(|error| {
                self.fail(error);
                self.lock()
            });
        }
        board.suppliers[source].idle_since = Some(Instant::now());
        let result = if board.is_over { Err("the run has ended".into()) } else { Ok(()) };
        self.unlock(board, Hand::Worker(0));
        result
    }

    /// Lets go of the board, and wakes whoever can now go on. A guest leaves the workers asleep.
    fn unlock(&self, board: Locked<'_>, hand: Hand) {
        let has_work = hand != Hand::Guest && board.sleepers > 0 && board.has_work();
        let has_room = board.waiting_sources > 0 && board.live.len() < board.depth;
        drop(board);
        if has_work {
            self.work_came.notify_one();
        }
        if has_room {
            self.room_came.notify_all();
        }
    }

    /// Does `task` without the lock, and puts its results on the board.
    fn perform<'a>(&'a self, board: Locked<'a>, task: Task, hand: Hand) -> Result<Locked<'a>, Error> {
        self.unlock(board, hand);
        let mut board = match task {
            Task::Read { source, reader, ticket } => self.read(source, reader, ticket)?,
            Task::Decode { ticket, raw } => {
                let plan = &self.plan.sources()[raw.source];
                let delivery = raw.decode(plan);
                let mut board = self.lock();
                board.live.fill(ticket, delivery);
                board
            }
            Task::Admit(mut gate) => {
                let frame = gate.turn()?;
                let mut board = self.lock();
                board.gate = Some(gate);
                if let Some(frame) = frame {
                    let number = board.launch();
                    self.unlock(board, hand);
                    board = self.advance(number, Box::new(frame), Vec::new());
                }
                board
            }
            Task::Update { stage, lane, mut shard, frame, input } => {
                let output = shard.run(input);
                let mut board = self.lock();
                board.updated((stage, lane), shard, frame, output);
                board
            }
            Task::Advance { number, frame, outputs } => self.advance(number, frame, outputs),
            Task::Write(outlets, encoded) => self.write(outlets, *encoded)?,
        };
        board.is_over |= board.is_settled() && board.gate.as_ref().is_some_and(|gate| gate.is_done());
        if board.is_over {
            self.run_ended.notify_all();
        }
        Ok(board)
    }

    fn read(&self, source: usize, mut reader: Box<FiniteReader>, ticket: u64) -> Result<Locked<'_>, Error> {
        let plan = &self.plan.sources()[source];
        let fetched = match self.stopper.is_stopping() {
            true => Fetched::Ready(Delivery::End(source)),
            false => reader.fetch().map_err(|error| Error::at(&self.plan, source, error))?,
        };
        let fetched = match fetched {
            Fetched::Chunk(raw) if plan.awaits_first_time() => Fetched::Ready(raw.decode(plan)),
            other => other,
        };
        let mut board = self.lock();
        let supplier = &mut board.suppliers[source];
        if supplier.reading.take().is_none() {
            return Ok(board);
        }
        supplier.has_ended = matches!(fetched, Fetched::Ready(Delivery::End(_)));
        (supplier.bytes_read, supplier.reader) = (reader.bytes_read, (!supplier.has_ended).then_some(reader));
        let delivery = match fetched {
            Fetched::Ready(delivery) => delivery,
            Fetched::Chunk(raw) => {
                // The chunk is still in this core's cache, so it is decoded here while another reads on.
                self.unlock(board, Hand::Worker(0));
                let delivery = raw.decode(plan);
                board = self.lock();
                delivery
            }
        };
        board.suppliers[source].inbox.fill(ticket, delivery);
        Ok(board)
    }

    fn advance(&self, number: u64, mut frame: Box<Frame>, outputs: Vec<ShardOutput>) -> Locked<'_> {
        match self.plan.advance(&mut frame, outputs, self.threads) {
            Next::Shards(stage, inputs) => {
                let mut board = self.lock();
                board.queue(number, frame, stage, inputs);
                board
            }
            Next::Sinks => {
                let mut encoded = Encoded::from(*frame);
                self.encoders.encode(&mut encoded, false);
                let mut board = self.lock();
                board.finished(number, encoded);
                board
            }
        }
    }

    fn write(&self, mut outlets: Box<Outlets>, mut encoded: Encoded) -> Result<Locked<'_>, Error> {
        outlets.write(&self.encoders, &mut encoded)?;
        for rejection in encoded.frame.rejections() {
            self.observer.rejected(&self.plan.nodes()[rejection.node], rejection);
        }
        let tallies = encoded.frame.into_tallies();
        let mut board = self.lock();
        tallies.into_iter().for_each(|(node, tally)| board.tallies[node] += tally);
        board.written(outlets);
        Ok(board)
    }
}
