//! Reading a value of one kind as another.

use jiff::tz::TimeZone;

use super::Expr;
use crate::batch::{Column, Kind, TextsBuilder};
use crate::output::Cell;
use crate::time::{Time, TimeForm, TimeReader};
use crate::value::{not_a_number, parse_number};

impl Expr {
    /// This expression as `kind`. A value that cannot be read so is a fault, which calls it `name`.
    ///
    /// A time as a number is seconds since 1970, unless its source counts in another unit.
    pub fn cast(self, kind: Kind, name: &str) -> Self {
        let (from, name) = (self.kind(), name.to_string());
        match (from, kind) {
            _ if from == kind => self,
            (Kind::Flag, Kind::Number) => self.map(kind, |column| column),
            (_, Kind::Flag) => self.cast(Kind::Number, &name).map(kind, |column| {
                let flags = column.numbers().iter().map(|&x| if x.is_nan() { x } else { f64::from(x != 0.0) });
                Column { faults: column.faults.clone(), ..flags.collect::<Vec<_>>().into() }
            }),
            (Kind::Time, Kind::Number) => self.map(kind, times_as_numbers),
            (Kind::Text, Kind::Number) => self.map(kind, move |column| {
                parse_numbers(&column, |text| parse_number(text).ok_or_else(|| not_a_number(&name, text)))
            }),
            (Kind::Text, Kind::Time) => self.into_times(None, name),
            (_, Kind::Number | Kind::Time) => self.cast(Kind::Text, &name).cast(kind, &name),
            (_, Kind::Text | Kind::Json) => self.map(kind, move |column| spell(&column, from, kind)),
        }
    }

    /// This text as a time, which is in `zone` unless it names one.
    pub(super) fn into_times(self, zone: Option<TimeZone>, name: String) -> Self {
        self.map(Kind::Time, move |column| {
            // Each value stands alone here, so that no row's result depends on its batch.
            let read =
                |text: &str| TimeReader::in_zone(zone.clone()).read(text).map_err(|why| format!("`{name}`: {why}"));
            let (times, faults) = parse_each(&column, Time::NONE.0, |text| read(text).map(|time| time.0));
            Column { faults: column.faults.clone(), ..Column::of_times(times, TimeForm::Text) }.with_faults(faults)
        })
    }
}

fn times_as_numbers(column: Column) -> Column {
    let per_unit = if let TimeForm::Number(unit) = column.time_form() { unit.nanos() } else { 1_000_000_000 };
    let number = |Time(nanos)| (nanos / per_unit) as f64 + (nanos % per_unit) as f64 / per_unit as f64;
    let numbers: Vec<f64> = column.times().iter().map(|&nanos| Time(nanos).known().map_or(f64::NAN, number)).collect();
    Column { faults: column.faults, ..numbers.into() }
}

/// Each text as the number that `parse` gives, or as its fault.
pub(super) fn parse_numbers(column: &Column, parse: impl Fn(&str) -> Result<f64, String>) -> Column {
    let (numbers, faults) = parse_each(column, f64::NAN, parse);
    Column { faults: column.faults.clone(), ..numbers.into() }.with_faults(faults)
}

fn parse_each<T: Copy>(
    column: &Column,
    null: T,
    parse: impl Fn(&str) -> Result<T, String>,
) -> (Vec<T>, Vec<(usize, String)>) {
    let mut faults = Vec::new();
    let value = |row| match column.text(row).filter(|text| !text.is_empty()).map(&parse) {
        Some(Ok(value)) => value,
        Some(Err(reason)) => {
            faults.push((row, reason));
            null
        }
        None => null,
    };
    ((0..column.len()).map(value).collect(), faults)
}

fn spell(column: &Column, from: Kind, to: Kind) -> Column {
    let (mut texts, mut spelling) = (TextsBuilder::with_capacity(column.len(), column.len() * 16), Vec::new());
    for row in 0..column.len() {
        spelling.clear();
        match Cell::of(column, from, row) {
            Cell::Null => {
                texts.append_null();
                continue;
            }
            cell if to == Kind::Json => cell.write_json(&mut spelling),
            cell => cell.write_text(&mut spelling),
        }
        texts.append_value(String::from_utf8_lossy(&spelling));
    }
    Column { faults: column.faults.clone(), ..texts.finish().into() }
}
