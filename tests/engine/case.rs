//! A pipeline file and its inputs in a scratch folder.

use std::collections::BTreeMap;
use std::fs;

use deciban::{Checked, Error, Pipeline, Registry, Role};
use tempfile::TempDir;

/// What each sink wrote, by its name.
pub type Outputs = BTreeMap<String, String>;

pub struct Case {
    folder: TempDir,
    pub registry: Registry,
}

impl Case {
    pub fn new<'a>(pipeline: &'a str, files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let folder = TempDir::new().unwrap();
        for (name, text) in files.into_iter().chain([("pipeline.toml", pipeline)]) {
            fs::write(folder.path().join(name), text).unwrap();
        }
        Self { folder, registry: Registry::default() }
    }

    /// The source `in` over the CSV or JSON Lines `data`, then the tables in `rest`, then a CSV sink `out`.
    ///
    /// Each of `settings` is a line. Here and in `data`, ` | ` starts a new line.
    pub fn of(settings: &str, rest: &str, (ports, fields): (&str, &str), data: &str) -> Self {
        let file = if data.starts_with('{') { "in.jsonl" } else { "in.csv" };
        let source =
            if settings.contains("type =") { String::new() } else { format!("type = 'file'\npath = '{file}'") };
        let [ports, fields] = [ports, fields].map(|names| Vec::from_iter(names.split_whitespace()));
        let select = if fields.is_empty() { String::new() } else { format!("select = {fields:?}") };
        let sink = format!("type = 'file'\npath = 'out.csv'\ninput = {ports:?}\n{select}");
        let pipeline = format!("[sources.in]\n{source}\n{settings}\n{rest}\n[sinks.out]\n{sink}");
        Self::new(&lines(&pipeline), [(file, &*lines(data))])
    }

    pub fn with_file(self, name: &str, text: &str) -> Self {
        fs::write(self.folder.path().join(name), lines(text)).unwrap();
        self
    }

    pub fn check(&self) -> Result<Checked, Error> {
        Pipeline::from_file(self.folder.path().join("pipeline.toml"))?.registry(self.registry.clone()).check()
    }

    /// Runs it on the threaded runtime.
    pub fn run(&self, threads: usize, chunk_bytes: usize) -> Result<Outputs, String> {
        let checked = self.check().map_err(|error| error.to_string())?.threads(threads).chunk_bytes(chunk_bytes);
        let names = checked.nodes().iter().filter(|node| node.role == Role::Sink).map(|node| node.name.clone());
        let files: Vec<_> = names.zip(checked.assembly.sinks.iter().map(|it| it.transport.file().unwrap())).collect();
        checked.run().map_err(|error| error.to_string().trim_start_matches("error: ").to_string())?;
        Ok(files.into_iter().map(|(name, file)| (name, fs::read_to_string(file).unwrap())).collect())
    }

    /// Expects these rows below the header of `out`.
    #[track_caller]
    pub fn gives(&self, expected: &str) {
        assert_eq!(rows(&self.run(2, 1 << 16).unwrap()["out"]), expected);
    }

    /// Expects an error that holds each of `parts`.
    #[track_caller]
    pub fn fails(&self, parts: &[&str]) {
        let error = self.run(2, 1 << 16).unwrap_err();
        assert!(parts.iter().all(|part| error.contains(part)), "{error}");
    }
}

pub fn lines(text: &str) -> String {
    text.replace(" | ", "\n") + "\n"
}

/// The rows below a CSV header, on one line.
pub fn rows(csv: &str) -> String {
    csv.lines().skip(1).collect::<Vec<_>>().join(" | ")
}

/// The table of an operator that reads `input`.
pub fn operator(name: &str, kind: &str, input: &str, settings: &str) -> String {
    let input = Vec::from_iter(input.split_whitespace());
    format!("[operators.{name}]\ntype = '{kind}'\ninput = {input:?}\n{settings}\n")
}

/// `stats`, the moments of `x`.
pub fn stats(settings: &str) -> String {
    operator("stats", "moments", "in", &format!("value = 'x' | {settings}"))
}

/// `hot`, an alert while `x` is above 5.
pub fn hot(settings: &str) -> String {
    operator("hot", "threshold", "in", &format!("when = 'x > 5' | {settings}"))
}

/// `level`, a filter of `x`, to which time matters.
pub fn level() -> String {
    operator("level", "kalman", "in", "value = 'x' | measurement_sd = 1 | process_sd = 0 | process_per = '1s'")
}

/// The settings of a source with the key `k` and the time `t`.
pub const TIMED: &str = "key = 'k' | time = 't'";

/// Shows the first line at which a sink differs.
#[track_caller]
pub fn assert_same(got: &Result<Outputs, String>, expected: &Result<Outputs, String>, context: &str) {
    let (Ok(got), Ok(expected)) = (got, expected) else {
        return assert_eq!(got.as_ref().err(), expected.as_ref().err(), "{context}");
    };
    for (sink, expected) in expected {
        for (line, (got, expected)) in got[sink].lines().zip(expected.lines()).enumerate() {
            assert_eq!(got, expected, "line {} of {sink}: {context}", line + 1);
        }
        assert!(got[sink] == *expected, "the end of {sink}: {context}");
    }
}
