//! An expression is refused, or gives each row a valid result that depends on that row alone.
#![no_main]

use deciban_core::batch::{Batch, Column, Kind, Texts};
use deciban_core::expr::{Expr, Fields, compile};
use deciban_core::time::TimeForm;
use deciban_fuzz::shown;

const ROWS: usize = 6;
const TIMES: [i64; ROWS] = [0, -1, i64::MAX, i64::MIN, i64::MIN + 1, 1_700_000_000_500_000_000];
const TEXTS: [[Option<&str>; ROWS]; 2] = [
    [Some("1"), Some("-2.5"), None, Some("1e308"), Some("0"), Some("x")],
    [Some("é%ß_"), Some(""), Some("true"), None, Some("2024-02-29T12:00:00Z"), Some("-9e18")],
];

/// `a` and `b` are fields of the input, and `ts` is its time.
struct Table;

impl Fields for Table {
    fn kind_of(&mut self, name: &str) -> Option<Kind> {
        (name == "ts").then_some(Kind::Time)
    }

    fn get(&mut self, name: &str, kind: Kind) -> Result<Expr, String> {
        let id = ["a", "b", "ts"].iter().position(|field| *field == name).ok_or("there is no such field")?;
        Ok(Expr::column(id, self.kind_of(name).unwrap_or(Kind::Text)).cast(kind, name))
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let wanted = [None, Some(Kind::Flag), Some(Kind::Number), Some(Kind::Text)][text.len() % 4];
    let Ok(expr) = compile(text, wanted, &mut Table) else { return };
    assert!(wanted.is_none_or(|kind| kind == expr.kind()));
    let mut batch = Batch::new(ROWS);
    for (id, texts) in TEXTS.into_iter().enumerate() {
        batch.set(id, texts.into_iter().collect::<Texts>().into());
    }
    batch.set(2, Column::of_times(TIMES.into(), TimeForm::Text));
    let together = expr.evaluate(&batch);
    for row in 0..ROWS {
        let alone = expr.evaluate(&batch.take(expr.reads(), &[row as u32]));
        assert_eq!(shown(&together, expr.kind(), row), shown(&alone, expr.kind(), 0), "row {row}");
    }
});
