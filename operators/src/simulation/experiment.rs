//! Units dealt at random among the arms of an experiment.

use deciban_core::problem::{Problems, quote, suggest};
use indexmap::{IndexMap, IndexSet};

use super::{Draws, Field, Generator, Process, Step};
use crate::distribution::{Density, Distribution};

/// Makes each event a new unit, with the fields `unit` and `arm`, and then those that may depend on the arm.
#[derive(Clone, Debug)]
pub struct Experiment {
    arms: IndexSet<String>,
    /// The arm of a unit, before the change and from it on.
    splits: [Density; 2],
    fields: Vec<Draws>,
}

impl Experiment {
    /// The arms have the weights `split`, and `change_split` from the change on.
    pub fn new(
        split: &[(String, f64)],
        change_split: Option<&[(String, f64)]>,
        fields: Vec<Draws>,
    ) -> Result<Self, Problems> {
        let mut arms = IndexSet::new();
        let mut prepare = |setting, weights: &[(String, f64)]| {
            let total: f64 = weights.iter().map(|(_, weight)| weight.abs()).sum();
            let p: IndexMap<_, _> = weights.iter().map(|(arm, weight)| (arm.clone(), weight / total)).collect();
            if p.len() < weights.len() {
                return Err(Problems::of(setting, "an arm is given twice"));
            }
            let prepared = Distribution::Categorical { p }.prepare(&mut arms);
            prepared.map_err(|_| Problems::of(setting, "the weights must be 0 or more, and not all 0"))
        };
        let splits = [prepare("split", split)?, prepare("change_split", change_split.unwrap_or(split))?];
        Ok(Self { arms, splits, fields })
    }

    /// Gives `field` the distribution `dist` in `arm`, both before the change and after.
    pub fn treat(&mut self, arm: &str, field: &str, dist: &Distribution) -> Result<(), Problems> {
        let Some(arm) = self.arms.get_index_of(arm) else {
            let known = suggest(arm, self.arms.iter().map(String::as_str));
            return Err(Problems::of("", format!("there is no arm {}; {known}", quote(arm))));
        };
        let Some(index) = self.fields.iter().position(|draws| draws.name() == field) else {
            let known = suggest(field, self.fields.iter().map(Draws::name));
            return Err(Problems::of("", format!("no distribution makes the field {}; {known}", quote(field))));
        };
        self.fields[index].treat(arm, dist)
    }
}

impl Process for Experiment {
    fn fields(&self) -> Vec<Field> {
        let own = [("unit", None), ("arm", Some(self.arms.iter().cloned().collect()))];
        let own = own.into_iter().map(|(name, texts)| Field { name: name.into(), texts });
        own.chain(self.fields.iter().flat_map(Draws::fields)).collect()
    }

    fn memory(&self) -> usize {
        1
    }

    fn draw(&self, step: Step, memory: &mut [f64], generator: &mut Generator, out: &mut Vec<f64>) {
        let arm = self.splits[usize::from(step.is_changed)].sample(generator);
        memory[0] += 1.0;
        out.extend([memory[0], arm]);
        out.extend(self.fields.iter().map(|draws| draws.density(step, arm as usize).sample(generator)));
    }
}
