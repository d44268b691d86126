//! The one driver that runs every operator: overrides, missing values, lateness, timers and ports.

use std::any::Any;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::keys::{KeyTable, fields_of};
use super::records::{Cause, Decided, PAGE_STEP, Record, Records, RecordsWriter, Writer};
use super::timers::Timers;
use super::{OperatorPlan, Stage};
use crate::batch::{Batch, Column};
use crate::frame::{Cue, Moment, Steps, TIME, Tally};
use crate::operator::{Cx, Declared, Operator, Reading, Reject, Spec};
use crate::time::{REBASE_AFTER, Time, TimeForm};

/// Past this many bytes, states are unlikely to be in the processor's cache.
const CACHED_BYTES: usize = 2 << 20;

/// An operator under each of its sets of settings.
pub(crate) struct Variants<O: Operator>(pub Vec<(O, Spec<O>)>);

/// [`Variants`] of any operator.
pub(crate) trait Built: Any + Send + Sync {
    fn declared(&self) -> Vec<&Declared>;
    fn driver(self: Arc<Self>) -> Box<dyn Drive>;
}

impl<O: Operator> Built for Variants<O> {
    fn declared(&self) -> Vec<&Declared> {
        self.0.iter().map(|(_, spec)| &spec.declared).collect()
    }

    fn driver(self: Arc<Self>) -> Box<dyn Drive> {
        Box::new(Driver { variants: self, entries: Vec::new(), notes: Notes::default() })
    }
}

/// The driver of any operator: one virtual call a batch.
pub(crate) trait Drive: Send {
    fn run(&mut self, scene: &Scene<'_>) -> Outcome;
}

/// One shard's share of a frame, as one operator sees it.
pub(crate) struct Scene<'a> {
    pub stage: &'a Stage,
    pub plan: &'a OperatorPlan,
    pub keys: &'a KeyTable,
    pub batch: &'a Batch,
    /// For each row of `batch`, its key's slot and its row in the whole table.
    pub slots: &'a [u32],
    pub rows: &'a [u32],
    pub steps: &'a Steps,
    pub moment: &'a Moment,
}

impl Scene<'_> {
    fn step_of(&self, row: usize) -> u32 {
        self.steps.of(self.rows[row] as usize)
    }

    fn time_form(&self) -> TimeForm {
        self.moment.time_form(self.stage.timed_by)
    }
}

/// What one operator made of a scene.
#[derive(Default)]
pub(crate) struct Outcome {
    pub(super) estimates: Vec<Column>,
    pub(super) decisions: Option<Records>,
    pub(super) summary: Option<Records>,
    pub(super) rejected: Vec<(usize, String)>,
    pub(super) tally: Tally,
}

struct Driver<O: Operator> {
    variants: Arc<Variants<O>>,
    entries: Vec<Entry<O::State>>,
    notes: Notes,
}

/// What every reading of a key touches.
struct Entry<S> {
    state: S,
    /// The time of the last reading, for operators to which time matters.
    last: Time,
    count: u64,
}

/// What only some keys have, or few readings touch; each by slot.
#[derive(Default)]
struct Notes {
    /// Empty without overrides.
    variant: Vec<u32>,
    decisions: Vec<u64>,
    timers: Timers,
    /// The attachments of the event that set the timer.
    held: HashMap<usize, Vec<Option<String>>>,
    late: HashMap<usize, LateRun>,
}

/// Late readings that follow one another.
struct LateRun {
    /// The key's count when it began: a good reading since has ended it.
    count: u64,
    last: Time,
    length: u8,
}

impl Notes {
    #[inline]
    fn variant(&self, slot: usize) -> usize {
        self.variant.get(slot).map_or(0, |&variant| variant as usize)
    }

    /// Notes a late reading. If it completes a run, gives the time of the one before it.
    #[cold]
    fn rebase(&mut self, slot: usize, count: u64, time: Time) -> Option<Time> {
        let run = self.late.remove(&slot).filter(|run| run.count == count && run.last < time);
        let length = run.as_ref().map_or(1, |run| run.length + 1);
        if length == REBASE_AFTER {
            return run.map(|run| run.last);
        }
        self.late.insert(slot, LateRun { count, last: time, length });
        None
    }
}

impl<O: Operator> Drive for Driver<O> {
    fn run(&mut self, scene: &Scene<'_>) -> Outcome {
        self.admit(scene);
        let inputs: Vec<Column> = scene.plan.inputs.iter().map(|input| input.evaluate(scene.batch)).collect();
        let by_row: Vec<f64>;
        let readings = match &inputs[..] {
            [only] => only.numbers(),
            _ => {
                by_row = side_by_side(&inputs, scene.slots.len());
                &by_row
            }
        };
        let estimates = &self.variants.0[0].1.declared.estimates;
        let writer = |&(index, _): &(usize, _)| Writer::new(estimates[index].kind, scene.slots.len());
        let mut pass = Pass {
            scene,
            variants: &self.variants.0,
            entries: &mut self.entries,
            inputs: &inputs,
            readings,
            estimates: scene.plan.estimates.iter().map(writer).collect(),
            clerk: Clerk {
                scene,
                notes: &mut self.notes,
                cx: Cx::new(),
                attachments: None,
                decisions: RecordsWriter::default(),
                outcome: Outcome::default(),
            },
            summary: RecordsWriter::default(),
        };
        pass.play();
        pass.finish()
    }
}

impl<O: Operator> Driver<O> {
    /// Starts the keys that are new, and fetches the states that the batch needs.
    fn admit(&mut self, scene: &Scene<'_>) {
        for slot in self.entries.len()..scene.keys.len() {
            if !scene.plan.matcher.is_empty() {
                let fields: Vec<&str> = fields_of(scene.keys.key(slot)).collect();
                self.notes.variant.push(scene.plan.matcher.variant(&fields) as u32);
            }
            let state = self.variants.0[self.notes.variant(slot)].0.start();
            self.entries.push(Entry { state, last: Time::NONE, count: 0 });
        }
        if size_of_val(&self.entries[..]) > CACHED_BYTES {
            // These loads overlap, where the updates' would each wait in turn. The neighbour's
            // brings in the rest of an entry that straddles two cache lines.
            let count = |slot: usize| self.entries.get(slot).map_or(0, |entry| entry.count);
            let touch = |&slot: &u32| count(slot as usize) ^ count((slot as usize).wrapping_sub(1));
            std::hint::black_box(scene.slots.iter().map(touch).fold(0, |all, one| all ^ one));
        }
    }
}

/// The numbers of several columns, row after row.
fn side_by_side(columns: &[Column], rows: usize) -> Vec<f64> {
    let mut numbers = vec![0.0; rows * columns.len()];
    for (index, column) in columns.iter().enumerate() {
        numbers.chunks_exact_mut(columns.len()).zip(column.numbers()).for_each(|(row, &number)| row[index] = number);
    }
    numbers
}

/// One operator's pass over one scene.
struct Pass<'a, O: Operator> {
    scene: &'a Scene<'a>,
    variants: &'a [(O, Spec<O>)],
    entries: &'a mut [Entry<O::State>],
    inputs: &'a [Column],
    readings: &'a [f64],
    estimates: Vec<Writer>,
    summary: RecordsWriter,
    clerk: Clerk<'a>,
}

impl<O: Operator> Pass<'_, O> {
    fn play(&mut self) {
        let Scene { moment, plan, .. } = self.scene;
        let (rows, mut row, mut next_step) = (self.scene.slots.len(), 0, 0);
        match &moment.cue {
            Cue::Flush(node) if *node == plan.node => self.fire_timers(0, moment.clock_before),
            Cue::Summarise(node, page) if *node == plan.node => {
                let slot_at = |position| self.scene.keys.first_seen().partition_point(|&seen| seen < position);
                self.summarise(PAGE_STEP, moment.clock_before, slot_at(page.start)..slot_at(page.end));
            }
            _ => {}
        }
        loop {
            let pause = self.next_pause(next_step);
            let is_before = |&row: &u32| pause.is_none_or(|pause| self.scene.steps.of(row as usize) < pause);
            let end = row + self.scene.rows[row..].partition_point(is_before);
            if row < end {
                row = self.read(row..end);
                next_step = self.scene.step_of(row - 1) + 1;
            } else if let Some(step) = pause {
                self.fire_timers(step, moment.clock_at(step).before(self.scene.stage.grace));
                if let Some(due) = self.summary_due(step).filter(|due| *due <= moment.clock_at(step)) {
                    self.summarise(step, due, 0..self.keys_before(step));
                }
                next_step = step + 1;
            } else {
                debug_assert_eq!(row, rows);
                return;
            }
        }
    }

    /// The first step of this frame, from `step` on, at which a timer or a summary may be due.
    fn next_pause(&self, step: u32) -> Option<u32> {
        let Scene { moment, stage, plan, .. } = self.scene;
        let timer = self.clerk.notes.timers.earliest().map(|due| due.after(stage.grace));
        // The clock's first reading tells when the first summary is due.
        let summary = plan.summary_every.map(|_| self.summary_due(step).unwrap_or(Time(Time::NONE.0 + 1)));
        let pause = moment.step_reaching(timer.into_iter().chain(summary).min()?).max(step);
        ((pause as usize) < moment.clock.len()).then_some(pause)
    }

    /// The first multiple of `summary_every` that the clock had not reached before `step`.
    fn summary_due(&self, step: u32) -> Option<Time> {
        let Scene { moment, plan, .. } = self.scene;
        let before = step.checked_sub(1).map_or(moment.clock_before, |last| moment.clock_at(last)).known()?;
        let every = plan.summary_every?;
        Some(Time(before.0.saturating_sub(before.0.rem_euclid(every.0))).after(every))
    }

    /// How many keys had been seen before `step`. The table already holds the whole batch's.
    fn keys_before(&self, step: u32) -> usize {
        let step = self.scene.moment.first_step + u64::from(step);
        self.scene.keys.first_seen().partition_point(|seen| { seen.step } < step)
    }

    /// Reads `rows`, or fewer if one of them sets the earliest timer, and gives the next to read.
    fn read(&mut self, rows: Range<usize>) -> usize {
        let Self { scene, variants, readings, .. } = *self;
        let width = O::Reading::WIDTH.unwrap_or(self.inputs.len());
        let times = scene.batch.get(TIME).map_or(&[][..], Column::times);
        let (entries, clerk, has_estimates) = (&mut *self.entries, &mut self.clerk, !self.estimates.is_empty());
        for row in rows.clone() {
            let slot = scene.slots[row] as usize;
            let ((operator, spec), entry) = (&variants[clerk.notes.variant(slot)], &mut entries[slot]);
            let numbers = &readings[row * width..][..width];
            let is_partial = numbers.iter().any(|number| number.is_nan());
            if is_partial && !clerk.takes_partial(row, numbers, self.inputs, &spec.declared) {
                continue;
            }
            let time = times.get(row).map_or(Time::NONE, |&nanos| Time(nanos));
            (clerk.cx.time, clerk.cx.previous) = (time, entry.last);
            if time < entry.last && !clerk.takes_late(row, entry.count, entry.last) {
                continue;
            }
            let Some(reading) = O::Reading::of(numbers) else { continue };
            let score = match operator.update(&mut entry.state, reading, &mut clerk.cx) {
                Ok(score) => score,
                Err(Reject(reason)) => {
                    clerk.reject(row, reason);
                    continue;
                }
            };
            entry.count += u64::from(!is_partial || !numbers.iter().all(|number| number.is_nan()));
            if spec.declared.in_time_order {
                entry.last = time;
            }
            if has_estimates {
                for (writer, &(index, _)) in self.estimates.iter_mut().zip(&scene.plan.estimates) {
                    writer.pad(row);
                    write_estimate((operator, spec), index, &entry.state, Some(&score), writer);
                }
            }
            if !clerk.cx.decisions.is_empty() || clerk.cx.wake.is_some() {
                let estimate = |index, writer: &mut Writer| {
                    write_estimate((operator, spec), index, &entry.state, Some(&score), writer);
                };
                if clerk.follow_reading(row, entry.count, &estimate) {
                    return row + 1;
                }
            }
        }
        rows.end
    }

    fn fire_timers(&mut self, step: u32, now: Time) {
        let clerk = &mut self.clerk;
        while let Some((due, slot)) = clerk.notes.timers.take_due(now) {
            let ((operator, spec), entry) = (&self.variants[clerk.notes.variant(slot)], &mut self.entries[slot]);
            (clerk.cx.time, clerk.cx.previous) = (due, entry.last);
            operator.wake(&mut entry.state, &mut clerk.cx);
            let estimate =
                |index, writer: &mut Writer| write_estimate((operator, spec), index, &entry.state, None, writer);
            let held = clerk.notes.held.remove(&slot).unwrap_or_default();
            let cause = Cause::Timer(due, self.scene.keys.first_seen()[slot]);
            clerk.record_decisions((step, cause), slot, entry.count, &held, &estimate);
            if let Some(next) = clerk.cx.wake.take().filter(|next| *next > due) {
                clerk.set_timer(slot, next, held);
            }
        }
    }

    fn summarise(&mut self, step: u32, time: Time, slots: Range<usize>) {
        let Scene { plan, keys, stage, .. } = self.scene;
        let time = if stage.has_time { time } else { Time::NONE };
        for slot in slots.filter(|_| plan.summary.is_read) {
            let ((operator, spec), entry) = (&self.variants[self.clerk.notes.variant(slot)], &self.entries[slot]);
            let cause = Cause::Timer(time, keys.first_seen()[slot]);
            let record = Record { step, cause, time, key: keys.key(slot), count: entry.count, decision: None };
            let estimate =
                |index, writer: &mut Writer| write_estimate((operator, spec), index, &entry.state, None, writer);
            self.summary.push(&plan.summary, &record, estimate);
        }
    }

    fn finish(self) -> Outcome {
        let (plan, rows, form) = (self.scene.plan, self.scene.slots.len(), self.scene.time_form());
        Outcome {
            estimates: self.estimates.into_iter().map(|writer| writer.finish(rows)).collect(),
            decisions: self.clerk.decisions.finish(&plan.decisions, form),
            summary: self.summary.finish(&plan.summary, form),
            tally: Tally { events: rows as u64, ..self.clerk.outcome.tally },
            ..self.clerk.outcome
        }
    }
}

#[inline]
fn write_estimate<O: Operator>(
    (operator, spec): (&O, &Spec<O>),
    index: usize,
    state: &O::State,
    score: Option<&O::Score>,
    writer: &mut Writer,
) {
    match writer {
        Writer::Numbers(numbers) => numbers.push(spec.getters[index].number(operator, state, score)),
        Writer::Texts(texts) => texts.append_option(spec.getters[index].text(operator, state)),
    }
}

/// The rare work of a pass, which is the same for every type of operator.
struct Clerk<'a> {
    scene: &'a Scene<'a>,
    notes: &'a mut Notes,
    cx: Cx,
    /// Evaluated when a row first needs them.
    attachments: Option<Vec<Column>>,
    decisions: RecordsWriter,
    outcome: Outcome,
}

impl Clerk<'_> {
    #[cold]
    fn reject(&mut self, row: usize, reason: String) {
        (self.cx.decisions, self.cx.wake) = (Vec::new(), None);
        self.outcome.rejected.push((row, reason));
    }

    /// Accounts for a reading that lacks a number, and says whether the operator should see it.
    #[inline(never)]
    fn takes_partial(&mut self, row: usize, numbers: &[f64], inputs: &[Column], declared: &Declared) -> bool {
        if let Some(fault) = inputs.iter().find_map(|input| input.fault(row)) {
            self.reject(row, fault.into());
            return false;
        }
        self.outcome.tally.missing += 1;
        declared.sees_missing || !numbers.iter().all(|number| number.is_nan())
    }

    /// Rejects a reading earlier than its key's `last`, unless it rebases the key's time.
    #[cold]
    fn takes_late(&mut self, row: usize, count: u64, last: Time) -> bool {
        if let Some(previous) = self.notes.rebase(self.scene.slots[row] as usize, count, self.cx.time) {
            self.cx.previous = previous;
            return true;
        }
        let [time, last] = [self.cx.time, last].map(|time| self.scene.time_form().show(time));
        let remedy = "if events come out of order, give the source a `lateness`, or `sort = true`";
        self.reject(row, format!("late: its time, {time}, is before its key's last, {last}; {remedy}"));
        false
    }

    /// Takes the decisions and the timer that a reading left. True if the timer is now the earliest.
    #[cold]
    fn follow_reading(&mut self, row: usize, count: u64, estimate: &dyn Fn(usize, &mut Writer)) -> bool {
        let Scene { plan, batch, slots, rows, .. } = self.scene;
        let evaluate = || plan.attachments.iter().map(|attachment| attachment.evaluate(batch)).collect();
        let columns = self.attachments.get_or_insert_with(evaluate);
        let attachments: Vec<_> = columns.iter().map(|column| column.text(row).map(String::from)).collect();
        let slot = slots[row] as usize;
        self.record_decisions((self.scene.step_of(row), Cause::Row(rows[row])), slot, count, &attachments, estimate);
        self.cx.wake.take().is_some_and(|due| self.set_timer(slot, due, attachments))
    }

    fn set_timer(&mut self, slot: usize, due: Time, attachments: Vec<Option<String>>) -> bool {
        if due == Time::NONE {
            self.notes.held.remove(&slot);
        } else if !attachments.is_empty() {
            self.notes.held.insert(slot, attachments);
        }
        self.notes.timers.set(slot, due)
    }

    fn record_decisions(
        &mut self,
        (step, cause): (u32, Cause),
        slot: usize,
        count: u64,
        attachments: &[Option<String>],
        estimate: &dyn Fn(usize, &mut Writer),
    ) {
        let Scene { plan, keys, .. } = self.scene;
        let labels = &plan.labels[self.notes.variant(slot)];
        for decision in self.cx.decisions.drain(..) {
            let numbers = &mut self.notes.decisions;
            numbers.resize(numbers.len().max(slot + 1), 0);
            let decided =
                Decided { decision: &decision, operator: &plan.name, number: numbers[slot], labels, attachments };
            numbers[slot] += 1;
            self.outcome.tally.decisions += 1;
            if plan.decisions.is_read {
                let record =
                    Record { step, cause, time: self.cx.time, key: keys.key(slot), count, decision: Some(decided) };
                self.decisions.push(&plan.decisions, &record, estimate);
            }
        }
    }
}
