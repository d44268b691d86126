//! Reading one source's time stamps.

use std::sync::OnceLock;

use super::{Time, TimeForm, TimeUnit};
use crate::problem::Problems;

/// Reads the time stamps of one source. The first good stamp fixes their form for all that follow.
#[derive(Debug, Default)]
pub struct TimeReader {
    form: OnceLock<TimeForm>,
}

impl TimeReader {
    /// A reader for a source's `time_unit`, `time_zone` and `time_format`.
    pub fn new(unit: Option<TimeUnit>, _zone: Option<&str>, _pattern: Option<&str>) -> Result<Self, Problems> {
        Ok(Self { form: unit.map_or_else(OnceLock::new, |unit| TimeForm::Number(unit).into()) })
    }

    /// The form of the stamps, once it is fixed. Until then, read them strictly in order.
    ///
    /// Under `Number(unit)`, a stamp of digits alone is that many units, if the product fits.
    #[inline]
    pub fn form(&self) -> Option<TimeForm> {
        self.form.get().copied()
    }

    /// The time that `text` spells, or why it spells none.
    pub fn read(&self, text: &str) -> Result<Time, String> {
        if let Ok(number) = text.parse::<i64>() {
            let unit = if number < 95_617_584_000 { TimeUnit::Seconds } else { TimeUnit::Milliseconds };
            if let TimeForm::Number(unit) = self.form.get_or_init(|| TimeForm::Number(unit)) {
                return number.checked_mul(unit.nanos()).map(Time).ok_or("out of range".into());
            }
        }
        let stamp: jiff::Timestamp = text.parse().map_err(|_| format!("{text:?} is not a time"))?;
        self.form.get_or_init(|| TimeForm::Text);
        Ok(Time(stamp.as_nanosecond() as i64))
    }
}
