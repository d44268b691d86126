//! Each pipeline under `examples/`, killed again and again.
//!
//! Its sinks become files. A live source reads the folder's file of the same name instead, as
//! `readings` does `readings.jsonl`.

use std::fs;
use std::path::Path;

use toml::{Table, Value};

use crate::feeders::Nothing;
use crate::harness::Folder;
use crate::kills::{Doom, RUN, live};
use crate::workload::assert_same_text;

/// A copy of `example` with files at both ends, and the files that it will write.
fn offline_copy(example: &Path) -> (Folder, Vec<String>) {
    let (folder, files) = (Folder::with(&[]), example.read_dir().unwrap().map(|entry| entry.unwrap().path()));
    let names: Vec<String> =
        files.filter(|it| it.is_file()).map(|it| it.file_name().unwrap().display().to_string()).collect();
    names.iter().for_each(|name| folder.write(name, fs::read(example.join(name)).unwrap()));

    let mut pipeline: Table = folder.read("pipeline.toml").parse().unwrap();
    let as_file = |node: &mut Value, path: &str, kept: &[&str]| {
        let node = node.as_table_mut().unwrap();
        node.retain(|setting, _| kept.contains(&setting));
        node.extend([("type".into(), "file".into()), ("path".into(), path.into())]);
    };
    for (name, source) in pipeline["sources"].as_table_mut().unwrap() {
        source.as_table_mut().unwrap().remove("follow");
        if source["type"].as_str() != Some("file") {
            let input = names.iter().find(|file| file.starts_with(&format!("{name}.")));
            let input = input.unwrap_or_else(|| panic!("{} has no file for its source {name}", example.display()));
            as_file(source, input, &["time", "time_format", "time_unit", "key", "format", "lateness", "dedupe"]);
            // A recording holds the time at which its source stamped each event.
            if folder.read(input).contains("\"time\":") {
                source.as_table_mut().unwrap().entry("time").or_insert("time".into());
            }
        }
    }
    let mut outputs = Vec::new();
    for (name, sink) in pipeline["sinks"].as_table_mut().unwrap() {
        outputs.push(format!("disk/{name}.jsonl"));
        as_file(sink, outputs.last().unwrap(), &["input", "select"]);
    }
    folder.write("pipeline.toml", pipeline.to_string());
    (folder, outputs)
}

#[test]
fn every_example_recovers() {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").read_dir().unwrap();
    let examples: Vec<_> =
        examples.map(|it| it.unwrap().path()).filter(|it| it.join("pipeline.toml").exists()).collect();
    assert!(!examples.is_empty());
    for example in examples {
        let ((plain, outputs), (killed, _)) = (offline_copy(&example), offline_copy(&example));
        let status = plain.run("run pipeline.toml").status;
        assert!(matches!(status, Some(0 | 3)), "{} ended with {status:?}", example.display());

        // Each life gets a little further than the last.
        let life = |call| live(&killed, killed.command(RUN), &mut Nothing, Doom::AtCall(call), &mut crate::seeded());
        let lives: Vec<_> = (4..).step_by(4).map(life).take_while(|outcome| outcome.status.is_none()).collect();
        assert!(lives.iter().any(|outcome| outcome.stderr.contains("replaying")), "{}", example.display());
        outputs.iter().for_each(|name| assert_same_text(name, &killed.read(name), &plain.read(name)));
    }
}
