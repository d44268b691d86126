//! The stage that is keyed by unit. It joins outcomes to exposures, and emits each change in what a unit
//! gives an experiment.

use deciban_core::config::About;
use deciban_core::operator::{Cx, Input, Operator, Reject, Spec};
use deciban_core::problem::Problems;
use deciban_core::time::Time;
use smallvec::SmallVec;

use super::columns::Columns;
use super::design::{Design, Role};
use super::enrolment::{Cohort, Enrolment, Recent, Slots, Traits, Unit};
use super::lineup::Lineup;
use super::news::{ARM, HEAD, News, slot_names};
use super::{AbTest, AbTestConfig, fingerprint};

const MOST_ENROLMENTS: usize = 1000;

/// Every setting but `unit`. Units serve many experiments, so they outlast a change to these, and drop only
/// their enrolments under another [`Design::version`].
const SETTINGS_OF_EXPERIMENTS: &[&str] = &[
    "arm",
    "control",
    "value",
    "denominator",
    "covariate",
    "cap",
    "goal",
    "min_effect",
    "alpha",
    "beta",
    "max_count",
    "one_event_per_unit",
    "totals",
    "exposure_when",
    "outcome_when",
    "aggregate",
    "attribution",
    "forget_unit_after",
    "split",
    "split_alpha",
    "guardrails",
    "false_discovery_rate",
];

pub(super) struct Units {
    lineup: Lineup<Sources>,
    /// The conditions that mark an outcome for any experiment.
    outcomes: Vec<usize>,
    /// The fingerprint of the inputs.
    layout: u64,
    /// The numbers in an emitted event.
    width: usize,
}

/// Where one design's numbers are in a reading.
struct Sources {
    arm: usize,
    exposure: Option<usize>,
    slots: Vec<Source>,
}

struct Source {
    role: Role,
    counts_blanks: bool,
    number: Option<usize>,
    /// The condition that marks an outcome.
    when: Option<usize>,
}

/// What an event is to one experiment. An exposure may be an outcome too.
#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    FirstExposure,
    Exposure,
    Outcome,
}

impl Operator for Units {
    const ABOUT: About = AbTest::ABOUT;
    const DECISION_SETTINGS: &'static [&'static str] = SETTINGS_OF_EXPERIMENTS;
    type Config = AbTestConfig;
    type Reading = [f64];
    type State = Unit;
    type Score = ();

    fn build(config: AbTestConfig, spec: &mut Spec<Self>) -> Result<Self, Problems> {
        let lineup = Lineup::new(&config, spec, Sources::new)?;
        let slots = || lineup.designs.iter().map(|(_, sources)| &sources.slots);
        let mut outcomes: Vec<usize> = slots().flatten().filter_map(|source| source.when).collect();
        outcomes.sort_unstable();
        outcomes.dedup();
        let most_slots = slots().map(Vec::len).max().unwrap_or(0);

        spec.sees_missing();
        spec.reads_steps();
        for name in HEAD.into_iter().map(String::from).chain((0..most_slots).flat_map(slot_names)) {
            spec.event_number(&name, "Part of a change to a unit.");
        }
        for name in [ARM].into_iter().chain(lineup.key().iter().map(String::as_str)) {
            spec.event_text(name, "The unit's arm, or part of its experiment's key.");
        }
        let layout = fingerprint(&lineup.columns.sources());
        Ok(Self { lineup, outcomes, layout, width: HEAD.len() + 2 * most_slots })
    }

    fn start(&self) -> Unit {
        Unit::default()
    }

    #[inline]
    fn update(&self, unit: &mut Unit, reading: &[f64], cx: &mut Cx) -> Result<(), Reject> {
        self.lineup.columns.check(reading)?;
        let (design, sources) = self.lineup.design_for(cx);
        let mut exposed = None;
        if sources.exposure.is_none_or(|when| reading[when] == 1.0) {
            exposed = Some(self.expose(unit, (design, sources), reading, cx)?);
        }
        if self.outcomes.iter().any(|&when| reading[when] == 1.0) {
            self.credit(unit, exposed, reading, cx);
        }
        Ok(())
    }

    /// Tells each experiment in which the event might have counted.
    #[cold]
    fn note_rejected(&self, unit: &mut Unit, reading: &[f64], cx: &mut Cx) {
        let (time, (design, sources)) = (cx.time().unwrap_or(Time::NONE), self.lineup.design_for(cx));
        let may_be_exposure = sources.exposure.is_none_or(|when| reading[when] != 0.0);
        let named = may_be_exposure.then(|| self.cohort_named((design, sources), cx).ok()).flatten();
        let may_be_outcome = self.outcomes.iter().any(|&when| reading[when] != 0.0);
        let is_open = |it: &&Enrolment| {
            let is_named = named.as_ref().is_some_and(|named| named.key() == it.cohort.key());
            let is_due = |(design, _): &(Design, Sources)| (it.time..=last_outcome(design, it)).contains(&time);
            may_be_outcome && !is_named && self.design_of(it).is_some_and(is_due)
        };
        let open: Vec<Cohort> = unit.enrolments.items().iter().filter(is_open).map(|it| it.cohort.clone()).collect();
        for cohort in open.into_iter().chain(named) {
            let stand_in = Enrolment { cohort, step: cx.step(), time, slots: Slots::zeros(1) };
            self.emit(News::Rejected, &stand_in, &stand_in.slots, cx);
        }
    }
}

impl Units {
    /// The design of an enrolment's experiment, unless that has been replaced since.
    #[inline]
    fn design_of(&self, Enrolment { cohort, .. }: &Enrolment) -> Option<&(Design, Sources)> {
        Some(self.lineup.design_of(cohort.key())).filter(|(design, _)| design.version == cohort.traits().version)
    }

    /// Takes an event into the experiment that it names, and gives the index of the unit's enrolment there.
    #[inline]
    fn expose(
        &self,
        unit: &mut Unit,
        (design, sources): (&Design, &Sources),
        reading: &[f64],
        cx: &mut Cx,
    ) -> Result<usize, Reject> {
        let (time, first_field) = (cx.time().unwrap_or(Time::NONE), cx.text(0).unwrap_or_default());
        let is_named = |Enrolment { cohort, .. }: &Enrolment| {
            let is_same = |(field, text): (usize, &String)| {
                text == if field == 0 { first_field } else { cx.text(field).unwrap_or_default() }
            };
            cohort.traits().version == design.version && cohort.key().iter().enumerate().all(is_same)
        };
        let enrolments = unit.enrolments.items();
        let Some(index) = enrolments.iter().position(is_named) else {
            return self.enrol(unit, (design, sources), reading, cx);
        };
        let (enrolment, arm) = (&mut enrolments[index], self.lineup.columns.require(cx, sources.arm, "arm")?);
        if !design.schedule.is_same_arm(enrolment.cohort.arm(), arm) {
            design.schedule.require_known(arm)?;
            if !enrolment.cohort.traits().is_in_two_arms {
                enrolment.cohort = enrolment.cohort.in_two_arms();
                self.emit(News::InSecondArm, enrolment, &enrolment.slots, cx);
            }
        }
        let old = enrolment.slots.clone();
        if time < enrolment.time {
            let counted_from = std::mem::replace(&mut enrolment.time, time);
            self.catch_up(enrolment, (design, sources), unit.recent.as_deref_mut(), counted_from);
        }
        if time <= last_outcome(design, enrolment) {
            sources.add(&mut enrolment.slots, reading, Occasion::Exposure);
            self.tell_of_blanks(enrolment, sources, (reading, Occasion::Exposure), cx);
        }
        if enrolment.slots != old {
            self.emit(News::Revised, enrolment, &old, cx);
        }
        Ok(index)
    }

    /// The cohort that an exposure names.
    #[inline]
    fn cohort_named(&self, (design, sources): (&Design, &Sources), cx: &Cx) -> Result<Cohort, Reject> {
        let (mut texts, columns) = (SmallVec::<[&str; 4]>::new(), &self.lineup.columns);
        texts.push(columns.require(cx, sources.arm, "arm")?);
        for field in 0..self.lineup.key().len() {
            texts.push(columns.require(cx, field, "key")?);
        }
        let phase = design.schedule.admit(texts[0], cx.time().unwrap_or(Time::NONE))?;
        Ok(Cohort::of(Traits { version: design.version, phase, is_in_two_arms: false }, &texts))
    }

    fn enrol(
        &self,
        unit: &mut Unit,
        (design, sources): (&Design, &Sources),
        reading: &[f64],
        cx: &mut Cx,
    ) -> Result<usize, Reject> {
        let (time, cohort) = (cx.time().unwrap_or(Time::NONE), self.cohort_named((design, sources), cx)?);
        if unit.recent.as_ref().is_some_and(|recent| recent.forgotten >= time) {
            let remedy = "if events come out of order, give the source a `lateness`, or `sort = true`";
            return Err(Reject(format!("late: outcomes that follow this exposure came long before it; {remedy}")));
        }
        let enrolments = unit.enrolments.items();
        if enrolments.len() >= MOST_ENROLMENTS && enrolments.iter().all(|it| self.design_of(it).is_some()) {
            return Err(Reject(format!("its unit is already in {MOST_ENROLMENTS} experiments, which is the limit")));
        }

        let mut enrolment = Enrolment { cohort, step: cx.step(), time, slots: Slots::zeros(sources.slots.len()) };
        self.catch_up(&mut enrolment, (design, sources), unit.recent.as_deref_mut(), Time(i64::MAX));
        sources.add(&mut enrolment.slots, reading, Occasion::FirstExposure);
        self.emit(News::Entered, &enrolment, &enrolment.slots, cx);
        self.tell_of_blanks(&enrolment, sources, (reading, Occasion::FirstExposure), cx);
        unit.enrolments.retain(|other| self.design_of(other).is_some());
        unit.enrolments.push(enrolment);
        Ok(unit.enrolments.items().len() - 1)
    }

    /// Counts the outcomes that were delivered before the exposure that they follow, up to `counted_from`.
    #[inline]
    fn catch_up(
        &self,
        enrolment: &mut Enrolment,
        (design, sources): (&Design, &Sources),
        recent: Option<&mut Recent>,
        counted_from: Time,
    ) {
        let Some(recent) = recent.filter(|recent| recent.layout == self.layout) else { return };
        for (time, outcome) in recent.outcomes.items() {
            if (enrolment.time..=last_outcome(design, enrolment)).contains(time) && *time < counted_from {
                sources.add(&mut enrolment.slots, outcome, Occasion::Outcome);
            }
        }
    }

    /// Counts an outcome in each of the unit's experiments, but for the one that has had it as an exposure.
    fn credit(&self, unit: &mut Unit, exposed: Option<usize>, reading: &[f64], cx: &mut Cx) {
        let time = cx.time().unwrap_or(Time::NONE);
        for (index, enrolment) in unit.enrolments.items().iter_mut().enumerate() {
            let Some((design, sources)) = self.design_of(enrolment) else { continue };
            if Some(index) != exposed && (enrolment.time..=last_outcome(design, enrolment)).contains(&time) {
                let old = enrolment.slots.clone();
                sources.add(&mut enrolment.slots, reading, Occasion::Outcome);
                self.tell_of_blanks(enrolment, sources, (reading, Occasion::Outcome), cx);
                if enrolment.slots != old {
                    self.emit(News::Revised, enrolment, &old, cx);
                }
            }
        }
        if time != Time::NONE {
            unit.remember(self.layout, time, reading);
        }
    }

    #[inline]
    fn tell_of_blanks(&self, enrolment: &Enrolment, sources: &Sources, event: (&[f64], Occasion), cx: &mut Cx) {
        let (reading, occasion) = event;
        let is_blank =
            |it: &Source| it.number(reading).is_nan() && it.counts_blanks && it.is_outcome(reading, occasion);
        if sources.slots.iter().any(is_blank) {
            let mut slots = Slots::zeros(sources.slots.len());
            slots.numbers_mut().iter_mut().zip(&sources.slots).for_each(|(slot, it)| *slot = is_blank(it).into());
            let blanks = Enrolment { slots, ..enrolment.clone() };
            self.emit(News::Blank, &blanks, &blanks.slots, cx);
        }
    }

    #[inline]
    fn emit(&self, news: News, Enrolment { cohort, step, slots, .. }: &Enrolment, old: &Slots, cx: &mut Cx) {
        let (news, step) = (news.in_phase(cohort.traits().phase), *step as i64 as f64);
        // Gathering the parts of the usual event in lists would take longer than emitting it.
        if let (Slots::One(old), Slots::One(new), [arm, key], 4) = (old, slots, cohort.texts(), self.width) {
            return cx.emit(cx.time(), &[news, step, *old, *new], &[arm, key]);
        }
        let mut numbers = SmallVec::<[f64; 16]>::from_slice(&[news, step]);
        numbers.extend(old.numbers().iter().zip(slots.numbers()).flat_map(|(old, new)| [*old, *new]));
        numbers.resize(self.width, 0.0);
        cx.emit(cx.time(), &numbers, &cohort.texts().iter().map(String::as_str).collect::<SmallVec<[&str; 4]>>());
    }
}

/// The last time at which an outcome counts.
#[inline]
fn last_outcome(design: &Design, enrolment: &Enrolment) -> Time {
    design.model.attribution().map_or(Time(i64::MAX), |window| enrolment.time.after(window))
}

impl Source {
    #[inline(always)]
    fn number(&self, reading: &[f64]) -> f64 {
        self.number.map_or(1.0, |column| reading[column])
    }

    #[inline(always)]
    fn is_outcome(&self, reading: &[f64], occasion: Occasion) -> bool {
        self.when.map_or(occasion != Occasion::Outcome, |when| reading[when] == 1.0)
    }
}

impl Sources {
    fn new(design: &Design, columns: &mut Columns) -> Self {
        let model = &design.model;
        let condition = |columns: &mut Columns, setting: &str, text: &String| {
            columns.number(setting, Input::Condition(text.clone()))
        };
        let exposure = model.exposure_when.as_ref().map(|text| condition(columns, "exposure_when", text));
        let slots = model.slots.iter().map(|slot| Source {
            role: slot.role,
            counts_blanks: slot.counts_blanks,
            number: columns.slot(slot, model.exposure_when.as_ref()),
            when: slot.when.as_ref().map(|(setting, text)| condition(columns, setting, text)),
        });
        Self { slots: slots.collect(), arm: columns.text("arm", &model.arm), exposure }
    }

    /// Adds an event to a unit's `slots`.
    #[inline(always)]
    fn add(&self, slots: &mut Slots, reading: &[f64], occasion: Occasion) {
        let is_exposure = occasion != Occasion::Outcome;
        for (slot, source) in slots.numbers_mut().iter_mut().zip(&self.slots) {
            let (number, is_outcome) = (source.number(reading), source.is_outcome(reading, occasion));
            match source.role {
                _ if number.is_nan() => {}
                Role::Outcome(aggregate) if is_outcome => *slot = aggregate.add(*slot, number),
                Role::Readings if is_outcome => *slot += 1.0,
                Role::Denominator if is_outcome || is_exposure => *slot += number,
                Role::Covariate if occasion == Occasion::FirstExposure => *slot = number,
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_new_unit_field_makes_it_forget_its_units() {
        let schema = schemars::schema_for!(AbTestConfig);
        let mut settings = deciban_core::config::keys_of(&schema);
        settings.retain(|setting| *setting != "unit");
        assert_eq!(settings, SETTINGS_OF_EXPERIMENTS);
    }
}
