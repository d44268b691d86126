//! Kills and power cuts at random moments, which must leave no trace in the output.
//!
//! `DECIBAN_KILLS=1000` has each of the two tests go on until it has made that many, and
//! `DECIBAN_SEED` varies them.

use std::process::Command;
use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};

use crate::Random;
use crate::disk::{self, Volatile};
use crate::feeders::{Feeder, Transport};
use crate::harness::{Folder, Outcome};
use crate::peers::Remote;
use crate::process::{Process, eventually};
use crate::workload::{Format, Workload, assert_same_output};

pub const RUN: &str = "run pipeline.toml --state disk/state --final";

/// When a process is killed, unless it has ended by then.
#[derive(Clone, Copy, Debug)]
pub enum Doom {
    Never,
    After(Duration),
    /// At this call to the disk, which finds the short gaps in a checkpoint that a timer would miss.
    AtCall(u32),
    /// This long after it is asked to stop.
    Stopping(Duration),
}

impl Doom {
    fn draw(random: &mut Random) -> Self {
        let mut within = |most: f64| most * random.random::<f64>().powi(2);
        let (seconds, call) = (within(0.25), 1 + within(150.0) as u32);
        match random.random_range(0..16) {
            0 => Self::Stopping(Duration::from_secs_f64(seconds / 2.0)),
            1..8 => Self::After(Duration::from_secs_f64(seconds)),
            _ => Self::AtCall(call),
        }
    }
}

/// Feeds a process until it ends or meets its `doom`, and asks it to stop once it has read everything.
pub fn live(
    folder: &Folder,
    mut command: Command,
    feeder: &mut dyn Feeder,
    doom: Doom,
    random: &mut Random,
) -> Outcome {
    if let Doom::AtCall(call) = doom {
        disk::simulate(&mut command, &[("DISK_KILL_AT", &call)]);
    }
    let (mut process, started, mut stopped) = (Process::start(folder, &mut command), Instant::now(), None);
    let outcome = eventually("the process to end", || {
        if stopped.is_none() && feeder.feed(folder, &process, random) && process.heeds_termination() {
            process.terminate();
            stopped = Some(Instant::now());
        }
        match (doom, stopped) {
            (Doom::After(span), _) if started.elapsed() > span => process.child.kill().unwrap(),
            (Doom::Stopping(span), Some(stopped)) if stopped.elapsed() > span => process.child.kill().unwrap(),
            _ => {}
        }
        process.outcome()
    });
    feeder.part();
    outcome
}

/// The folder of a run that nothing interrupted.
pub fn undisturbed(workload: &Workload, transport: Transport, random: &mut Random) -> Folder {
    let (folder, mut feeder) = transport.set_up(workload);
    let status = if transport == Transport::Finite { 3 } else { 0 };
    live(&folder, folder.command(RUN), &mut *feeder, Doom::Never, random).exits(status);
    folder
}

/// Runs a workload through at most `most_kills` kills, and gives how many hit a running process.
fn round(transport: Transport, format: Format, most_kills: usize, cuts_power: bool, random: &mut Random) -> usize {
    let workload = Workload::new(format, if transport == Transport::Finite { 60 } else { 20 }, random);
    let (folder, mut feeder) = transport.set_up(&workload);
    let remote = Remote::down();
    remote.come_up();
    let sink = "[sinks.remote]\ntype = \"tcp\"\ninput = [\"high.decisions\", \"test.decisions\"]";
    folder
        .write("pipeline.toml", format!("{}{sink}\nconnect = \"{}\"", folder.read("pipeline.toml"), remote.address()));
    let (disk, mut kills) = (cuts_power.then(|| Volatile::new(&folder)), 0);
    loop {
        let mut command = folder.command(&format!("{RUN} --threads {}", random.random_range(1..=4)));
        disk.iter().for_each(|disk| disk.watch(&mut command));
        let doom = if kills < most_kills { Doom::draw(random) } else { Doom::Never };
        let outcome = live(&folder, command, &mut *feeder, doom, random);
        // What one life leaves unsynced can be lost at the end of the next.
        let is_cut = disk.as_ref().filter(|_| random.random_bool(0.7)).map(|disk| disk.cut_power(random)).is_some();
        println!("{doom:?}, status {:?}, power cut {is_cut}\n{}", outcome.status, outcome.stderr);
        match outcome.status {
            None => kills += 1,
            Some(0 | 3) => break,
            Some(status) => panic!("it ended with status {status}"),
        }
    }
    assert_same_output(&folder, &undisturbed(&workload, transport, random));
    remote.receives(&folder.read("disk/decisions.jsonl"));
    kills
}

fn rounds(transports: &[Transport], cuts_power: bool) {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<usize>().unwrap());
    let (wanted, seed) = (setting("DECIBAN_KILLS"), setting("DECIBAN_SEED").unwrap_or(0));
    let cases: Vec<_> = [Format::Jsonl, Format::Csv].iter().flat_map(|f| transports.iter().map(|t| (*t, *f))).collect();
    let mut kills = 0;
    for (number, &(transport, format)) in cases.iter().cycle().enumerate() {
        if number >= cases.len() && kills >= wanted.unwrap_or(cases.len()) {
            break;
        }
        println!("round {number}, after {kills} kills: {transport:?}, {format:?}");
        let mut random = Random::seed_from_u64((seed << 32 | number) as u64);
        kills += round(transport, format, if wanted.is_some() { 40 } else { 4 }, cuts_power, &mut random);
    }
    println!("{kills} kills in all");
}

#[test]
fn kills_leave_the_output_as_it_would_have_been() {
    rounds(&[Transport::Finite, Transport::Followed, Transport::Acknowledged], false);
}

#[test]
fn power_cuts_lose_nothing_acknowledged_and_double_nothing() {
    rounds(&[Transport::Finite, Transport::Acknowledged], true);
}
