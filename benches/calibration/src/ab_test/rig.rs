//! An `ab_test` in a real pipeline, with all of its stages, fed from memory.

use std::sync::Arc;

use deciban_core::batch::{Column, Kind, Span, Texts};
use deciban_core::compile::{Arrival, compile};
use deciban_core::engine::Engine;
use deciban_core::frame::Frame;
use deciban_core::intake::Piece;
use deciban_core::operator::OperatorType;
use deciban_core::output::Row;
use deciban_core::plan::Plan;
use deciban_core::request::{Decoded, Wanted};
use deciban_core::time::{Time, TimeForm};
use deciban_operators::experiments::AbTest;
use serde_json::{Value, json};

const BATCH: usize = 4096;

/// The fields of an event are named as these are.
#[derive(Clone, Copy, Default)]
pub struct Event {
    pub seconds: f64,
    pub unit: usize,
    /// Empty in an outcome.
    pub arm: &'static str,
    pub value: f64,
    /// A denominator or a covariate.
    pub other: f64,
}

pub struct Rig {
    plan: Arc<Plan>,
    /// The name of each unit.
    units: Vec<String>,
}

impl Rig {
    /// The operator `test` has `settings`, and the sink has `sink`. There may be so many `units`.
    pub fn new(mut settings: Value, sink: Value, units: usize) -> Self {
        (settings["type"], settings["input"], settings["arm"]) = ("ab_test".into(), "in".into(), "arm".into());
        let source = json!({ "type": "memory", "time": "seconds", "sort": false });
        let pipeline =
            json!({ "sources": { "in": source }, "operators": { "test": settings }, "sinks": { "out": sink } });
        let plan =
            compile(pipeline.as_object().expect("a table"), &[OperatorType::of::<AbTest>()], &|_| Arrival::Piped);
        Self { plan: Arc::new(plan.expect("a sound pipeline")), units: (0..units).map(|it| it.to_string()).collect() }
    }

    /// Runs the pipeline afresh, and shows each record of its sink.
    pub fn run(&self, events: &[Event], mut show: impl FnMut(Row<'_>)) {
        let (mut engine, source) = (Engine::new(self.plan.clone(), 1), &self.plan.sources()[0]);
        let mut write = |mut frame: Frame| {
            assert_eq!(frame.rejections(), []);
            self.plan.rows_for(&self.plan.sinks()[0], &mut frame).iter().for_each(&mut show);
        };
        for batch in events.chunks(BATCH).map(Some).chain([None]) {
            match batch {
                Some(batch) => {
                    let columns: Vec<_> = source.request.fields.iter().map(|it| self.column(it, batch)).collect();
                    let (spans, present) = (vec![Span::default(); batch.len()], vec![true; columns.len()]);
                    let decoded = Decoded { spans, columns, present, ..Decoded::default() };
                    engine.intake.accept(0, Piece::new(source, Arc::default(), decoded, Time::NONE));
                }
                None => engine.intake.end(0, true),
            }
            while let Some(frame) = engine.next_frame().expect("events in order") {
                write(frame);
            }
        }
        let mut closing = engine.intake.closing(true);
        while let Some(frame) = engine.closing_frame(&mut closing) {
            write(frame);
        }
    }

    fn column(&self, wanted: &Wanted, events: &[Event]) -> Column {
        let numbers = |of: fn(&Event) -> f64| events.iter().map(of).collect::<Vec<_>>().into();
        match (wanted.field.as_str(), wanted.kind) {
            (_, Kind::Time) => {
                Column::of_times(events.iter().map(|event| (event.seconds * 1e9) as i64).collect(), TimeForm::Text)
            }
            ("unit", _) => Texts::from_iter_values(events.iter().map(|event| &self.units[event.unit])).into(),
            ("arm", _) => Texts::from_iter_values(events.iter().map(|event| event.arm)).into(),
            ("is_outcome", _) => numbers(|event| event.arm.is_empty().into()),
            ("value", _) => numbers(|event| event.value),
            _ => numbers(|event| event.other),
        }
    }
}
