//! What `deciban fit` and `deciban plan` share: their flags depend on the operator that they name.

use std::ffi::OsString;

use deciban::{OperatorType, Pipeline, Problems, Registry};

use super::{Outcome, print};

/// The arguments of a study, which can be parsed only once the operator's type is known.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    pub(super) words: Vec<OsString>,
}

/// A subcommand that asks about one operator of a pipeline.
pub(super) struct Study {
    pub about: &'static str,
    pub name: &'static str,
    pub usage: &'static str,
    pub suits: fn(&OperatorType) -> bool,
}

impl Study {
    /// The pipeline and the operator that `words` begin with, or `None` if they only ask for help.
    pub fn subject(&self, words: &[OsString]) -> anyhow::Result<Option<(Pipeline, String)>> {
        let is_name = |word: &OsString| !word.to_string_lossy().starts_with('-');
        match words {
            [file, name, ..] if is_name(file) && is_name(name) => {
                Ok(Some((Pipeline::from_file(file)?, name.to_string_lossy().into())))
            }
            _ if words.iter().any(|word| word == "-h" || word == "--help") => Ok(None),
            _ => Err(Problems::of("", format!("expected `{}`", self.usage)).into()),
        }
    }

    pub fn help(&self) -> Outcome {
        let (Self { about, name, usage, suits }, registry) = (self, Registry::default());
        let able: Vec<_> = registry.operators().iter().filter(|it| suits(it)).map(|it| it.about.name).collect();
        let more = format!("`deciban {name} PIPELINE OPERATOR --help` lists an operator's options.");
        print(&format!("{about}\n\nUsage: {usage}\n\nTypes of operator: {}\n\n{more}\n", able.join(", ")))
    }
}
