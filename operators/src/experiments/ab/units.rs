//! The stage that is keyed by unit. It joins outcomes to exposures, and emits each change in what a unit
//! gives an experiment.

use deciban_core::config::About;
use deciban_core::operator::{Cx, Input, Operator, Reject, Spec};
use deciban_core::problem::Problems;
use deciban_core::time::{Duration, Time};
use smallvec::SmallVec;

use super::columns::Columns;
use super::design::{Design, Role};
use super::enrolment::{Cohort, Enrolment, Few, Recent, Slots, Traits, Unit};
use super::lineup::Lineup;
use super::{AbTest, AbTestConfig, fingerprint};

const MOST_ENROLMENTS: usize = 1000;

/// How many of a unit's outcomes are kept for an exposure that comes late, and for how long.
const RECENT_OUTCOMES: usize = 32;
const RECENT_FOR: Duration = Duration::from_seconds(3600);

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

/// The first numbers of an emitted event: its [`News`], and the step and phase in which the unit entered.
pub(super) const HEAD: [&str; 3] = ["_news", "_step", "_phase"];

/// Its first text. The fields of the experiment's key follow.
pub(super) const ARM: &str = "_arm";

/// Its numbers for one slot: the old and the new.
pub(super) fn slot_names(slot: usize) -> [String; 2] {
    [format!("_old_{slot}"), format!("_new_{slot}")]
}

/// What has happened to a unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum News {
    Entered,
    Revised,
    InSecondArm,
}

impl News {
    #[inline]
    pub fn of(number: f64) -> Self {
        [Self::Entered, Self::Revised].get(number as usize).copied().unwrap_or(Self::InSecondArm)
    }
}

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
    number: Option<usize>,
    /// The condition that marks an outcome.
    when: Option<usize>,
}

/// The experiment and arm that an event exposes its unit to.
struct Exposure {
    /// The index of the unit's enrolment.
    enrolment: usize,
    news: Option<News>,
    /// Outcomes from the event's time until this have not been counted in that enrolment.
    uncounted_until: Time,
}

type Texts<'a> = SmallVec<[&'a str; 4]>;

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
        let time = cx.time().unwrap_or(Time::NONE);
        let exposure = self.expose(unit, reading, cx)?;
        let is_outcome = self.outcomes.iter().any(|&when| reading[when] == 1.0);
        let recent = unit.recent.as_mut().filter(|recent| recent.layout == self.layout);
        let recent = recent.map_or(&[][..], |recent| recent.outcomes.items());

        for (index, enrolment) in unit.enrolments.items().iter_mut().enumerate() {
            let own = exposure.as_ref().filter(|exposure| exposure.enrolment == index);
            let Some((design, sources)) = (own.is_some() || is_outcome).then(|| self.design_of(enrolment)).flatten()
            else {
                continue;
            };
            let (entered, slots) = (enrolment.time, enrolment.slots.numbers());
            let last = design.model.attribution().map_or(Time(i64::MAX), |window| entered.after(window));
            let (old, news) = (SmallVec::<[f64; 4]>::from_slice(slots), own.and_then(|own| own.news));
            if let Some(Exposure { uncounted_until, .. }) = own {
                let is_missed = |(at, _): &&(Time, _)| (time..*uncounted_until).contains(at) && *at <= last;
                recent.iter().filter(is_missed).for_each(|(_, outcome)| sources.add(slots, outcome, false, false));
            }
            if (entered..=last).contains(&time) {
                sources.add(slots, reading, own.is_some(), news == Some(News::Entered));
            }
            if news != Some(News::Entered) && *old != *slots {
                self.emit(News::Revised, enrolment, &old, cx);
            }
            if let Some(news) = news {
                self.emit(news, enrolment, &old, cx);
            }
        }
        if is_outcome && time != Time::NONE {
            self.remember(unit, time, reading);
        }
        Ok(())
    }
}

impl Units {
    /// The design of an enrolment's experiment, unless that has been replaced since.
    #[inline]
    fn design_of(&self, Enrolment { cohort, .. }: &Enrolment) -> Option<&(Design, Sources)> {
        Some(self.lineup.design_of(cohort.key())).filter(|(design, _)| design.version == cohort.traits().version)
    }

    /// If the event is an exposure, finds or makes the unit's enrolment. Nothing can fail after this.
    #[inline]
    fn expose(&self, unit: &mut Unit, reading: &[f64], cx: &Cx) -> Result<Option<Exposure>, Reject> {
        let (fields, time) = (0..self.lineup.key().len(), cx.time().unwrap_or(Time::NONE));
        let mut texts: Texts<'_> = smallvec::smallvec![""];
        fields.clone().for_each(|field| texts.push(cx.text(field).unwrap_or_default()));
        let (design, sources) = self.lineup.design_of(&texts[1..]);
        if sources.exposure.is_some_and(|when| reading[when] != 1.0) {
            return Ok(None);
        }
        if let Some(field) = fields.into_iter().find(|&field| texts[1 + field].is_empty()) {
            self.lineup.columns.require(cx, field, "key")?;
        }
        texts[0] = self.lineup.columns.require(cx, sources.arm, "arm")?;

        let enrolments = unit.enrolments.items();
        let is_same = |it: &Enrolment| it.cohort.traits().version == design.version && it.cohort.key() == &texts[1..];
        let Some(index) = enrolments.iter().position(is_same) else {
            return self.enrol(unit, design, &texts, cx).map(Some);
        };
        let Enrolment { cohort, time: entered, .. } = &mut enrolments[index];
        let is_elsewhere = cohort.texts()[0] != texts[0];
        if is_elsewhere {
            design.schedule.require_known(texts[0])?;
        }
        let has_strayed = is_elsewhere && !cohort.traits().is_in_two_arms;
        if has_strayed {
            *cohort = cohort.in_two_arms();
        }
        let uncounted_until = std::mem::replace(entered, time.min(*entered));
        Ok(Some(Exposure { enrolment: index, news: has_strayed.then_some(News::InSecondArm), uncounted_until }))
    }

    #[inline]
    fn enrol(&self, unit: &mut Unit, design: &Design, texts: &[&str], cx: &Cx) -> Result<Exposure, Reject> {
        let time = cx.time().unwrap_or(Time::NONE);
        let phase = design.schedule.admit(texts[0], time)?;
        if unit.recent.as_ref().is_some_and(|recent| recent.forgotten >= time) {
            let remedy = "if events come out of order, give the source a `lateness`, or `sort = true`";
            return Err(Reject(format!("late: outcomes that follow this exposure came long before it; {remedy}")));
        }
        let enrolments = unit.enrolments.items();
        if enrolments.len() >= MOST_ENROLMENTS && enrolments.iter().all(|it| self.design_of(it).is_some()) {
            return Err(Reject(format!("its unit is already in {MOST_ENROLMENTS} experiments, which is the limit")));
        }
        unit.enrolments.retain(|enrolment| self.design_of(enrolment).is_some());
        let cohort = Cohort::of(Traits { version: design.version, phase, is_in_two_arms: false }, texts);
        let enrolment = unit.enrolments.items().len();
        unit.enrolments.push(Enrolment {
            cohort,
            step: cx.step(),
            time,
            slots: Slots::zeros(design.model.slots.len()),
        });
        Ok(Exposure { enrolment, news: Some(News::Entered), uncounted_until: Time(i64::MAX) })
    }

    #[inline]
    fn emit(&self, news: News, enrolment: &mut Enrolment, old: &[f64], cx: &mut Cx) {
        let mut numbers: SmallVec<[f64; 16]> = smallvec::smallvec![0.0; self.width];
        let head = [f64::from(news as u8), enrolment.step as f64, enrolment.cohort.traits().phase as f64];
        let (start, pairs) = numbers.split_at_mut(HEAD.len());
        start.copy_from_slice(&head);
        for ((pair, old), new) in pairs.chunks_exact_mut(2).zip(old).zip(enrolment.slots.numbers()) {
            pair.copy_from_slice(&[*old, *new]);
        }
        let mut texts = Texts::new();
        enrolment.cohort.texts().iter().for_each(|text| texts.push(text));
        cx.emit(cx.time(), &numbers, &texts);
    }

    fn remember(&self, unit: &mut Unit, time: Time, reading: &[f64]) {
        let fresh = || Box::new(Recent { layout: self.layout, forgotten: Time::NONE, outcomes: Few::default() });
        let mut recent = unit.recent.take().filter(|recent| recent.layout == self.layout).unwrap_or_else(fresh);
        let Recent { outcomes, forgotten, .. } = &mut *recent;
        let mut surplus = (outcomes.items().len() + 1).saturating_sub(RECENT_OUTCOMES);
        outcomes.retain(|&(at, _)| {
            let is_kept = surplus == 0 && at >= time.before(RECENT_FOR);
            surplus = surplus.saturating_sub(1);
            if !is_kept {
                *forgotten = at.max(*forgotten);
            }
            is_kept
        });
        outcomes.push((time, reading.into()));
        unit.recent = Some(recent);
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
            number: columns.slot(slot, model.exposure_when.as_ref()),
            when: slot.when.as_ref().map(|(setting, text)| condition(columns, setting, text)),
        });
        Self { slots: slots.collect(), arm: columns.text("arm", &model.arm), exposure }
    }

    /// Adds an event to a unit's `slots`. It may expose the unit to this experiment, perhaps for the first time.
    #[inline]
    fn add(&self, slots: &mut [f64], reading: &[f64], is_exposure: bool, is_first: bool) {
        for (slot, source) in slots.iter_mut().zip(&self.slots) {
            let number = source.number.map_or(1.0, |column| reading[column]);
            let is_outcome = source.when.map_or(is_exposure, |when| reading[when] == 1.0);
            match source.role {
                _ if number.is_nan() => {}
                Role::Outcome(aggregate) if is_outcome => *slot = aggregate.add(*slot, number),
                Role::Denominator if is_outcome || is_exposure => *slot += number,
                Role::Covariate if is_first => *slot = number,
                _ => {}
            }
        }
    }
}
