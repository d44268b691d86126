//! `deciban describe`: the manual, made from the registered types and their settings' doc comments.

mod catalogue;
mod document;
mod pages;
mod parameters;
mod schema;

use catalogue::Entry;
use deciban::{Problems, Registry};
use deciban_core::problem::suggest;

use super::{Outcome, print};

#[derive(clap::Args)]
pub struct Args {
    /// An operator, source, sink or format [default: list them all]
    #[arg(value_name = "TYPE")]
    name: Option<String>,
    /// Print the JSON Schema of the type's table or, with no type, of a pipeline file
    #[arg(long)]
    schema: bool,
    /// Print Markdown: with no type, the whole reference manual
    #[arg(long, conflicts_with = "schema")]
    markdown: bool,
}

pub fn main(args: Args) -> Outcome {
    let all = catalogue::entries(&Registry::default());
    let render = if args.markdown { document::markdown } else { document::text };
    print(&match args.name.map(|name| named(&all, &name)).transpose()? {
        None if args.schema => format!("{:#}\n", schema::of_pipeline(&all)),
        None if args.markdown => render(&pages::reference(&all)?),
        None => pages::list(&all),
        Some(chosen) if args.schema => format!("{:#}\n", schema::of_types(&chosen, &all)),
        Some(chosen) => render(&chosen.into_iter().map(pages::page).collect::<Result<Vec<_>, _>>()?.concat()),
    })
}

/// The types called `name`. A source and a sink may share one.
fn named<'a>(all: &'a [Entry], name: &str) -> Result<Vec<&'a Entry>, Problems> {
    let chosen: Vec<&Entry> = all.iter().filter(|entry| entry.about.name == name).collect();
    if chosen.is_empty() {
        let known: std::collections::BTreeSet<&str> = all.iter().map(|entry| entry.about.name).collect();
        return Err(Problems::of("", format!("there is no type `{name}`; {}", suggest(name, known))));
    }
    Ok(chosen)
}
