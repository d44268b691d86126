//! State folders, and `deciban state`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::harness::{Daemon, Folder, LIVE_PIPELINE, Outcome, send_readings};

const APPLY: &str = "apply moments in.csv --key site,host --value t --state kept";

/// A daemon for which `a` is firing and `b` is quiet.
fn alerting() -> (Folder, Daemon) {
    let folder = Folder::with(&[("p.toml", LIVE_PIPELINE)]);
    let daemon = folder.spawn("run p.toml");
    send_readings(&mut daemon.connect(), &[("b", 10), ("b", 30), ("a", 90)]);
    daemon.decides("a", "firing");
    (folder, daemon)
}

#[test]
fn state_can_be_read_but_not_taken_while_a_daemon_runs() {
    let (folder, _daemon) = alerting();
    for place in ["p.toml", "p.state", "p.toml --state p.state"] {
        let list = folder.run(&format!("state list {place}")).exits(0).stdout;
        let rows: Vec<Vec<_>> = list.lines().map(|line| line.split_whitespace().collect()).collect();
        assert!(list.contains("format 1") && rows.contains(&vec!["hot", "threshold", "host", "2", "1"]), "{list}");
    }
    assert_eq!(folder.run("state show p.toml stats host=b").exits(0).column("/mean"), json!([20]));
    assert_eq!(folder.run("state export p.toml").exits(0).records().len(), 4);
    assert_eq!(folder.run("state export p.toml hot").column("/status"), json!([null, "firing"]));
    folder.run("state show p.toml stats c").exits(1).says("no state for the key host=\"c\"");
    folder.run("state show p.toml stats a b").exits(2).says("key fields once: host");
    folder.run("state export p.toml stat").exits(2).says("did you mean `stats`?");
    folder.run("state list .").exits(2).says("holds no state");
    folder.run("state reset p.toml hot").exits(1).says("another process is using this state folder; stop it first");
    folder.run("run p.toml").exits(1).says("another process");
}

#[test]
fn a_reset_resolves_alerts_and_keeps_the_state_aside() {
    let (folder, daemon) = alerting();
    daemon.terminate().exits(0);
    let reset = folder.run("state reset p.toml hot a").exits(0).says("reset the state of 1 key");
    assert_eq!(reset.column("/status"), json!(["resolved"]));
    assert_eq!(folder.run("state export p.toml").column("/count"), json!([2, 2, 1]));
    let aside = reset.stderr.trim().rsplit(' ').next().unwrap();
    assert_eq!(folder.run(&format!("state export {aside} hot")).exits(0).column("/status"), json!(["firing"]));
    folder.run(&format!("state reset {aside} hot")).exits(2);
    folder.run("state reset p.state stats").exits(0).says("2 keys");
    assert_eq!(folder.run("state export p.toml").column("/count"), json!([2]));

    fn assert_private(path: &Path) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        path.read_dir().into_iter().flatten().for_each(|entry| assert_private(&entry.unwrap().path()));
    }
    assert_private(&folder.path("p.state"));
}

#[test]
fn a_second_finite_run_takes_only_new_input() {
    let folder = Folder::with(&[("in.csv", "site,host,t\nx,a=1,10\n")]);
    folder.run(APPLY).exits(0).says("1 event in");
    folder.write("in.csv", "site,host,t\nx,a=1,10\nx,a=1,20\nx,a=1,60");
    assert_eq!(folder.run(APPLY).exits(0).says("1 event in").column("/count"), json!([2]));
    assert_eq!(folder.run(&format!("{APPLY} --final")).exits(0).column("/count"), json!([3]));
    for key in ["x a=1", "host=a=1 site=x"] {
        assert_eq!(folder.run(&format!("state show kept moments {key}")).exits(0).column("/mean"), json!([30]));
    }
}

#[test]
fn options_of_state_need_state_and_a_known_name() {
    let folder = Folder::with(&[("p.toml", LIVE_PIPELINE)]);
    folder.run("apply moments --value t --final").exits(2).says("--final: this run keeps no state");
    folder.run("apply moments --value t --reset moments").exits(2).says("--reset: this run keeps no state");
    folder.run("run p.toml --reset hott").exits(2).says("did you mean `hot`?");
    assert!(!folder.path("p.state").exists());
}

#[test]
fn sinks_and_sources_stay_out_of_the_state_folder() {
    let sink = "[sinks.log]\ntype = 'file'\ninput = 'in'\npath = 'p.state/checkpoint'";
    let folder = Folder::with(&[("p.toml", &format!("{LIVE_PIPELINE}{sink}")), ("logs/a.jsonl", "{\"t\":1}\n")]);
    for command in ["check", "run"] {
        folder.run(&format!("{command} p.toml")).exits(2).says("would write in the state folder");
    }
    folder.run("apply moments */*.jsonl --value t --state kept").exits(2).says("would read from the state folder");
    folder.run("apply moments logs/*.jsonl --value t --state kept").exits(0);
}

#[test]
fn a_pipeline_does_not_take_over_the_state_directory_of_another() {
    let folder = Folder::with(&[("p.toml", LIVE_PIPELINE), ("q.toml", &LIVE_PIPELINE.replace("hot", "warm"))]);
    let run = |line: &str| Daemon::of(folder.command(line).env("STATE_DIRECTORY", folder.path("var")));
    let serves = |line: &str| {
        let daemon = run(line);
        daemon.port();
        daemon.terminate().exits(0);
    };
    serves("run p.toml");
    run("run q.toml").wait_for("holds the state of another pipeline");
    serves("run q.toml --state var");
    serves("run q.toml");
}

#[test]
fn a_file_size_limit_is_an_error() {
    let folder = Folder::with(&[("in.jsonl", &"{\"t\":1}\n".repeat(10_000))]);
    let script = "ulimit -f 1; exec \"$0\" apply moments in.jsonl --value t --emit events > out";
    let mut shell = Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_deciban")]).current_dir(folder.path(""));
    Outcome::of(&mut shell).exits(1).says("File too large");
}

#[test]
fn idle_keys_expire_and_keys_past_the_limit_are_rejected() {
    let pipeline = LIVE_PIPELINE.replace("when =", "expire_after = '1h'\nmax_keys = 2\nwhen =");
    let folder = Folder::with(&[("p.toml", &pipeline)]);
    let daemon = folder.spawn("run p.toml --set sources.in.time=at");
    let mut client = daemon.connect();
    let mut send = |minute: i64, host: &str, t: i32| {
        let event = json!({ "at": 1_700_000_000 + 60 * minute, "host": host, "t": t });
        std::io::Write::write_all(&mut client, format!("{event}\n").as_bytes()).unwrap();
    };
    send(0, "a", 90);
    send(1, "b", 10);
    send(2, "c", 90);
    send(3, "b", 90);
    daemon.wait_for("max_keys");
    daemon.decides("a", "firing");
    daemon.decides("b", "firing");
    [30, 55, 65, 66, 67, 68].into_iter().for_each(|minute| send(minute, "b", 90));
    daemon.decides("a", "resolved");
    send(69, "c", 90);
    daemon.decides("c", "firing");
    daemon.terminate().exits(0).says("rejected records are kept in p.state/rejected.jsonl");
    assert_eq!(folder.read("p.state/rejected.jsonl").lines().count(), 1);
}

#[test]
fn a_mistyped_field_does_not_use_up_the_input() {
    let folder = Folder::with(&[("in.jsonl", "{\"t\":1}\n{\"t\":3}\n")]);
    let apply = |flags| folder.run(&format!("apply moments in.jsonl --state kept {flags}"));
    apply("--value tt").exits(2).says("`tt`");
    assert_eq!(apply("--value t").exits(0).says("2 events in").column("/mean"), json!([2]));
}

#[test]
fn disorder_that_stops_a_run_leaves_the_state_at_its_checkpoint() {
    let event = |minute: i64| format!("{}\n", json!({ "at": 1_700_000_000 + 60 * minute, "t": minute }));
    let folder = Folder::with(&[("in.jsonl", &event(0))]);
    let apply = |flags| {
        folder.run(&format!("apply moments in.jsonl --value t --time at --expire-after 1d --state kept {flags}"))
    };
    apply("").exits(0);
    folder.write("in.jsonl", (0..=100).chain(1..=50).map(event).collect::<String>());
    apply("").exits(2).says("sort");
    assert_eq!(folder.run("state export kept").exits(0).column("/count"), json!([1]));
    assert_eq!(apply("--sort --final").exits(0).says("150 events in").column("/count"), json!([151]));
}
