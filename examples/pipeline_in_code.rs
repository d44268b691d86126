//! Builds a pipeline in code, feeds it the program's own values, and takes its decisions.

use std::sync::mpsc;

use deciban::{Pipeline, Value, json};
use serde::Serialize;

#[derive(Serialize)]
struct Request {
    host: &'static str,
    failed: bool,
}

fn main() -> Result<(), deciban::Error> {
    // One host fails every fifth request, and the other never.
    let requests = (1..=500)
        .flat_map(|n| [Request { host: "web-1", failed: false }, Request { host: "web-2", failed: n % 5 == 0 }]);
    let test = json!({
        "type": "sprt",
        "input": "requests",
        "value": "failed",
        "h0": { "dist": "bernoulli", "p": 0.01 },
        "h1": { "dist": "bernoulli", "p": 0.1 },
        "alpha": 0.01,
        "beta": 0.01,
    });
    let (sender, decisions) = mpsc::channel();

    let report = Pipeline::new()
        .events("requests", json!({ "key": "host" }), requests)
        .operator("errors", test)
        .records("verdicts", json!({ "input": "errors.decisions" }), move |it: Value| drop(sender.send(it)))
        .run()?;

    let mut verdicts = Vec::new();
    for decision in decisions.try_iter() {
        println!("{}: {}", decision["key"]["host"], decision["message"]);
        verdicts.push(json!([decision["key"]["host"], decision["decision"]]));
    }
    assert_eq!(verdicts, [json!(["web-2", "accept_h1"]), json!(["web-1", "accept_h0"])]);
    assert_eq!(report.total.events, 1000);
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
