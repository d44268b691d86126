//! A compiled expression: a flat list of steps, so that nothing recurses and nothing is computed twice.
//!
//! A column of one row stands for that value in every row. So a constant is never spread over a
//! batch, and folding constants is running a kernel early.

use std::ops::Index;
use std::sync::Arc;

use crate::batch::{Batch, Column, Kind, Texts};
use crate::expr::Expr;
use crate::output::Cell;

#[derive(Clone)]
pub(super) enum Operand {
    Constant(Arc<Column>),
    /// The result of the step with this index.
    Step(usize),
}

impl Operand {
    pub(super) fn constant(column: impl Into<Column>) -> Self {
        Self::Constant(Arc::new(column.into()))
    }

    pub(super) fn null(kind: Kind) -> Self {
        Self::constant(Column::nulls(kind, 1))
    }

    pub(super) fn as_constant(&self) -> Option<&Column> {
        if let Self::Constant(column) = self { Some(column) } else { None }
    }
}

/// The arguments of a kernel.
pub(super) struct Args<'a> {
    operands: &'a [Operand],
    results: &'a [Option<Column>],
}

impl Index<usize> for Args<'_> {
    type Output = Column;

    fn index(&self, index: usize) -> &Column {
        match &self.operands[index] {
            Operand::Constant(column) => column,
            Operand::Step(step) => self.results[*step].as_ref().expect("a result is kept until its last use"),
        }
    }
}

impl Args<'_> {
    pub(super) fn count(&self) -> usize {
        self.operands.len()
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = &Column> {
        (0..self.count()).map(|index| &self[index])
    }

    /// The number of rows in the result.
    pub(super) fn rows(&self) -> usize {
        self.columns().map(Column::len).find(|rows| *rows != 1).unwrap_or(1)
    }

    /// The row of argument `index` that holds its value for `row`.
    pub(super) fn row(&self, index: usize, row: usize) -> usize {
        if self[index].len() == 1 { 0 } else { row }
    }

    pub(super) fn number(&self, index: usize, row: usize) -> f64 {
        self[index].numbers()[self.row(index, row)]
    }

    pub(super) fn fault(&self, index: usize, row: usize) -> Option<&str> {
        self[index].fault(self.row(index, row))
    }

    /// A reader of argument `index` by row, which looks a constant up only once.
    #[inline]
    pub(super) fn texts<'a>(&'a self, index: usize) -> impl Fn(usize) -> Option<&'a str> {
        let column = &self[index];
        let constant = (column.len() == 1).then(|| column.text(0));
        move |row| constant.unwrap_or_else(|| column.text(row))
    }
}

/// Finds the fault, if any, that a row of the result inherits from the arguments.
pub(super) type Blame = for<'a> fn(&'a Args, usize) -> Option<&'a str>;

/// The [`Blame`] of a result that depends on every argument.
pub(super) fn first_fault<'a>(args: &'a Args, row: usize) -> Option<&'a str> {
    (0..args.count()).find_map(|index| args.fault(index, row))
}

struct Kernel {
    kind: Kind,
    operands: Vec<Operand>,
    blame: Blame,
    run: Box<dyn Fn(&Args) -> Column + Send + Sync>,
}

impl Kernel {
    fn evaluate(&self, results: &[Option<Column>]) -> Column {
        let args = Args { operands: &self.operands, results };
        let result = (self.run)(&args);
        if args.columns().any(|column| column.faults.is_some()) { self.inherit_faults(result, &args) } else { result }
    }

    #[cold]
    fn inherit_faults(&self, mut result: Column, args: &Args) -> Column {
        let sources: Vec<&Texts> = args.columns().filter_map(|column| column.faults.as_ref()).collect();
        let mut suspects: Vec<usize> = sources.iter().flat_map(|faults| faulty_rows(faults)).collect();
        suspects.sort_unstable();
        suspects.dedup();
        let faults: Vec<_> = suspects.iter().filter_map(|&row| Some((row, (self.blame)(args, row)?))).collect();
        if faults.iter().any(|&(row, _)| Cell::of(&result, self.kind, row) != Cell::Null) {
            let mut picks: Vec<(u32, u32)> = (0..result.len() as u32).map(|row| (0, row)).collect();
            faults.iter().for_each(|&(row, _)| picks[row] = (1, 0));
            result = Column::interleave(&[&result, &Column::nulls(self.kind, 1)], &picks);
        }
        match sources[..] {
            [only] if faults.len() == suspects.len() && result.faults.is_none() => {
                Column { faults: Some(only.clone()), ..result }
            }
            _ => result.with_faults(faults),
        }
    }
}

/// Reads the bitmap, so that one bad row does not slow the rest of its batch.
fn faulty_rows(faults: &Texts) -> Vec<usize> {
    use arrow_array::Array;
    faults.nulls().map_or_else(|| (0..faults.len()).collect(), |bitmap| bitmap.valid_indices().collect())
}

enum Step {
    Input(Expr),
    Kernel(Kernel),
}

#[derive(Default)]
pub(super) struct Program {
    steps: Vec<Step>,
}

impl Program {
    pub(super) fn input(&mut self, expr: Expr) -> Operand {
        self.push(Step::Input(expr))
    }

    /// Adds a step that inherits every fault of its operands.
    pub(super) fn apply(
        &mut self,
        kind: Kind,
        operands: impl Into<Vec<Operand>>,
        run: impl Fn(&Args) -> Column + Send + Sync + 'static,
    ) -> Operand {
        self.apply_blaming(kind, operands, first_fault, run)
    }

    /// Adds a step, or runs it now if its operands are constants. `run` need not look at faults.
    pub(super) fn apply_blaming(
        &mut self,
        kind: Kind,
        operands: impl Into<Vec<Operand>>,
        blame: Blame,
        run: impl Fn(&Args) -> Column + Send + Sync + 'static,
    ) -> Operand {
        let kernel = Kernel { kind, operands: operands.into(), blame, run: Box::new(run) };
        if kernel.operands.iter().all(|operand| operand.as_constant().is_some()) {
            return Operand::constant(kernel.evaluate(&[]));
        }
        self.push(Step::Kernel(kernel))
    }

    fn push(&mut self, step: Step) -> Operand {
        self.steps.push(step);
        Operand::Step(self.steps.len() - 1)
    }

    /// The expression whose value is `result`.
    pub(super) fn finish(self, result: Operand, kind: Kind) -> Expr {
        let inputs =
            self.steps.iter().filter_map(|step| if let Step::Input(input) = step { Some(input) } else { None });
        let inputs: Vec<Expr> = inputs.cloned().collect();
        let last = match result {
            Operand::Constant(value) => return Expr::new(kind, [], move |batch| value.take(&vec![0; batch.rows()])),
            Operand::Step(0) if inputs[0].kind() == kind => return inputs[0].clone(),
            Operand::Step(last) => last,
        };
        let spent = self.spent_after_each_step(last);
        Expr::new(kind, &inputs, move |batch| self.run(batch, &spent))
    }

    /// For each step up to `last`, the results that no later one needs.
    fn spent_after_each_step(&self, last: usize) -> Vec<Vec<usize>> {
        let (mut spent, mut needed) = (vec![Vec::new(); last + 1], vec![false; last]);
        for (index, step) in self.steps[..=last].iter().enumerate().rev() {
            let Step::Kernel(kernel) = step else { continue };
            for operand in &kernel.operands {
                if let Operand::Step(used) = *operand
                    && !std::mem::replace(&mut needed[used], true)
                {
                    spent[index].push(used);
                }
            }
        }
        spent
    }

    fn run(&self, batch: &Batch, spent: &[Vec<usize>]) -> Column {
        let mut results = Vec::with_capacity(spent.len());
        for (step, spent) in self.steps.iter().zip(spent) {
            let result = match step {
                Step::Input(input) => input.evaluate(batch),
                Step::Kernel(kernel) => kernel.evaluate(&results),
            };
            results.push(Some(result));
            spent.iter().for_each(|&used| results[used] = None);
        }
        results.pop().flatten().expect("the last step is the result")
    }
}
