//! Files that are taken up again by later runs, and followed.

use std::fs;
use std::io::Write;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Daemon, Folder, Outcome};

/// A folder whose pipeline copies the field `n` from the files of `source` to `sink`.
fn copying(source: &str, sink: &str) -> Folder {
    let pipeline =
        format!("[sources.in]\ntype = 'file'\n{source}\n[sinks.out]\ninput = 'in'\nselect = ['n']\n{sink}\n");
    Folder::with(&[("p.toml", &pipeline)])
}

const STDOUT: &str = "type = 'stdout'";

fn append(folder: &Folder, name: &str, text: &str) {
    let file = fs::File::options().append(true).create(true).open(folder.path(name));
    file.and_then(|mut file| file.write_all(text.as_bytes())).unwrap();
}

fn rename(folder: &Folder, from: &str, to: &str) {
    fs::rename(folder.path(from), folder.path(to)).unwrap();
}

fn gzip(folder: &Folder, name: &str) {
    assert!(Command::new("gzip").arg(folder.path(name)).status().unwrap().success());
}

fn number(value: &Value) -> u64 {
    value.to_string().trim_matches('"').parse().unwrap()
}

#[track_caller]
fn takes_up(folder: &Folder, expected: &[u64]) -> Outcome {
    let outcome = folder.run("run p.toml --state state").exits(0);
    assert_eq!(outcome.records().iter().map(|it| number(&it["n"])).collect::<Vec<_>>(), expected);
    outcome
}

#[track_caller]
fn brings(daemon: &Daemon, expected: &[u64]) {
    assert_eq!(expected.iter().map(|_| number(&daemon.record()["n"])).collect::<Vec<_>>(), expected);
}

#[test]
fn a_second_run_takes_up_only_new_input() {
    let folder = copying("path = 'in/*'", STDOUT);
    folder.write("in/b.csv", "n,x\n1,0\n2,0\n3");
    folder.write("in/c.csv", "n,x\n");
    takes_up(&folder, &[1, 2]);
    append(&folder, "in/b.csv", "3,0\n");
    append(&folder, "in/c.csv", "4,0\n");
    takes_up(&folder, &[33, 4]);
    folder.write("in/a.csv", folder.read("in/b.csv"));
    takes_up(&folder, &[1, 2, 33]);
    rename(&folder, "in/c.csv", "in/d.csv");
    folder.write("in/c.csv", "n,x\n5,0\n");
    append(&folder, "in/d.csv", "6,0\n");
    gzip(&folder, "in/d.csv");
    takes_up(&folder, &[5, 6]);
    folder.write("in/b.csv", "n,x\n7,0\n8,0\n9,0\n10,0\n");
    takes_up(&folder, &[7, 8, 9, 10]).says("in/b.csv no longer holds what was read before");
    takes_up(&folder, &[]);
}

#[test]
fn a_finished_archive_is_not_decoded_again() {
    let folder = copying("path = '*.gz'\nformat = 'csv'", STDOUT);
    let numbers: Vec<u64> = (0..40_000).collect();
    folder.write("a.csv", numbers.iter().fold("n\n".to_string(), |text, n| text + &format!("{n}\n")));
    gzip(&folder, "a.csv");
    takes_up(&folder, &numbers);
    // Damage that only decoding could find.
    let (path, mut bytes) = (folder.path("a.csv.gz"), fs::read(folder.path("a.csv.gz")).unwrap());
    let (modified, length) = (path.metadata().unwrap().modified().unwrap(), bytes.len());
    bytes[length - 100..].fill(0);
    folder.write("a.csv.gz", &bytes);
    fs::File::open(&path).unwrap().set_modified(modified).unwrap();
    takes_up(&folder, &[]);
    takes_up(&folder, &[]);
    folder.run("run p.toml").exits(1).says("a.csv.gz: its gzip data is cut short or damaged");
}

#[test]
fn standard_input_may_be_compressed() {
    let folder = Folder::with(&[("in", "{\"v\":1}\n{\"v\":3}\n")]);
    gzip(&folder, "in");
    let outcome = folder.pipe("apply moments --value v", fs::read(folder.path("in.gz")).unwrap());
    assert_eq!(outcome.exits(0).column("/mean"), json!([2]));
}

#[test]
fn a_log_is_followed_through_rotations_and_a_restart() {
    let folder = copying("path = 'logs/app.csv'\nfollow = true", STDOUT);
    let daemon = folder.spawn("run p.toml");
    daemon.wait_for("waiting for one");
    folder.write("logs/app.csv", "n,x\n1,0\n2,0\n");
    brings(&daemon, &[1, 2]);
    append(&folder, "logs/app.csv", "3,0\n");
    rename(&folder, "logs/app.csv", "logs/app.csv.3");
    folder.write("logs/app.csv", format!("x,n\n0,{}\n0,4\n0,5", "9".repeat(3 << 20)));
    brings(&daemon, &[3, 4]);
    assert_eq!(daemon.terminate().stdout, "");

    append(&folder, "logs/app.csv", "5\n");
    rename(&folder, "logs/app.csv", "logs/app.csv.2");
    gzip(&folder, "logs/app.csv.2");
    folder.write("logs/app.csv.1", "n,x\n6,0\n");
    folder.write("logs/app.csv", "n,x\n7,0\n");
    let daemon = folder.spawn("run p.toml");
    brings(&daemon, &[55, 6, 7]);
    assert_eq!(daemon.terminate().stdout, "");
}

#[test]
fn starting_at_the_end_keeps_the_header() {
    let folder = copying("path = ['a.csv', 'absent.csv']\nfollow = true\nstart = 'end'", STDOUT);
    folder.write("a.csv", "x,n\n0,1\n0,2\n");
    for next in [3, 4] {
        let daemon = folder.spawn("run p.toml");
        daemon.wait_for("waiting for one");
        append(&folder, "a.csv", &format!("0,{next}\n"));
        brings(&daemon, &[next]);
        assert_eq!(daemon.terminate().stdout, "");
    }
}

#[test]
fn a_backlog_is_read_again_from_its_archive_after_a_kill() {
    let sinks = "type = 'file'\npath = 'out.csv'\n[sinks.last]\ntype = 'stdout'\ninput = 'in'";
    let folder = copying("path = 'app.csv'\nfollow = true", sinks);
    let text = (1..=50_000).fold("n\n".to_string(), |text, n| text + &format!("{n}\n"));
    folder.write("app.csv", &text);
    brings(&folder.spawn("run p.toml"), &Vec::from_iter(1..=50_000));

    rename(&folder, "app.csv", "app.csv.1");
    gzip(&folder, "app.csv.1");
    let written = folder.read("out.csv");
    folder.write("out.csv", &written[..written.len() / 2]);
    folder.write("app.csv", "n\n50001\n");
    let daemon = folder.spawn("run p.toml");
    while number(&daemon.record()["n"]) != 50_001 {}
    let stderr = daemon.terminate().stderr;
    assert!(folder.read("out.csv") == text + "50001\n" && !stderr.contains("warning"), "{stderr}");
}

#[test]
fn the_format_shows_through_a_suffix_of_compression_or_rotation() {
    let folder = Folder::with(&[("a.csv", "v,x\n1,0\n3,0\n"), ("a.csv.1", "v,x\n1,0\n3,0\n")]);
    gzip(&folder, "a.csv");
    for name in ["a.csv.gz", "a.csv.1"] {
        assert_eq!(folder.run(&format!("apply moments {name} --value v")).exits(0).column("/mean"), json!([2]));
    }
}

#[test]
fn a_followed_file_that_vanishes_is_remembered() {
    let folder = copying("path = 'logs/*.csv'\nfollow = true", STDOUT);
    folder.write("logs/a.csv", "n,x\n1,0\n2,0\n");
    let follows = |expected| {
        let daemon = folder.spawn("run p.toml");
        brings(&daemon, &[expected]);
        daemon
    };
    let daemon = follows(1);
    brings(&daemon, &[2]);
    daemon.terminate().exits(0);
    rename(&folder, "logs/a.csv", "away");
    folder.write("logs/b.csv", "n,x\n3,0\n");
    follows(3).terminate().exits(0);
    append(&folder, "away", "4,0\n");
    rename(&folder, "away", "logs/a.csv");
    assert_eq!(follows(4).terminate().exits(0).stdout, "");
}
