//! Asking about one of a pipeline's operators, without running the pipeline.

use deciban_core::compile::{Arrival, compile};
use deciban_core::config::{self, Settings};
use deciban_core::operator::OperatorType;
use deciban_core::plan::{Plan, Role};
use deciban_core::problem::{Problem, Problems, suggest};
use deciban_core::study::{Findings, Prediction, Question};
use schemars::Schema;
use serde::Serialize;
use serde_json::Value;

use super::checked::Locator;
use super::{Pipeline, nodes, text_of};
use crate::Error;

impl Pipeline {
    /// The type of the operator called `name`.
    pub fn operator_type(&self, name: &str) -> Result<&OperatorType, Error> {
        let operators = || nodes(&self.settings, Role::Operator);
        let Some((_, settings)) = operators().find(|(known, _)| *known == name) else {
            let others = suggest(name, operators().map(|(known, _)| known));
            return Err(Error::of(format!("the pipeline has no operator called `{name}`; {others}"), None));
        };
        let type_name = text_of(settings, "type").unwrap_or_default();
        self.registry.operator(type_name).ok_or_else(|| {
            let others = suggest(type_name, self.registry.operators().iter().map(|it| it.about.name));
            Error::of(format!("the `type` of `{name}` is no known operator; {others}"), None)
        })
    }

    /// How [`Pipeline::plan`] predicts the operator called `name`, and with what options.
    pub fn prediction(&self, name: &str) -> Result<Prediction, Error> {
        let kind = self.operator_type(name)?;
        kind.plan.ok_or_else(|| {
            let able = self.registry.operators().iter().filter(|it| it.plan.is_some()).map(|it| it.about.name);
            let (type_name, able) = (kind.about.name, able.collect::<Vec<_>>().join(", "));
            Error::of(format!("`{name}` is of type `{type_name}`, which has no plan; these have one: {able}"), None)
        })
    }

    /// Predicts what the operator called `name` will do, by running it on simulated data.
    ///
    /// `options` is a table of what `deciban plan` takes as flags. No input is read, so none need exist
    /// yet. The operator's own settings count, and not those of its `overrides`.
    pub fn plan(&self, name: &str, options: impl Serialize) -> Result<Findings, Error> {
        let prediction = self.prediction(name)?;
        let options = options_of(options)?;
        let mut problems = Problems::default();
        self.problems.iter().for_each(|problem| problems.push(problem.clone()));
        // A variable that only a source or sink needs may well be unset.
        let mut of_all = Problems::default();
        let mut settings = self.expanded(&mut of_all);
        let of_operators = of_all.list().iter().filter(|problem| problem.path[0] == Role::Operator.section());
        of_operators.for_each(|problem| problems.push(problem.clone()));
        let locator = Locator { overrides: self.expand_overrides(&mut settings, &mut problems) };

        let schema = (prediction.options)();
        config::refuse_unknown(&options, &[&schema], &mut problems);
        let has_time = self.has_time(&settings, name);
        let own = nodes(&settings, Role::Operator).find(|(known, _)| *known == name).map(|(_, own)| own);
        if let (Some(has_time), Some(own), []) = (problems.note(&[], has_time), own, problems.list()) {
            let refused = match (prediction.run)(&Question { settings: own, options: &options, has_time }) {
                Ok(findings) => return Ok(findings),
                Err(refused) => refused,
            };
            problems = placed(&refused, &schema, name);
        }
        Err(locator.locate(self, &settings, problems.list()))
    }

    /// Whether the events that reach the node `name` have a time.
    fn has_time(&self, settings: &Settings, name: &str) -> Result<bool, Problems> {
        let sources = nodes(settings, Role::Source).map(|it| self.source_end(it, &mut Problems::default()));
        let sources: Vec<_> = sources.collect();
        let arrival = |name: &str| sources.iter().find(|it| it.name == name).map_or(Arrival::Piped, |it| it.arrival());
        let plan = compile(settings, self.registry.operators(), &arrival)?;
        let is_timed = |source: usize| plan.sources()[source].is_live || sources[source].settings.contains_key("time");
        let node = plan.nodes().iter().position(|node| node.name == name);
        Ok(sources_of(&plan, node).into_iter().all(is_timed))
    }
}

/// The options of a study, as a table.
pub(super) fn options_of(options: impl Serialize) -> Result<Settings, Error> {
    match serde_json::to_value(options) {
        Ok(Value::Object(options)) => Ok(options),
        _ => Err(Error::of("the options must be a table".into(), None)),
    }
}

/// What a study refused, under the operator `name` unless it concerns one of the `options`.
pub(super) fn placed(refused: &Problems, options: &Schema, name: &str) -> Problems {
    let mut problems = Problems::default();
    for Problem { mut path, message } in refused.list().iter().cloned() {
        if path.first().is_some_and(|first| !config::keys_of(options).contains(&first.as_str())) {
            path.splice(0..0, [Role::Operator.section().into(), name.into()]);
        }
        problems.push(Problem { path, message });
    }
    problems
}

/// The sources upstream of `node`, or of the `rejected` port.
fn sources_of(plan: &Plan, node: Option<usize>) -> Vec<usize> {
    // Each node comes after its inputs.
    let mut is_upstream: Vec<bool> = (0..plan.nodes().len()).map(|index| Some(index) == node).collect();
    for (index, node) in plan.nodes().iter().enumerate().rev() {
        for (input, _) in node.inputs.iter().filter(|_| is_upstream[index]).collect::<Vec<_>>() {
            is_upstream[input.map_or(0..plan.sources().len(), |input| input..input + 1)].fill(true);
        }
    }
    (0..plan.sources().len()).filter(|&source| is_upstream[source]).collect()
}
