//! A JSON Schema, put into words.

use serde_json::Value;

use super::document::{Block, Term};

/// Reads one schema, noting the named tables that its parameters refer to.
pub struct Reader<'a> {
    root: &'a Value,
    tables: Vec<&'a str>,
}

impl<'a> Reader<'a> {
    pub fn new(root: &'a Value) -> Self {
        Self { root, tables: Vec::new() }
    }

    /// The members of the table `schema`, other than a tag that tells it from its alternatives.
    pub fn members(&mut self, schema: &'a Value) -> Vec<Term> {
        let members = schema["properties"].as_object().into_iter().flatten();
        let term = |(name, member): (&String, &'a Value)| {
            let mut note = self.sorts(member).join(", or ");
            if list(&schema["required"]).iter().any(|required| required == name) {
                note += "; required";
            } else if let Some(default) = default(member) {
                note += &format!("; default `{default}`");
            }
            Term { name: name.clone(), note, meaning: meaning(member), parts: self.parts(member) }
        };
        members.filter(|(_, member)| member.get("const").is_none()).map(term).collect()
    }

    /// A section for each named table met so far, and for those that they refer to in turn.
    pub fn tables(mut self, level: usize) -> Vec<Vec<Block>> {
        let mut sections = Vec::new();
        while let Some(&name) = self.tables.get(sections.len()) {
            let table = &self.root["$defs"][name];
            let mut terms = self.members(table);
            // A table with members of its own lists the alternatives that it takes in by their tags alone.
            let is_brief = !terms.is_empty();
            for form in alternatives(table) {
                let mut members = form["properties"].as_object().into_iter().flatten();
                let Some(name) = members.find_map(|(tag, member)| Some(format!("{tag} = {}", member.get("const")?)))
                else {
                    terms.extend(self.members(form));
                    continue;
                };
                let parts = if is_brief { Vec::new() } else { self.members(form) };
                terms.push(Term { name, meaning: meaning(form), parts, ..Term::default() });
            }
            let mut section = vec![Block::Heading(level, format!("{name} table"))];
            section.extend(paragraphs(table).map(Block::Paragraph));
            section.push(Block::Terms(terms));
            sections.push(section);
        }
        sections
    }

    /// The name and schema of the definition that `schema` refers to.
    fn target(&self, schema: &'a Value) -> Option<(&'a str, &'a Value)> {
        let name = schema["$ref"].as_str()?.strip_prefix("#/$defs/")?;
        Some((name, &self.root["$defs"][name]))
    }

    /// Each sort of value that `schema` allows, in the words of a pipeline file.
    fn sorts(&mut self, schema: &'a Value) -> Vec<String> {
        if let Some((name, target)) = self.target(schema) {
            if !has_members(target) {
                return self.sorts(target);
            }
            if !self.tables.contains(&name) {
                self.tables.push(name);
            }
            return vec![format!("{name} table")];
        }
        let choices = schema.get("const").or(schema.get("enum")).map_or(&[][..], list);
        if !choices.is_empty() {
            return choices.iter().filter(|choice| !choice.is_null()).map(|choice| format!("`{choice}`")).collect();
        }
        let mut sorts: Vec<String> = alternatives(schema).flat_map(|form| self.sorts(form)).collect();
        for name in list(&schema["type"]).iter().filter_map(Value::as_str) {
            sorts.push(match (name, list(&schema["examples"]).iter().find(|example| example.is_string())) {
                ("null", _) => continue,
                ("string", Some(example)) => format!("text like `{example}`"),
                ("string", None) => "text".into(),
                ("integer", _) => "whole number".into(),
                ("boolean", _) => "true/false".into(),
                ("array", _) => self.collection("list", &schema["items"]),
                ("object", _) => self.collection("table", &schema["additionalProperties"]),
                (other, _) => other.into(),
            });
        }
        sorts.dedup();
        sorts
    }

    fn collection(&mut self, noun: &str, item: &'a Value) -> String {
        match self.sorts(item).as_slice() {
            [] => noun.into(),
            [only] => format!("{noun} of {only}"),
            several => format!("{noun} of ({})", several.join(" or ")),
        }
    }

    /// The choices of `schema` that have a meaning, and its members unless they have their own section.
    fn parts(&mut self, schema: &'a Value) -> Vec<Term> {
        if let Some((_, target)) = self.target(schema) {
            return if has_members(target) { Vec::new() } else { self.parts(target) };
        }
        let mut parts = self.members(schema);
        for form in alternatives(schema) {
            match form["const"].as_str().filter(|_| form.get("description").is_some()) {
                Some(name) => parts.push(Term { name: name.into(), meaning: meaning(form), ..Term::default() }),
                None => parts.extend(self.parts(form)),
            }
        }
        parts
    }
}

/// The paragraphs of a schema's description, each on one line.
pub fn paragraphs(schema: &Value) -> impl Iterator<Item = String> {
    let paragraphs = schema["description"].as_str().into_iter().flat_map(|text| text.split("\n\n"));
    paragraphs.map(|paragraph| paragraph.replace('\n', " "))
}

fn meaning(schema: &Value) -> String {
    paragraphs(schema).collect::<Vec<_>>().join(" ")
}

/// The default worth showing: not an empty one, nor one that the description gives already.
fn default(schema: &Value) -> Option<String> {
    let shown = schema.get("default")?.to_string();
    let is_empty = ["null", "[]", "{}"].contains(&shown.as_str());
    (!is_empty && !meaning(schema).contains("Default:")).then(|| shown.trim_end_matches(".0").into())
}

/// The items of a list, or a lone value as a list of one.
fn list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        _ => std::slice::from_ref(value),
    }
}

fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    list(&schema["oneOf"]).iter().chain(list(&schema["anyOf"]))
}

fn has_members(schema: &Value) -> bool {
    schema.get("properties").is_some() || alternatives(schema).all(has_members) && alternatives(schema).count() > 0
}
