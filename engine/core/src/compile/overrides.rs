//! An operator's `overrides`: the variants of its settings, and which keys get which.

use std::sync::Arc;

use schemars::Schema;
use serde_json::Value;

use super::Compiler;
use super::settings::scalar_text;
use crate::config::{self, Settings};
use crate::expr::{Expr, readings};
use crate::field::{Found, find};
use crate::keyed::Matcher;
use crate::problem::{Problem, Problems, suggest};

/// The settings of one operator for each group of keys: its own, then those of each override.
pub(super) struct Variants {
    pub settings: Vec<Settings>,
    pub matcher: Arc<Matcher>,
}

impl Variants {
    /// The path of `setting` in the place where `variant` got it from.
    pub fn setting(&self, variant: usize, setting: &str) -> String {
        let top = setting.split('.').next().unwrap_or_default();
        let is_inherited = variant == 0 || self.settings[variant].get(top) == self.settings[0].get(top);
        if is_inherited { setting.into() } else { format!("overrides.{}.{setting}", variant - 1) }
    }

    /// The problems of each variant in their places, with those that an override merely inherits left out.
    pub fn problems(&self, each: &[&Problems]) -> Problems {
        let mut all = Problems::default();
        for (variant, problems) in each.iter().enumerate() {
            for problem in problems.list().iter().filter(|problem| variant == 0 || !each[0].list().contains(problem)) {
                let parent = (variant > 0).then(|| ["overrides".to_string(), (variant - 1).to_string()]);
                let path = parent.into_iter().flatten().chain(problem.path.clone()).collect();
                all.push(Problem { path, message: problem.message.clone() });
            }
        }
        all
    }
}

impl Compiler<'_> {
    /// Merges each of `overrides` into the node's settings, of which `schema` declares its type's own.
    pub(super) fn variants(
        &mut self,
        node: usize,
        overrides: &[Settings],
        key: &[String],
        schema: &Schema,
    ) -> Variants {
        let mut base = self.graph.entries[node].settings.clone();
        base.shift_remove("overrides");
        let (mut settings, mut matcher) = (vec![base], Matcher::default());
        let known: Vec<&str> = config::keys_of(schema).into_iter().chain(["match", "labels"]).collect();
        for (index, row) in overrides.iter().enumerate() {
            let mut merged = settings[0].clone();
            for (name, value) in row {
                match (merged.get_mut(name), value) {
                    _ if !known.contains(&name.as_str()) => {
                        let message =
                            format!("an override cannot set `{name}`; {}", suggest(name, known.iter().copied()));
                        self.refuse(node, &format!("overrides.{index}.{name}"), message);
                    }
                    (Some(Value::Object(labels)), Value::Object(more)) if name == "labels" => {
                        labels.extend(more.clone())
                    }
                    _ => drop(merged.insert(name.clone(), value.clone())),
                }
            }
            match patterns(row, key) {
                Ok(patterns) => matcher.add(&patterns),
                Err(message) => self.refuse(node, &format!("overrides.{index}.match"), message),
            }
            settings.push(merged);
        }
        Variants { settings, matcher: Arc::new(matcher) }
    }

    /// One expression that gives each row the value of its key's variant.
    ///
    /// `wanted` says what each variant asks for; `compile` is called once for each distinct wish.
    pub(super) fn by_variant<W: std::hash::Hash + Eq>(
        &mut self,
        (variants, key): (&Variants, &[Expr]),
        wanted: impl Iterator<Item = W>,
        mut compile: impl FnMut(&mut Self, usize, &W) -> Expr,
    ) -> Expr {
        let (mut arm_of, mut arms, mut known) = (Vec::new(), Vec::<Expr>::new(), std::collections::HashMap::new());
        for (variant, wish) in wanted.enumerate() {
            arm_of.push(*known.entry(wish).or_insert_with_key(|wish| {
                let arm = compile(self, variant, wish);
                let kind = arms.first().unwrap_or(&arm).kind();
                arms.push(arm.cast(kind, "the override"));
                arms.len() - 1
            }));
        }
        readings::by_key(key, variants.matcher.clone(), arm_of.into(), arms)
    }
}

/// The patterns of an override, each after the index of its key field.
fn patterns(row: &Settings, key: &[String]) -> Result<Vec<(usize, String)>, String> {
    let example = "such as `match = { host = \"db-*\" }`";
    let table =
        row.get("match").and_then(Value::as_object).ok_or_else(|| format!("an override needs a table, {example}"))?;
    let pattern = |(field, pattern): (&String, &Value)| match find(field, key.iter().map(String::as_str)) {
        Found::At(index) => Ok((index, scalar_text(pattern).ok_or_else(|| format!("expected a pattern, {example}"))?)),
        _ => Err(format!("`{field}` is not one of the key fields; {}", suggest(field, key.iter().map(String::as_str)))),
    };
    table.iter().map(pattern).collect()
}
