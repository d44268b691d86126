//! The program that one would write in an afternoon: `BufReader`, serde, `HashMap`, nalgebra, one thread.

mod estimators;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};

use anyhow::{Result, bail};
use estimators::{Moments, Sprt, Track};

const USAGE: &str = "usage: plain moments|sprt|track FILE.jsonl";
const OUTLIER_NIS: f64 = 18.42;

#[derive(serde::Deserialize)]
struct Event<'a> {
    ts: i64,
    key: &'a str,
    value: f64,
    x: f64,
    y: f64,
    ok: u8,
}

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().collect();
    let [_, workload, path] = &args[..] else { bail!(USAGE) };
    let mut out = BufWriter::new(io::stdout().lock());
    match workload.as_str() {
        "moments" => moments(path, &mut out)?,
        "sprt" => sprt(path, &mut out)?,
        "track" => track(path, &mut out)?,
        _ => bail!(USAGE),
    }
    Ok(out.flush()?)
}

fn moments(path: &str, out: &mut impl Write) -> Result<()> {
    let mut keys: HashMap<String, Moments> = HashMap::new();
    for_each_event(path, |event| {
        match keys.get_mut(event.key) {
            Some(moments) => moments.update(event.value),
            None => keys.entry(event.key.into()).or_default().update(event.value),
        }
        Ok(())
    })?;
    for (key, moments) in keys {
        writeln!(out, "{key},{},{},{}", moments.count, moments.mean, moments.variance())?;
    }
    Ok(())
}

fn sprt(path: &str, out: &mut impl Write) -> Result<()> {
    let mut keys: HashMap<String, Sprt> = HashMap::new();
    for_each_event(path, |event| {
        let decision = match keys.get_mut(event.key) {
            Some(test) => test.update(event.ok != 0),
            None => keys.entry(event.key.into()).or_default().update(event.ok != 0),
        };
        decision.map_or(Ok(()), |decision| writeln!(out, r#"{},"decision":"{decision}"}}"#, opening(&event)))
    })
}

fn track(path: &str, out: &mut impl Write) -> Result<()> {
    let mut keys: HashMap<String, Track> = HashMap::new();
    for_each_event(path, |event| {
        let Some(track) = keys.get_mut(event.key) else {
            keys.insert(event.key.into(), Track::new(event.ts, event.x, event.y));
            return Ok(());
        };
        let nis = track.update(event.ts, event.x, event.y);
        if nis > OUTLIER_NIS {
            writeln!(out, r#"{},"decision":"outlier","nis":{nis}}}"#, opening(&event))?;
        }
        Ok(())
    })
}

/// The start of a decision record, shaped like deciban's so that one reader checks both.
fn opening(event: &Event) -> String {
    format!(r#"{{"time":{},"key":{{"key":"{}"}}"#, event.ts, event.key)
}

fn for_each_event(path: &str, mut handle: impl FnMut(Event) -> io::Result<()>) -> Result<()> {
    let mut input = BufReader::with_capacity(1 << 16, File::open(path)?);
    let mut line = String::new();
    while input.read_line(&mut line)? > 0 {
        handle(serde_json::from_str(&line)?)?;
        line.clear();
    }
    Ok(())
}
