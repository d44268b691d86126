//! Checking a pipeline: all its faults at once, or all that a run needs.

use std::path::PathBuf;

use deciban_core::compile::{Arrival, DEFAULT_SINK, compile};
use deciban_core::config::Settings;
use deciban_core::plan::Role;
use deciban_core::problem::Problems;
use deciban_runtime::Job;

use super::checked::Locator;
use super::connect::{End, SinkEnd, SourceEnd};
use super::{Checked, Pipeline, is_within, nodes};
use crate::Error;

impl Pipeline {
    /// Finds every fault that can be found without running, or readies the pipeline to run.
    ///
    /// It reads the environment, overrides files and the headers of CSV files afresh. It does not
    /// write, listen or connect.
    pub fn check(&self) -> Result<Checked, Error> {
        let mut problems = Problems::default();
        self.problems.iter().for_each(|problem| problems.push(problem.clone()));
        let mut settings = self.expanded(&mut problems);
        let mut later = Problems::default();
        let overrides = self.expand_overrides(&mut settings, &mut later);
        let inputs: Vec<_> = overrides.values().map(|it| it.file.clone()).collect();
        let job = self.job(&settings, &inputs, &mut later);

        // What could not be loaded is also wrong in ways that are no news.
        let unloaded: Vec<_> = problems.list().iter().map(|problem| problem.path.clone()).collect();
        let news = later.list().iter().filter(|problem| !is_within(&problem.path, &unloaded));
        let problems: Vec<_> = problems.list().iter().chain(news).cloned().collect();

        let locator = Locator { document: self.document.clone(), given: self.given.clone(), overrides };
        match job {
            Some(job) if problems.is_empty() => Ok(Checked { job, settings, locator }),
            _ => Err(locator.locate(&problems)),
        }
    }

    fn job(&self, settings: &Settings, other_inputs: &[PathBuf], problems: &mut Problems) -> Option<Job> {
        let stdout = Settings::from_iter([("type".into(), "stdout".into())]);
        let mut sinks: Vec<_> = nodes(settings, Role::Sink).collect();
        sinks.extend(sinks.is_empty().then_some((DEFAULT_SINK, &stdout)));
        let sources: Vec<SourceEnd> = nodes(settings, Role::Source).map(|it| self.source_end(it, problems)).collect();
        let sinks: Vec<SinkEnd> = sinks.into_iter().map(|it| self.sink_end(it, problems)).collect();
        self.refuse_overwrites(&sources, &sinks, other_inputs, problems);

        let arrival = |name: &str| sources.iter().find(|it| it.name == name).map_or(Arrival::Piped, End::arrival);
        let compiled = compile(settings, self.registry.operators(), &arrival);
        let plan = problems.note(&[], compiled.map_err(|problems| self.with_likely_times(&problems, &sources)))?;
        let mut job = Job::new(plan, Vec::new(), Vec::new());
        self.check_headers(job.plan.clone(), &sources, problems);

        // The plan keeps sources and sinks in the order written.
        job.sources = sources.into_iter().map(End::into_job).collect::<Option<_>>()?;
        job.sinks = sinks.into_iter().map(End::into_job).collect::<Option<_>>()?;
        Some(job)
    }
}
