//! Writing standard output.

use std::io::{self, IsTerminal, Write};

use deciban_core::config::About;
use deciban_core::problem::Problems;
use deciban_runtime::{Component, Run, Setup, Sink};
use schemars::JsonSchema;
use serde::Deserialize;

use super::failed;

/// Writes to standard output: by default a table on a terminal, and JSON Lines otherwise.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct StdoutConfig {}

/// The `stdout` sink.
#[derive(Debug)]
pub struct Stdout;

impl Component for Stdout {
    const ABOUT: About = About { name: "stdout", example: "" };
    type Config = StdoutConfig;

    fn build(_: StdoutConfig, _: &Setup<'_>) -> Result<Self, Problems> {
        Ok(Self)
    }
}

impl Sink for Stdout {
    fn default_format(&self) -> Option<&'static str> {
        io::stdout().is_terminal().then_some("table")
    }

    fn open(&mut self, _: &Run) -> io::Result<()> {
        Ok(())
    }

    fn write(&mut self, records: &[u8]) -> io::Result<()> {
        // The lock keeps two sinks' records apart, and whole lines bypass the line buffer.
        let mut out = io::stdout().lock();
        out.write_all(records).and_then(|()| out.flush()).map_err(|error| failed("cannot write to stdout", error))
    }
}
