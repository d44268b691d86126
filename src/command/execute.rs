//! Running a checked pipeline as a process: signals, the console and the exit status.

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use deciban::{Checked, Control, Error};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

use super::console::Console;
use super::flags::Spelling;
use super::{INTERRUPTED, SOME_REJECTED, tell};

const MOST_THREADS: i64 = 1024;
const OPEN_FILES: u64 = 1 << 20;

/// How to run, whatever the pipeline.
#[derive(clap::Args)]
pub struct RunOptions {
    /// The number of workers, which never shows in the output [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MOST_THREADS))]
    threads: Option<u16>,
    /// Show no progress bar and no closing line
    #[arg(short, long)]
    quiet: bool,
}

impl RunOptions {
    /// Runs `checked` to its end.
    pub fn execute(&self, mut checked: Checked, spelling: Spelling) -> Result<ExitCode, Error> {
        // Each client takes a descriptor. If the limit stays low, the listener says so when it is reached.
        let _ = rlimit::increase_nofile_limit(OPEN_FILES);
        stop_on_signals(&checked.control(), checked.is_live())
            .map_err(|error| Error::Failed(format!("cannot handle signals: {error}")))?;
        if let Some(threads) = self.threads {
            checked = checked.threads(threads.into());
        }
        let console = Console::attach(&mut checked, self.quiet, spelling);
        let report = checked.run();
        console.hide_progress();
        let report = report?;
        if report.was_unread {
            return Ok(ExitCode::SUCCESS);
        }
        console.close(&report);
        if report.was_interrupted {
            tell("interrupted before the end of the input: the results are partial, and files were not replaced");
            return Ok(INTERRUPTED.into());
        }
        Ok(if report.total.rejected > 0 { SOME_REJECTED.into() } else { ExitCode::SUCCESS })
    }
}

/// The first signal asks the run to stop, and a second ends the process. A hang-up reloads a live run.
fn stop_on_signals(control: &Control, is_live: bool) -> std::io::Result<()> {
    let was_signalled = Arc::new(AtomicBool::new(false));
    let [stop, reload] = control.flags();
    if is_live {
        flag::register(SIGHUP, reload)?;
    }
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(signal, INTERRUPTED.into(), was_signalled.clone())?;
        flag::register(signal, was_signalled.clone())?;
        flag::register(signal, stop.clone())?;
    }
    Ok(())
}
