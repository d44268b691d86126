//! The `rejected` port.

use super::Plan;
use crate::batch::{Batch, Column, Kind, Origins, Texts, Values};
use crate::frame::{Frame, ORIGIN, Rejection, TIME, Table};

/// Its fields, which are the columns after [`TIME`].
pub(crate) const REJECTED_FIELDS: [(&str, Kind); 5] =
    [("node", Kind::Text), ("file", Kind::Text), ("line", Kind::Number), ("reason", Kind::Text), ("text", Kind::Text)];

impl Plan {
    pub(super) fn list_rejected(&self, frame: &mut Frame, table: usize) {
        if frame.rejections().is_empty() {
            return;
        }
        let rejections = &frame.rejections;
        fn texts<'a>(rejections: &'a [Rejection], text: impl Fn(&'a Rejection) -> Option<&'a str>) -> Column {
            rejections.iter().map(text).collect::<Texts>().into()
        }
        let line = |rejection: &Rejection| rejection.place.as_ref().map_or(f64::NAN, |(_, line)| *line as f64);
        let columns = [
            texts(rejections, |rejection| Some(&self.nodes[rejection.node].name)),
            texts(rejections, |rejection| rejection.place.as_ref().map(|(file, _)| &**file)),
            rejections.iter().map(line).collect::<Vec<_>>().into(),
            texts(rejections, |rejection| Some(&rejection.reason)),
            texts(rejections, |rejection| rejection.text.as_deref()),
        ];
        let mut batch = Batch::new(rejections.len());
        batch.set(ORIGIN, Values::Origins(Origins::unknown(rejections.len())).into());
        let times = rejections.iter().map(|rejection| frame.moment.clock_at(rejection.step).0).collect();
        batch.set(TIME, Column::of_times(times, frame.moment.time_form(0)));
        columns.into_iter().zip(TIME + 1..).for_each(|(column, id)| batch.set(id, column));
        frame.tables[table] = Table { batch, steps: rejections.iter().map(|rejection| rejection.step).collect() };
    }
}
