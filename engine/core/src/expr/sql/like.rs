//! `LIKE` and `ILIKE`.

use super::lower::Lowering;
use super::mistake::{Mistake, Result};
use super::numbers::flag;
use super::program::{Args, Operand};
use super::texts;
use super::tree::Node;
use crate::batch::{Column, Kind};

/// The longest pattern. Matching may cost its length for each character of the text.
const PATTERN_BYTES: usize = 1024;

impl Lowering<'_> {
    pub(super) fn like(&mut self, args: &[Node], any_case: bool) -> Result<Operand> {
        let escape = args.get(2).map(|node| {
            let text = self.setting(node, "the escape character")?;
            text.parse::<char>().map_err(|_| Mistake::new(node.at, "expected one character after ESCAPE"))
        });
        let escape = escape.transpose()?;
        let operands = self.lower_all(&args[..2], &[Kind::Text])?;
        let Some(fixed) = operands[1].as_constant().and_then(|constant| constant.text(0)) else {
            return Ok(self.program.apply(Kind::Flag, operands, move |args| match_by_row(args, escape, any_case)));
        };
        let pattern = Pattern::new(fixed, escape, any_case).map_err(|why| Mistake::new(args[1].at, why))?;
        Ok(self.program.apply(Kind::Flag, operands, move |args| {
            let mut folded = String::new();
            texts::measure(args, |text| flag(pattern.matches(text, &mut folded)))
        }))
    }
}

fn match_by_row(args: &Args, escape: Option<char>, any_case: bool) -> Column {
    let (text, pattern) = (args.texts(0), args.texts(1));
    let (mut folded, mut faults) = (String::new(), Vec::new());
    let result = |row| {
        let pattern = Pattern::new(pattern(row)?, escape, any_case).map_err(|why| faults.push((row, why))).ok()?;
        Some(flag(pattern.matches(text(row)?, &mut folded)))
    };
    let flags: Vec<f64> = (0..args.rows()).map(result).map(|flag| flag.unwrap_or(f64::NAN)).collect();
    Column::from(flags).with_faults(faults)
}

/// What lies between two `%`: texts, with one character of any kind between each and the next.
struct Piece(Vec<String>);

struct Pattern {
    pieces: Vec<Piece>,
    any_case: bool,
}

/// One character for one, so that `_` counts the same with and without case.
fn fold(ch: char) -> char {
    if ch == 'ς' { 'σ' } else { ch.to_lowercase().next().unwrap_or(ch) }
}

impl Pattern {
    fn new(pattern: &str, escape: Option<char>, any_case: bool) -> std::result::Result<Self, String> {
        if pattern.len() > PATTERN_BYTES {
            return Err(format!("a LIKE pattern is longer than the limit of {PATTERN_BYTES} bytes"));
        }
        let (mut pieces, mut runs, mut run) = (Vec::new(), Vec::new(), String::new());
        let mut chars = pattern.chars();
        while let Some(mut ch) = chars.next() {
            if Some(ch) == escape {
                ch = chars.next().ok_or("a LIKE pattern ends with its escape character")?;
            } else if ch == '_' || ch == '%' {
                runs.push(std::mem::take(&mut run));
                if ch == '%' {
                    pieces.push(Piece(std::mem::take(&mut runs)));
                }
                continue;
            }
            run.push(if any_case { fold(ch) } else { ch });
        }
        runs.push(run);
        pieces.push(Piece(runs));
        Ok(Self { pieces, any_case })
    }

    /// Each piece has a fixed length, so its first match is the best and nothing is tried again.
    fn matches(&self, text: &str, folded: &mut String) -> bool {
        let mut text = text;
        if self.any_case {
            folded.clear();
            if text.is_ascii() {
                folded.push_str(text);
                folded.make_ascii_lowercase();
            } else {
                folded.extend(text.chars().map(fold));
            }
            text = folded;
        }
        match &self.pieces[..] {
            [first, middle @ .., last] => (first.strip_start(text).and_then(|rest| last.strip_end(rest)))
                .and_then(|rest| middle.iter().try_fold(rest, |rest, piece| piece.skip_past(rest)))
                .is_some(),
            whole => whole.iter().all(|piece| piece.strip_start(text) == Some("")),
        }
    }
}

impl Piece {
    fn strip_start<'a>(&self, text: &'a str) -> Option<&'a str> {
        let rest = text.strip_prefix(&self.0[0])?;
        self.0[1..].iter().try_fold(rest, |rest, run| rest.strip_prefix(|_| true)?.strip_prefix(run))
    }

    fn strip_end<'a>(&self, text: &'a str) -> Option<&'a str> {
        let rest = self.0[1..].iter().rev().try_fold(text, |rest, run| rest.strip_suffix(run)?.strip_suffix(|_| true));
        rest?.strip_suffix(&self.0[0])
    }

    /// What follows the first match in `text`.
    fn skip_past<'a>(&self, mut text: &'a str) -> Option<&'a str> {
        loop {
            text = &text[memchr::memmem::find(text.as_bytes(), self.0[0].as_bytes())?..];
            if let Some(rest) = self.strip_start(text) {
                return Some(rest);
            }
            text = text.strip_prefix(|_| true)?;
        }
    }
}
