//! The state folder of format 1 in `tests/state-format-1`, which every later version must open.
//!
//! It was left by a clean stop after `CHECKPOINTED` lines and a kill after `JOURNALLED`, with its
//! remote sink down throughout.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::faults::files_in;
use crate::feeders::Client;
use crate::harness::Folder;
use crate::peers::Remote;
use crate::process::Process;
use crate::workload::assert_same_text;

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/state-format-1");
const OUTPUTS: [&str; 2] = ["events.csv", "decisions.jsonl"];
const CHECKPOINTED: usize = 21;
const JOURNALLED: usize = 27;
const ALL: usize = 42;

/// Each host's reading in each hour. The checkpoint has taken five hours and holds two back, so
/// `a` is firing there, `b` has a timer pending and `c` is quiet.
const READINGS: [(&str, [u8; 14]); 3] = [
    ("a", [7, 8, 9, 7, 8, 9, 7, 8, 9, 2, 1, 3, 2, 1]),
    ("b", [4, 5, 3, 4, 8, 7, 9, 6, 2, 7, 8, 9, 7, 6]),
    ("c", [4, 5, 4, 5, 4, 3, 5, 2, 4, 1, 3, 2, 4, 1]),
];

/// The first `count` lines. Two of the later ones repeat one from the checkpoint and one from the journal.
fn input(count: usize) -> String {
    let line = |n: usize| {
        let (hour, (host, readings)) = (n / 3, READINGS[n % 3]);
        format!("{{\"n\":{n},\"ts\":\"2024-01-01T{hour:02}:10:00Z\",\"host\":\"{host}\",\"x\":{}}}\n", readings[hour])
    };
    (0..count).map(|n| if matches!(n, 29 | 32) { n % 29 * 8 } else { n }).map(line).collect()
}

/// Starts the pipeline in `home`, and has it acknowledge the first `count` lines, of which it knows `known`.
fn feed(folder: &Folder, home: &Path, remote: &Remote, [known, count]: [usize; 2]) -> Process {
    let mut command = folder.command("run pipeline.toml --state state");
    let process = Process::start(folder, command.current_dir(home).env("REMOTE", remote.address()));
    let mut client = Client::new(&input(count));
    client.acknowledged = known;
    client.feed_until(folder, &process, |_, is_all| is_all);
    process
}

fn copy(from: impl AsRef<Path>, to: impl AsRef<Path>) {
    assert!(Command::new("cp").arg("-R").arg(from.as_ref().join(".")).arg(to.as_ref()).status().unwrap().success());
}

#[test]
fn stored_state_goes_on_as_a_run_that_never_stopped() {
    let (unbroken, resumed) = (Folder::with(&[]), Folder::with(&[]));
    copy(STORED, resumed.path(""));
    unbroken.write("pipeline.toml", resumed.read("pipeline.toml"));
    for (folder, known) in [(&unbroken, 0), (&resumed, JOURNALLED)] {
        let remote = Remote::down();
        remote.come_up();
        let stderr = feed(folder, &folder.path(""), &remote, [known, ALL]).stop().exits(0).stderr;
        assert!(!stderr.contains("warning") && stderr.contains("replaying") == (known > 0), "{stderr}");
        assert!(stderr.contains("2 repeats"), "{stderr}");
        let decisions = folder.read("decisions.jsonl");
        let alerts: Vec<_> = decisions.lines().filter(|line| line.contains(r#""operator":"high""#)).collect();
        assert_eq!(alerts.len(), 5, "{alerts:#?}");
        remote.receives(&alerts.join("\n"));
    }
    OUTPUTS.iter().for_each(|name| assert_same_text(name, &resumed.read(name), &unbroken.read(name)));
}

#[test]
#[ignore = "it replaces the stored folder, which must never change once format 1 is released"]
fn make_the_stored_state() {
    // A checkpoint records the pipeline's folder.
    let (home, folder, remote) = (Path::new("/tmp/deciban-format-1"), Folder::with(&[]), Remote::down());
    fs::create_dir(home).unwrap();
    fs::copy(Path::new(STORED).join("pipeline.toml"), home.join("pipeline.toml")).unwrap();
    feed(&folder, home, &remote, [0, CHECKPOINTED]).stop().exits(0);
    drop(feed(&folder, home, &remote, [CHECKPOINTED, JOURNALLED]));

    fs::remove_dir_all(STORED).unwrap();
    copy(home, STORED);
    fs::remove_dir_all(home).unwrap();
    assert!(files_in(&Path::new(STORED).join("state/outbox")).iter().any(|it| it.metadata().unwrap().len() > 100));
}
