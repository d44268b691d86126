//! `run`, `check` and `apply`.

mod apply;
mod check;
mod gate;
mod overrides;
mod overwrite;
mod plan;
mod run;

use crate::harness::Folder;

const READINGS: &str = "ts,host,ms\n\
    2026-03-01T09:00:00Z,007,10\n2026-03-01T09:01:00Z,7,20\n2026-03-01T09:02:00Z,007,30\n2026-03-01T09:03:00Z,7,60\n";

/// Further lines set more of the operator.
const PIPELINE: &str = r#"[sources.in]
type = "file"
path = "in.csv"
key = "host"

[operators.stats]
type = "moments"
input = "in"
value = "ms"
"#;

/// A folder with `in.csv` and `p.toml`, which ends with `more`.
fn folder(more: &str) -> Folder {
    Folder::with(&[("in.csv", READINGS), ("p.toml", &format!("{PIPELINE}{more}"))])
}

fn file_sink(name: &str, path: &str) -> String {
    format!("[sinks.{name}]\ntype = 'file'\ninput = 'stats.summary'\npath = '{path}'\n")
}
