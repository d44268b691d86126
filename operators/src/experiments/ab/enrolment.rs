//! What is remembered of a unit. There may be many millions, so the usual one takes 48 bytes and no heap.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::sync::Arc;

use deciban_core::time::{Duration, Time};
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::split::PhaseId;

/// A thread remembers this many cohorts, and then starts afresh.
const KNOWN_COHORTS: usize = 1 << 16;

/// How many of a unit's outcomes are kept for an exposure that comes late, and for how long.
const RECENT_OUTCOMES: usize = 32;
const RECENT_FOR: Duration = Duration::from_seconds(3600);

/// What [`Units`](super::Units) remembers of a key.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Unit {
    pub(super) enrolments: Few<Enrolment>,
    pub(super) recent: Option<Box<Recent>>,
}

impl Unit {
    /// Keeps an outcome, whose inputs have this `layout`, among the recent ones.
    pub(super) fn remember(&mut self, layout: u64, time: Time, reading: &[f64]) {
        let fresh = || Box::new(Recent { layout, forgotten: Time::NONE, outcomes: Few::default() });
        let mut recent = self.recent.take().filter(|recent| recent.layout == layout).unwrap_or_else(fresh);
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
        self.recent = Some(recent);
    }
}

/// A unit's part in one experiment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Enrolment {
    pub cohort: Cohort,
    /// The step of the input at which it entered.
    pub step: u64,
    /// The time of its earliest exposure.
    pub time: Time,
    pub slots: Slots,
}

/// A unit's latest outcomes, in case the exposure that came before them is delivered after them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Recent {
    /// The fingerprint of the inputs that make up each reading.
    pub layout: u64,
    /// The time of the latest outcome that is no longer kept.
    pub forgotten: Time,
    pub outcomes: Few<(Time, Box<[f64]>)>,
}

/// A list that keeps a single item in place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Few<T> {
    One(T),
    Other(Vec<T>),
}

impl<T> Default for Few<T> {
    fn default() -> Self {
        Self::Other(Vec::new())
    }
}

impl<T> Few<T> {
    #[inline]
    pub fn items(&mut self) -> &mut [T] {
        match self {
            Self::One(only) => std::slice::from_mut(only),
            Self::Other(all) => all,
        }
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        *self = match std::mem::take(self) {
            Self::Other(none) if none.is_empty() => Self::One(item),
            Self::One(first) => Self::Other(vec![first, item]),
            Self::Other(mut all) => {
                all.reserve_exact(1 + all.len() / 4);
                all.push(item);
                Self::Other(all)
            }
        }
    }

    #[inline]
    pub fn retain(&mut self, mut is_kept: impl FnMut(&T) -> bool) {
        match self {
            Self::One(only) if is_kept(only) => {}
            Self::One(_) => *self = Self::default(),
            Self::Other(all) => all.retain(is_kept),
        }
    }
}

/// A unit's number for each slot of a design.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Slots {
    One(f64),
    Several(Box<[f64]>),
}

impl Slots {
    #[inline]
    pub fn zeros(count: usize) -> Self {
        if count == 1 { Self::One(0.0) } else { Self::Several(vec![0.0; count].into()) }
    }

    #[inline]
    pub fn numbers(&self) -> &[f64] {
        match self {
            Self::One(only) => std::slice::from_ref(only),
            Self::Several(all) => all,
        }
    }

    #[inline]
    pub fn numbers_mut(&mut self) -> &mut [f64] {
        match self {
            Self::One(only) => std::slice::from_mut(only),
            Self::Several(all) => all,
        }
    }
}

/// What all units have in common that entered an arm in one phase. They share one copy of it.
#[derive(Clone, Debug)]
pub(super) struct Cohort(Arc<(Traits, Vec<String>)>);

#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub(super) struct Traits {
    /// That of the experiment's design.
    pub version: u64,
    pub phase: PhaseId,
    pub is_in_two_arms: bool,
}

thread_local! {
    /// Saves memory and shows in no result. Each thread has its own, so that none waits for another.
    static COHORTS: RefCell<(HashTable<(u64, Cohort)>, RandomState)> = RefCell::default();
}

impl Cohort {
    /// `texts` are the arm, and then the key of its experiment.
    pub fn of(traits: Traits, texts: &[&str]) -> Self {
        COHORTS.with_borrow_mut(|(known, hasher)| {
            let hash = hasher.hash_one((traits, texts));
            if let Some((_, cohort)) = known.find(hash, |(_, it)| it.traits() == traits && it.texts() == texts) {
                return cohort.clone();
            }
            if known.len() >= KNOWN_COHORTS {
                known.clear();
            }
            let cohort = Self(Arc::new((traits, texts.iter().map(|text| text.to_string()).collect())));
            known.insert_unique(hash, (hash, cohort.clone()), |(hash, _)| *hash);
            cohort
        })
    }

    /// That of its units that have turned up in a second arm.
    pub fn in_two_arms(&self) -> Self {
        Self::of_owned(Traits { is_in_two_arms: true, ..self.traits() }, self.texts())
    }

    fn of_owned(traits: Traits, texts: &[String]) -> Self {
        Self::of(traits, &texts.iter().map(String::as_str).collect::<Vec<_>>())
    }

    #[inline]
    pub fn traits(&self) -> Traits {
        self.0.0
    }

    #[inline]
    pub fn texts(&self) -> &[String] {
        &self.0.1
    }

    #[inline]
    pub fn arm(&self) -> &str {
        self.texts().first().map_or("", String::as_str)
    }

    #[inline]
    pub fn key(&self) -> &[String] {
        self.texts().get(1..).unwrap_or_default()
    }
}

impl Serialize for Cohort {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (*self.0).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Cohort {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (traits, texts): (Traits, Vec<String>) = Deserialize::deserialize(deserializer)?;
        Ok(Self::of_owned(traits, &texts))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_is_small_and_shares_its_cohort_after_loading() {
        assert_eq!(size_of::<Unit>(), 48);
        let cohort = Cohort::of(Traits { version: 1, phase: 2, is_in_two_arms: false }, &["new", "checkout"]);
        let loaded: Cohort = serde_json::from_value(serde_json::json!(cohort)).unwrap();
        assert!(Arc::ptr_eq(&cohort.0, &loaded.0));
    }
}
