//! Faults of the disk. Each must give a clear error, and never a silent fresh start.

use std::fs;
use std::path::{Path, PathBuf};

use crate::feeders::{Client, Transport};
use crate::harness::{Folder, Outcome};
use crate::kills::{Doom, RUN, live, undisturbed};
use crate::process::Process;
use crate::workload::{Format, Workload, assert_same_output};
use crate::{disk, seeded};

const CHECKPOINT: &str = "disk/state/checkpoint";
const RARE_CHECKPOINTS: &str = "--set checkpoint_every=1h";

fn workload() -> Workload {
    Workload::new(Format::Jsonl, 8, &mut seeded())
}

/// The files in and below `folder`, in order.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

#[test]
fn a_full_disk_stops_the_run_and_the_next_goes_on_as_if_nothing_had_happened() {
    let (workload, random) = (workload(), &mut seeded());
    let expected = undisturbed(&workload, Transport::Acknowledged, random);
    let places =
        [("state/journal", 1000), ("state/checkpoint", 5000), ("decisions.jsonl", 5000), ("state/rejected", 999)];
    for (file, room) in places {
        let (folder, mut client) = Transport::Acknowledged.set_up(&workload);
        // The second run finds the disk still full.
        for _ in 0..2 {
            let mut command = folder.command(RUN);
            disk::simulate(&mut command, &[("DISK_FULL", &file), ("DISK_ROOM", &room)]);
            live(&folder, command, &mut *client, Doom::Never, random).exits(1).says(file).says("No space left");
        }
        live(&folder, folder.command(RUN), &mut *client, Doom::Never, random).exits(0);
        assert_same_output(&folder, &expected);
    }
}

/// A folder with a checkpoint that holds keys, and a journal of acknowledged lines after it.
fn killed_with_a_journal() -> Folder {
    let workload = workload();
    let folder = workload.folder(Client::SOURCE);
    for lines in [&workload.lines[..200], &workload.lines] {
        let process = Process::start(&folder, &mut folder.command(&format!("{RUN} {RARE_CHECKPOINTS}")));
        Client::new(&lines.concat()).feed_until(&folder, &process, |_, is_all| is_all);
    }
    folder
}

/// Runs with `file` replaced by `harmed`, which must fail and leave the state as it found it.
fn refusal(folder: &Folder, file: &Path, harmed: Option<&[u8]>) -> Outcome {
    let whole = fs::read(file).unwrap();
    harmed.map_or_else(|| fs::remove_file(file), |bytes| fs::write(file, bytes)).unwrap();
    let stored = || (files_in(&folder.path("disk/state")), fs::read(folder.path(CHECKPOINT)).ok());
    let before = stored();
    let outcome = live(folder, folder.command(RUN), &mut Client::new(""), Doom::Never, &mut seeded());
    let outcome = outcome.exits(1).says(file.file_name().unwrap().to_str().unwrap()).says("restore the state folder");
    assert!(stored() == before);
    fs::write(file, whole).unwrap();
    outcome
}

#[test]
fn damaged_state_is_refused_until_it_is_mended() {
    let folder = killed_with_a_journal();
    let journal = files_in(&folder.path("disk/state/journal")).pop().unwrap();
    for file in [&folder.path(CHECKPOINT), &journal] {
        let whole = fs::read(file).unwrap();
        for at in [9, 30, whole.len() / 2] {
            let mut flipped = whole.clone();
            flipped[at] ^= 4;
            refusal(&folder, file, Some(&flipped)).says("damaged");
            refusal(&folder, file, Some(&whole[..at]));
        }
    }
    refusal(&folder, &folder.path(CHECKPOINT), None);
    refusal(&folder, &folder.path(CHECKPOINT), Some(b""));

    // A write that a crash tore is no damage.
    fs::write(&journal, [fs::read(&journal).unwrap(), b"torn".into()].concat()).unwrap();
    let (workload, random) = (workload(), &mut seeded());
    let mut client = Client::new(&workload.lines.concat());
    client.acknowledged = workload.lines.len();
    live(&folder, folder.command(RUN), &mut client, Doom::Never, random).says("a write that never finished");
    assert_same_output(&folder, &undisturbed(&workload, Transport::Acknowledged, random));
}

#[test]
fn a_run_without_its_journal_warns_and_goes_on_from_the_checkpoint() {
    let folder = killed_with_a_journal();
    files_in(&folder.path("disk/state/journal")).iter().for_each(|file| fs::remove_file(file).unwrap());
    let (process, mut client) = (Process::start(&folder, &mut folder.command(RUN)), Client::new(&"\n".repeat(400)));
    process.wait_for("any input since the checkpoint is lost");
    client.feed_until(&folder, &process, |client, _| client.acknowledged > 0);
    assert_eq!(client.acknowledged, 200);
}

#[test]
fn the_state_folder_does_not_grow_with_the_input() {
    let pipeline = format!(
        "checkpoint_every = \"20ms\"\n[sources.in]\n{}\n[operators.stats]\ntype = \"moments\"\ninput = \"in\"\nvalue = \"x\"",
        Client::SOURCE
    );
    let folder = Folder::with(&[("pipeline.toml", &pipeline)]);
    let text = format!("{{\"x\":1,\"note\":\"{}\"}}\n", "-".repeat(1000)).repeat(2000);
    let process = Process::start(&folder, &mut folder.command(RUN));
    let files = || files_in(&folder.path("disk/state"));
    let size = || files().iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum::<u64>();
    Client::new(&text).feed_until(&folder, &process, |_, is_all| is_all && size() < 10_000);
    assert!(files().len() < 8);
}
