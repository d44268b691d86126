//! A pipeline that is ready to run.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use deciban_core::config::Settings;
use deciban_core::plan::Node;
use deciban_core::problem::Problem;
use deciban_runtime::{Assembly, Control, Observer, Options, Report};

use super::document::Document;
use super::overrides::OverridesFile;
use super::{Pipeline, Pipelines, is_within};
use crate::{Error, Fault};

/// A pipeline in which no fault was found. Nothing is opened until it runs.
pub struct Checked {
    /// The plan with its sources and sinks, for what the methods here do not cover.
    pub assembly: Assembly,
    /// How it will run, likewise.
    pub options: Options,
    pub(super) pipelines: Pipelines,
    pub(super) settings: Settings,
    pub(super) locator: Locator,
}

impl Checked {
    /// Sets the number of workers, which never shows in the output. Default: one for each core.
    pub fn threads(mut self, threads: usize) -> Self {
        self.options.threads = threads;
        self
    }

    /// Sets the most bytes read from a finite source at once, which never shows in the output.
    pub fn chunk_bytes(mut self, bytes: usize) -> Self {
        self.options.chunk_bytes = bytes;
        self
    }

    /// Tells `observer` of notices, rejected records and progress.
    pub fn observer(mut self, observer: Arc<dyn Observer>) -> Self {
        self.options.observer = observer;
        self
    }

    /// Keeps state in `folder`, so that the run continues the last one and outlasts a crash. Default: none.
    pub fn state(mut self, folder: impl Into<PathBuf>) -> Self {
        self.options.state = Some(folder.into());
        self
    }

    /// Sets where [`Control::reload`] gets the pipeline. Default: this one, with its overrides files read again.
    pub fn reload_from(mut self, load: impl Fn() -> Result<Pipeline, Error> + Send + 'static) -> Self {
        self.pipelines.reload = Some(Box::new(load));
        self
    }

    /// A handle that stops, reloads and watches the run from another thread.
    pub fn control(&self) -> Control {
        self.options.control.clone()
    }

    /// The sources, then the operators with each after its inputs, then the sinks.
    pub fn nodes(&self) -> &[Node] {
        self.assembly.plan.nodes()
    }

    /// Whether any source can go on for ever.
    pub fn is_live(&self) -> bool {
        self.assembly.plan.is_live()
    }

    /// The settings with variables and overrides files expanded. They may hold secrets.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Runs until every source has ended, or until stopped.
    pub fn run(self) -> Result<Report, Error> {
        deciban_runtime::run(self.assembly, &self.pipelines, self.options).map_err(|error| match error {
            deciban_runtime::Error::Pipeline(problems) => self.locator.locate(problems.list()),
            deciban_runtime::Error::Failed(message) => Error::Failed(message),
        })
    }
}

/// Knows where each setting was written.
pub(super) struct Locator {
    pub document: Option<Arc<Document>>,
    pub given: Vec<Vec<String>>,
    /// By operator.
    pub overrides: BTreeMap<String, OverridesFile>,
}

impl Locator {
    /// The problems with their places, in the order of their lines.
    pub fn locate(&self, problems: &[Problem]) -> Error {
        let finder = self.document.as_deref().map(Document::finder);
        let place = |path: &[String]| match path {
            [_, name, setting, row, ..] if setting == "overrides" && self.overrides.contains_key(name) => {
                self.overrides[name].rows.get(row.parse::<usize>().ok()?).cloned()
            }
            _ if is_within(path, &self.given) => None,
            _ => finder.as_ref()?(path),
        };
        let mut faults: Vec<_> =
            problems.iter().map(|it| Fault { problem: it.clone(), place: place(&it.path) }).collect();
        faults.sort_by_cached_key(|fault| fault.place.as_ref().map(|place| (place.file.clone(), place.line)));
        Error::Pipeline(faults)
    }
}
