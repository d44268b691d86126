//! `AND`, `OR`, `CASE` and their kin: the operations whose result may not depend on every operand.
//!
//! All operands are computed for all rows, which keeps the loops plain. Only faults are selective.

use std::cmp::Ordering;

use super::compare::{Test, nulls};
use super::lower::Lowering;
use super::mistake::Result;
use super::numbers::{binary, zip};
use super::program::{Args, Operand, first_fault};
use super::tree::Node;
use crate::batch::{Column, Kind, Values};

/// The results among the parts of a `CASE`.
pub(super) fn results(parts: &[Node]) -> impl Iterator<Item = &Node> {
    parts.chunks(2).filter_map(<[Node]>::last)
}

impl Lowering<'_> {
    pub(super) fn and(&mut self, left: Operand, right: Operand) -> Operand {
        self.logic::<0>(left, right)
    }

    pub(super) fn or(&mut self, left: Operand, right: Operand) -> Operand {
        self.logic::<1>(left, right)
    }

    /// A side that is `DECISIVE` settles the result, whether the other is null or faulty.
    fn logic<const DECISIVE: u8>(&mut self, left: Operand, right: Operand) -> Operand {
        fn blame<'a, const DECISIVE: u8>(args: &'a Args, row: usize) -> Option<&'a str> {
            first_fault(args, row).filter(|_| (0..2).all(|side| args.number(side, row) != f64::from(DECISIVE)))
        }
        self.program.apply_blaming(Kind::Flag, [left, right], blame::<DECISIVE>, |args| {
            let decisive = f64::from(DECISIVE);
            let result = |x, y| if (x == decisive) | (y == decisive) { decisive } else { x * y };
            zip(args[0].numbers(), args[1].numbers(), result).into()
        })
    }

    pub(super) fn connect(
        &mut self,
        args: &[Node],
        link: fn(&mut Self, Operand, Operand) -> Operand,
    ) -> Result<Operand> {
        let mut result = self.lower(&args[0], Kind::Flag)?;
        for arg in &args[1..] {
            let next = self.lower(arg, Kind::Flag)?;
            result = link(self, result, next);
        }
        Ok(result)
    }

    pub(super) fn case(
        &mut self,
        parts: &[Node],
        kind: Kind,
        condition: impl Fn(&mut Self, &Node) -> Result<Operand>,
    ) -> Result<Operand> {
        let (branches, otherwise) = parts.as_chunks::<2>();
        let mut result = otherwise.first().map_or(Ok(Operand::null(kind)), |node| self.lower(node, kind))?;
        for [when, then] in branches.iter().rev() {
            let operands = [condition(self, when)?, self.lower(then, kind)?, result];
            result = self.choose(kind, operands);
        }
        Ok(result)
    }

    pub(super) fn coalesce(&mut self, args: &[Node], kind: Kind) -> Result<Operand> {
        let mut result = self.lower(&args[args.len() - 1], kind)?;
        for arg in args.iter().rev().skip(1) {
            let operands = [self.is_null(arg, kind)?, result, self.lower(arg, kind)?];
            result = self.choose(kind, operands);
        }
        Ok(result)
    }

    pub(super) fn null_if(&mut self, value: &Node, unwanted: &Node, kind: Kind) -> Result<Operand> {
        let operands = [self.compare(value, Test::Equal, unwanted)?, Operand::null(kind), self.lower(value, kind)?];
        Ok(self.choose(kind, operands))
    }

    /// `least` or `greatest`, which pass over nulls.
    pub(super) fn extreme(&mut self, side: Ordering, args: &[Node], kind: Kind) -> Result<Operand> {
        let mut best = self.lower(&args[0], kind)?;
        for arg in &args[1..] {
            let next = self.lower(arg, kind)?;
            best = match (kind, side) {
                (Kind::Number, Ordering::Less) => self.program.apply(kind, [best, next], |args| binary(args, f64::min)),
                (Kind::Number, _) => self.program.apply(kind, [best, next], |args| binary(args, f64::max)),
                _ => {
                    let test = if side == Ordering::Less { Test::Less } else { Test::Greater };
                    let pair = [next.clone(), best.clone()];
                    let better = self.program.apply(Kind::Flag, pair, move |args| test.run(Some(kind), args));
                    let first = self.program.apply(Kind::Flag, [best.clone()], move |args| nulls(args, kind, false));
                    let take = self.or(first, better);
                    self.choose(kind, [take, next, best])
                }
            };
        }
        Ok(best)
    }

    /// The second operand where the first is true, and otherwise the third.
    fn choose(&mut self, kind: Kind, operands: [Operand; 3]) -> Operand {
        fn blame<'a>(args: &'a Args, row: usize) -> Option<&'a str> {
            args.fault(0, row).or_else(|| args.fault(if args.number(0, row) == 1.0 { 1 } else { 2 }, row))
        }
        // Times are written in the form of the input, which a constant does not know.
        let form_from = if operands[1].as_constant().is_some() { 2 } else { 1 };
        self.program.apply_blaming(kind, operands, blame, move |args| {
            let conditions = args[0].numbers();
            match kind {
                Kind::Number | Kind::Flag => {
                    select(args.rows(), conditions, args[1].numbers(), args[2].numbers()).into()
                }
                Kind::Time => {
                    let times = select(args.rows(), conditions, args[1].times(), args[2].times());
                    Column::of_times(times, args[form_from].time_form())
                }
                Kind::Text | Kind::Json => {
                    let (yes, no) = (args.texts(1), args.texts(2));
                    let text = |row| if args.number(0, row) == 1.0 { yes(row) } else { no(row) };
                    Values::Texts((0..args.rows()).map(text).collect()).into()
                }
            }
        })
    }
}

fn select<T: Copy>(rows: usize, conditions: &[f64], yes: &[T], no: &[T]) -> Vec<T> {
    let pick = |condition: f64, yes: T, no: T| std::hint::select_unpredictable(condition == 1.0, yes, no);
    match (conditions, yes, no) {
        (&[condition], ..) => {
            let chosen = if condition == 1.0 { yes } else { no };
            if let [constant] = chosen { vec![*constant; rows] } else { chosen.to_vec() }
        }
        (_, &[yes], _) => zip(conditions, no, |condition, no| pick(condition, yes, no)),
        (_, _, &[no]) => zip(conditions, yes, |condition, yes| pick(condition, yes, no)),
        _ => conditions.iter().zip(yes).zip(no).map(|((&condition, &yes), &no)| pick(condition, yes, no)).collect(),
    }
}
