//! Editing a pipeline that has state, across a reload or a restart.

use std::net::TcpStream;

use serde_json::{Value, json};

use crate::harness::{Daemon, Folder, LIVE_PIPELINE, send_readings};

/// A daemon for which `a` is firing, with its client.
struct Running {
    daemon: Daemon,
    client: TcpStream,
    folder: Folder,
}

impl Running {
    fn start(files: &[(&str, &str)]) -> Self {
        let folder = Folder::with(files);
        let daemon = folder.spawn("run p.toml");
        let mut running = Self { client: daemon.connect(), daemon, folder };
        running.fire("a", 90);
        running
    }

    fn fire(&mut self, host: &str, t: i32) {
        send_readings(&mut self.client, &[(host, t)]);
        self.daemon.decides(host, "firing");
    }

    /// Rewrites a file and reloads. Gives what the daemon says of it.
    fn edit(&self, file: &str, text: &str) -> String {
        self.folder.write(file, text);
        self.daemon.signal("HUP");
        self.daemon.wait_for("reloaded")
    }

    fn counts(&self) -> Value {
        self.folder.run("state export p.toml stats").exits(0).column("/count")
    }
}

#[test]
fn a_bad_file_changes_nothing() {
    let mut running = Running::start(&[("p.toml", LIVE_PIPELINE)]);
    for (fault, host) in [("valeu = 1", "b"), ("value = = 1", "c")] {
        let warning = running.edit("p.toml", &format!("{LIVE_PIPELINE}{fault}"));
        assert!(warning.starts_with("warning: not reloaded") && warning.contains("p.toml:19: "), "{warning}");
        running.fire(host, 90);
    }
    let outcome = running.daemon.terminate().exits(0).says("3 events");
    assert_eq!(outcome.stdout, "");
}

#[test]
fn decision_settings_keep_the_state_and_the_connection() {
    let mut running = Running::start(&[("p.toml", LIVE_PIPELINE)]);
    assert_eq!(running.edit("p.toml", &LIVE_PIPELINE.replace("t > 80", "t > 50")), "reloaded the pipeline\n");
    // If `a` had been forgotten, it would resolve or fire again before `b`.
    send_readings(&mut running.client, &[("a", 60)]);
    running.fire("b", 60);
    assert_eq!(running.counts(), json!([2, 1]));
}

#[test]
fn a_changed_model_or_key_is_refused_until_reset() {
    for (old, new, name) in [("value = \"t\"", "value = 'u'", "stats"), ("when =", "key = 'site'\nwhen =", "hot")] {
        let mut running = Running::start(&[("p.toml", LIVE_PIPELINE)]);
        let (remedy, warning) = (format!("--reset {name}"), running.edit("p.toml", &LIVE_PIPELINE.replace(old, new)));
        assert!(warning.contains("not reloaded") && warning.contains(&remedy), "{warning}");
        running.fire("b", 90);
        let Running { daemon, folder, .. } = running;
        daemon.terminate().exits(0);
        folder.run("run p.toml").exits(2).says(&remedy);

        let daemon = folder.spawn(&format!("run p.toml {remedy}"));
        daemon.wait_for("reset the state of 2 keys; it is kept in p.state/aside/");
        daemon.port();
        let resolved = if name == "hot" { json!(["resolved", "resolved"]) } else { json!([]) };
        assert_eq!(daemon.terminate().exits(0).column("/status"), resolved);
        let left = folder.run("state export p.toml").exits(0).records();
        assert!(left.len() == 2 && left.iter().all(|record| record["operator"] != name), "{left:?}");
    }
}

#[test]
fn a_removed_operator_is_kept_aside_and_its_alerts_resolve() {
    let mut running = Running::start(&[("p.toml", LIVE_PIPELINE)]);
    assert_eq!(running.edit("p.toml", &LIVE_PIPELINE.replace("hot", "warm")), "reloaded the pipeline\n");
    running.daemon.decides("a", "resolved");
    running.fire("a", 90);
    let aside = running.folder.path("p.state/aside").read_dir().unwrap().next().unwrap().unwrap().path();
    let kept = running.folder.run(&format!("state show '{}' hot a", aside.display())).exits(0);
    assert_eq!(kept.column("/status"), json!(["firing"]));
}

#[test]
fn overrides_are_read_again_and_judged_key_by_key() {
    let pipeline = LIVE_PIPELINE.replace("when =", "overrides = 'limits.csv'\nwhen =") + "overrides = 'fields.csv'\n";
    let files = [("p.toml", &*pipeline), ("limits.csv", "host,when\n"), ("fields.csv", "host,value\n")];
    let mut running = Running::start(&files);
    assert_eq!(running.edit("limits.csv", "host,when\nb,t > 5\n"), "reloaded the pipeline\n");
    running.fire("b", 10);
    // No state describes the model of `z` yet.
    assert_eq!(running.edit("fields.csv", "host,value\nz,u\n"), "reloaded the pipeline\n");
    let warning = running.edit("fields.csv", "host,value\nb,u\n");
    assert!(warning.contains("state of 1 key no longer"), "{warning}");
    assert_eq!(running.counts(), json!([1, 1]));

    let Running { daemon, folder, .. } = running;
    daemon.terminate().exits(0);
    folder.spawn("run p.toml --reset stats").port();
    assert_eq!(folder.run("state export p.toml stats").column("/count"), json!([1]));
}

#[test]
fn a_new_operator_summarises_only_the_keys_that_it_has_read() {
    let mut running = Running::start(&[("p.toml", LIVE_PIPELINE)]);
    let added = "[operators.late]\ntype = 'moments'\ninput = 'in'\nvalue = 't'\n\
                 [sinks.totals]\ntype = 'stdout'\ninput = 'late.summary'\n";
    assert_eq!(running.edit("p.toml", &format!("{LIVE_PIPELINE}{added}")), "reloaded the pipeline\n");
    running.fire("b", 90);
    assert_eq!(running.daemon.terminate().exits(0).column("/key/host"), json!(["b"]));
    assert_eq!(running.folder.run("state export p.toml late").exits(0).column("/key/host"), json!(["b"]));
}

#[test]
fn an_edit_that_cannot_start_resets_nothing() {
    let mut running = Running::start(&[("p.toml", LIVE_PIPELINE)]);
    let (renamed, taken) = (LIVE_PIPELINE.replace("hot", "warm"), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let busy_port = format!("\n[sources.more]\ntype = 'tcp'\nlisten = {}\n", taken.local_addr().unwrap().port());
    let bad_path = "\n[sinks.more]\ntype = 'file'\ninput = 'rejected'\npath = 'p.toml/x.jsonl'\n";
    for (fault, host) in [(busy_port.as_str(), "b"), (bad_path, "c")] {
        assert!(running.edit("p.toml", &format!("{renamed}{fault}")).starts_with("warning: not reloaded"));
        // A reset would resolve `a` before this fires.
        running.fire(host, 90);
    }
    running.daemon.terminate().exits(0);
}

const FROM_FILE: &str = "[sources.old]\ntype = 'file'\npath = 'in.csv'\n\
                         [operators.m]\ntype = 'moments'\ninput = 'old'\nvalue = 'x'\n";

#[test]
fn a_renamed_source_reads_on_from_where_it_was() {
    let folder = Folder::with(&[("p.toml", FROM_FILE), ("in.csv", "x\n1\n2\n")]);
    folder.run("run p.toml --state s").exits(0);
    folder.write("p.toml", FROM_FILE.replace("old", "new"));
    folder.write("in.csv", "x\n1\n2\n3\n");
    assert_eq!(folder.run("run p.toml --state s").exits(0).column("/count"), json!([3]));
}

#[test]
fn a_sink_with_a_new_path_expects_nothing_of_the_old_file() {
    let pipeline = format!("{FROM_FILE}[sinks.out]\ntype = 'file'\ninput = 'm.summary'\npath = 'a.jsonl'\n");
    let folder = Folder::with(&[("p.toml", &pipeline), ("in.csv", "x\n1\n"), ("b.jsonl", "{}\n")]);
    folder.run("run p.toml --state s").exits(0);
    folder.write("p.toml", pipeline.replace("a.jsonl", "b.jsonl"));
    folder.write("in.csv", "x\n1\n2\n");
    let outcome = folder.run("run p.toml --state s").exits(0);
    assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
    assert_eq!(folder.read("b.jsonl").lines().count(), 2);
}

#[test]
fn an_overrides_file_may_have_stray_spaces_and_commas() {
    let pipeline = format!("{FROM_FILE}key = 'k'\noverrides = 'o.csv'\n");
    let folder =
        Folder::with(&[("p.toml", &pipeline), ("in.csv", "k,x\nab,1\nab,3\n"), ("o.csv", "k,window,\na* ,1,\n")]);
    assert_eq!(folder.run("run p.toml").exits(0).column("/mean"), json!([3]));
}
