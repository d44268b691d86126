//! Says what is amiss, from the latest readings.

use deciban_core::time::{Time, TimeForm};
use deciban_core::value::rounded;
use serde::{Deserialize, Serialize};

use super::views::{Views, Watch};

const LENGTH: usize = 32;

/// Errors lean one way if their sum is more than this share of the sum of their sizes.
const LEANING: f64 = 0.6;

/// The kind of an anomaly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    Spike,
    Dip,
    High,
    Low,
    Noisy,
    Calm,
    Stuck,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Spike => "spike",
            Self::Dip => "dip",
            Self::High => "high",
            Self::Low => "low",
            Self::Noisy => "noisy",
            Self::Calm => "calm",
            Self::Stuck => "stuck",
        }
    }
}

/// What changed, from what, to what and since when.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Story {
    pub reason: Reason,
    /// Levels; or, for `Noisy` and `Calm`, mean steps.
    pub before: f64,
    pub after: f64,
    pub since: Time,
    readings: u64,
}

impl Story {
    pub fn sentence(&self, field: &str, is_seasonal: bool) -> String {
        let (before, after, readings) = (rounded(self.before), rounded(self.after), self.readings);
        let then = if is_seasonal { " at this time" } else { "" };
        let stretch = match self.since.known() {
            Some(time) => format!("for {readings} readings, since {}", TimeForm::Text.show(time)),
            None => format!("for {readings} readings"),
        };
        match self.reason {
            Reason::Spike => format!("`{field}` has jumped from {before} to {after} in one reading."),
            Reason::Dip => format!("`{field}` has dropped from {before} to {after} in one reading."),
            Reason::High | Reason::Low => {
                format!(
                    "`{field}` has been {}, about {after} where {before} is usual{then}, {stretch}.",
                    self.reason.name()
                )
            }
            Reason::Noisy | Reason::Calm => {
                format!(
                    "`{field}` has been {}, moving by {after} a reading where {before} is usual, {stretch}.",
                    self.reason.name()
                )
            }
            Reason::Stuck => format!("`{field}` has been stuck at {after} {stretch}."),
        }
    }

    /// The figures show whether the value has come back, or is now taken as normal.
    pub fn ending(&self, field: &str, quiet: u32, views: &Views) -> String {
        let ending = format!("`{field}` has held no surprise for {quiet} readings");
        let (before, now) = (rounded(self.before), rounded(Views::shown(views.value)));
        match self.reason {
            Reason::Noisy | Reason::Calm => format!("{ending}, and is now {now}."),
            _ => format!("{ending}, and is now {now}, against {before} before the alert."),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Moment {
    nanos: i64,
    error: f64,
    step: f64,
}

/// The latest readings, in a ring.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recent {
    newest: u8,
    /// When the value last changed.
    changed_nanos: i64,
    moments: [Moment; LENGTH],
}

impl Recent {
    #[inline]
    pub fn note(&mut self, time: Time, views: &Views, is_first: bool) {
        let step = (views.value - views.previous).abs();
        if step > 0.0 || is_first {
            self.changed_nanos = time.0;
        }
        self.newest = self.newest.wrapping_add(1);
        self.moments[usize::from(self.newest) % LENGTH] = Moment { nanos: time.0, error: views.errors[0], step };
    }

    /// The story of the view that `watches`.
    pub fn story(&self, watches: Watch, views: &Views) -> Story {
        let steps = |reason, readings| self.told(reason, views.usual_step, self.mean(readings, |it| it.step), readings);
        match watches {
            Watch::Repeats => Story {
                since: Time(self.changed_nanos),
                ..self.told(Reason::Stuck, views.expected, views.value, views.repeats as usize + 1)
            },
            Watch::Calm => steps(Reason::Calm, self.onset(2, |it| views.usual_step - it.step)),
            Watch::Noise => match self.onset(1, |it| it.step - views.usual_step) {
                1 => self.leap(views),
                readings => steps(Reason::Noisy, readings),
            },
            Watch::Reading | Watch::Errors => {
                let readings = self.onset(1, |it| it.error.abs() - views.usual_error);
                let lean = self.mean(readings, |it| it.error);
                if readings == 1 || (watches == Watch::Reading && self.onset(1, |it| it.step - views.usual_step) == 1) {
                    return self.leap(views);
                }
                if lean.abs() <= LEANING * self.mean(readings, |it| it.error.abs()) {
                    return steps(Reason::Noisy, readings);
                }
                let readings = self.onset(2, |it| it.error * lean.signum());
                let reason = if lean > 0.0 { Reason::High } else { Reason::Low };
                self.told(reason, views.expected, views.expected + self.mean(readings, |it| it.error), readings)
            }
        }
    }

    fn leap(&self, views: &Views) -> Story {
        let reason = if views.value < views.previous { Reason::Dip } else { Reason::Spike };
        self.told(reason, views.previous, views.value, 1)
    }

    fn told(&self, reason: Reason, before: f64, after: f64, readings: usize) -> Story {
        let since = self.backwards().nth(readings - 1).map_or(Time::NONE, |first| Time(first.nanos));
        Story { reason, before: Views::shown(before), after: Views::shown(after), since, readings: readings as u64 }
    }

    /// How many of the latest readings, `fewest` or more, show `excess` most clearly: the likeliest change point.
    fn onset(&self, fewest: usize, excess: impl Fn(&Moment) -> f64) -> usize {
        let (mut sum, mut best) = (0.0, (f64::MIN, fewest));
        for (readings, moment) in (1..).zip(self.backwards()) {
            sum += excess(moment);
            let clarity = sum / (readings as f64).sqrt();
            if readings >= fewest && clarity > best.0 {
                best = (clarity, readings);
            }
        }
        best.1
    }

    fn mean(&self, readings: usize, of: impl Fn(&Moment) -> f64) -> f64 {
        self.backwards().take(readings).map(of).sum::<f64>() / readings as f64
    }

    fn backwards(&self) -> impl Iterator<Item = &Moment> {
        (0..LENGTH).map(|age| &self.moments[(usize::from(self.newest) + LENGTH - age) % LENGTH])
    }
}
