//! Comparisons, `IN` and the tests for null.

use std::cmp::Ordering;

use super::functions::common_kind;
use super::lower::Lowering;
use super::mistake::Result;
use super::numbers::{flag, unary, zip};
use super::program::{Args, Operand};
use super::texts;
use super::tree::{Form, Node};
use crate::batch::{Column, Kind};
use crate::output::Cell;
use crate::time::{Decimal, Time};
use crate::value::is_missing;

type HashSet<T> = std::collections::HashSet<T, foldhash::fast::RandomState>;

#[derive(Clone, Copy)]
pub(super) enum Test {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Test {
    #[inline]
    fn holds<T: PartialOrd>(self, left: T, right: T) -> bool {
        match self {
            Self::Equal => left == right,
            Self::Unequal => left != right,
            Self::Less => left < right,
            Self::AtMost => left <= right,
            Self::Greater => left > right,
            Self::AtLeast => left >= right,
        }
    }

    /// Compares two arguments of `kind`; with `None`, two open ones that were read as text.
    pub(super) fn run(self, kind: Option<Kind>, args: &Args) -> Column {
        match kind {
            Some(Kind::Number | Kind::Flag) => self.each(args[0].numbers(), args[1].numbers(), f64::is_nan),
            Some(Kind::Time) => self.each(args[0].times(), args[1].times(), |nanos| nanos == Time::NONE.0),
            Some(Kind::Text | Kind::Json) => texts::test(args, |left, right| self.holds(left, right)),
            None => texts::measure_pairs(args, |left, right| {
                open_order(left, right).map_or(f64::NAN, |order| flag(self.holds(order, Ordering::Equal)))
            }),
        }
    }

    /// Picks the test outside the loop, so that each loop vectorises.
    fn each<T: PartialOrd + Copy>(self, left: &[T], right: &[T], is_null: impl Fn(T) -> bool) -> Column {
        let result = |test: Self, x, y| if is_null(x) | is_null(y) { f64::NAN } else { flag(test.holds(x, y)) };
        Column::from(match self {
            Self::Equal => zip(left, right, |x, y| result(Self::Equal, x, y)),
            Self::Unequal => zip(left, right, |x, y| result(Self::Unequal, x, y)),
            Self::Less => zip(left, right, |x, y| result(Self::Less, x, y)),
            Self::AtMost => zip(left, right, |x, y| result(Self::AtMost, x, y)),
            Self::Greater => zip(left, right, |x, y| result(Self::Greater, x, y)),
            Self::AtLeast => zip(left, right, |x, y| result(Self::AtLeast, x, y)),
        })
    }
}

/// The order of two values whose kind nothing has settled, unless one is missing.
///
/// Two numbers compare by their exact values, so long ids stay apart. A leading zero marks a
/// code, which sorts with its value but equals only its own spelling. All else compares as text.
fn open_order(left: &str, right: &str) -> Option<Ordering> {
    if left == right {
        return (!is_missing(left)).then_some(Ordering::Equal);
    }
    // Rounding never reverses an order, so only a tie needs every digit.
    let rounded = |text| fast_float2::parse::<f64, _>(text).ok().filter(|number| number.is_finite());
    if let (Some(x), Some(y)) = (rounded(left), rounded(right))
        && x != y
    {
        return x.partial_cmp(&y);
    }
    match (Decimal::parse(left.trim()), Decimal::parse(right.trim())) {
        (Some(x), Some(y)) if x.is_padded() || y.is_padded() => Some(x.compare(&y).then(left.trim().cmp(right.trim()))),
        (Some(x), Some(y)) => Some(x.compare(&y)),
        _ => (!is_missing(left) && !is_missing(right)).then(|| left.cmp(right)),
    }
}

impl Lowering<'_> {
    pub(super) fn compare(&mut self, left: &Node, test: Test, right: &Node) -> Result<Operand> {
        if matches!(left.form, Form::Null) || matches!(right.form, Form::Null) {
            return Ok(Operand::null(Kind::Flag));
        }
        let kind = common_kind([left, right]);
        let read_as = kind.unwrap_or(Kind::Text);
        let operands = [self.lower(left, read_as)?, self.lower(right, read_as)?];
        Ok(self.program.apply(Kind::Flag, operands, move |args| test.run(kind, args)))
    }

    pub(super) fn between(&mut self, args: &[Node]) -> Result<Operand> {
        let above = self.compare(&args[0], Test::AtLeast, &args[1])?;
        let below = self.compare(&args[0], Test::AtMost, &args[2])?;
        Ok(self.and(above, below))
    }

    /// The same as `=` with each item, joined by `OR`, but constants are looked up in a set.
    pub(super) fn is_in(&mut self, value: &Node, items: &[Node]) -> Result<Operand> {
        let mut sets: Vec<(Option<Kind>, Vec<Column>)> = Vec::new();
        let mut found = None;
        for item in items {
            let kind = common_kind([value, item]);
            let lowered = self.lower(item, kind.unwrap_or(Kind::Text))?;
            let is_listed = |constant: &&Column| match kind {
                Some(kind) => Cell::of(constant, kind, 0) != Cell::Null,
                None => constant.text(0).is_some() && matches!(item.form, Form::Number(_)),
            };
            match (lowered.as_constant().filter(is_listed), sets.iter_mut().find(|set| set.0 == kind)) {
                (Some(constant), Some((_, set))) => set.push(constant.clone()),
                (Some(constant), None) => sets.push((kind, vec![constant.clone()])),
                (None, _) => {
                    let equal = self.compare(value, Test::Equal, item)?;
                    found = Some(self.or_else(found, equal));
                }
            }
        }
        for (kind, constants) in sets {
            let value = self.lower(value, kind.unwrap_or(Kind::Text))?;
            let member = self.program.apply(Kind::Flag, [value], membership(kind, &constants));
            found = Some(self.or_else(found, member));
        }
        Ok(found.unwrap_or_else(|| Operand::constant(vec![0.0])))
    }

    fn or_else(&mut self, so_far: Option<Operand>, next: Operand) -> Operand {
        so_far.into_iter().fold(next, |next, so_far| self.or(so_far, next))
    }

    /// Whether `node`, read as `kind`, is null. Open text also is if it spells "no value".
    pub(super) fn is_null(&mut self, node: &Node, kind: Kind) -> Result<Operand> {
        let (value, open) = (self.lower(node, kind)?, node.kind.is_none());
        Ok(self.program.apply(Kind::Flag, [value], move |args| nulls(args, kind, open)))
    }

    /// `IS NOT DISTINCT FROM`.
    pub(super) fn same(&mut self, left: &Node, right: &Node) -> Result<Operand> {
        let kind = common_kind([left, right]).unwrap_or(Kind::Text);
        let equal = self.compare(left, Test::Equal, right)?;
        let equal = self.program.apply(Kind::Flag, [equal], |args| unary(args, |x| flag(x == 1.0)));
        let (left, right) = (self.is_null(left, kind)?, self.is_null(right, kind)?);
        // Not `and`, which could hide a fault.
        let both_null = self
            .program
            .apply(Kind::Flag, [left, right], |args| zip(args[0].numbers(), args[1].numbers(), |x, y| x * y).into());
        Ok(self.or(equal, both_null))
    }
}

/// Whether each value of the first argument is null.
pub(super) fn nulls(args: &Args, kind: Kind, open: bool) -> Column {
    let column = &args[0];
    let no_text = |row| column.text(row).is_none_or(|text| open && texts::spells_missing(text, kind));
    match kind {
        Kind::Number | Kind::Flag => unary(args, |x| flag(x.is_nan())),
        Kind::Time => column.times().iter().map(|&nanos| flag(nanos == Time::NONE.0)).collect::<Vec<_>>().into(),
        Kind::Text | Kind::Json => (0..column.len()).map(|row| flag(no_text(row))).collect::<Vec<_>>().into(),
    }
}

/// The kernel that looks its argument up among `constants`, none of which is null.
fn membership(kind: Option<Kind>, constants: &[Column]) -> Box<dyn Fn(&Args) -> Column + Send + Sync> {
    let spellings = constants.iter().filter_map(|constant| constant.text(0)).map(String::from);
    match kind {
        Some(Kind::Number | Kind::Flag) => {
            let bits = |x: f64| (x + 0.0).to_bits();
            let set: HashSet<u64> = constants.iter().map(|constant| bits(constant.numbers()[0])).collect();
            Box::new(move |args| unary(args, |x| if x.is_nan() { x } else { flag(set.contains(&bits(x))) }))
        }
        Some(Kind::Time) => {
            let set: HashSet<i64> = constants.iter().map(|constant| constant.times()[0]).collect();
            Box::new(move |args| {
                let listed = |&nanos| Time(nanos).known().map_or(f64::NAN, |_| flag(set.contains(&nanos)));
                args[0].times().iter().map(listed).collect::<Vec<_>>().into()
            })
        }
        Some(Kind::Text | Kind::Json) => {
            let set: HashSet<String> = spellings.collect();
            Box::new(move |args| texts::measure(args, |text| flag(set.contains(text))))
        }
        None => {
            // These are all numbers, among which the order is total.
            let order = |left: &str, right: &str| open_order(left, right).unwrap_or(Ordering::Less);
            let mut list: Vec<String> = spellings.collect();
            list.sort_by(|left, right| order(left, right));
            Box::new(move |args| {
                let listed = |text: &str| list.binary_search_by(|item| order(item, text)).is_ok();
                texts::measure(args, |text| if is_missing(text) { f64::NAN } else { flag(listed(text)) })
            })
        }
    }
}
