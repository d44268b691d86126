//! `deciban run`.

use std::path::PathBuf;

use super::Outcome;
use super::execute::RunOptions;
use super::flags::Spelling;
use super::load::PipelineFile;

/// The arguments of `deciban run`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    file: PipelineFile,
    #[command(flatten)]
    options: RunOptions,
    /// Keep state in this folder [default for a live pipeline: $STATE_DIRECTORY, else NAME.state beside its file]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Keep no state, even for a live pipeline
    #[arg(long, conflicts_with_all = ["state", "is_final", "reset"])]
    no_state: bool,
    /// Treat the end of the input as final: take an unterminated last line, and release what `lateness` holds
    #[arg(long = "final")]
    is_final: bool,
    /// Let this operator's state be set aside where an edit has changed its model or key
    #[arg(long, value_name = "NAME")]
    reset: Vec<String>,
}

/// Loads, checks and runs a pipeline file.
pub fn main(args: Args) -> Outcome {
    let Args { file, options, state, no_state, is_final, reset } = args;
    let pipeline = file.load()?;
    let mut checked = pipeline.check()?.reload_from(move || file.load());
    checked.options.state = state.or_else(|| pipeline.default_state().filter(|_| checked.is_live() && !no_state));
    (checked.options.is_final, checked.options.reset) = (is_final, reset);
    Ok(options.execute(checked, Spelling::default())?)
}
