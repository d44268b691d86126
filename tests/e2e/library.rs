//! The library, as a program that depends on it sees it.

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use deciban::{Error, Pipeline, Value, json};

/// `pipeline` with the moments of `x` in its source `in`, and a receiver of the records on `port`.
fn with_moments(pipeline: Pipeline, port: &str) -> (Pipeline, Receiver<Value>) {
    let (sender, receiver) = mpsc::channel();
    let pipeline = pipeline.operator("stats", json!({ "type": "moments", "input": "in", "value": "x" }));
    (pipeline.records("out", json!({ "input": port }), move |record| drop(sender.send(record))), receiver)
}

fn paths(pipeline: &Pipeline) -> Vec<String> {
    let Err(Error::Pipeline(faults)) = pipeline.check() else { panic!("expected faults") };
    faults.iter().map(|fault| fault.problem.path.join(".")).collect()
}

#[test]
fn threads_and_chunks_never_show_in_the_records() {
    let run = |threads, chunk_bytes| {
        let events = (0..500).map(|n| json!({ "k": n % 7, "x": n * n % 31 }));
        let (pipeline, records) =
            with_moments(Pipeline::new().events("in", json!({ "key": "k" }), events), "stats.events");
        pipeline.check().unwrap().threads(threads).chunk_bytes(chunk_bytes).run().unwrap();
        records.try_iter().collect::<Vec<_>>()
    };
    let plain = run(1, 1 << 20);
    assert_eq!(plain.len(), 500);
    assert_eq!(run(7, 5), plain);
}

#[test]
fn a_channel_is_answered_event_by_event_until_stopped() {
    let (sender, events) = mpsc::channel();
    let (pipeline, records) = with_moments(Pipeline::new().live_events("in", json!({}), events), "stats.events");
    let checked = pipeline.check().unwrap();
    let control = checked.control();
    let run = std::thread::spawn(|| checked.run());
    for (x, mean) in [(1, 1), (5, 3)] {
        sender.send(json!({ "x": x })).unwrap();
        assert_eq!(records.recv_timeout(Duration::from_secs(60)).unwrap()["stats"]["mean"], mean);
    }
    control.stop();
    assert_eq!(run.join().unwrap().unwrap().total.events, 2);
}

#[test]
fn checking_takes_no_events_and_a_second_run_says_that_they_are_gone() {
    let (pipeline, records) =
        with_moments(Pipeline::new().events("in", json!({}), [json!({ "x": 2 })]), "stats.summary");
    pipeline.check().unwrap();
    pipeline.run().unwrap();
    assert_eq!(records.try_recv().unwrap()["count"], 1);
    assert!(pipeline.run().unwrap_err().to_string().contains("an earlier run"));
}

#[test]
fn values_from_code_are_checked_and_never_expanded() {
    let events = [json!({ "${x}": 4 })];
    let (pipeline, records) = with_moments(Pipeline::new().events("in", json!({}), events), "stats.summary");
    let faulty = pipeline.set("operators.stats.window", f64::NAN).set("operators.stats.value", "${x}");
    assert_eq!(
        paths(&faulty.clone().set("operators.stat.value", "y")),
        ["operators.stats.window", "operators.stat.value"]
    );
    faulty.set("operators.stats.window", 5).run().unwrap();
    assert_eq!(records.try_recv().unwrap()["mean"], 4);
}

#[test]
fn the_settings_are_kept_as_written_beside_the_expanded_ones() {
    let pipeline = Pipeline::from_toml("sources.in = { type = 'stdin', key = '${DECIBAN_UNSET:-host}' }").unwrap();
    assert_eq!(pipeline.settings()["sources"]["in"]["key"], "${DECIBAN_UNSET:-host}");
    assert_eq!(pipeline.check().unwrap().settings()["sources"]["in"]["key"], "host");
}
