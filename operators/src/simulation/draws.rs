//! Independent draws from a distribution.

use deciban_core::problem::Problems;
use indexmap::IndexSet;

use super::{Field, Generator, Process, Step};
use crate::distribution::{Density, Distribution, Domain};

/// A field whose readings are independent of one another.
#[derive(Clone, Debug)]
pub struct Draws {
    field: Field,
    before: Density,
    after: Option<Density>,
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
        let texts = is_text(dist).then(|| names.into_iter().collect());
        Ok(Self { field: Field { name: name.into(), texts }, before, after })
    }
}

impl Process for Draws {
    fn fields(&self) -> Vec<Field> {
        vec![self.field.clone()]
    }

    fn draw(&self, step: Step, _: &mut [f64], generator: &mut Generator, out: &mut Vec<f64>) {
        out.push(self.after.as_ref().filter(|_| step.is_changed).unwrap_or(&self.before).sample(generator));
    }
}
