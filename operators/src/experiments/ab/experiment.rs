//! All that is known of one experiment, and how units come into it.

use deciban_core::operator::Reject;
use deciban_core::problem::quote;
use deciban_core::time::Time;
use libm::exp;
use serde::{Deserialize, Serialize};

use super::MOST_ARMS;
use super::comparison::Comparison;
use super::complaints::KINDS;
use super::contrast::{FEWEST_UNITS, Samples};
use super::design::Design;
use super::judge::Ruling;
use super::shares::{Counts, History};
use super::split::PhaseId;
use super::sums::{Moments, Sums};

/// The index of the control among an experiment's arms.
pub(super) const CONTROL: usize = 0;

/// What `ab_test` remembers of a key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Experiment {
    /// That of the design under which it began.
    version: u64,
    /// The step of the input at which its first unit entered. It holds nothing of any earlier one.
    first_step: u64,
    /// None until the first unit.
    pub(super) arms: Vec<Arm>,
    pub(super) periods: Vec<Period>,
    pub(super) units: u64,
    /// The time of its latest event, in nanoseconds.
    latest: Option<i64>,
    revisions: u64,
    /// The counts of units and of revisions at which the next look is due.
    next_look: [u64; 2],
    round: Round,
    /// The count of units at which the shares were last checked.
    pub(super) checked: u64,
    /// What is wrong with the shares.
    pub(super) mismatch: Option<String>,
    /// Whether each kind of complaint has been made.
    pub(super) has_complained: [bool; KINDS],
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Arm {
    pub name: String,
    pub count: u64,
    pub in_two_arms: u64,
    /// Its share of `alpha`. An undeclared latecomer has none until it is large enough to test.
    pub allowance: f64,
    /// The most evidence that any look has found, after allowing for the other arms.
    pub peak: f64,
    pub ruling: Option<Ruling>,
    /// Whether the export being read has given its totals.
    is_exported: bool,
}

/// The units that entered under one set of shares.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Period {
    phase: PhaseId,
    /// Each arm's; none if they are not declared.
    pub shares: Vec<f64>,
    /// Arm by arm, those of each metric.
    sums: Vec<Vec<Sums>>,
    pub history: History,
}

impl Period {
    pub fn counts(&self) -> Counts {
        self.sums.iter().map(|metrics| metrics[0].count).collect()
    }

    /// The main metric of all arms together, or 0 while there is none.
    pub fn level(&self, design: &Design) -> f64 {
        Some(level(design, self.sums.iter())).filter(|level| level.is_finite()).unwrap_or(0.0)
    }
}

/// Where the exports of totals stand.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Round {
    ended: u64,
    /// The times at which the last export and the present one began.
    began: [Option<Time>; 2],
}

/// A unit's place in an experiment.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub arm: &'a str,
    pub phase: PhaseId,
    /// The step of the input at which it entered.
    pub step: u64,
}

impl Experiment {
    /// Whether it has begun, and under this design.
    #[inline]
    pub(super) fn is_under(&self, design: &Design) -> bool {
        self.version == design.version && !self.arms.is_empty()
    }

    /// Adds a unit whose slots hold these numbers. Gives the index of its arm.
    #[inline]
    pub(super) fn enter(
        &mut self,
        design: &Design,
        entry: Entry<'_>,
        time: Time,
        slot: impl Fn(usize) -> f64,
    ) -> Result<usize, Reject> {
        let (arm, period) = self.place(design, entry)?;
        let period = &mut self.periods[period];
        for (sums, metric) in period.sums[arm].iter_mut().zip(&design.model.metrics) {
            sums.add(metric.observe(&slot));
        }
        if time != Time::NONE {
            period.history.note(arm, time);
        }
        self.note_time(time);
        self.arms[arm].count += 1;
        self.units += 1;
        if self.arms[arm].count == FEWEST_UNITS as u64 && arm != CONTROL && self.arms[arm].allowance == 0.0 {
            self.fund(design, arm);
        }
        Ok(arm)
    }

    /// Changes a unit's numbers, if the experiment holds that unit. Gives the index of its arm.
    #[inline]
    pub(super) fn revise(
        &mut self,
        design: &Design,
        entry: Entry<'_>,
        time: Time,
        [old, new]: [impl Fn(usize) -> f64; 2],
    ) -> Option<usize> {
        let (arm, period) = self.find_held(design, entry)?;
        for (sums, metric) in self.periods[period].sums[arm].iter_mut().zip(&design.model.metrics) {
            sums.replace(metric.observe(&old), metric.observe(&new));
        }
        self.note_time(time);
        self.revisions += 1;
        Some(arm)
    }

    /// Notes that a unit has turned up in a second arm. Gives the index of its first.
    pub(super) fn note_second_arm(&mut self, design: &Design, entry: Entry<'_>) -> Option<usize> {
        let (arm, _) = self.find_held(design, entry)?;
        self.arms[arm].in_two_arms += 1;
        Some(arm)
    }

    /// Counts a rejected event. Gives the index of its arm.
    pub(super) fn note_rejected(&mut self, design: &Design, entry: Entry<'_>) -> Option<usize> {
        let (arm, period) = self.place(design, entry).ok()?;
        self.periods[period].sums[arm].iter_mut().for_each(|sums| sums.rejected += 1);
        Some(arm)
    }

    /// Counts a unit's blank outcomes, given the slots that they were for. Gives the index of its arm.
    pub(super) fn note_blanks(
        &mut self,
        design: &Design,
        entry: Entry<'_>,
        is_blank: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let (arm, period) = self.find_held(design, entry)?;
        for (sums, metric) in self.periods[period].sums[arm].iter_mut().zip(&design.model.metrics) {
            sums.blanks += u64::from(is_blank(metric.value));
        }
        Some(arm)
    }

    /// The sum over the periods of one of the counts that an arm has for a metric.
    pub(super) fn tally(&self, arm: usize, metric: usize, count: fn(&Sums) -> u64) -> u64 {
        self.periods.iter().map(|period| count(&period.sums[arm][metric])).sum()
    }

    /// Whether to look now. Looks come about 1% apart, which costs almost no time and no units.
    #[inline]
    pub(super) fn take_look(&mut self, design: &Design) -> bool {
        let is_due = !self.arms.is_empty() && (self.units >= self.next_look[0] || self.revisions >= self.next_look[1]);
        if is_due {
            let next = self.units + (self.units / 128).max(2 * self.arms.len() as u64);
            let next = if self.units < design.max_count { next.min(design.max_count) } else { next };
            self.next_look = [next, self.revisions + 1 + self.revisions / 128];
        }
        is_due
    }

    /// Replaces an arm's totals. Gives its index, and whether all arms now stand as of the same export.
    pub(super) fn take_totals(
        &mut self,
        design: &Design,
        entry: Entry<'_>,
        time: Option<Time>,
        sums: Sums,
    ) -> Result<(usize, bool), Reject> {
        if self.is_under(design) {
            self.check_totals(design, entry.arm, time, sums.count)?;
        }
        // The totals hold every unit so far, so an edit of `split` cannot begin a period.
        let phase = self.periods.first().filter(|_| self.is_under(design)).map_or(entry.phase, |only| only.phase);
        let (arm, _) = self.place(design, Entry { phase, ..entry })?;

        // The rows of one export are far closer in time than two exports are.
        let is_later = match (self.round.began, time) {
            ([Some(last), Some(this)], Some(now)) => now.since(this).0 > this.since(last).0 / 8,
            _ => false,
        };
        let are_all_in = |arms: &[Arm]| arms.iter().all(|arm| arm.is_exported);
        if is_later || self.arms[arm].is_exported {
            self.arms.iter_mut().for_each(|arm| arm.is_exported = false);
            self.round = Round { ended: self.round.ended + 1, began: [self.round.began[1], None] };
        }
        self.round.began[1] = self.round.began[1].or(time);
        self.units = self.units - self.arms[arm].count + sums.count;
        (self.arms[arm].count, self.arms[arm].is_exported) = (sums.count, true);
        let shares = design.schedule.shares(entry.phase, self.arms.iter().map(|arm| arm.name.as_str()));
        let knows_arms = self.round.ended > 0 || !shares.is_empty();
        (self.periods[0].sums[arm], self.periods[0].shares) = (vec![sums], shares);
        Ok((arm, knows_arms && are_all_in(&self.arms)))
    }

    fn check_totals(&self, design: &Design, arm: &str, time: Option<Time>, count: u64) -> Result<(), Reject> {
        if matches!((time, self.round.began), (Some(now), [Some(last), Some(this)]) if now <= last && now < this) {
            let remedy = "if the exports are out of order, set `sort = true` on the source";
            return Err(Reject(format!("late: a later export has been read; {remedy}")));
        }
        match self.arm_named(design, arm).map(|index| &self.arms[index]).filter(|known| known.count > count) {
            Some(Arm { count: before, .. }) => Err(Reject(format!(
                "the arm {} has {count} units, but had {before}; `totals` must be cumulative",
                quote(arm)
            ))),
            None => Ok(()),
        }
    }

    /// Whether each arm's totals come from the same export, as they do if none come from any.
    pub(super) fn is_aligned(&self) -> bool {
        self.arms.iter().all(|arm| arm.is_exported == self.arms[CONTROL].is_exported)
    }

    #[inline]
    fn note_time(&mut self, time: Time) {
        self.latest = self.latest.max(time.known().map(|Time(nanos)| nanos));
    }

    pub(super) fn latest(&self) -> Time {
        self.latest.map_or(Time::NONE, Time)
    }

    #[inline]
    fn arm_named(&self, design: &Design, name: &str) -> Option<usize> {
        let loosely = || self.arms.iter().position(|arm| design.schedule.is_same_arm(&arm.name, name));
        self.arms.iter().position(|arm| arm.name == name).or_else(loosely)
    }

    #[inline]
    fn find(&self, design: &Design, entry: Entry<'_>) -> Option<(usize, usize)> {
        let period = self.periods.iter().rposition(|period| period.phase == entry.phase);
        self.arm_named(design, entry.arm).zip(period).filter(|_| self.version == design.version)
    }

    #[inline]
    fn find_held(&self, design: &Design, entry: Entry<'_>) -> Option<(usize, usize)> {
        self.find(design, entry).filter(|_| entry.step >= self.first_step)
    }

    /// The indices of the arm and the period of `entry`, which are added if they are new.
    #[inline]
    fn place(&mut self, design: &Design, entry: Entry<'_>) -> Result<(usize, usize), Reject> {
        self.find(design, entry).map_or_else(|| self.make_room(design, entry), Ok)
    }

    #[cold]
    fn make_room(&mut self, design: &Design, entry: Entry<'_>) -> Result<(usize, usize), Reject> {
        if !self.is_under(design) {
            let control = Arm { name: design.model.control.clone(), ..Arm::default() };
            *self = Self { version: design.version, first_step: entry.step, arms: vec![control], ..Self::default() };
        }
        let is_new = |name: &&str| self.arm_named(design, name).is_none();
        let declared = design.schedule.arms.iter().map(String::as_str);
        let undeclared = design.schedule.arms.is_empty().then_some(entry.arm.trim());
        let new: Vec<&str> = declared.chain(undeclared).filter(is_new).collect();
        if self.arms.len() + new.len() > MOST_ARMS {
            let (arm, remedy) = (quote(entry.arm), "check that `arm` names the right field");
            return Err(Reject(format!("the arm {arm} would take its experiment past {MOST_ARMS} arms; {remedy}")));
        }
        new.into_iter().for_each(|name| self.add_arm(design, name));
        if self.periods.iter().all(|period| period.phase != entry.phase) {
            let shares = design.schedule.shares(entry.phase, self.arms.iter().map(|arm| arm.name.as_str()));
            self.periods.push(Period { phase: entry.phase, shares, ..Period::default() });
        }
        self.widen_periods(design);
        self.find(design, entry).ok_or_else(|| Reject(format!("the arm {} is not in `split`", quote(entry.arm))))
    }

    fn add_arm(&mut self, design: &Design, name: &str) {
        let has_begun = self.arms.iter().skip(1).any(|arm| arm.count >= FEWEST_UNITS as u64);
        let may_be_stray = has_begun && design.schedule.arms.is_empty() && design.model.totals.is_none();
        self.arms.push(Arm { name: name.into(), ..Arm::default() });
        if !may_be_stray {
            self.fund(design, self.arms.len() - 1);
        }
    }

    /// The newcomer's allowance is a share of what the other arms have not used up: an arm whose e-value has
    /// fallen to 0.1 has nine tenths of its chance of a false alarm behind it. So `alpha` holds however late
    /// an arm comes, and arms that come before the first comparison all get the same.
    #[cold]
    fn fund(&mut self, design: &Design, newcomer: usize) {
        let funded: Vec<usize> = (1..self.arms.len()).filter(|&arm| self.arms[arm].allowance > 0.0).collect();
        let (rivals, mut allowance) = ((funded.len() + 1) as f64, f64::from(funded.is_empty()));
        for arm in funded {
            let evidence = (self.arms[arm].count > 0).then(|| self.compare(design, arm, 0).evidence()).flatten();
            let given = self.arms[arm].allowance / rivals;
            self.arms[arm].allowance -= given;
            allowance += given * evidence.map_or(1.0, |nats| exp(nats.min(0.0)));
        }
        self.arms[newcomer].allowance = allowance.max(1e-12);
    }

    fn widen_periods(&mut self, design: &Design) {
        for period in &mut self.periods {
            period.sums.resize(self.arms.len(), vec![Sums::default(); design.model.metrics.len()]);
            if !period.shares.is_empty() {
                period.shares.resize(self.arms.len(), 0.0);
            }
        }
    }

    /// An arm against the control, by one of the metrics.
    pub(super) fn compare<'a>(&self, design: &'a Design, arm: usize, metric: usize) -> Comparison<'a> {
        let pairs = self.periods.iter().map(|period| [CONTROL, arm].map(|side| &period.sums[side][metric]));
        let metric = &design.model.metrics[metric];
        Comparison::new(metric, Samples::new(metric, pairs), self.maturity(design))
    }

    /// An arm's main metric over all its units.
    pub(super) fn level(&self, design: &Design, arm: usize) -> f64 {
        level(design, self.periods.iter().map(|period| &period.sums[arm]))
    }

    /// The evidence in an arm's `comparison` by the main metric, less what an unannounced ramp may explain.
    pub(super) fn evidence(&self, design: &Design, arm: usize, comparison: &Comparison<'_>) -> Option<f64> {
        let plain = comparison.evidence()?;
        if plain <= 0.0 || design.split_alpha == 0.0 {
            return Some(plain);
        }
        let sign = comparison.plain.difference().signum();
        let bias = |period: &Period| {
            let counts = period.counts();
            let weight = counts[arm] as f64 / self.arms[arm].count as f64;
            weight * period.history.confounding(&counts, period.level(design), arm, sign)
        };
        comparison.evidence_beyond(self.periods.iter().map(bias).sum())
    }

    /// The share of units whose `attribution` has surely run out.
    fn maturity(&self, design: &Design) -> f64 {
        let Some(window) = design.model.attribution() else { return 1.0 };
        let closed = self.periods.iter().map(|period| period.history.entered_by(self.latest().before(window)));
        closed.sum::<u64>() as f64 / self.units as f64
    }
}

/// The main metric over several groups of units, given the sums of each one's metrics.
fn level<'a>(design: &Design, groups: impl Iterator<Item = &'a Vec<Sums>>) -> f64 {
    let is_ratio = design.model.metrics[0].denominator.is_some();
    let all = groups.map(|metrics| metrics[0].moments(is_ratio)).reduce(|all, next| all.with(&next));
    all.filter(|all| all.count > 0.0).as_ref().map_or(f64::NAN, Moments::level)
}
