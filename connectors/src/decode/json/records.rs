//! Events that are the elements of an array within a record.

use deciban_core::field::Found;
use deciban_core::value::write_json_text;

use super::tree::{Name, ROOT, Tree};
use super::value::write_standard;
use crate::decode::cell::{Cell, Form, Table};
use crate::decode::columns::TextColumn;

/// How many times its own length a record may grow as its shared fields are copied to each event.
const GROWTH: usize = 100;

/// Adds a row to `table` and to `whole` for each element of the array `records`, and gives their number.
pub fn unpack(
    tree: &Tree<'_>,
    records: &Name,
    names: &[Name],
    table: &mut Table,
    whole: Option<&mut TextColumn>,
) -> Result<usize, String> {
    let array = find_array(tree, records)?;
    let shared_cells: Vec<Cell> = names.iter().map(|name| tree.cell(ROOT, name)).collect();
    let shared_members = if whole.is_some() { members_around(tree, array) } else { Vec::new() };

    let events = tree.children(array).count();
    let shared = shared_cells.iter().map(|cell| cell.len()).chain(shared_members.iter().map(|(_, json)| json.len()));
    if shared.sum::<usize>().saturating_mul(events) > GROWTH * tree.source(ROOT).len() {
        return Err(format!(
            "copying the fields around `{}` to each of its {events} events would pass the limit of {GROWTH} times \
             the record's length; send fewer events in a record",
            records.text
        ));
    }

    for element in tree.children(array) {
        let cells = names.iter().map(|name| tree.cell(element, name)).zip(&shared_cells);
        table.push_row(cells.map(|(own, &shared)| if own.form == Form::Absent { shared } else { own }));
    }
    if let Some(whole) = whole {
        tree.children(array).for_each(|element| whole.push(|out| write_event(tree, element, &shared_members, out)));
    }
    Ok(events)
}

/// The node of `records`, which must be an array of objects.
pub fn find_array(tree: &Tree<'_>, records: &Name) -> Result<usize, String> {
    let flaw = match tree.find(ROOT, records, drop) {
        Found::Nowhere => "is not in this record",
        Found::Ambiguous => "could mean more than one member of this record",
        Found::At(node) if !tree.is_array(node) => "is not an array",
        Found::At(node) if tree.children(node).all(|element| tree.is_object(element)) => return Ok(node),
        Found::At(_) => "has an element that is not an object",
    };
    Err(format!("`{}`, which `records` names as the array of events, {flaw}", records.text))
}

/// The name and JSON of each member of the record, without `array`.
fn members_around<'a>(tree: &'a Tree<'_>, array: usize) -> Vec<(&'a str, Vec<u8>)> {
    let member = |node: usize| {
        let mut json = Vec::new();
        write_child(tree, ROOT, node, array, &mut json);
        (&*tree.nodes[node].name, json)
    };
    tree.children(ROOT).filter(|&node| node != array).map(member).collect()
}

/// Writes `node` as a member or element of `parent`, leaving out its descendant `except`.
fn write_child(tree: &Tree<'_>, parent: usize, node: usize, except: usize, out: &mut Vec<u8>) {
    if tree.is_object(parent) {
        write_json_text(&tree.nodes[node].name, out);
        out.push(b':');
    }
    let source = tree.source(node);
    if !(node..tree.nodes[node].after).contains(&except) {
        return write_standard(source, out);
    }
    out.extend(source.first());
    for (index, child) in tree.children(node).filter(|&child| child != except).enumerate() {
        out.extend((index > 0).then_some(b','));
        write_child(tree, node, child, except, out);
    }
    out.extend(source.last());
}

/// Writes `element` as an object that starts with those of the `shared` members that it lacks.
fn write_event(tree: &Tree<'_>, element: usize, shared: &[(&str, Vec<u8>)], out: &mut Vec<u8>) {
    let mut own: Vec<&str> = tree.children(element).map(|member| &*tree.nodes[member].name).collect();
    own.sort_unstable();
    out.push(b'{');
    for (_, json) in shared.iter().filter(|(name, _)| own.binary_search(name).is_err()) {
        out.extend_from_slice(json);
        out.push(b',');
    }
    if own.is_empty() {
        out.pop_if(|last| *last == b',');
    }
    write_standard(&tree.source(element)[1..], out);
}
