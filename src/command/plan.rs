//! `deciban plan`: what an operator will do, from simulated data.

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches};
use deciban::{Pipeline, Problems, Registry};

use super::findings::Style;
use super::flags::{self, Flag};
use super::load::PipelineFile;
use super::{Outcome, print};

const USAGE: &str = "deciban plan PIPELINE OPERATOR [OPTIONS]";

/// The arguments of `deciban plan`, which can be parsed only once the operator's type is known.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

/// The arguments that every type of operator takes.
#[derive(clap::Parser)]
#[command(no_binary_name = true, bin_name = "deciban plan", override_usage = USAGE, about = None)]
struct Common {
    #[command(flatten)]
    file: PipelineFile,
    /// The name of one of its operators
    operator: String,
    #[command(flatten)]
    style: Style,
}

/// Predicts an operator's behaviour, and prints the findings.
pub fn main(Args { words }: Args) -> Outcome {
    let is_name = |word: &OsString| !word.to_string_lossy().starts_with('-');
    let prediction = match &words[..] {
        [file, name, ..] if is_name(file) && is_name(name) => {
            Pipeline::from_file(file)?.prediction(&name.to_string_lossy())?
        }
        _ if words.iter().any(|word| word == "-h" || word == "--help") => return print(&help()),
        _ => return Err(Problems::of("", format!("expected `{USAGE}`")).into()),
    };
    let schemas = flags::study_schemas((prediction.options)());
    let flags = flags::flags(&schemas, &["help", "json", "set"]);
    let matches = Common::command().args(flags.iter().map(Flag::arg)).get_matches_from(&words);
    let Common { file, operator, style } = Common::from_arg_matches(&matches)?;
    let findings = file.load()?.plan(&operator, flags::study_options(&flags, &matches)?);
    style.print(&findings.map_err(|error| flags::in_study_flags(error, &flags))?, Some(&operator))
}

fn help() -> String {
    let registry = Registry::default();
    let able: Vec<_> = registry.operators().iter().filter(|it| it.plan.is_some()).map(|it| it.about.name).collect();
    format!(
        "Predict what an operator will decide, and how soon, by running it on simulated data\n\n\
         Usage: {USAGE}\n\nTypes of operator: {}\n\n`deciban plan PIPELINE OPERATOR --help` lists an operator's options.\n",
        able.join(", ")
    )
}
