//! The aggregates of a window, and what each keeps of a stretch of events.

use deciban_core::time::Time;
use serde::{Deserialize, Serialize};

use crate::statistics::{Sketch, Statistics, Summary};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aggregate {
    Sum,
    Mean,
    Min,
    Max,
    Sd,
    Variance,
    Quantile(f64),
    First,
    Last,
}

/// What one or more aggregates of the same argument need. Nothing is ever taken out of one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Tally {
    Sum(f64),
    Summary(Summary),
    Sketch(Box<Sketch>),
    /// The earliest and the latest reading. Among equal times, the order of arrival decides.
    Ends(Option<[(Time, f64); 2]>),
}

impl Aggregate {
    pub fn empty_tally(self) -> Tally {
        match self {
            Self::Sum => Tally::Sum(0.0),
            Self::Mean | Self::Min | Self::Max | Self::Sd | Self::Variance => Tally::Summary(Summary::default()),
            Self::Quantile(_) => Tally::Sketch(Box::default()),
            Self::First | Self::Last => Tally::Ends(None),
        }
    }

    /// NaN where it is undefined.
    pub fn of(self, tally: &Tally) -> f64 {
        match (self, tally) {
            (Self::Sum, Tally::Sum(sum)) => *sum,
            (Self::Mean, Tally::Summary(summary)) => summary.mean(),
            (Self::Min, Tally::Summary(summary)) => summary.min(),
            (Self::Max, Tally::Summary(summary)) => summary.max(),
            (Self::Sd, Tally::Summary(summary)) => summary.variance().sqrt(),
            (Self::Variance, Tally::Summary(summary)) => summary.variance(),
            (Self::Quantile(share), Tally::Sketch(sketch)) => sketch.quantile(share),
            (Self::First, Tally::Ends(Some([(_, x), _]))) | (Self::Last, Tally::Ends(Some([_, (_, x)]))) => *x,
            _ => f64::NAN,
        }
    }
}

impl Tally {
    #[inline]
    pub fn add(&mut self, time: Time, x: f64) {
        match self {
            Self::Sum(sum) => *sum += x,
            Self::Summary(summary) => summary.add(x),
            Self::Sketch(sketch) => sketch.add(x),
            Self::Ends(ends) => {
                let [first, last] = ends.get_or_insert([(time, x); 2]);
                *first = if time < first.0 { (time, x) } else { *first };
                *last = if time >= last.0 { (time, x) } else { *last };
            }
        }
    }

    pub fn merge(&mut self, later: &Self) {
        match (self, later) {
            (Self::Sum(sum), Self::Sum(more)) => *sum += more,
            (Self::Summary(summary), Self::Summary(more)) => *summary = summary.merged(more),
            (Self::Sketch(sketch), Self::Sketch(more)) => sketch.merge(more),
            (own, Self::Ends(Some(more))) => more.iter().for_each(|&(time, x)| own.add(time, x)),
            _ => {}
        }
    }
}
