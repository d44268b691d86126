//! Independent draws from a distribution.

use deciban_core::problem::Problems;
use indexmap::IndexSet;

use super::{Field, Generator, Process, Step};
use crate::distribution::{Density, Distribution, Domain};

/// A field whose readings are independent of one another.
#[derive(Clone, Debug)]
pub struct Draws {
    name: String,
    /// The texts that it may hold, unless it holds numbers.
    texts: Option<IndexSet<String>>,
    before: Density,
    after: Option<Density>,
    /// For the arms of an experiment that have their own.
    by_arm: Vec<Option<Density>>,
}

impl Draws {
    /// The field `name`, which follows `dist`, and `change_dist` from the change on.
    pub fn new(name: &str, dist: &Distribution, change_dist: Option<&Distribution>) -> Result<Self, Problems> {
        let (mut problems, mut names) = (Problems::default(), IndexSet::new());
        let before = problems.note(&["dist", name], dist.prepare(&mut names));
        let after = change_dist.and_then(|dist| problems.note(&["change_dist", name], dist.prepare(&mut names)));
        let is_text = |dist: &Distribution| dist.domain() == Domain::Names;
        if change_dist.is_some_and(|after| is_text(after) != is_text(dist)) {
            problems.adopt(&["change_dist", name], Problems::of("", "a field cannot change between text and numbers"));
        }
        let Some(before) = before.filter(|_| problems.list().is_empty()) else { return Err(problems) };
        Ok(Self { name: name.into(), texts: is_text(dist).then_some(names), before, after, by_arm: Vec::new() })
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// Gives the arm with this index a distribution of its own.
    pub(super) fn treat(&mut self, arm: usize, dist: &Distribution) -> Result<(), Problems> {
        if (dist.domain() == Domain::Names) != self.texts.is_some() {
            return Err(Problems::of("", "a field cannot hold text in one arm and numbers in another"));
        }
        let density = dist.prepare(self.texts.as_mut().unwrap_or(&mut IndexSet::new()))?;
        self.by_arm.resize(self.by_arm.len().max(arm + 1), None);
        self.by_arm[arm].replace(density).map_or(Ok(()), |_| Err(Problems::of("", "this is given twice")))
    }

    pub(super) fn density(&self, step: Step, arm: usize) -> &Density {
        let own = self.by_arm.get(arm).and_then(Option::as_ref);
        own.or(self.after.as_ref().filter(|_| step.is_changed)).unwrap_or(&self.before)
    }
}

impl Process for Draws {
    fn fields(&self) -> Vec<Field> {
        vec![Field { name: self.name.clone(), texts: self.texts.as_ref().map(|texts| texts.iter().cloned().collect()) }]
    }

    fn draw(&self, step: Step, _: &mut [f64], generator: &mut Generator, out: &mut Vec<f64>) {
        out.push(self.density(step, 0).sample(generator));
    }
}
