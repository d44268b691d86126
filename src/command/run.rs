//! `deciban run`.

use super::Outcome;
use super::admin::AdminOptions;
use super::execute::RunOptions;
use super::flags::Spelling;
use super::load::PipelineFile;

/// The arguments of `deciban run`.
#[derive(clap::Args)]
#[command(
    after_help = "A live pipeline keeps state by default: in $STATE_DIRECTORY, else in NAME.state beside its file."
)]
pub struct Args {
    #[command(flatten)]
    file: PipelineFile,
    #[command(flatten)]
    options: RunOptions,
    /// Keep no state, even for a live pipeline
    #[arg(long, conflicts_with_all = ["state", "is_final", "reset"])]
    no_state: bool,
    #[command(flatten)]
    admin: AdminOptions,
}

/// Loads, checks and runs a pipeline file.
pub fn main(Args { file, options, no_state, admin }: Args) -> Outcome {
    options.start_log();
    let mut checked = file.load()?.check()?.reload_from(move || file.load());
    if checked.is_live() && !no_state && !options.settle_state() {
        checked = checked.default_state();
    }
    options.configure(&mut checked)?;
    admin.start(checked.control())?;
    Ok(options.execute(checked, Spelling::default())?)
}
