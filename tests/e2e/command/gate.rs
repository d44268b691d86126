//! `--until-decision`.

use std::io::Write;

use serde_json::json;

use super::folder;
use crate::harness::{Folder, records};

const SPRT: &str = "apply sprt --value ok --h0 '{dist=\"bernoulli\",p=0.9}' --h1 '{dist=\"bernoulli\",p=0.1}' \
                    --until-decision";

/// The source reads `in.jsonl`. Further lines set more of it.
const TWO_RULES: &str = r#"
operators.warm = { type = "threshold", input = "in", when = "x > 50" }
operators.hot = { type = "threshold", input = "in", when = "x > 90" }
sinks.alerts = { type = "stdout", input = ["warm.decisions", "hot.decisions"] }
sinks.copy = { type = "file", path = "copy.jsonl", input = ["hot.events", "hot.summary", "rejected"] }
[sources.in]
key = "host"
"#;

fn readings(values: &[&str]) -> String {
    values.iter().map(|ok| format!("{{\"ok\":{ok}}}\n")).collect()
}

#[test]
fn each_outcome_has_its_status() {
    let gate = |flags: &str, values: &[&str]| Folder::with(&[]).pipe(&format!("{SPRT} {flags}"), readings(values));
    assert_eq!(gate("", &["1", "\"junk\""]).exits(0).says("sprt: accept_h0. After").column("/count"), json!([1]));
    gate("", &["0", "0"]).exits(10);
    gate("--max-count 1", &["0"]).exits(11);
    gate("", &["0"]).exits(12).says("before any decision");
    gate("", &["\"junk\"", "1"]).exits(3).says("leaves out 1 rejected record");
    gate("", &["\"junk\"", "0", "0"]).exits(10);
    let evidence = "apply evidence --weight ok --upper 1 --lower -1 --until-decision";
    Folder::with(&[]).pipe(evidence, readings(&["2"])).exits(13);
}

#[test]
fn nothing_after_the_decision_is_written_at_any_thread_count() {
    let event = |line: usize| {
        let x = match line {
            30_000 => json!(60),
            30_002 | 30_010 => json!("junk"),
            30_005.. => json!(100),
            _ => json!(1),
        };
        format!("{}\n", json!({ "host": line % 97, "x": x }))
    };
    let pipeline = format!("{TWO_RULES}type = 'file'\npath = 'in.jsonl'");
    let folder = Folder::with(&[("p.toml", &pipeline), ("in.jsonl", &(1..80_000).map(event).collect::<String>())]);
    let outputs = [1, 5].map(|threads| {
        let outcome = folder.run(&format!("run p.toml --until-decision=hot --threads {threads}")).exits(10);
        assert_eq!(outcome.column("/operator"), json!(["warm", "warm", "hot"]));
        (outcome.stdout, folder.read("copy.jsonl"))
    });
    assert!(outputs[0] == outputs[1]);
    // Both operators rejected one reading.
    assert_eq!(records(&outputs[0].1).len(), 30_005 + 2);
    assert_eq!(folder.run("run p.toml --until-decision").exits(10).column("/key/host"), json!(["27"]));
}

#[test]
fn a_live_run_ends_by_itself_and_keeps_no_state() {
    let folder = Folder::with(&[("p.toml", &format!("{TWO_RULES}type = 'tcp'\nlisten = 0"))]);
    let daemon = folder.spawn("run p.toml --until-decision");
    let mut client = daemon.connect();
    client.write_all(b"{\"host\":\"a\",\"x\":60}\n{\"host\":\"b\",\"x\":60}\n").unwrap();
    assert_eq!(daemon.ended().exits(10).column("/key/host"), json!(["a"]));
    assert!(!folder.path("p.state").exists());

    let daemon = folder.spawn("run p.toml --until-decision");
    daemon.port();
    daemon.terminate().exits(12);
}

#[test]
fn an_open_pipe_does_not_hold_the_run() {
    let folder = Folder::with(&[]);
    let mut daemon = folder.spawn(SPRT);
    daemon.send(&readings(&["1"]));
    assert_eq!(daemon.ended().exits(0).column("/decision"), json!(["accept_h0"]));
}

#[test]
fn a_run_that_could_not_stop_is_refused() {
    folder("").run("run p.toml --until-decision").exits(2).says("no operator here makes decisions");
    let rule = folder("[operators.slow]\ntype = 'threshold'\ninput = 'in'\nwhen = 'ms > 1'");
    rule.run("run p.toml --until-decision=slwo").exits(2).says("did you mean `slow`?");
    rule.run("run p.toml --until-decision --state kept").exits(2).says("cannot be used with");
}

#[test]
fn a_canary_gives_no_verdict_on_arms_that_it_does_not_know() {
    let folder = Folder::with(&[]);
    let requests =
        folder.run("simulate --keys 1 -n 2000 --split stable,canary --dist '{dist=\"bernoulli\",p=0}'").stdout;
    let line = "apply canary --arm arm --error-when 'value = 1' --error-tolerance 0.05 --until-decision";
    assert_eq!(
        folder.pipe(line, &requests).exits(12).says("\"stable\", which is none of: baseline, canary").stdout,
        ""
    );
    let promoted = folder.pipe(&format!("{line} --control stable"), &requests).exits(0);
    assert_eq!(promoted.column("/decision"), json!(["promote"]));
}
