//! The input of `pipeline.toml`, and the files that it writes.

use std::fs;

use rand::RngExt;

use crate::Random;
use crate::harness::Folder;

const OUTPUTS: [&str; 4] = ["disk/events.csv", "disk/decisions.jsonl", "disk/summaries.csv", "disk/rejected.jsonl"];
const FIRST_SECOND: usize = 1_600_000_200 / 3600 * 3600 + 600;
const EVENTS_AN_HOUR: usize = 25;
/// Every so many lines, one is not a record. Those tell how far the input has been read.
const MILESTONE_EVERY: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Jsonl,
    Csv,
}

/// Lines with repeats, disorder, late events, bad values and bad records. The last is a milestone.
pub struct Workload {
    pub format: Format,
    pub lines: Vec<String>,
}

impl Workload {
    pub fn new(format: Format, milestones: usize, random: &mut Random) -> Self {
        let mut lines: Vec<String> = Vec::new();
        for n in 1..=milestones * MILESTONE_EVERY {
            let hours_behind = [0, 0, 0, 1][random.random_range(0..4)] + if n % 331 == 0 { 4 } else { 0 };
            let ts = FIRST_SECOND + 3600 * (n / EVENTS_AN_HOUR) - 3600 * hours_behind;
            let host = random.random_range(0..30) * random.random_range(0..30) / 20;
            let value = if n % 61 == 0 { "high".into() } else { format!("{:.2}", random.random_range(0.0..10.0)) };
            let note = "é".repeat(random.random_range(0..100));
            lines.push(match format {
                Format::Jsonl if n % MILESTONE_EVERY == 0 => format!("milestone-{n}-\n"),
                Format::Csv if n % MILESTONE_EVERY == 0 => format!("{n},milestone-{n}-,h0,1,\n"),
                _ if n % 23 == 0 && (n - 9) % MILESTONE_EVERY != 0 => lines[n - 10].clone(),
                Format::Jsonl => {
                    format!(
                        "{{\"n\":{n},\"ts\":{ts},\"host\":\"h{host}\",\"value\":\"{value}\",\"note\":\"{note}\"}}\n"
                    )
                }
                Format::Csv => format!("{n},{ts},h{host},{value},\"{note}, \"\"so\"\"\"\n"),
            });
        }
        Self { format, lines }
    }

    pub fn header(&self) -> &'static str {
        if self.format == Format::Csv { "n,ts,host,value,note\n" } else { "" }
    }

    /// A folder whose `pipeline.toml` has the settings of `transport` on its source.
    pub fn folder(&self, transport: &str) -> Folder {
        let format = format!("{:?}", self.format).to_lowercase();
        let pipeline = format!("{}format = \"{format}\"\n{transport}\n", include_str!("pipeline.toml"));
        Folder::with(&[("pipeline.toml", &pipeline)])
    }
}

/// Whether the output shows that the first milestone at or after line `number` has been read.
pub fn has_read(folder: &Folder, number: usize) -> bool {
    let milestone = format!("milestone-{}-", number.next_multiple_of(MILESTONE_EVERY));
    fs::read(folder.path(OUTPUTS[3])).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(&milestone))
}

/// Asserts that two runs wrote the same bytes.
#[track_caller]
pub fn assert_same_output(actual: &Folder, expected: &Folder) {
    OUTPUTS.iter().for_each(|name| assert_same_text(name, &actual.read(name), &expected.read(name)));
}

#[track_caller]
pub fn assert_same_text(name: &str, actual: &str, expected: &str) {
    assert!(!expected.is_empty(), "{name} is empty");
    let [actual, expected] = [actual, expected].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    for line in 0..actual.len().max(expected.len()) {
        assert_eq!(actual.get(line), expected.get(line), "{name}:{}", line + 1);
    }
}
