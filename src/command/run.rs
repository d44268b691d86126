//! `deciban run`.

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
}

/// Loads, checks and runs a pipeline file.
pub fn main(args: Args) -> Outcome {
    let checked = args.file.load()?.check()?;
    Ok(args.options.execute(checked, Spelling::default())?)
}
