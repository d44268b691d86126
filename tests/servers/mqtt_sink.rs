//! The `mqtt` sink.

use serde_json::json;

use crate::harness::{Folder, records};
use crate::mosquitto::Mosquitto;
use crate::server::eventually;

/// A pipeline that publishes standard input to `{to}/t`, by a sink with these further `settings`.
fn publisher(port: u16, settings: &str) -> Folder {
    let pipeline = format!(
        r#"sources.in = {{ type = "stdin" }}
        sinks.bad = {{ type = "file", input = "rejected", path = "bad.jsonl" }}
        [sinks.out]
        type = "mqtt"
        input = "in"
        connect = {port}
        topic = "{{to}}/t"
        {settings}"#
    );
    Folder::with(&[("p.toml", &pipeline)])
}

const LIVE: &str = "run p.toml --set sources.in.follow=true";

#[test]
fn text_cannot_add_levels_or_wildcards() {
    let input =
        ["a/b", "+#", "$SYS", "50%", "\0\n\u{ffff}", "größe"].map(|to| format!("{}\n", json!({ "to": to, "x": 1 })));
    for is_older in [false, true] {
        let broker = Mosquitto::start();
        broker.watch();
        let port = if is_older { broker.as_older(b"") } else { broker.0.port };
        publisher(port, "payload = 'x'").pipe("run p.toml", input.concat()).exits(0);
        let levels = ["a%2Fb", "%2B%23", "%24SYS", "50%25", "%00%0A%EF%BF%BF", "größe"];
        assert_eq!(broker.watched(6), levels.map(|level| format!("{level}/t 1")));
    }
}

#[test]
fn a_refused_record_costs_only_itself() {
    let broker = Mosquitto::with("max_packet_size 1000", &[]).started();
    broker.watch();
    let input = [1, 2000, 2, 70_000, 3].map(|length| format!("{}\n", json!({ "to": "x".repeat(length) })));
    let folder = publisher(broker.0.port, "retain = true");
    folder.pipe("run p.toml", input.concat()).exits(3);
    assert_eq!(broker.watched(3), [r#"x/t {"to":"x"}"#, r#"xx/t {"to":"xx"}"#, r#"xxx/t {"to":"xxx"}"#]);
    let reasons: Vec<String> = records(&folder.read("bad.jsonl")).iter().map(|it| it["reason"].to_string()).collect();
    assert!(reasons.len() == 2 && reasons[0].contains("1000 bytes") && reasons[1].contains("65535"), "{reasons:?}");
    assert_eq!(broker.subscribe("-t xx/t", 1), [r#"xx/t {"to":"xx"}"#]);
}

#[test]
fn records_outlast_a_kill_while_the_broker_is_down() {
    let mut broker = Mosquitto::start();
    broker.watch();
    broker.0.stop();
    let folder = publisher(broker.0.port, "payload = 'x'\n[sinks.seen]\ntype = 'stdout'\ninput = 'in'");
    let mut daemon = folder.spawn(LIVE);
    daemon.send(&(0..100).map(|x| format!("{}\n", json!({ "to": "a", "x": x }))).collect::<String>());
    daemon.wait_for("trying again");
    while daemon.record()["x"] != 99 {}
    drop(daemon);
    broker.0.start();
    let _daemon = folder.spawn(LIVE);
    assert_eq!(broker.watched(100), (0..100).map(|x| format!("a/t {x}")).collect::<Vec<_>>());
}

#[test]
fn a_forbidden_topic_waits_for_the_rules_to_be_mended() {
    let mut broker = Mosquitto::with("acl_file rules", &[("rules", "topic read #\n")]).started();
    let folder = publisher(broker.0.port, "retain = true");
    let mut daemon = folder.spawn(LIVE);
    daemon.send("{\"to\":\"a\"}\n");
    daemon.wait_for("it refused \"a/t\": not authorised");
    broker.0.stop();
    broker.0.folder.write("rules", "topic readwrite #\n");
    broker.0.start();
    daemon.wait_for("delivering again");
    assert_eq!(broker.subscribe("-t a/t", 1), [r#"a/t {"to":"a"}"#]);
    daemon.terminate().exits(0);
    let is_farewell = |line: &str| line.contains("Client deciban") && line.ends_with(" disconnected.");
    eventually("a clean farewell", || broker.0.folder.read("log").lines().any(is_farewell).then_some(()));
}
