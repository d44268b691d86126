//! Every operation, and the table of those that are called by name.
//!
//! A new function is one row of [`FUNCTIONS`], and one of the table in `docs/expressions.md`.

use std::cmp::Ordering;
use std::f64::consts::PI;
use std::ops::RangeInclusive;

use jiff::civil::DateTime;
use sqlparser::tokenizer::Location;

use super::compare::Test;
use super::mistake::{Mistake, Result};
use super::numbers::{self, binary, unary};
use super::program::Args;
use super::tree::Node;
use super::{choice, texts, times};
use crate::batch::Kind::{Flag, Number, Text, Time};
use crate::batch::{Column, Kind};
use crate::problem::suggest;

#[derive(Clone, Copy)]
pub(super) enum Op {
    /// A kernel with the kinds of its arguments, of which the last repeats, and of its result.
    Plain(&'static [Kind], Kind, fn(&Args) -> Column),
    /// A part of a time, with an optional zone.
    Calendar(fn(DateTime) -> i16),
    Distance,
    InPolygon,
    Cast(Kind),
    /// Turns faults into plain nulls.
    Try,
    Add,
    Subtract,
    /// `||`.
    Join,
    Not,
    And,
    Or,
    Compare(Test),
    Between,
    In,
    Like {
        any_case: bool,
    },
    IsNull,
    Is(bool),
    /// `IS NOT DISTINCT FROM`.
    Same,
    /// Conditions and results in turn, then perhaps a result for all other rows.
    Case,
    /// A value, then as [`Op::Case`] with values to match in place of the conditions.
    Switch,
    Coalesce,
    NullIf,
    /// The argument that is this way from all others.
    Extreme(Ordering),
}

const fn math(kernel: fn(&Args) -> Column) -> Op {
    Op::Plain(&[Number], Number, kernel)
}

pub(super) const NEGATE: Op = math(|args| unary(args, |x| -x));
pub(super) const MULTIPLY: Op = math(|args| binary(args, |x, y| x * y));
pub(super) const DIVIDE: Op = math(|args| binary(args, |x, y| x / y));
pub(super) const REMAINDER: Op = math(|args| binary(args, numbers::remainder));
const POWER: Op = math(|args| binary(args, |x, y| if x.is_nan() || y.is_nan() { f64::NAN } else { libm::pow(x, y) }));
const ROUND: Op = math(numbers::round);
const CEIL: Op = math(|args| unary(args, f64::ceil));
const SUBSTR: Op = Op::Plain(&[Text, Number], Text, texts::substr);
const MANY: usize = usize::MAX;

/// Each function's name, number of arguments and operation.
const FUNCTIONS: &[(&str, RangeInclusive<usize>, Op)] = &[
    ("abs", 1..=1, math(|args| unary(args, f64::abs))),
    ("sign", 1..=1, math(|args| unary(args, |x| if x == 0.0 { x } else { x.signum() }))),
    ("floor", 1..=1, math(|args| unary(args, f64::floor))),
    ("ceil", 1..=1, CEIL),
    ("ceiling", 1..=1, CEIL),
    ("trunc", 1..=1, math(|args| unary(args, f64::trunc))),
    ("round", 1..=2, ROUND),
    ("mod", 2..=2, REMAINDER),
    ("sqrt", 1..=1, math(|args| unary(args, f64::sqrt))),
    ("cbrt", 1..=1, math(|args| unary(args, libm::cbrt))),
    ("pow", 2..=2, POWER),
    ("power", 2..=2, POWER),
    ("hypot", 2..=2, math(|args| binary(args, libm::hypot))),
    ("exp", 1..=1, math(|args| unary(args, libm::exp))),
    ("ln", 1..=1, math(|args| unary(args, libm::log))),
    ("log10", 1..=1, math(|args| unary(args, libm::log10))),
    ("log2", 1..=1, math(|args| unary(args, libm::log2))),
    ("pi", 0..=0, math(|_| vec![PI].into())),
    ("sin", 1..=1, math(|args| unary(args, libm::sin))),
    ("cos", 1..=1, math(|args| unary(args, libm::cos))),
    ("tan", 1..=1, math(|args| unary(args, libm::tan))),
    ("asin", 1..=1, math(|args| unary(args, libm::asin))),
    ("acos", 1..=1, math(|args| unary(args, libm::acos))),
    ("atan", 1..=1, math(|args| unary(args, libm::atan))),
    // Adding zero turns an input of -0 into 0, which this function alone could tell apart.
    ("atan2", 2..=2, math(|args| binary(args, |y, x| libm::atan2(y + 0.0, x + 0.0)))),
    ("sinh", 1..=1, math(|args| unary(args, libm::sinh))),
    ("cosh", 1..=1, math(|args| unary(args, libm::cosh))),
    ("tanh", 1..=1, math(|args| unary(args, libm::tanh))),
    ("degrees", 1..=1, math(|args| unary(args, |x| x * (180.0 / PI)))),
    ("radians", 1..=1, math(|args| unary(args, |x| x * (PI / 180.0)))),
    ("least", 1..=MANY, Op::Extreme(Ordering::Less)),
    ("greatest", 1..=MANY, Op::Extreme(Ordering::Greater)),
    ("coalesce", 1..=MANY, Op::Coalesce),
    ("nullif", 2..=2, Op::NullIf),
    ("if", 2..=3, Op::Case),
    ("lower", 1..=1, Op::Plain(&[Text], Text, |args| texts::edit(args, |text| text.to_lowercase().into()))),
    ("upper", 1..=1, Op::Plain(&[Text], Text, |args| texts::edit(args, |text| text.to_uppercase().into()))),
    ("trim", 1..=1, Op::Plain(&[Text], Text, |args| texts::edit(args, |text| text.trim().into()))),
    ("length", 1..=1, Op::Plain(&[Text], Number, texts::length)),
    ("substr", 2..=3, SUBSTR),
    ("substring", 2..=3, SUBSTR),
    ("starts_with", 2..=2, Op::Plain(&[Text], Flag, |args| texts::test(args, |text, part| text.starts_with(part)))),
    ("ends_with", 2..=2, Op::Plain(&[Text], Flag, |args| texts::test(args, |text, part| text.ends_with(part)))),
    ("contains", 2..=2, Op::Plain(&[Text], Flag, |args| texts::test(args, |text, part| text.contains(part)))),
    ("replace", 3..=3, Op::Plain(&[Text], Text, texts::replace)),
    ("concat", 1..=MANY, Op::Plain(&[Text], Text, |args| texts::concat(args, Some("")))),
    ("year", 1..=2, Op::Calendar(|time| time.year())),
    ("month", 1..=2, Op::Calendar(|time| time.month().into())),
    ("day", 1..=2, Op::Calendar(|time| time.day().into())),
    ("weekday", 1..=2, Op::Calendar(|time| time.weekday().to_monday_one_offset().into())),
    ("hour", 1..=2, Op::Calendar(|time| time.hour().into())),
    ("minute", 1..=2, Op::Calendar(|time| time.minute().into())),
    ("second", 1..=2, Op::Calendar(|time| time.second().into())),
    ("epoch", 1..=1, Op::Plain(&[Time], Number, times::epoch)),
    ("distance", 4..=4, Op::Distance),
    ("in_polygon", 3..=3, Op::InPolygon),
];

/// The function `name`, if it takes `count` arguments.
pub(super) fn find(name: &str, count: usize, at: Location) -> Result<Op> {
    let Some((name, counts, op)) = FUNCTIONS.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name)) else {
        let hint = match name.to_lowercase().as_str() {
            "log" => "write `ln`, `log10` or `log2`".into(),
            "min" | "max" => "write `least` or `greatest`".into(),
            _ => suggest(name, FUNCTIONS.iter().map(|(known, ..)| *known)),
        };
        return Err(Mistake::with_hint(at, format!("unknown function `{name}`"), hint));
    };
    let takes = match (*counts.start(), *counts.end()) {
        _ if counts.contains(&count) => return Ok(*op),
        (1, 1) => "1 argument".into(),
        (least, MANY) => format!("{least} or more arguments"),
        (least, most) if least == most => format!("{least} arguments"),
        (least, most) => format!("{least} or {most} arguments"),
    };
    Err(Mistake::new(at, format!("`{name}` takes {takes} but is given {count}")))
}

/// The cast to the type `name`.
pub(super) fn cast(name: &str, at: Location) -> Result<Op> {
    Ok(match name.to_lowercase().as_str() {
        "double" | "float" | "real" | "number" | "numeric" | "decimal" => Op::Cast(Number),
        "integer" | "int" | "bigint" => ROUND,
        "text" | "varchar" | "string" => Op::Cast(Text),
        "boolean" | "bool" => Op::Cast(Flag),
        "timestamp" | "timestamptz" | "datetime" => Op::Cast(Time),
        _ => {
            let hint = "there are: DOUBLE, INTEGER, TEXT, BOOLEAN, TIMESTAMP";
            return Err(Mistake::with_hint(at, format!("unknown type `{name}` for the value"), hint));
        }
    })
}

impl Op {
    /// The kind of the result, or `None` if it is one of several open arguments.
    pub(super) fn kind(self, args: &[Node]) -> Option<Kind> {
        match self {
            Self::Plain(_, kind, _) | Self::Cast(kind) => Some(kind),
            Self::Calendar(_) | Self::Distance => Some(Number),
            Self::Add | Self::Subtract => Some(times::sum_kinds(matches!(self, Self::Subtract), args).1),
            Self::Join => Some(Text),
            Self::Not | Self::And | Self::Or | Self::Compare(_) | Self::Between | Self::In => Some(Flag),
            Self::Like { .. } | Self::IsNull | Self::Is(_) | Self::Same | Self::InPolygon => Some(Flag),
            Self::Case => common_kind(choice::results(args)),
            Self::Switch => common_kind(choice::results(&args[1..])),
            Self::Coalesce | Self::Try => common_kind(args),
            Self::NullIf => args[0].kind.or(args[1].kind),
            Self::Extreme(_) => common_kind(args).or(Some(Number)),
        }
    }
}

/// The kind in which `nodes` meet, or `None` if all are open.
pub(super) fn common_kind<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Option<Kind> {
    let rank = |kind: &Kind| [Text, Flag, Time, Number].iter().position(|ranked| ranked == kind);
    nodes.into_iter().filter_map(|node| node.kind).max_by_key(rank)
}
