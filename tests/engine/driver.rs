//! Drives the core's `Engine` by hand: chunk by chunk, with saves, restores and ticks where a test wants them.

use std::collections::HashMap;
use std::sync::Arc;

use deciban::connector::batch::Chunk;
use deciban::connector::{Cut, Encoder, Ending, Reader};
use deciban::{Duration, Time};
use deciban_core::engine::Engine;
use deciban_core::frame::Frame;
use deciban_core::intake::{Intake, Piece, SavedIntake};
use deciban_core::plan::SourcePlan;
use deciban_core::stored;
use deciban_runtime::Assembly;

use crate::case::{Case, Outputs, lines, rows};

/// An encoder, and its header once that is fixed.
type Sink = (Box<dyn Encoder>, Option<Vec<u8>>);

pub struct Driver {
    pub engine: Engine,
    readers: Vec<Arc<dyn Reader>>,
    /// The chunks of each file.
    chunks: Vec<Vec<Arc<Chunk>>>,
    sinks: Vec<Sink>,
    progress: Progress,
    last_arrival: i64,
    /// How many records have been rejected.
    pub rejected: usize,
}

#[derive(Clone)]
struct Progress {
    /// How many chunks each source has given; one more than it has once it has ended.
    taken: Vec<usize>,
    written: Vec<Vec<u8>>,
}

/// A checkpoint, perhaps still under way.
pub struct Save {
    intake: Vec<u8>,
    progress: Progress,
    /// The records of each operator.
    pub blocks: HashMap<String, Vec<u8>>,
}

fn readers(assembly: &Assembly) -> Vec<Arc<dyn Reader>> {
    assembly
        .sources
        .iter()
        .zip(assembly.plan.sources())
        .map(|(job, it)| job.format.reader(it.request.clone()))
        .collect()
}

/// Cuts a file that has a record a line.
fn cut(reader: &Arc<dyn Reader>, file: &std::path::Path, records_a_chunk: usize) -> Vec<Arc<Chunk>> {
    let (text, name): (_, Arc<str>) =
        (std::fs::read_to_string(file).unwrap(), file.file_name().unwrap().to_str().unwrap().into());
    let (mut framer, mut rest, mut line) = (reader.clone().framer(false, &[]).unwrap(), &*text, 1);
    let mut chunks = Vec::new();
    while !rest.is_empty() {
        let cut = framer.cut(rest.as_bytes(), Ending::Complete).unwrap();
        let (Cut::Skip(length) | Cut::Records(length, _)) = cut else { panic!("cannot cut {rest}") };
        let records: Vec<_> = rest[..length].split_inclusive('\n').collect();
        for records in records.chunks(records_a_chunk) {
            let chunk = Chunk::new(name.clone(), line, framer.dialect(), records.concat().into());
            chunks.extend(matches!(cut, Cut::Records(..)).then(|| Arc::new(chunk)));
            line += records.len() as u64;
        }
        rest = &rest[length..];
    }
    chunks
}

fn decode(reader: &Arc<dyn Reader>, plan: &SourcePlan, chunk: Arc<Chunk>, arrival: Time) -> Piece {
    let decoded = reader.clone().decoder(&chunk.dialect).unwrap().decode(&chunk.bytes);
    Piece::new(plan, chunk, decoded, arrival)
}

impl Driver {
    pub fn new(case: &Case, shards: usize, records_a_chunk: usize) -> Self {
        let assembly = case.check().unwrap_or_else(|error| panic!("{error}")).assembly;
        let (readers, plan) = (readers(&assembly), assembly.plan);
        let chunks = assembly.sources.iter().zip(&readers).map(|(job, reader)| {
            job.transport.files().iter().flat_map(|file| cut(reader, file, records_a_chunk)).collect()
        });
        let encoders =
            assembly.sinks.iter().zip(plan.sinks()).map(|(job, it)| job.format.encoder(&it.layouts(), false));
        let (chunks, sinks): (Vec<_>, Vec<_>) = (chunks.collect(), encoders.map(|it| (it, None)).collect());
        let progress = Progress { taken: vec![0; chunks.len()], written: vec![Vec::new(); sinks.len()] };
        Self { engine: Engine::new(plan, shards), readers, chunks, sinks, progress, last_arrival: 0, rejected: 0 }
    }

    /// Gives the intake the next chunk, or the end, of a file that it waits for. False if all have ended.
    pub fn step(&mut self) -> Result<bool, String> {
        let Some(source) = (0..self.chunks.len()).find(|&it| self.engine.intake.is_hungry(it)) else {
            return Ok(false);
        };
        self.progress.taken[source] += 1;
        match self.chunks[source].get(self.progress.taken[source] - 1) {
            Some(chunk) => self.accept(source, chunk.clone(), Time(0)),
            None => self.engine.intake.end(source, true),
        }
        self.drain().map(|()| true)
    }

    fn accept(&mut self, source: usize, chunk: Arc<Chunk>, arrival: Time) {
        let piece = decode(&self.readers[source], &self.engine.plan.sources()[source], chunk, arrival);
        self.engine.intake.accept(source, piece);
    }

    /// Has JSON Lines arrive at the first source, which is live, at this second. Gives the new rows.
    pub fn send(&mut self, second: i64, events: &str) -> String {
        let chunk = Chunk::new("live".into(), 1, Arc::default(), lines(events).into());
        self.last_arrival = second;
        self.accept(0, Arc::new(chunk), Time(Duration::from_seconds(second).0));
        self.new_rows()
    }

    /// Says that the first source has been idle for so long. Gives the new rows.
    pub fn idle(&mut self, seconds: i64) -> String {
        self.idle_at(seconds, self.last_arrival + seconds)
    }

    /// Likewise, when the wall clock stands at the second `wall`.
    pub fn idle_at(&mut self, seconds: i64, wall: i64) -> String {
        let idle = Duration::from_seconds(seconds);
        self.engine.intake.tick(&[(0, idle)], idle, Time(Duration::from_seconds(wall).0));
        self.new_rows()
    }

    fn new_rows(&mut self) -> String {
        self.drain().unwrap();
        rows(&format!("header\n{}", String::from_utf8(std::mem::take(&mut self.progress.written[0])).unwrap()))
    }

    fn drain(&mut self) -> Result<(), String> {
        while let Some(frame) = self.engine.next_frame()? {
            self.write(frame);
        }
        Ok(())
    }

    fn write(&mut self, mut frame: Frame) {
        let plan = &self.engine.plan;
        let mut sinks: Vec<_> = plan.sinks().iter().zip(&mut self.sinks).zip(&mut self.progress.written).collect();
        sinks.sort_by_key(|((sink, _), _)| sink.reads_rejected());
        for ((sink, (encoder, header)), written) in sinks {
            let rows = plan.rows_for(sink, &mut frame);
            if let Some(first) = rows.iter().next() {
                header.get_or_insert_with(|| encoder.begin(Some(first)));
                sink.account(&mut frame, &rows, &encoder.encode(&rows, written));
            }
        }
        self.rejected += frame.rejections().len();
    }

    /// Takes the rest of the input, and closes.
    pub fn finish(&mut self) -> Result<Outputs, String> {
        while self.step()? {}
        let mut closing = self.engine.intake.closing(true);
        while let Some(frame) = self.engine.closing_frame(&mut closing) {
            self.write(frame);
        }
        let plan = &self.engine.plan;
        let output = |(index, (encoder, header)): (usize, &Sink)| {
            let bytes = [header.clone().unwrap_or_else(|| encoder.begin(None)), self.progress.written[index].clone()];
            (plan.nodes()[plan.sinks()[index].node].name.clone(), String::from_utf8(bytes.concat()).unwrap())
        };
        Ok(self.sinks.iter().enumerate().map(output).collect())
    }

    pub fn begin_save(&mut self) -> Save {
        let frame = self.engine.intake.save_frame();
        self.engine.run(frame);
        let mut intake = Vec::new();
        stored::encode(&self.engine.intake.snapshot().saved(), &mut intake).unwrap();
        Save { intake, progress: self.progress.clone(), blocks: HashMap::new() }
    }

    /// Has each shard save `keys` more keys. False once the save is complete.
    pub fn save_more(&mut self, save: &mut Save, keys: usize) -> bool {
        let mut is_unfinished = false;
        for shard in self.engine.shards.iter_mut().flatten().filter(|shard| shard.is_saving()) {
            let saved = shard.save_more(keys).unwrap();
            is_unfinished |= !saved.is_last;
            for (node, block) in saved.blocks {
                save.blocks.entry(self.engine.plan.nodes()[node].name.clone()).or_default().extend(block);
            }
        }
        is_unfinished
    }

    pub fn save(&mut self) -> Save {
        let mut save = self.begin_save();
        self.save_more(&mut save, usize::MAX);
        save
    }

    /// Goes back to `save`, under a plan compiled afresh from `case`.
    pub fn restore(&mut self, case: &Case, save: &Save, shards: usize) {
        let assembly = case.check().unwrap().assembly;
        self.readers = readers(&assembly);
        let (plan, saved) = (assembly.plan, stored::decode::<SavedIntake>(&mut &save.intake[..]).unwrap());
        let blocks = |name: &str| Vec::from_iter(save.blocks.get(name).map(Vec::as_slice));
        assert_eq!(self.engine.plan.losses(&plan, &blocks), Ok(Vec::new()));
        let piece =
            |source: usize, chunk, arrival| Ok(decode(&self.readers[source], &plan.sources()[source], chunk, arrival));
        let intake = Intake::restore(plan.clone(), &saved, true, &piece).unwrap();
        let restored = plan.restore(shards, &blocks, saved.clock).unwrap();
        self.engine = Engine { intake, shards: restored, shard_count: shards, plan };
        self.progress = save.progress.clone();
    }
}
