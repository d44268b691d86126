//! The subcommands, a file each, and what they share.

pub mod apply;
pub mod check;
mod console;
pub mod describe;
mod execute;
mod flags;
mod load;
pub mod run;
pub mod simulate;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use deciban::{Error, Problems};

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;
const SOME_REJECTED: u8 = 3;
const INTERRUPTED: u8 = 130;

/// How a subcommand ended. [`Problems`] and [`Error::Pipeline`] are wrong usage, and other errors failures.
pub type Outcome = anyhow::Result<ExitCode>;

/// Tells the user of `error`, and gives the exit status.
pub fn fail(error: &anyhow::Error) -> ExitCode {
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    if let Some(faults @ Error::Pipeline(_)) = error.downcast_ref() {
        tell(&faults.to_string());
    } else if let Some(problems) = error.downcast_ref::<Problems>() {
        problems.list().iter().for_each(|problem| tell(&console::printable(&format!("error: {problem}"))));
    } else {
        tell(&console::printable(&format!("error: {error:#}")));
        return FAILED.into();
    }
    WRONG_USAGE.into()
}

/// Writes a result to standard output.
pub fn print(text: &str) -> Outcome {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush())?;
    Ok(ExitCode::SUCCESS)
}

/// Writes a line to standard error, in one piece. If that is closed, there is nobody to tell.
pub fn tell(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
