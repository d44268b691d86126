//! `overrides = "file.csv"`: each row of the file becomes one override.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use deciban_core::batch::{Kind, Span};
use deciban_core::config::{self, Settings};
use deciban_core::field::{Found, find};
use deciban_core::limits::NODES;
use deciban_core::plan::Role;
use deciban_core::problem::{Problems, suggest};
use deciban_core::request::{Request, Wanted};
use deciban_runtime::{Cut, InputFormat, Setup};
use serde_json::Value;

use super::document::read_text;
use super::{Pipeline, nodes, peek, set, text_of, texts_of};
use crate::registry::named;
use crate::{Place, Shape};

/// Where an operator's overrides came from.
pub(super) struct OverridesFile {
    pub file: PathBuf,
    /// The line of each override.
    pub rows: Vec<Place>,
}

/// What a column of the file gives.
enum Column<'a> {
    /// The pattern of this key field.
    Pattern(&'a str),
    /// The setting at this path.
    Setting(Vec<&'a str>, Shape<'a>),
}

/// A row's cells, each as text and as the file's dialect reads it as a number; or why it has none.
type Cells = Result<Vec<(String, f64)>, String>;

impl Pipeline {
    /// Replaces each path of an overrides file in `settings` with the file's rows.
    pub(super) fn expand_overrides(
        &self,
        settings: &mut Settings,
        problems: &mut Problems,
    ) -> BTreeMap<String, OverridesFile> {
        let (mut files, mut lists) = (BTreeMap::new(), Vec::new());
        for (name, operator) in nodes(settings, Role::Operator) {
            let Some(path) = text_of(operator, "overrides") else { continue };
            let file = self.folder(Role::Operator, name, "overrides").join(path);
            let (mut file, mut own) = (OverridesFile { file, rows: Vec::new() }, Problems::default());
            let list = self.read_overrides(&mut file, operator, &key_of(settings, operator), &mut own);
            let list = list.unwrap_or_else(|message| {
                own.add("", message);
                Vec::new()
            });
            problems.adopt(&[Role::Operator.section(), name, "overrides"], own);
            lists.push((name.to_string(), list));
            files.insert(name.to_string(), file);
        }
        for (name, list) in lists {
            settings[Role::Operator.section()][name]["overrides"] = list.into();
        }
        files
    }

    fn read_overrides(
        &self,
        OverridesFile { file, rows }: &mut OverridesFile,
        operator: &Settings,
        key: &[&str],
        problems: &mut Problems,
    ) -> Result<Vec<Settings>, String> {
        let (text, name) = (read_text(file)?, file.display().to_string());
        let Some(kind) = text_of(operator, "type").and_then(|kind| self.registry.operator(kind)) else {
            return Ok(Vec::new());
        };
        let csv = named(self.registry.input_formats(), "csv").ok_or("the registry has no `csv` format")?;
        let csv = (csv.build)(&Settings::new(), &Setup { name: &name, folder: "".as_ref(), is_stored: false })
            .map_err(|it| it.to_string())?;
        let in_file = |message: String| format!("{name}: {message}");
        let header = peek::header(text.as_bytes(), csv.as_ref(), request(key)).map_err(in_file)?.unwrap_or_default();
        // The format makes up a name for a column that has none, as after a trailing comma.
        let is_unnamed = |name: &String| {
            name.strip_prefix("column_").is_some_and(|number| number.parse::<u32>().is_ok()) && !text.contains(name)
        };
        let header: Vec<String> = header.into_iter().filter(|name| !is_unnamed(name)).collect();
        let schema = (kind.schema)();
        let columns = columns(&header, key, &schema).map_err(in_file)?;

        let mut list = Vec::new();
        read_rows(&text, csv.as_ref(), &header, |line, row, cells| {
            let settings = cells.and_then(|cells| override_of(&columns, &cells, operator)).unwrap_or_else(|message| {
                problems.add(&list.len().to_string(), message);
                Settings::from_iter([("match".into(), Settings::new().into())])
            });
            list.push(settings);
            rows.push(Place::new(&name, line, row, 0..row.len()));
        })
        .map_err(in_file)?;
        Ok(list)
    }
}

/// The key fields of an operator: its own, or those of the nearest node before it that has some.
fn key_of<'a>(settings: &'a Settings, operator: &'a Settings) -> Vec<&'a str> {
    let input_of = |node: &&'a Settings| {
        let name = texts_of(node, "input").next()?.split('.').next()?;
        [Role::Source, Role::Operator].iter().find_map(|role| settings.get(role.section())?.get(name)?.as_object())
    };
    let owner = std::iter::successors(Some(operator), input_of).take(NODES).find(|node| node.contains_key("key"));
    owner.into_iter().flat_map(|node| texts_of(node, "key")).collect()
}

fn columns<'a>(header: &'a [String], key: &[&'a str], schema: &'a schemars::Schema) -> Result<Vec<Column<'a>>, String> {
    let settings: Vec<&str> = config::keys_of(schema).into_iter().chain(["labels"]).collect();
    let (mut columns, mut unknown) = (Vec::new(), Vec::new());
    for name in header {
        let mut path: Vec<&str> = name.trim().split('.').collect();
        match (find(name, key.iter().copied()), find(path[0], settings.iter().copied())) {
            (Found::At(index), _) => columns.push(Column::Pattern(key[index])),
            (_, Found::At(index)) => {
                path[0] = settings[index];
                let shape = path.iter().fold(Shape::of([schema]), |shape, part| shape.member(part));
                columns.push(Column::Setting(path, shape));
            }
            _ => {
                let known = suggest(name, key.iter().chain(&settings).copied());
                unknown.push(format!("the column `{name}` is neither a key field nor a setting; {known}"));
            }
        }
    }
    if !unknown.is_empty() {
        return Err(unknown.join("\n"));
    }
    match (columns.iter().any(|column| matches!(column, Column::Pattern(_))), key) {
        (true, _) => Ok(columns),
        (false, []) => Err("overrides apply to keys, and this operator has no `key`".into()),
        (false, _) => Err(format!("expected a column for a key field: {}", key.join(", "))),
    }
}

fn override_of(columns: &[Column<'_>], cells: &[(String, f64)], base: &Settings) -> Result<Settings, String> {
    let (mut patterns, mut row) = (Settings::new(), Settings::new());
    for (column, (text, number)) in columns.iter().zip(cells).filter(|(_, (text, _))| !text.trim().is_empty()) {
        match column {
            Column::Pattern(field) => drop(patterns.insert(field.to_string(), text.trim().into())),
            Column::Setting(path, shape) => {
                if let Some(inherited) = base.get(path[0]).filter(|_| path.len() > 1) {
                    row.entry(path[0]).or_insert_with(|| inherited.clone());
                }
                let has_decimal_comma = shape.allows_number() && text.contains(',') && number.is_finite();
                let value = if has_decimal_comma { Ok(Value::from(*number)) } else { shape.read(text.trim()) };
                let inserted = value.and_then(|value| set::insert(&mut row, path, value));
                inserted.map_err(|message| format!("`{}`: {message}", path.join(".")))?;
            }
        }
    }
    row.insert("match".into(), patterns.into());
    Ok(row)
}

/// Asks for each of `fields` as text, and then as a number.
fn request<S: AsRef<str>>(fields: &[S]) -> Arc<Request> {
    let wanted = |name: &S| [Kind::Text, Kind::Number].map(|kind| Wanted { field: name.as_ref().into(), kind });
    Arc::new(Request { fields: fields.iter().flat_map(wanted).collect(), ..Request::default() })
}

/// Shows `visit` the line, text and cells of each row.
fn read_rows(
    text: &str,
    csv: &dyn InputFormat,
    header: &[String],
    mut visit: impl FnMut(usize, &str, Cells),
) -> Result<(), String> {
    let line_ends: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
    let mut offset = 0;
    peek::scan(text.as_bytes(), csv.reader(request(header)).framer(false, &[])?.as_mut(), |cut, bytes| {
        let mut rows: Vec<(Span, Cells)> = Vec::new();
        if let Cut::Refuse(length, reason) = cut {
            rows.push((Span { start: 0, end: *length as u32 }, Err(reason.clone())));
        } else if let Cut::Records(_, decoder) = cut {
            let decoded = decoder.decode(bytes);
            for (row, span) in decoded.spans.iter().enumerate() {
                let cells = decoded.columns.chunks_exact(2).map(|pair| match pair[0].fault(row) {
                    Some(reason) => Err(reason.to_string()),
                    None => Ok((pair[0].text(row).unwrap_or_default().into(), pair[1].numbers()[row])),
                });
                rows.push((*span, cells.collect()));
            }
            rows.extend(decoded.refused.into_iter().map(|(span, reason)| (span, Err(reason))));
        }
        for (Span { start, end }, cells) in rows {
            let line = 1 + line_ends.partition_point(|&at| at < offset + start as usize);
            visit(line, &String::from_utf8_lossy(&bytes[start as usize..end as usize]), cells);
        }
        offset += bytes.len();
        true
    })
}
