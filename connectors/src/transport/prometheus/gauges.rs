//! Each key's latest numbers. Records are kept as they come, and read only for a scrape.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use deciban_core::value::{parse_number, write_number};
use jiter::Jiter;
use serde_json::Value;

use crate::decode::write_series;
use crate::transport::labels::{self, Labels};

/// How often stale keys are sought to make room for new ones, at most.
const SWEEP_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Gauges {
    stale_after: Duration,
    pub max_keys: usize,
    /// The rest of each record and when it came, by its start: its operator and key.
    latest: HashMap<Box<[u8]>, (Vec<u8>, Instant), foldhash::fast::RandomState>,
    swept: Option<Instant>,
}

impl Gauges {
    pub fn new(stale_after: Duration, max_keys: usize) -> Self {
        Self { stale_after, max_keys, latest: HashMap::default(), swept: None }
    }

    /// Takes a record of the view `Numbers`, and says whether there was room for its key.
    pub fn set(&mut self, record: &[u8], now: Instant) -> bool {
        let (subject, numbers) = record.split_at(subject_length(record).unwrap_or(record.len()));
        // An event that the operator passed by, as for its `where`, says nothing of its key.
        if memchr::memchr_iter(b':', numbers).all(|at| matches!(numbers.get(at + 1), Some(b'n' | b'{'))) {
            return true;
        }
        if let Some((kept, time)) = self.latest.get_mut(subject) {
            numbers.clone_into(kept);
            *time = now;
            return true;
        }
        if self.latest.len() >= self.max_keys && self.swept.is_none_or(|swept| now - swept >= SWEEP_EVERY) {
            self.sweep(now);
        }
        self.latest.len() < self.max_keys && self.latest.insert(subject.into(), (numbers.into(), now)).is_none()
    }

    fn sweep(&mut self, now: Instant) {
        self.latest.retain(|_, (_, time)| now - *time < self.stale_after);
        self.swept = Some(now);
    }

    /// The latest record of each key that is not stale.
    pub fn records(&mut self, now: Instant) -> Vec<Vec<u8>> {
        self.sweep(now);
        self.latest.iter().map(|(subject, (numbers, _))| [&subject[..], numbers].concat()).collect()
    }
}

/// The length of `operator` and any `key` at the start of `record`.
fn subject_length(record: &[u8]) -> Option<usize> {
    let mut json = Jiter::new(record);
    json.next_object_bytes().ok()?;
    json.next_skip().ok()?;
    let operator = json.current_index();
    if json.next_key_bytes().ok()? != Some(b"key") {
        return Some(operator);
    }
    json.next_skip().ok().map(|()| json.current_index())
}

/// `records` in Prometheus's text format.
pub(super) fn render(records: &[Vec<u8>]) -> String {
    // A series may appear only once, and those of one name must stand together.
    let mut families = BTreeMap::<String, BTreeMap<Vec<u8>, f64>>::new();
    for mut record in records.iter().flat_map(|record| serde_json::from_slice::<serde_json::Map<_, _>>(record)) {
        let [operator, key] = ["operator", "key"].map(|name| record.remove(name).unwrap_or_default());
        let mut labels = Labels::new();
        labels::add_key(&mut labels, &key);
        labels.retain(|_, value| !value.is_empty());
        for (field, text) in labels::leaves(&Value::Object(record)) {
            let Some(number) = parse_number(&text).filter(|number| number.is_finite()) else { continue };
            let name = labels::name(&format!("deciban_{}_{field}", operator.as_str().unwrap_or_default()));
            let (pairs, mut series) = (labels.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes())), vec![]);
            write_series(name.as_bytes(), pairs, &mut series);
            families.entry(name).or_default().insert(series, number);
        }
    }
    let mut page = Vec::new();
    for (name, family) in families {
        page.extend(format!("# TYPE {name} gauge\n").bytes());
        for (series, number) in family {
            page.extend(series);
            page.push(b' ');
            write_number(number, &mut page);
            page.push(b'\n');
        }
    }
    String::from_utf8(page).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stale_keys_go_and_make_room() {
        let (mut gauges, start) = (Gauges::new(Duration::from_secs(60), 2), Instant::now());
        let mut set = |key: &str, numbers: &str, second| {
            let record = format!("{{\"operator\":\"m\",\"key\":{{\"k\":\"{key}\"}},{numbers}}}\n");
            gauges.set(record.as_bytes(), start + Duration::from_secs(second))
        };
        assert!(set("a", r#""x":1"#, 0) && set("b", r#""x":2,"z":5"#, 0) && !set("c", r#""x":3"#, 0));
        assert!(set("b", r#""x":4,"y":{"on":true},"z":null"#, 30) && set("b", r#""x":null,"y":{"on":null}"#, 31));
        assert!(!set("c", r#""x":3"#, 59) && set("c", r#""x":0.5"#, 60));
        let mut page = |second| render(&gauges.records(start + Duration::from_secs(second)));
        let (x, y) = ("# TYPE deciban_m_x gauge\n", "# TYPE deciban_m_y_on gauge\n");
        let [b, c, on] = ["x{k=\"b\"} 4", "x{k=\"c\"} 0.5", "y_on{k=\"b\"} 1"].map(|it| format!("deciban_m_{it}\n"));
        assert_eq!(page(89), [x, &b, &c, y, &on].concat());
        assert_eq!(page(90), [x, &c].concat());
    }
}
