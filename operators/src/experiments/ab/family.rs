//! The unkeyed stage that holds every experiment, so that their discoveries can be judged together.

use std::borrow::Cow;

use deciban_core::config::About;
use deciban_core::operator::{Cx, Operator, Port, Reject, Spec};
use deciban_core::problem::{Problems, quote};
use foldhash::fast::RandomState;
use indexmap::{Equivalent, IndexMap};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::discoveries::{Discoveries, Nominee};
use super::estimates::{self, Row};
use super::experiment::{CONTROL, Experiment};
use super::feed::{Feed, Taken};
use super::judge::{Judge, Standing};
use super::lineup::Lineup;
use super::{AbTest, AbTestConfig};

pub(super) struct Family {
    lineup: Lineup<Feed>,
    rate: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Members {
    /// In the order first seen.
    members: IndexMap<Vec<String>, Member, RandomState>,
    /// The experiment and arm of each row, in their order.
    parts: Vec<(usize, usize)>,
    discoveries: Discoveries,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Member {
    experiment: Experiment,
    /// Each arm's weight among the comparisons, once it has one.
    weights: Vec<Option<f64>>,
    has_nominees: bool,
}

/// A key as an event has it.
#[derive(Hash)]
struct Texts<'a>(&'a [&'a str]);

impl Equivalent<Vec<String>> for Texts<'_> {
    fn equivalent(&self, key: &Vec<String>) -> bool {
        key == self.0
    }
}

impl Operator for Family {
    const ABOUT: About = AbTest::ABOUT;
    const MAIN_PORT: Port = AbTest::MAIN_PORT;
    const DECISION_SETTINGS: &'static [&'static str] = AbTest::DECISION_SETTINGS;
    type Config = AbTestConfig;
    type Reading = [f64];
    type State = Members;
    type Score = ();

    fn build(config: AbTestConfig, spec: &mut Spec<Self>) -> Result<Self, Problems> {
        let lineup = Lineup::new(&config, spec, Feed::new)?;
        if lineup.designs.iter().any(|(design, _)| design.model.unit.is_none() && design.model.totals.is_none()) {
            spec.sees_missing();
        }
        for (index, field) in lineup.key().iter().enumerate() {
            spec.part_label(&format!("key.{field}"), "A field of the key.", move |_, all: &Members, part| {
                let (key, _) = all.members.get_index(all.parts.get(part)?.0)?;
                Some(Cow::from(key.get(index)?.as_str()))
            });
        }
        estimates::declare(spec, |family, all, part| {
            let &(experiment, arm) = all.parts.get(part)?;
            let (key, member) = all.members.get_index(experiment)?;
            Row::of(&family.lineup.design_of(key).0, &member.experiment, arm)
        });
        Ok(Self { lineup, rate: config.false_discovery_rate.unwrap_or(config.alpha) })
    }

    fn start(&self) -> Members {
        Members::default()
    }

    fn update(&self, all: &mut Members, reading: &[f64], cx: &mut Cx) -> Result<(), Reject> {
        let Some((index, Taken { arm, is_look_due })) = self.take(all, reading, cx)? else {
            cx.concerns(usize::MAX);
            return Ok(());
        };
        cx.concerns(all.first_part(index) + arm);
        if is_look_due {
            self.look(all, index, false, cx);
        }
        Ok(())
    }

    fn note_rejected(&self, all: &mut Members, _: &[f64], cx: &mut Cx) {
        let key = (0..self.lineup.key().len()).map(|field| cx.text(field).map(String::from));
        let Some(key) = key.collect::<Option<Vec<String>>>() else { return };
        let (design, feed) = self.lineup.design_of(&key);
        let mut newcomer = Member::default();
        let member = all.members.get_mut(&key).unwrap_or(&mut newcomer);
        let begins = !member.experiment.is_under(design);
        if feed.note_rejected(design, &mut member.experiment, cx).is_some() {
            let entry = all.members.entry(key);
            let index = entry.index();
            entry.or_insert(newcomer);
            all.list_arms(index, begins);
        }
    }

    fn finish(&self, all: &mut Members, cx: &mut Cx) {
        (0..all.members.len()).for_each(|index| self.look(all, index, true, cx));
    }

    fn parts(&self, all: &Members) -> usize {
        all.parts.len()
    }
}

impl Family {
    /// Gives an event to its experiment, and gives the index of that.
    fn take(&self, all: &mut Members, reading: &[f64], cx: &mut Cx) -> Result<Option<(usize, Taken)>, Reject> {
        let fields = (0..self.lineup.key().len()).map(|field| self.lineup.columns.require(cx, field, "key"));
        let key = fields.collect::<Result<SmallVec<[&str; 4]>, _>>()?;
        let (design, feed) = self.lineup.design_of(&key);
        let mut newcomer = None;
        let (known, member) = match all.members.get_full_mut(&Texts(&key)) {
            Some((index, _, member)) => (Some(index), member),
            None => (None, newcomer.insert(Member::default())),
        };
        let begins = !member.experiment.is_under(design);
        let taken = feed.take((design, &self.lineup.columns), &mut member.experiment, reading, cx)?;
        let Some(taken) = taken else { return Ok(None) };
        let index = known.unwrap_or(all.members.len());
        if let Some(member) = newcomer {
            all.members.insert(key.iter().map(|text| text.to_string()).collect(), member);
        } else if begins {
            let complaint = format!("the override of the key {} changed, so it begins afresh", quote(&key.join(", ")));
            drop(key);
            cx.complain(complaint);
        }
        all.list_arms(index, begins);
        Ok(Some((index, taken)))
    }

    /// An experiment and the means to decide it, unless its settings have changed since its last event.
    fn judge<'a>(&'a self, all: &'a mut Members, index: usize, cx: &'a mut Cx) -> Option<Judge<'a>> {
        let first_part = all.first_part(index);
        let (key, Member { experiment, .. }) = all.members.get_index_mut(index)?;
        let (design, _) = self.lineup.design_of(key);
        experiment.is_under(design).then_some(Judge { design, experiment, first_part, cx })
    }

    #[cold]
    fn look(&self, all: &mut Members, index: usize, is_last: bool, cx: &mut Cx) {
        let standings = self.judge(all, index, cx).map(|mut judge| judge.look(is_last)).unwrap_or_default();
        all.withdraw(index);
        let Members { members, discoveries, .. } = all;
        let member = &mut members[index];
        for &Standing { arm, evidence, claim, .. } in &standings {
            let Some(evidence) = evidence else { continue };
            let weight = *member.weights[arm].get_or_insert_with(|| discoveries.weigh());
            let nominee = claim.map(|finding| Nominee::new((index, arm), finding, evidence, weight));
            member.has_nominees |= nominee.is_some_and(|nominee| discoveries.nominate(nominee, self.rate));
        }
        if member.has_nominees {
            self.discover(all, cx);
        }
        for (arm, finding) in standings.iter().filter_map(|standing| Some((standing.arm, standing.end?))) {
            self.judge(all, index, cx).into_iter().for_each(|mut judge| judge.rule(arm, finding));
            all.discoveries.withdraw(index, Some(arm));
        }
    }

    fn discover(&self, all: &mut Members, cx: &mut Cx) {
        loop {
            let ripe = all.discoveries.ripe(self.rate).to_vec();
            let is_unfit =
                |it: &&Nominee| self.judge(all, it.experiment, cx).is_none_or(|mut judge| !judge.check_shares());
            // Without those, there may be too few to carry the rest.
            let unfit: Vec<usize> = ripe.iter().filter(is_unfit).map(|nominee| nominee.experiment).collect();
            if unfit.is_empty() {
                all.discoveries.confirm(ripe.len());
                for Nominee { experiment, arm, finding, .. } in ripe {
                    self.judge(all, experiment, cx).into_iter().for_each(|mut judge| judge.rule(arm, finding));
                }
                return;
            }
            unfit.into_iter().for_each(|experiment| all.withdraw(experiment));
        }
    }
}

impl Members {
    fn first_part(&self, index: usize) -> usize {
        self.parts.partition_point(|&(experiment, _)| experiment < index)
    }

    fn withdraw(&mut self, index: usize) {
        if std::mem::take(&mut self.members[index].has_nominees) {
            self.discoveries.withdraw(index, None);
        }
    }

    /// Gives each new arm of an experiment a row. If it `begins` afresh, all are new.
    fn list_arms(&mut self, index: usize, begins: bool) {
        let Member { experiment, weights, .. } = &mut self.members[index];
        let (listed, arms) = (weights.len(), experiment.arms.len());
        if !begins && listed == arms {
            return;
        }
        let kept = if begins { 0 } else { listed };
        weights.truncate(kept);
        weights.resize(arms, None);
        (kept..arms).filter(|&arm| arm != CONTROL).for_each(|_| self.discoveries.meet_comparison());
        let first = self.first_part(index);
        self.parts.splice(first..first + listed, (0..arms).map(|arm| (index, arm)));
        if begins {
            self.withdraw(index);
        }
    }
}
