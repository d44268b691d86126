//! The network transports, between real processes.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpStream};

use serde_json::json;

use crate::harness::{Daemon, Folder, records};

/// A pipeline that copies the field `x` from `source` to `sink`, and writes its summary and rejections to files.
fn relay(source: &str, sink: &str) -> Folder {
    let pipeline = format!(
        r#"sources.in = {{ {source} }}
        operators.seen = {{ type = "filter", input = "in", when = "x > 0" }}
        sinks.out = {{ input = "seen", select = ["x"], {sink} }}
        operators.stats = {{ type = "moments", input = "in", value = "x" }}
        sinks.stats_file = {{ type = "file", input = "stats.summary", select = ["count", "max"], path = "stats.jsonl" }}
        sinks.bad = {{ type = "file", input = "rejected", path = "bad.jsonl" }}"#
    );
    Folder::with(&[("p.toml", &pipeline)])
}

const TO_FILE: &str = r#"type = "file", path = "out.csv""#;

/// Sends `text`, closes that side, and gives all that comes back.
fn exchange(port: u16, text: &str) -> String {
    let mut client = TcpStream::connect(("127.0.0.1", port)).unwrap();
    client.write_all(text.as_bytes()).unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    io::read_to_string(client).unwrap()
}

/// What the engine has counted, over all its lives.
fn count_and_max(folder: &Folder) -> [f64; 2] {
    let summary = records(&folder.read("stats.jsonl")).pop().unwrap();
    ["count", "max"].map(|name| summary[name].as_f64().unwrap())
}

fn start(folder: &Folder) -> (Daemon, u16) {
    let daemon = folder.spawn("run p.toml");
    let port = daemon.port();
    (daemon, port)
}

#[test]
fn acknowledged_csv_is_resumed_across_cuts_and_a_kill() {
    let folder = relay(r#"type = "tcp", listen = 0, ack = true, format = "csv""#, TO_FILE);
    let (daemon, port) = start(&folder);
    assert_eq!(exchange(port, "HELLO a\nnote;"), "ACK 0\n");
    assert!(exchange(port, "HELLO a\nnote;x\nup;1\nup;2").ends_with("ACK 2\n"));
    drop(daemon);
    let (daemon, port) = start(&folder);
    assert_eq!(exchange(port, "HELLO b\n"), "ACK 0\n");
    assert_eq!(exchange(port, "HELLO a\nup;23\n"), "ACK 2\nACK 3\n");
    daemon.terminate().exits(0);
    assert_eq!((count_and_max(&folder), folder.read("bad.jsonl")), ([2.0, 23.0], String::new()));
}

#[test]
fn a_stop_acknowledges_what_it_has_taken() {
    let folder = relay(r#"type = "tcp", listen = 0, ack = true"#, TO_FILE);
    let daemon = folder.spawn("run p.toml");
    let mut client = daemon.connect();
    client.write_all(b"HELLO a\n{\"x\":1}\n{\"x\":2}").unwrap();
    let mut answers = BufReader::new(client).lines().map(Result::unwrap);
    assert!(answers.any(|answer| answer == "ACK 1"));
    daemon.terminate().exits(0);
    assert_eq!((answers.next(), folder.read("out.csv")), (None, "x\n1\n".into()));
}

#[test]
fn an_answered_body_outlasts_a_kill_and_a_bad_record_costs_only_itself() {
    let folder = relay(r#"type = "http", listen = 0"#, TO_FILE);
    let (daemon, port) = start(&folder);
    let body = "[\n{\"x\":\n1}, 7, {\"x\": 2}]";
    let answer = exchange(port, &format!("POST / HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}", body.len()));
    assert!(answer.starts_with("HTTP/1.1 204"), "{answer}");
    drop(daemon);
    start(&folder).0.terminate();
    assert_eq!(count_and_max(&folder), [2.0, 2.0]);
    assert_eq!(records(&folder.read("bad.jsonl"))[0]["text"], "7");
}

#[test]
fn a_sink_holds_its_records_until_its_token_is_mended() {
    for (kind, sink) in [
        ("tcp", r#"connect = "127.0.0.1:PORT", token = "TOKEN""#),
        ("http", r#"url = "http://127.0.0.1:PORT/", headers.Authorization = "Bearer TOKEN""#),
    ] {
        let far = relay(&format!(r#"type = "{kind}", listen = 0, token = "sesame""#), r#"type = "stdout""#);
        let (receiver, port) = start(&far);
        let sink = format!("type = \"{kind}\", {}", sink.replace("PORT", &port.to_string()).replace("TOKEN", "barley"));
        let near = relay(r#"type = "tcp", listen = 0"#, &sink);
        let (sender, port) = start(&near);
        exchange(port, "{\"x\":1}\n");
        assert!(!sender.wait_for("trying again").contains("barley"));
        near.write("p.toml", near.read("p.toml").replace("barley", "sesame"));
        sender.signal("HUP");
        assert_eq!(receiver.record(), json!({ "x": 1 }));
    }
}
