//! Parts of times, and sums, which may involve times.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::lower::Lowering;
use super::mistake::{Mistake, Result};
use super::numbers::{binary, zip};
use super::program::{Args, Operand};
use super::tree::Node;
use crate::batch::{Column, Kind};
use crate::time::{Time, zone_named};

const SECOND: i64 = 1_000_000_000;

/// The kinds of the two operands of `+` or `-`, and of the result.
pub(super) fn sum_kinds(subtract: bool, args: &[Node]) -> ([Kind; 2], Kind) {
    use Kind::{Number, Text, Time};
    match (args[0].kind, args[1].kind) {
        (Some(Time), Some(Time | Text) | None) | (Some(Text) | None, Some(Time)) if subtract => ([Time, Time], Number),
        (Some(Time), right) if right != Some(Time) => ([Time, Number], Time),
        (left, Some(Time)) if left != Some(Time) && !subtract => ([Number, Time], Time),
        _ => ([Number, Number], Number),
    }
}

impl Lowering<'_> {
    pub(super) fn sum(&mut self, subtract: bool, args: &[Node]) -> Result<Operand> {
        let (kinds, kind) = sum_kinds(subtract, args);
        let operands = self.lower_all(args, &kinds)?;
        let kernel: fn(&Args) -> Column = match (kinds, subtract) {
            ([Kind::Time, Kind::Time], _) => |args| zip(args[0].times(), args[1].times(), seconds_between).into(),
            ([Kind::Time, _], false) => |args| shift(&args[0], &args[1], 1.0),
            ([Kind::Time, _], true) => |args| shift(&args[0], &args[1], -1.0),
            ([_, Kind::Time], _) => |args| shift(&args[1], &args[0], 1.0),
            (_, false) => |args| binary(args, |x, y| x + y),
            (_, true) => |args| binary(args, |x, y| x - y),
        };
        Ok(self.program.apply(kind, operands, kernel))
    }

    pub(super) fn calendar(&mut self, part: fn(DateTime) -> i16, args: &[Node]) -> Result<Operand> {
        let zone = match args.get(1) {
            Some(name) => {
                zone_named(&self.setting(name, "a time zone")?).map_err(|why| Mistake::from_message(name.at, &why))?
            }
            None => self.fields.zone().unwrap_or(TimeZone::UTC),
        };
        let time = self.lower(&args[0], Kind::Time)?;
        Ok(self.program.apply(Kind::Number, [time], move |args| {
            let stamp = |nanos| Timestamp::from_second(Time(nanos).known()?.0.div_euclid(SECOND)).ok();
            let value = |&nanos| stamp(nanos).map_or(f64::NAN, |stamp| part(zone.to_datetime(stamp)).into());
            args[0].times().iter().map(value).collect::<Vec<_>>().into()
        }))
    }
}

pub(super) fn epoch(args: &Args) -> Column {
    zip(args[0].times(), &[0], seconds_between).into()
}

fn seconds_between(later: i64, earlier: i64) -> f64 {
    if later == Time::NONE.0 || earlier == Time::NONE.0 {
        return f64::NAN;
    }
    let (nanos, second) = (later.abs_diff(earlier), SECOND.unsigned_abs());
    // One division rounds best, but only while an `f64` holds the nanoseconds exactly.
    let (whole, rest) = if nanos < 1 << 53 { (0, nanos) } else { (nanos / second, nanos % second) };
    let seconds = whole as f64 + rest as f64 / second as f64;
    if later < earlier { -seconds } else { seconds }
}

fn shift(times: &Column, seconds: &Column, direction: f64) -> Column {
    let shifted = |nanos: i64, seconds: f64| {
        let seconds = Some(seconds * direction).filter(|seconds| seconds.abs() < 1e11)?;
        let by = i128::from(seconds as i64) * i128::from(SECOND) + i128::from((seconds.fract() * 1e9).round() as i64);
        i64::try_from(i128::from(Time(nanos).known()?.0) + by).ok()
    };
    let nanos = zip(times.times(), seconds.numbers(), |nanos, seconds| shifted(nanos, seconds).unwrap_or(Time::NONE.0));
    Column::of_times(nanos, times.time_form())
}
