mod examples;
mod geo;
mod mistakes;
mod model;

use super::compile;
use crate::batch::{Batch, Column, Kind, Texts};
use crate::expr::{Expr, Fields};
use crate::output::Cell;
use crate::time::TimeReader;

/// Fields given as text. The plan knows `ts` as a time, `mean` as a number and `firing` as a flag.
struct Table {
    fields: Vec<(String, Vec<Option<String>>)>,
    requests: Vec<(String, Kind)>,
}

impl Fields for Table {
    fn kind_of(&mut self, name: &str) -> Option<Kind> {
        let planned = [("ts", Kind::Time), ("mean", Kind::Number), ("firing", Kind::Flag), ("copy", Kind::Json)];
        planned.into_iter().find(|(planned, _)| *planned == name).map(|(_, kind)| kind)
    }

    fn get(&mut self, name: &str, kind: Kind) -> Result<Expr, String> {
        assert!(kind != Kind::Flag && (kind != Kind::Time || name == "ts"), "{name} as {kind:?}");
        let id = self.fields.iter().position(|field| field.0 == name).ok_or(format!("there is no field `{name}`"))?;
        self.requests.push((name.into(), kind));
        let text = Expr::column(id, if name == "copy" { Kind::Json } else { Kind::Text });
        if name == "ts" {
            return Ok(text.map(Kind::Time, as_source_times).cast(kind, name));
        }
        Ok(if name == "firing" { text.cast(Kind::Flag, name) } else { text }.cast(kind, name))
    }
}

fn as_source_times(texts: Column) -> Column {
    let reader = TimeReader::default();
    let times = (0..texts.len()).map(|row| reader.read(texts.text(row).unwrap()).unwrap().0).collect();
    Column::of_times(times, reader.form().unwrap_or_default())
}

impl Table {
    /// One row, spelled `name=value;name=value`. A name alone is null.
    fn of(row: &str) -> Self {
        let field = |field: &str| match field.split_once('=') {
            Some((name, value)) => (name.into(), vec![Some(value.into())]),
            None => (field.into(), vec![None]),
        };
        Self { fields: row.split(';').map(field).collect(), requests: Vec::new() }
    }

    fn batch(&self) -> Batch {
        let mut batch = Batch::new(self.fields[0].1.len());
        for (id, (_, values)) in self.fields.iter().enumerate() {
            batch.set(id, values.iter().map(Option::as_deref).collect::<Texts>().into());
        }
        batch
    }
}

/// Each row as JSON, or as `fault`.
fn shown(column: &Column, kind: Kind) -> Vec<String> {
    let row = |row| {
        let mut json = Vec::new();
        Cell::of(column, kind, row).write_json(&mut json);
        assert!(column.fault(row).is_none() || json == b"null", "a faulty row has a value");
        if column.fault(row).is_some() { "fault".into() } else { String::from_utf8(json).unwrap() }
    };
    (0..column.len()).map(row).collect()
}

/// The result for one row, which must be the same in a longer batch.
fn value(text: &str, row: &str) -> String {
    let mut table = Table::of(row);
    let expr = compile(text, None, &mut table).unwrap_or_else(|why| panic!("{text}: {why}"));
    let batch = table.batch();
    let [none, one, three] =
        [&[][..], &[0], &[0; 3]].map(|rows| shown(&expr.evaluate(&batch.take(expr.reads(), rows)), expr.kind()));
    assert!(none.is_empty() && three == [one[0].as_str(); 3], "{text}");
    one[0].clone()
}
