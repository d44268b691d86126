//! The alerts that decisions have raised.

use std::collections::{BTreeMap, HashMap};

use deciban_core::compile::PART_FIELD;
use deciban_core::time::{Duration, Time, TimeForm, TimeReader};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::transport::labels::{self, Labels};

/// The most alerts that are kept although they are not firing. Past it, the older half is dropped.
pub(super) const PASSING_ALERTS: usize = 100_000;
/// How long a resolved alert is still sent, at the least.
const RESOLVED_TIME: Duration = Duration::from_seconds(15 * 60);

/// What a decision is about: its operator, and then each field of its key.
type Subject = Vec<String>;

#[derive(Deserialize, Serialize)]
struct Alert {
    /// Its identity at Alertmanager.
    labels: Labels,
    annotations: Labels,
    start: Time,
    phase: Phase,
}

#[derive(Deserialize, Serialize)]
enum Phase {
    Firing(Subject),
    /// It has an `end`, past or to come, and is sent `until` then or later.
    Passing {
        end: Time,
        until: Time,
    },
}

/// How long alerts last.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    /// How long Alertmanager is to take an alert for firing without hearing more.
    pub lease: Duration,
    pub final_for: Duration,
}

pub(super) struct Alerts {
    terms: Terms,
    /// By the number of each one's latest change.
    by_change: BTreeMap<u64, Alert>,
    by_labels: HashMap<Labels, u64>,
    firing: HashMap<Subject, u64>,
    changes: u64,
}

impl Alerts {
    pub fn new(terms: Terms) -> Self {
        Self { terms, by_change: BTreeMap::new(), by_labels: HashMap::new(), firing: HashMap::new(), changes: 0 }
    }

    pub fn save(&self) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(&Vec::from_iter(self.by_change.values()))
    }

    pub fn load(&mut self, saved: &[u8]) -> serde_json::Result<()> {
        serde_json::from_slice::<Vec<Alert>>(saved).map(|alerts| alerts.into_iter().for_each(|alert| self.put(alert)))
    }

    /// Takes in `decision`, unless it is none.
    pub fn note(&mut self, mut decision: Value, now: Time) -> Option<()> {
        let members = decision.as_object_mut()?;
        let [operator, key, status, extra] =
            ["operator", "key", "status", "labels"].map(|name| members.remove(name).unwrap_or_default());
        let (operator, key_texts) = (operator.as_str()?, labels::leaves(&key).into_iter().flat_map(<[_; 2]>::from));
        let subject: Subject = [operator.into()].into_iter().chain(key_texts).collect();
        let (mut labels, mut annotations) = (Labels::from([("alertname".into(), operator.into())]), Labels::new());
        // What the pipeline says comes first, so that no sender can take a label that alerts are routed by.
        labels::add(&mut labels, labels::leaves(&extra));
        labels::add_key(&mut labels, &key);
        labels::add(&mut annotations, labels::leaves(&decision));
        // The decision's own time is the same in a replay. An end in the future would mean "still firing".
        let time = annotations.get("time").and_then(|text| TimeReader::default().read(text).ok());
        let time = time.and_then(Time::known).map_or(now, |time| time.min(now));

        let phase = match status.as_str()? {
            "firing" => Phase::Firing(subject.clone()),
            "resolved" => Phase::Passing { end: time, until: now.after(self.terms.lease.max(RESOLVED_TIME)) },
            "final" => {
                let label = |name: &str| Some((name.into(), decision[name].as_str()?.into()));
                labels::add(&mut labels, ["decision", PART_FIELD].into_iter().filter_map(label));
                let end = now.after(self.terms.final_for);
                Phase::Passing { end, until: end }
            }
            _ => return None,
        };
        // Alertmanager drops these, so they must not tell two alerts apart here.
        labels.retain(|_, value| !value.is_empty());
        let alert = Alert { labels, annotations, start: time, phase };
        if status == "final" {
            self.put(alert)
        } else {
            self.continue_with(&subject, alert)
        }
        Some(())
    }

    /// What is firing for `subject` takes on the news of `alert`, and keeps its own identity and start.
    fn continue_with(&mut self, subject: &Subject, alert: Alert) {
        let Some(earlier) = self.firing.get(subject).copied().and_then(|change| self.take(change)) else {
            return self.put(alert);
        };
        let phase = match alert.phase {
            Phase::Passing { end, until } => Phase::Passing { end: end.max(earlier.start), until },
            firing => firing,
        };
        self.put(Alert { annotations: alert.annotations, phase, ..earlier });
    }

    fn put(&mut self, alert: Alert) {
        self.by_labels.get(&alert.labels).copied().and_then(|change| self.take(change));
        self.by_labels.insert(alert.labels.clone(), self.changes);
        if let Phase::Firing(subject) = &alert.phase {
            self.firing.insert(subject.clone(), self.changes);
        }
        self.by_change.insert(self.changes, alert);
        self.changes += 1;
    }

    fn take(&mut self, change: u64) -> Option<Alert> {
        let alert = self.by_change.remove(&change)?;
        self.by_labels.remove(&alert.labels);
        if let Phase::Firing(subject) = &alert.phase {
            self.firing.remove(subject);
        }
        Some(alert)
    }

    /// Drops the oldest alerts whose time to be sent `is_over`, at most `most`.
    fn drop_passing(&mut self, most: usize, is_over: impl Fn(Time) -> bool) {
        let passing =
            self.by_change.iter().filter(|(_, it)| matches!(it.phase, Phase::Passing { until, .. } if is_over(until)));
        let changes: Vec<u64> = passing.take(most).map(|(&change, _)| change).collect();
        changes.into_iter().for_each(|change| drop(self.take(change)));
    }

    /// Drops the alerts that need not be sent any more.
    pub fn expire(&mut self, now: Time) {
        self.drop_passing(usize::MAX, |until| until <= now);
    }

    /// Keeps to [`PASSING_ALERTS`], and says whether that cost any.
    pub fn shed(&mut self) -> bool {
        let is_over = self.by_change.len() - self.firing.len() > PASSING_ALERTS;
        if is_over {
            self.drop_passing(PASSING_ALERTS / 2, |_| true);
        }
        is_over
    }

    /// The number of the latest change to an alert that is kept.
    pub fn latest(&self) -> Option<u64> {
        self.by_change.last_key_value().map(|(&change, _)| change)
    }

    /// The alerts that have changed from the change `first` on, as Alertmanager takes them, each after its change.
    pub fn since(&self, first: u64, now: Time) -> impl Iterator<Item = (u64, Value)> {
        self.by_change.range(first..).map(move |(&change, Alert { labels, annotations, start, phase })| {
            let end = if let Phase::Passing { end, .. } = phase { *end } else { now.after(self.terms.lease) };
            let [start, end] = [*start, end].map(|time| TimeForm::Text.show(time));
            (change, json!({ "labels": labels, "annotations": annotations, "startsAt": start, "endsAt": end }))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TERMS: Terms = Terms { lease: Duration::from_seconds(240), final_for: Duration::from_seconds(600) };

    fn minute(minute: i64) -> Time {
        Time(minute * 60_000_000_000)
    }

    fn decision(status: &str, name: &str, key: Value, minute: i64) -> Value {
        let labels = json!({ "why": name, "none": "" });
        let time = minute * 60;
        json!({ "time": time, "operator": "op", "key": key, "decision": name, "status": status, "labels": labels })
    }

    /// Each alert's label `why`, its decision, and the minutes of its start and its end.
    fn sent(alerts: &Alerts, now: i64) -> Vec<String> {
        let line = |(_, alert): (u64, Value)| {
            let text = |pointer| alert.pointer(pointer).unwrap().as_str().unwrap();
            let times = ["/startsAt", "/endsAt"].map(|time| &text(time)[14..16]);
            [[text("/labels/why"), text("/annotations/decision")], times].concat().join(" ")
        };
        alerts.since(0, minute(now)).map(line).collect()
    }

    #[test]
    fn a_key_cannot_take_a_label_that_the_pipeline_sets() {
        let mut alerts = Alerts::new(TERMS);
        alerts.note(decision("firing", "up", json!({ "why": "the sender's" }), 1), minute(2));
        assert_eq!(sent(&alerts, 10), ["up up 01 14"]);
    }

    #[test]
    fn an_alert_keeps_its_labels_and_start_until_it_has_resolved() {
        let (mut alerts, key) = (Alerts::new(TERMS), || json!({ "host": "a" }));
        alerts.note(decision("firing", "up", key(), 1), minute(2));
        alerts.note(decision("firing", "down", key(), 3), minute(3));
        let mut restarted = Alerts::new(TERMS);
        restarted.load(&alerts.save().unwrap()).unwrap();
        assert_eq!(sent(&restarted, 10), ["up down 01 14"]);
        restarted.note(decision("resolved", "resolved", key(), 50), minute(11));
        restarted.note(decision("firing", "down", key(), 12), minute(12));
        restarted.expire(minute(25));
        assert_eq!(sent(&restarted, 25), ["up resolved 01 11", "down down 12 29"]);
        restarted.expire(minute(26));
        assert_eq!(sent(&restarted, 26), ["down down 12 30"]);
    }

    #[test]
    fn each_arms_final_decision_passes_by_itself() {
        let mut alerts = Alerts::new(TERMS);
        for (status, arm) in [("firing", "a"), ("final", "a"), ("final", "b"), ("final", "b")] {
            let mut decision = decision(status, "x", json!({}), 1);
            decision["arm"] = arm.into();
            assert!(alerts.note(decision, minute(2)).is_some());
        }
        assert_eq!(sent(&alerts, 2), ["x x 01 06", "x x 01 12", "x x 01 12"]);
        alerts.expire(minute(12));
        assert_eq!(sent(&alerts, 12), ["x x 01 16"]);
        assert!(alerts.note(json!({ "operator": "op", "status": 200 }), minute(12)).is_none());
    }
}
