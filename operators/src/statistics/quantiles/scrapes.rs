//! Puts one histogram's scrapes together from buckets that come one at a time, in any order.
//!
//! Counters from different scrapes are never compared with each other, so no estimate sees half a scrape.

use deciban_core::operator::Reject;
use deciban_core::time::Time;
use serde::{Deserialize, Serialize};

/// Buckets stamped within so many nanoseconds can belong to one scrape.
const TOGETHER: u64 = 500_000_000;

/// A bucket that so many scrapes in a row lack is gone.
const PATIENCE: usize = 8;

/// The most scrapes that wait for buckets. The counters lose nothing when one between two others is dropped.
const MOST_WAITING: usize = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Scrape {
    time: Time,
    /// For each bound.
    counts: Vec<Option<f64>>,
}

/// What a histogram's cumulative counters gained by `time`, for each of its bounds.
pub struct Gain {
    pub time: Time,
    pub counts: Vec<f64>,
    /// Whether it is the first scrape, and so from before the stream began.
    pub is_initial: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scrapes {
    /// Ascending.
    pub bounds: Vec<f64>,
    /// Oldest first. Once one has been counted, that is the latest such.
    scrapes: Vec<Scrape>,
    /// The time of the first scrape that was counted.
    first: Option<Time>,
    late_in_a_row: usize,
}

impl Scrapes {
    pub fn latest(&self) -> Time {
        self.scrapes.last().map_or(Time::NONE, |scrape| scrape.time)
    }

    /// Takes in one bucket's counter, and gives the gains that this completes.
    pub fn add(&mut self, time: Time, bound: f64, count: f64) -> Result<Vec<Gain>, Reject> {
        let found = self.bounds.binary_search_by(|other| other.total_cmp(&bound));
        let held = |scrape: &Scrape| scrape.counts[found.ok()?];
        let same_time = self.scrapes.iter().find(|scrape| time.known() == Some(scrape.time));
        match same_time.and_then(held) {
            Some(known) if known == count => return Ok(Vec::new()),
            Some(known) => {
                return Err(Reject(format!(
                    "this bucket already had the count {known} at this time; if that was another histogram's, add \
                     the fields that tell them apart to `series`"
                )));
            }
            None => {}
        }
        let has_room = |scrape: &Scrape| scrape.time.0.abs_diff(time.0) < TOGETHER && held(scrape).is_none();
        let exact = self.scrapes.iter().position(|scrape| scrape.time == time && has_room(scrape));
        let joined = exact.or_else(|| self.scrapes.iter().position(has_room));
        if joined.is_none() && self.first.is_some() && self.scrapes.first().is_some_and(|counted| time < counted.time) {
            return self.pass_over(found.is_ok() && Some(time) >= self.first);
        }
        self.late_in_a_row = 0;
        let bucket = found.unwrap_or_else(|bucket| {
            self.bounds.insert(bucket, bound);
            self.scrapes.iter_mut().for_each(|scrape| scrape.counts.insert(bucket, None));
            bucket
        });
        let index = joined.unwrap_or_else(|| {
            let index = self.scrapes.partition_point(|scrape| scrape.time <= time);
            self.scrapes.insert(index, Scrape { time, counts: vec![None; self.bounds.len()] });
            index
        });
        self.scrapes[index].counts[bucket] = Some(count);
        let was_thinned = joined.is_none() && self.thin();
        Ok(if was_thinned || self.is_whole(&self.scrapes[index]) { self.gains(2) } else { Vec::new() })
    }

    /// Deals with a bucket from before the latest scrape counted, which `is_covered` if that included its count.
    fn pass_over(&mut self, is_covered: bool) -> Result<Vec<Gain>, Reject> {
        if !is_covered {
            let remedy = "set `sort = true` or `lateness` on the source";
            return Err(Reject(format!("later scrapes of this histogram have been counted without it; {remedy}")));
        }
        self.late_in_a_row += 1;
        // So long a run shows that the stamp of the scrape counted was the wild one.
        if self.late_in_a_row > PATIENCE * self.bounds.len() {
            self.scrapes.truncate(1);
            self.scrapes.iter_mut().for_each(|counted| counted.time = self.first.unwrap_or(Time::NONE));
        }
        Ok(Vec::new())
    }

    /// Stops waiting for what is unlikely to come, and says whether there were enough scrapes to judge by.
    fn thin(&mut self) -> bool {
        let Some(start) = self.scrapes.len().checked_sub(PATIENCE + 1) else { return false };
        for bucket in (0..self.bounds.len()).rev() {
            if self.scrapes[start + 1..].iter().all(|scrape| scrape.counts[bucket].is_none()) {
                self.bounds.remove(bucket);
                self.scrapes.iter_mut().for_each(|scrape| _ = scrape.counts.remove(bucket));
            }
        }
        if self.scrapes.len() > MOST_WAITING {
            self.scrapes.remove(1);
        }
        true
    }

    fn is_whole(&self, scrape: &Scrape) -> bool {
        matches!(self.bounds[..], [_, .., f64::INFINITY]) && scrape.counts.iter().all(Option::is_some)
    }

    /// Counts the whole scrapes, if there are at least `fewest`. It takes two to be sure of the set of buckets.
    pub fn gains(&mut self, fewest: usize) -> Vec<Gain> {
        let whole: Vec<usize> = (0..self.scrapes.len()).filter(|index| self.is_whole(&self.scrapes[*index])).collect();
        let (Some(&first), Some(&last), true) = (whole.first(), whole.last(), whole.len() >= fewest) else {
            return Vec::new();
        };
        let initial = self.first.is_none().then(|| gain(None, &self.scrapes[first]));
        let later = whole.windows(2).map(|pair| gain(Some(&self.scrapes[pair[0]]), &self.scrapes[pair[1]]));
        let gains = initial.into_iter().chain(later).collect();
        self.first.get_or_insert(self.scrapes[first].time);
        self.scrapes.drain(..last);
        gains
    }
}

/// What the counters gained since `before`. If any has fallen, all were reset.
fn gain(before: Option<&Scrape>, now: &Scrape) -> Gain {
    let counts = || now.counts.iter().flatten().copied();
    let rises =
        |before: &Scrape| counts().zip(before.counts.iter().flatten()).map(|(now, before)| now - before).collect();
    let rises = before.map(rises).filter(|rises: &Vec<f64>| rises.iter().all(|rise| *rise >= 0.0));
    let mut counts = rises.unwrap_or_else(|| counts().collect());
    // An exporter may count a reading between writing one bucket and the next.
    for bucket in (1..counts.len()).rev() {
        counts[bucket - 1] = counts[bucket - 1].min(counts[bucket]);
    }
    Gain { time: now.time, counts, is_initial: before.is_none() }
}
