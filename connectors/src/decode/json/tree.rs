//! The careful method: the library parses a record, and fields are looked up in its outline.

use std::borrow::Cow;
use std::iter::successors;
use std::ops::Range;

use deciban_core::field::{Found, Part, find, path_of};
use deciban_core::limits::NESTING;
use jiter::{Jiter, JiterError, Peek};

use super::refusal::Flaw;
use super::value::cell_of;
use crate::decode::cell::{Cell, Form};
use crate::decode::chunk::BOM;

/// The index of a record's own node.
pub const ROOT: usize = 0;

/// A field's name, which means a member of just that name or else a path.
pub struct Name {
    pub text: String,
    /// Empty if it would say no more than `text`.
    pub path: Vec<Part>,
}

impl Name {
    pub fn new(text: &str) -> Self {
        Self { text: text.into(), path: Some(path_of(text)).filter(|path| path.len() > 1).unwrap_or_default() }
    }
}

/// One value in a record. Its descendants follow it.
pub struct Node<'a> {
    /// Its name, if it is a member of an object.
    pub name: Cow<'a, str>,
    /// Its bytes in the chunk.
    pub place: Range<usize>,
    /// The index of the first node after its descendants.
    pub after: usize,
}

/// The outline of one record of a chunk at a time.
pub struct Tree<'a> {
    pub chunk: &'a str,
    pub nodes: Vec<Node<'a>>,
}

impl<'a> Tree<'a> {
    pub fn new(chunk: &'a str) -> Self {
        Self { chunk, nodes: Vec::new() }
    }

    /// Outlines the object that fills `line`. A blank line has no nodes.
    pub fn parse(&mut self, mut line: Range<usize>) -> Result<(), Flaw> {
        self.nodes.clear();
        self.nodes.reserve(16);
        // Files that were joined bring their marks along.
        if self.chunk[line.clone()].starts_with(BOM) {
            line.start += BOM.len();
        }
        let mut parser = Jiter::new(&self.chunk.as_bytes()[line.clone()]).with_allow_inf_nan();
        match parser.peek() {
            Ok(Peek::Object) => self.add(&mut parser, line.start, "".into(), 0)?,
            Ok(_) => return Err(Flaw::NoObject),
            Err(_) => return Ok(()),
        }
        Ok(parser.finish()?)
    }

    /// Adds the next value of `parser`, whose input starts at `base` in the chunk.
    fn add(&mut self, parser: &mut Jiter<'a>, base: usize, name: Cow<'a, str>, depth: usize) -> Result<(), Flaw> {
        let (first, index) = (parser.peek()?, self.nodes.len());
        self.nodes.push(Node { name, place: base + parser.current_index()..0, after: 0 });
        match first {
            Peek::Object | Peek::Array if depth == NESTING => return Err(Flaw::TooDeep),
            Peek::Object => {
                let mut member = self.name(parser.known_object())?;
                while let Some(name) = member {
                    self.add(parser, base, name, depth + 1)?;
                    member = self.name(parser.next_key())?;
                }
            }
            Peek::Array => {
                let mut element = parser.known_array()?;
                while element.is_some() {
                    self.add(parser, base, "".into(), depth + 1)?;
                    element = parser.array_step()?;
                }
            }
            _ => parser.known_skip(first)?,
        }
        self.nodes[index].after = self.nodes.len();
        self.nodes[index].place.end = base + parser.current_index();
        Ok(())
    }

    /// Frees a member's name from the parser: it lies in the chunk, unless it had escapes.
    #[inline]
    fn name(&self, parsed: Result<Option<&str>, JiterError>) -> Result<Option<Cow<'a, str>>, JiterError> {
        Ok(parsed?.map(|name| {
            let start = name.as_ptr().addr().wrapping_sub(self.chunk.as_ptr().addr());
            self.chunk.get(start..start.wrapping_add(name.len())).map_or_else(|| name.to_owned().into(), Cow::from)
        }))
    }

    /// The JSON text of `node`.
    pub fn source(&self, node: usize) -> &'a [u8] {
        &self.chunk.as_bytes()[self.nodes[node].place.clone()]
    }

    pub fn is_object(&self, node: usize) -> bool {
        self.source(node).starts_with(b"{")
    }

    pub fn is_array(&self, node: usize) -> bool {
        self.source(node).starts_with(b"[")
    }

    /// The members or elements of `node`.
    pub fn children(&self, node: usize) -> impl Iterator<Item = usize> + Clone {
        let inside = move |child: usize| (child < self.nodes[node].after).then_some(child);
        successors(inside(node + 1), move |&child| inside(self.nodes[child].after))
    }

    /// The node that `name` means within `object`. `enter` is told of each value that was looked into.
    pub fn find(&self, object: usize, name: &Name, mut enter: impl FnMut(usize)) -> Found {
        let direct = self.member(object, &name.text);
        if direct != Found::Nowhere || name.path.is_empty() {
            return direct;
        }
        name.path.iter().fold(Found::At(object), |found, part| {
            let Found::At(node) = found else { return found };
            enter(node);
            match part {
                Part::Member(member) if self.is_object(node) => self.member(node, member),
                Part::Index(index) if self.is_array(node) => self.child(node, *index),
                _ => Found::Nowhere,
            }
        })
    }

    fn member(&self, object: usize, name: &str) -> Found {
        match find(name, self.children(object).map(|child| &*self.nodes[child].name)) {
            Found::At(index) => self.child(object, index),
            other => other,
        }
    }

    fn child(&self, node: usize, index: usize) -> Found {
        self.children(node).nth(index).map_or(Found::Nowhere, Found::At)
    }

    /// The cell for `name` within `object`.
    pub fn cell(&self, object: usize, name: &Name) -> Cell {
        match self.find(object, name, drop) {
            Found::At(node) => cell_of(self.chunk.as_bytes(), self.nodes[node].place.start, self.nodes[node].place.end),
            Found::Ambiguous => Cell::new(0, 0, Form::Ambiguous),
            Found::Nowhere => Cell::default(),
        }
    }

    /// Adds the paths of the values in `node`, whose own is `path`, leaving out the node `except`.
    ///
    /// They are for messages, so an array shows only its first element, and the list has a limit.
    pub fn list_paths(&self, node: usize, path: &str, except: Option<usize>, paths: &mut Vec<String>) {
        if Some(node) == except || paths.len() >= 1000 {
            return;
        }
        if self.nodes[node].after == node + 1 || path.len() > 200 {
            paths.extend((!path.is_empty()).then(|| path.into()));
        } else if self.is_array(node) {
            self.list_paths(node + 1, &format!("{path}[0]"), except, paths);
        } else {
            let dot = if path.is_empty() { "" } else { "." };
            for child in self.children(node) {
                self.list_paths(child, &format!("{path}{dot}{}", self.nodes[child].name), except, paths);
            }
        }
    }
}
