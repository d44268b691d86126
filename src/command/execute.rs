//! Running a checked pipeline as a process: signals, the console and the exit status.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use deciban::{Checked, Control, Error, Problems};
use deciban_core::problem::suggest;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;

use super::console::Console;
use super::flags::Spelling;
use super::log::{self, Level};
use super::{INTERRUPTED, SOME_REJECTED};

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
    /// How to write messages on standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: log::Format,
    /// Keep state in this folder, and go on from what it holds
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// With state, treat the end of the input as final: take an unterminated last line, and release what is held back
    #[arg(long = "final")]
    is_final: bool,
    /// Let this operator's state be set aside where an edit has changed its model or key
    #[arg(long, value_name = "NAME")]
    reset: Vec<String>,
}

impl RunOptions {
    /// Makes all later messages take the chosen format.
    pub fn start_log(&self) {
        self.log_format.choose();
    }

    /// Whether a state folder was named.
    pub fn names_state(&self) -> bool {
        self.state.is_some()
    }

    /// Passes on the options that concern state, unless they make no sense for `checked`.
    pub fn configure(&self, checked: &mut Checked) -> Result<(), Problems> {
        let (options, plan, mut problems) = (&mut checked.options, &checked.assembly.plan, Problems::default());
        options.state = self.state.clone().or(options.state.take());
        (options.is_final, options.reset) = (self.is_final, self.reset.clone());
        for (flag, is_given) in [("--final", self.is_final), ("--reset", !self.reset.is_empty())] {
            problems.require(!is_given || options.state.is_some(), flag, "this run keeps no state; add `--state DIR`");
        }
        let known: Vec<&str> = plan.keyed().iter().map(|keyed| plan.nodes()[keyed.node].name.as_str()).collect();
        for name in self.reset.iter().filter(|name| !known.contains(&name.as_str())) {
            let others = suggest(name, known.iter().copied());
            problems.add("--reset", format!("no operator with state is called `{name}`; {others}"));
        }
        problems.check()
    }

    /// Runs `checked` to its end.
    pub fn execute(&self, mut checked: Checked, spelling: Spelling) -> Result<ExitCode, Error> {
        // Each client takes a descriptor. If the limit stays low, the listener says so when it is reached.
        let _ = rlimit::increase_nofile_limit(OPEN_FILES);
        let (control, is_live, keeps_state) = (checked.control(), checked.is_live(), checked.options.state.is_some());
        handle_signals(&control, is_live)?;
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
            let outcome = match keeps_state {
                true => "the state is saved, and the next run goes on from here",
                false => "the results are partial, and files were not replaced",
            };
            log::line(Level::Info, &format!("interrupted before the end of the input: {outcome}"));
            return Ok(INTERRUPTED.into());
        }
        // A service manager would take any other status for a failure.
        let was_stopped = is_live && control.is_stopping();
        Ok(if report.total.rejected > 0 && !was_stopped { SOME_REJECTED.into() } else { ExitCode::SUCCESS })
    }
}

/// The first signal asks the run to stop, and a second ends the process. A hang-up reloads a live run.
pub fn handle_signals(control: &Control, is_live: bool) -> Result<(), Error> {
    register(control, is_live).map_err(|error| Error::Failed(format!("cannot handle signals: {error}")))
}

fn register(control: &Control, is_live: bool) -> std::io::Result<()> {
    // With a handler, a write past the file-size limit fails like any other, and names its file.
    flag::register(SIGXFSZ, Arc::default())?;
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
