//! The board: all work in flight, and which piece of it a worker should take next.
//!
//! Whatever must be used in order (a reader, the intake, a shard, the sinks) lives here, and is
//! lent to one worker at a time. Nothing here blocks or does real work, as one lock guards it.

use std::collections::VecDeque;
use std::time::Instant;

use deciban_core::frame::{Frame, Tally};
use deciban_core::keyed::{Shard, ShardInput, ShardOutput};

use super::gate::Gate;
use super::inbox::Inbox;
use crate::Error;
use crate::delivery::Raw;
use crate::finite::FiniteReader;
use crate::outlet::{Encoded, Outlets};

/// A piece of work, with all that it needs.
pub(super) enum Task {
    Read { source: usize, reader: Box<FiniteReader>, ticket: u64 },
    Decode { ticket: u64, raw: Raw },
    Admit(Box<Gate>),
    Update { stage: usize, lane: usize, shard: Box<Shard>, frame: u64, input: ShardInput },
    Advance { number: u64, frame: Box<Frame>, outputs: Vec<ShardOutput> },
    Write(Box<Outlets>, Box<Encoded>),
}

/// Who asks for work.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hand {
    /// A worker. It favours the shards of its own number, whose state is in its cache.
    Worker(usize),
    /// A live source's thread, which must not be caught in a read.
    Guest,
}

#[derive(Clone, Copy)]
enum Choice {
    Write,
    Update(usize),
    Advance,
    Admit,
    Decode,
    Read(usize),
}

/// One frame in flight.
enum Flight {
    /// A worker has it.
    Taken,
    /// It waits for the frames before it to enter this stage.
    Queueing(usize, Box<Frame>, Vec<Option<ShardInput>>),
    /// It waits for this many shards.
    Sharded(usize, Box<Frame>, Vec<ShardOutput>),
    Finished(Box<Encoded>),
}

#[derive(Default)]
pub(super) struct Lane {
    pub shard: Option<Box<Shard>>,
    queue: VecDeque<(u64, ShardInput)>,
}

/// One source.
pub(super) struct Supplier {
    pub reader: Option<Box<FiniteReader>>,
    /// A finite source's deliveries. Live ones share [`Board::live`].
    pub inbox: Inbox,
    /// The ticket of the read under way.
    pub reading: Option<u64>,
    pub has_ended: bool,
    pub bytes_read: u64,
    /// When a live source last handed something over; `None` while it waits to.
    pub idle_since: Option<Instant>,
}

pub(super) struct Board {
    pub suppliers: Vec<Supplier>,
    pub live: Inbox,
    pub undecoded: VecDeque<(u64, Raw)>,
    pub gate: Option<Box<Gate>>,
    pub lanes: Vec<Vec<Lane>>,
    pub outlets: Option<Box<Outlets>>,
    pub tallies: Vec<Tally>,
    /// How many chunks a source, and how many frames the graph, may have in flight.
    pub depth: usize,
    pub sleepers: usize,
    pub waiting_sources: usize,
    pub failure: Option<Error>,
    pub is_over: bool,
    /// The frames in flight, from the oldest, whose number is `oldest`.
    flights: VecDeque<Flight>,
    oldest: u64,
    /// For each stage, the next frame to enter it.
    entering: Vec<u64>,
    /// The lanes that have both their shard and an input, each by stage and number.
    ready_lanes: VecDeque<(usize, usize)>,
    ready_frames: VecDeque<u64>,
}

impl Board {
    pub fn new(
        gate: Gate,
        shards: Vec<Vec<Shard>>,
        readers: Vec<Option<FiniteReader>>,
        outlets: Outlets,
        nodes: usize,
        depth: usize,
    ) -> Self {
        let supplier = |reader: Option<FiniteReader>| Supplier {
            reader: reader.map(Box::new),
            inbox: Inbox::default(),
            reading: None,
            has_ended: false,
            bytes_read: 0,
            idle_since: Some(Instant::now()),
        };
        let lane = |shard| Lane { shard: Some(Box::new(shard)), ..Lane::default() };
        Self {
            suppliers: readers.into_iter().map(supplier).collect(),
            live: Inbox::default(),
            undecoded: VecDeque::new(),
            gate: Some(Box::new(gate)),
            entering: vec![0; shards.len()],
            lanes: shards.into_iter().map(|shards| shards.into_iter().map(lane).collect()).collect(),
            outlets: Some(Box::new(outlets)),
            tallies: vec![Tally::default(); nodes],
            depth,
            sleepers: 0,
            waiting_sources: 0,
            failure: None,
            is_over: false,
            flights: VecDeque::new(),
            oldest: 0,
            ready_lanes: VecDeque::new(),
            ready_frames: VecDeque::new(),
        }
    }

    /// Whether no frame is in flight, so that every shard is at rest.
    pub fn is_settled(&self) -> bool {
        self.flights.is_empty()
    }

    pub fn has_work(&self) -> bool {
        self.choose(Hand::Worker(0)).is_some()
    }

    /// Work nearest the sinks comes first, which keeps latency and memory low.
    fn choose(&self, hand: Hand) -> Option<Choice> {
        if self.is_over {
            return None;
        }
        let can_write = self.outlets.is_some() && matches!(self.flights.front(), Some(Flight::Finished(_)));
        let own_lane =
            || self.ready_lanes.iter().position(|&(_, lane)| hand == Hand::Guest || hand == Hand::Worker(lane));
        let can_admit =
            || self.flights.len() < self.depth && self.gate.as_ref().is_some_and(|gate| gate.can_proceed(self));
        let unread = || {
            let readable =
                self.suppliers.iter().enumerate().filter(|(_, it)| it.reader.is_some() && it.inbox.len() < self.depth);
            readable.min_by_key(|(_, it)| it.inbox.len()).filter(|_| hand != Hand::Guest).map(|(source, _)| source)
        };
        (can_write.then_some(Choice::Write))
            .or_else(|| own_lane().map(Choice::Update))
            .or_else(|| (!self.ready_frames.is_empty()).then_some(Choice::Advance))
            .or_else(|| can_admit().then_some(Choice::Admit))
            .or_else(|| (!self.undecoded.is_empty()).then_some(Choice::Decode))
            .or_else(|| unread().map(Choice::Read))
            .or_else(|| (!self.ready_lanes.is_empty()).then_some(Choice::Update(0)))
    }

    pub fn take(&mut self, hand: Hand) -> Option<Task> {
        Some(match self.choose(hand)? {
            Choice::Write => match std::mem::replace(&mut self.flights[0], Flight::Taken) {
                Flight::Finished(encoded) => Task::Write(self.outlets.take()?, encoded),
                _ => return None,
            },
            Choice::Update(ready) => {
                let (stage, lane) = self.ready_lanes.remove(ready)?;
                let (frame, input) = self.lanes[stage][lane].queue.pop_front()?;
                Task::Update { stage, lane, shard: self.lanes[stage][lane].shard.take()?, frame, input }
            }
            Choice::Advance => {
                let number = self.ready_frames.pop_front()?;
                match std::mem::replace(self.flight(number), Flight::Taken) {
                    Flight::Sharded(_, frame, outputs) => Task::Advance { number, frame, outputs },
                    _ => return None,
                }
            }
            Choice::Admit => {
                let mut gate = self.gate.take()?;
                gate.load(self);
                Task::Admit(gate)
            }
            Choice::Decode => self.undecoded.pop_front().map(|(ticket, raw)| Task::Decode { ticket, raw })?,
            Choice::Read(source) => {
                let supplier = &mut self.suppliers[source];
                let ticket = *supplier.reading.insert(supplier.inbox.reserve());
                Task::Read { source, reader: supplier.reader.take()?, ticket }
            }
        })
    }

    fn flight(&mut self, number: u64) -> &mut Flight {
        &mut self.flights[(number - self.oldest) as usize]
    }

    /// Numbers a new frame, which the caller keeps for now.
    pub fn launch(&mut self) -> u64 {
        self.flights.push_back(Flight::Taken);
        self.oldest + self.flights.len() as u64 - 1
    }

    /// Takes a frame that needs the shards of `stage`, and lets in all whose turn has come.
    pub fn queue(&mut self, number: u64, frame: Box<Frame>, stage: usize, inputs: Vec<Option<ShardInput>>) {
        *self.flight(number) = Flight::Queueing(stage, frame, inputs);
        loop {
            let number = self.entering[stage];
            let Some(flight) = self.flights.get_mut((number - self.oldest) as usize) else { return };
            let (frame, inputs) = match std::mem::replace(flight, Flight::Taken) {
                Flight::Queueing(wanted, frame, inputs) if wanted == stage => (frame, inputs),
                other => return *flight = other,
            };
            let busy = inputs.iter().flatten().count();
            *flight = Flight::Sharded(busy, frame, Vec::with_capacity(busy));
            for (index, (lane, input)) in self.lanes[stage].iter_mut().zip(inputs).enumerate() {
                self.ready_lanes.extend(
                    (input.is_some() && lane.shard.is_some() && lane.queue.is_empty()).then_some((stage, index)),
                );
                lane.queue.extend(input.map(|input| (number, input)));
            }
            self.ready_frames.extend((busy == 0).then_some(number));
            self.entering[stage] += 1;
        }
    }

    /// Takes back a shard, with what it made of a frame.
    pub fn updated(&mut self, (stage, index): (usize, usize), shard: Box<Shard>, number: u64, output: ShardOutput) {
        let lane = &mut self.lanes[stage][index];
        lane.shard = Some(shard);
        self.ready_lanes.extend((!lane.queue.is_empty()).then_some((stage, index)));
        if let Flight::Sharded(busy, _, outputs) = self.flight(number) {
            outputs.push(output);
            if outputs.len() == *busy {
                self.ready_frames.push_back(number);
            }
        }
    }

    pub fn finished(&mut self, number: u64, encoded: Encoded) {
        *self.flight(number) = Flight::Finished(Box::new(encoded));
    }

    /// Takes back the sinks, which have written the oldest frame.
    pub fn written(&mut self, outlets: Box<Outlets>) {
        self.is_over |= outlets.are_closed();
        self.outlets = Some(outlets);
        self.flights.pop_front();
        self.oldest += 1;
    }

    pub fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
        self.is_over = true;
    }
}
