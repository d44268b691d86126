//! From the tree to a program.

use std::collections::HashMap;

use super::compare::Test;
use super::functions::Op;
use super::mistake::{Mistake, QUOTE_TEXT, Result, USE_OR};
use super::numbers::{flag, unary};
use super::program::{Operand, Program};
use super::texts;
use super::tree::{Form, Node};
use crate::batch::{Batch, Column, Kind, Texts};
use crate::expr::{Expr, Fields};
use crate::problem::quote;
use crate::value::parse_number;

/// What [`Lowering`] remembers having lowered: a field wherever it stands, or one node.
#[derive(PartialEq, Eq, Hash)]
enum Subject {
    Field(String),
    Node(*const Node),
}

pub(super) struct Lowering<'a> {
    pub fields: &'a mut dyn Fields,
    pub program: Program,
    /// Lets `BETWEEN`, `CASE` and the like use an operand many times at the cost of once.
    done: HashMap<(Subject, u8), Operand>,
}

impl<'a> Lowering<'a> {
    pub(super) fn new(fields: &'a mut dyn Fields) -> Self {
        Self { fields, program: Program::default(), done: HashMap::new() }
    }

    /// The value of `node` as `kind`.
    pub(super) fn lower(&mut self, node: &Node, kind: Kind) -> Result<Operand> {
        let subject = match &node.form {
            Form::Field { name, .. } => Subject::Field(name.clone()),
            _ => Subject::Node(node),
        };
        let key = (subject, kind as u8);
        if let Some(done) = self.done.get(&key) {
            return Ok(done.clone());
        }
        let operand = match source_kind(node, kind) {
            from if from == kind => self.compute(node, kind)?,
            from => self.convert(node, from, kind)?,
        };
        if let Some(fault) = operand.as_constant().and_then(|constant| constant.fault(0)) {
            return Err(Mistake::from_message(node.at, fault));
        }
        self.done.insert(key, operand.clone());
        Ok(operand)
    }

    fn convert(&mut self, node: &Node, from: Kind, to: Kind) -> Result<Operand> {
        let name = match (&node.form, to) {
            (Form::Call(Op::Join, _), Kind::Flag) => return Err(Mistake::with_hint(node.at, NO_CONDITION, USE_OR)),
            (_, Kind::Flag) if from == Kind::Time => return Err(Mistake::new(node.at, NO_CONDITION)),
            (Form::Text(text), Kind::Number | Kind::Flag) if parse_number(text).is_none() => {
                let wanted = if to == Kind::Flag { "a condition" } else { "a number" };
                let cause = format!("expected {wanted} but found the text {}", quote(text));
                return Err(Mistake::with_hint(node.at, cause, "a field's name goes in double quotes"));
            }
            (Form::Field { name, .. }, _) => name.clone(),
            (Form::Text(_), _) => "text".into(),
            _ => format!("the value at column {}", node.at.column),
        };
        let mut value = self.lower(node, from)?;
        if (from, to) == (Kind::Flag, Kind::Number) {
            return Ok(value);
        }
        if to == Kind::Time && matches!(from, Kind::Text | Kind::Json) {
            value = self.program.apply(from, [value], move |args| texts::without_missing(args, from));
        }
        let cast = match to {
            Kind::Time => Expr::column(0, from).cast(Kind::Text, &name).into_times(self.fields.zone(), name),
            _ => Expr::column(0, from).cast(to, &name),
        };
        Ok(self.program.apply(to, [value], move |args| {
            let mut batch = Batch::new(args.rows());
            batch.set(0, args[0].values.clone().into());
            cast.evaluate(&batch)
        }))
    }

    /// The value of a node that can give `kind` without a cast.
    fn compute(&mut self, node: &Node, kind: Kind) -> Result<Operand> {
        let text = |text: &str| Operand::constant(Texts::from(vec![text]));
        Ok(match &node.form {
            Form::Call(op, args) => return self.call(*op, args, kind),
            Form::Null => Operand::null(kind),
            Form::Flag(value) => Operand::constant(vec![flag(*value)]),
            Form::Text(value) => text(value),
            Form::Number(spelling) if kind != Kind::Number => text(spelling),
            Form::Number(spelling) => {
                let number = parse_number(spelling).ok_or_else(|| Mistake::new(node.at, "a number is too large"))?;
                Operand::constant(vec![number + 0.0])
            }
            Form::Field { name, quoted, .. } => {
                let field = self.fields.get(name, if kind == Kind::Flag { Kind::Number } else { kind });
                let field = field.map_err(|why| {
                    let mistake = Mistake::from_message(node.at, &why);
                    let may_be_text = *quoted || (kind == Kind::Text && !why.ends_with('?'));
                    if may_be_text { mistake.and_hint(QUOTE_TEXT) } else { mistake }
                })?;
                self.program.input(field.cast(kind, name))
            }
        })
    }

    fn call(&mut self, op: Op, args: &[Node], kind: Kind) -> Result<Operand> {
        match op {
            Op::Plain(kinds, _, kernel) => {
                self.lower_all(args, kinds).map(|operands| self.program.apply(kind, operands, kernel))
            }
            Op::Calendar(part) => self.calendar(part, args),
            Op::Distance => self.distance(args),
            Op::InPolygon => self.in_polygon(args),
            Op::Cast(_) => self.lower(&args[0], kind),
            Op::Try => self.forgive(&args[0], kind),
            Op::Add => self.sum(false, args),
            Op::Subtract => self.sum(true, args),
            Op::Join => self.join(args),
            Op::Not => self.map_flag(&args[0], |x| 1.0 - x),
            Op::Is(wanted) => self.map_flag(&args[0], move |x| flag(x == flag(wanted))),
            Op::And => self.connect(args, Self::and),
            Op::Or => self.connect(args, Self::or),
            Op::Compare(test) => self.compare(&args[0], test, &args[1]),
            Op::Between => self.between(args),
            Op::In => self.is_in(&args[0], &args[1..]),
            Op::Like { any_case } => self.like(args, any_case),
            Op::IsNull => self.is_null(&args[0], args[0].kind.unwrap_or(Kind::Text)),
            Op::Same => self.same(&args[0], &args[1]),
            Op::Case => self.case(args, kind, |this, condition| this.lower(condition, Kind::Flag)),
            Op::Switch => self.case(&args[1..], kind, |this, value| this.compare(&args[0], Test::Equal, value)),
            Op::Coalesce => self.coalesce(args, kind),
            Op::NullIf => self.null_if(&args[0], &args[1], kind),
            Op::Extreme(side) => self.extreme(side, args, kind),
        }
    }

    /// Each of `nodes` as its one of `kinds`, of which the last repeats.
    pub(super) fn lower_all(&mut self, nodes: &[Node], kinds: &[Kind]) -> Result<Vec<Operand>> {
        let mut operands = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            operands.push(self.lower(node, kinds[index.min(kinds.len() - 1)])?);
        }
        Ok(operands)
    }

    /// The text of an argument that sets up a kernel, and so cannot vary by row.
    pub(super) fn setting(&mut self, node: &Node, what: &str) -> Result<String> {
        let value = self.lower(node, Kind::Text)?;
        let text = value.as_constant().and_then(|constant| constant.text(0)).map(String::from);
        text.ok_or_else(|| Mistake::with_hint(node.at, format!("expected {what} as fixed text"), QUOTE_TEXT))
    }

    fn map_flag(&mut self, node: &Node, apply: impl Fn(f64) -> f64 + Copy + Send + Sync + 'static) -> Result<Operand> {
        let value = self.lower(node, Kind::Flag)?;
        Ok(self.program.apply(Kind::Flag, [value], move |args| unary(args, apply)))
    }

    fn forgive(&mut self, node: &Node, kind: Kind) -> Result<Operand> {
        let value = self.lower(node, kind)?;
        Ok(self.program.apply_blaming(kind, [value], |_, _| None, |args| Column::from(args[0].values.clone())))
    }

    fn join(&mut self, args: &[Node]) -> Result<Operand> {
        if args.iter().all(|arg| arg.kind == Some(Kind::Flag)) {
            return Err(Mistake::with_hint(args[0].at, "`||` stands between conditions that start", USE_OR));
        }
        let parts = self.lower_all(args, &[Kind::Text])?;
        Ok(self.program.apply(Kind::Text, parts, |args| texts::concat(args, None)))
    }
}

const NO_CONDITION: &str = "expected a condition";

/// The kind in which to compute `node` when `wanted` is asked of it.
fn source_kind(node: &Node, wanted: Kind) -> Kind {
    match (&node.form, node.kind, wanted) {
        (Form::Field { planned: Some(kind), .. }, ..) => *kind,
        (_, Some(kind), _) => kind,
        (Form::Field { .. } | Form::Number(_), None, Kind::Flag) => Kind::Number,
        (Form::Field { .. } | Form::Number(_), None, Kind::Time) => Kind::Text,
        _ => wanted,
    }
}
