//! Random pipelines, and untidy input for them.

use deciban::{Value, json};
use rand::prelude::*;

use crate::case::Case;

/// The most events of one source.
pub const EVENTS: usize = 160;

/// A port, and what a reader may use of it.
#[derive(Clone)]
struct Port {
    name: String,
    key: Vec<String>,
    numbers: Vec<String>,
    texts: Vec<String>,
}

fn port(name: String, key: &[String], numbers: &[&str], texts: &[&str]) -> Port {
    let owned = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
    Port { name, key: key.into(), numbers: owned(numbers), texts: owned(texts) }
}

struct Generator {
    rng: StdRng,
    ports: Vec<Port>,
}

/// The pipeline of `seed`, and its text.
pub fn graph(seed: u64) -> (Case, String) {
    let mut it = Generator { rng: StdRng::seed_from_u64(seed), ports: Vec::new() };
    let (mut pipeline, mut files) = (json!({}), Vec::new());
    it.maybe(0.5, &mut pipeline["grace"], &[json!("10s")]);
    for name in &["a", "b"][..it.rng.random_range(1..=2)] {
        let (settings, file) = it.source(name);
        pipeline["sources"][name] = settings;
        files.push(file);
    }
    it.ports.push(port("rejected".into(), &[], &["line"], &["node", "reason"]));
    for index in 0..it.rng.random_range(2..8) {
        let name = format!("op{index}");
        pipeline["operators"][&name] = it.operator(&name);
    }
    // Ports that nothing reads are planned differently, so some are left so.
    for index in 0..it.ports.len() {
        let mut inputs = vec![it.ports[index].name.clone()];
        inputs.extend(it.another(&inputs[0], 0.3).map(|port| port.name));
        let path = format!("out{index}.{}", it.pick(&["jsonl", "jsonl", "csv"]));
        if it.rng.random_bool(0.7) || index + 1 == it.ports.len() {
            pipeline["sinks"][format!("out{index}")] = json!({ "type": "file", "path": path, "input": inputs });
        }
    }
    let text = toml::to_string(&without_nulls(pipeline)).unwrap();
    (Case::new(&text, files.iter().map(|(name, text)| (name.as_str(), text.as_str()))), text)
}

fn without_nulls(value: Value) -> Value {
    let Value::Object(table) = value else { return value };
    table.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name, without_nulls(value))).collect()
}

impl Generator {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.rng).unwrap().clone()
    }

    fn maybe(&mut self, chance: f64, setting: &mut Value, choices: &[Value]) {
        if self.rng.random_bool(chance) {
            *setting = self.pick(choices);
        }
    }

    fn another(&mut self, than: &str, chance: f64) -> Option<Port> {
        self.ports.choose(&mut self.rng).cloned().filter(|it| it.name != than && self.rng.random_bool(chance))
    }

    fn key(&mut self, texts: &[String]) -> Vec<String> {
        let count = self.pick(&[0, 1, 1, 1, 2]);
        texts.sample(&mut self.rng, count).cloned().collect()
    }

    fn source(&mut self, name: &str) -> (Value, (String, String)) {
        let mut events = port(name.into(), &[], &["x", "y"], &["host", "zone"]);
        events.key = self.key(&events.texts);
        let is_csv = self.rng.random_bool(0.5);
        let path = format!("{name}.{}", if is_csv { "csv" } else { "jsonl" });
        let mut settings = json!({ "type": "file", "path": path, "time": "ts", "key": events.key });
        self.maybe(0.3, &mut settings["lateness"], &[json!("3s"), json!("20s")]);
        self.maybe(0.3, &mut settings["sort"], &[json!(true), json!(false)]);
        self.maybe(0.3, &mut settings["dedupe"], &[json!("serial"), json!(["serial", "zone"])]);
        self.maybe(0.3, &mut settings["missing"], &[json!({ "x": [7] })]);
        self.ports.push(events);
        (settings, (path, self.data(is_csv)))
    }

    fn data(&mut self, is_csv: bool) -> String {
        let (hosts, has_text_times) = (self.pick(&[3, 12, 150]), self.rng.random_bool(0.3));
        let (mut now, mut text) = (1_700_000_000, String::from(if is_csv { "ts,host,zone,x,y,serial\n" } else { "" }));
        for serial in 0..EVENTS {
            now += if self.rng.random_bool(0.02) { 200 } else { self.rng.random_range(0..4) };
            let second = match self.rng.random_range(0..1000) {
                0 => now + 90_000,
                1..5 => now - 90_000,
                5..150 => now - self.rng.random_range(1..9),
                _ => now,
            };
            let (hour, minute) = (second / 3600 % 24, second / 60 % 60);
            let stamp = format!("2026-03-{:02}T{hour:02}:{minute:02}:{:02}Z", second / 86_400 - 19_670, second % 60);
            let host = self.rng.random_range(0..hosts);
            let mut event = json!({
                "ts": if has_text_times { json!(stamp) } else { json!(second) },
                "host": format!("{}{host}", if host % 3 == 2 { "a-name-too-long-to-be-held-inline-" } else { "h" }),
                "zone": self.pick(&["east", "west", "07"]),
                "x": self.rng.random_range(0..10),
                "y": self.rng.random_range(0.0..10.0),
                "serial": serial / 2 + self.rng.random_range(0..4),
            });
            if serial > 0 {
                let field = self.pick(&["ts", "host", "x", "x", "y"]);
                self.maybe(0.1, &mut event[field], &[json!(null), json!("broken"), json!("")]);
            }
            let cell = |value: &Value| value.to_string().replace("null", "");
            text += &match is_csv {
                _ if serial > 30 && self.rng.random_bool(0.02) => "{broken,1,2,3,4,5,6,7,8".into(),
                true => event.as_object().unwrap().values().map(cell).collect::<Vec<_>>().join(","),
                false => event.to_string(),
            };
            text.push('\n');
        }
        text
    }

    fn operator(&mut self, name: &str) -> Value {
        let mut input = if self.rng.random_bool(0.3) { self.ports[0].clone() } else { self.pick(&self.ports.clone()) };
        let other = self.another(&input.name, 0.3);
        let (x, y) = (self.pick(&input.numbers), self.pick(&input.numbers));
        let (mut settings, estimate, change) = self.kind(name, &x, &y);
        settings["input"] = [&input].into_iter().chain(&other).map(|port| port.name.clone()).collect();
        if other.is_some() || self.rng.random_bool(0.4) {
            input.key = self.key(&input.texts);
            settings["key"] = json!(input.key);
        }
        self.maybe(0.2, &mut settings["where"], &[json!(format!("{y} > 1")), json!(format!("{x} IS NOT NULL"))]);
        if let Some(field) = input.key.first() {
            let mut change = change;
            change["match"] = json!({ field: self.pick(&["h*", "*1", "*e*"]) });
            self.maybe(0.4, &mut settings["overrides"], &[json!([change])]);
        }
        let kind = settings["type"].as_str().unwrap().to_string();
        if kind == "silence" && input.key.len() == 1 {
            self.maybe(0.7, &mut settings["expect"], &[json!(["h1", "absent", "east", "away"])]);
        }
        let mut events = Port { name: format!("{name}.events"), ..input.clone() };
        if kind == "window" || kind == "latest" {
            (events.numbers, events.texts) = (Vec::new(), input.key.clone());
            events.texts.extend(input.key.is_empty().then(|| "_time".into()));
        }
        events.numbers.extend(estimate);
        self.ports.push(events);
        if kind == "filter" || kind == "derive" {
            return settings;
        }
        self.maybe(0.3, &mut settings["summary_every"], &[json!("15s"), json!("2m")]);
        self.maybe(0.35, &mut settings["expire_after"], &[json!("4s"), json!("40s")]);
        self.maybe(0.2, &mut settings["max_keys"], &[json!(2), json!(8)]);
        self.ports.push(port(format!("{name}.summary"), &input.key, &["count"], &["operator"]));
        if !["moments", "window", "latest"].contains(&&*kind) {
            self.maybe(0.4, &mut settings["labels"], &[json!({ "note": format!("{{{}}}!", input.texts[0]) })]);
            self.maybe(0.4, &mut settings["include"], &[json!([x])]);
            self.ports.push(port(format!("{name}.decisions"), &input.key, &["count"], &["decision", "operator"]));
        }
        settings
    }

    /// An operator of the numbers `x` and `y`, a number that it adds to events, and an override for it.
    fn kind(&mut self, name: &str, x: &str, y: &str) -> (Value, Option<String>, Value) {
        let own = |estimate: &str| Some(format!("{name}.{estimate}"));
        let normal = |mean| json!({ "dist": "normal", "mean": mean, "sd": 2 });
        match self.rng.random_range(0..14) {
            0 => (json!({ "type": "filter", "when": format!("{x} > 2") }), None, json!({ "when": format!("{y} < 8") })),
            1 => {
                let (field, sum) = (format!("{name}_sum"), format!("({x} + {y}) / 2"));
                let change = json!({ "fields": { &field: y } });
                (json!({ "type": "derive", "fields": { &field: sum } }), Some(field), change)
            }
            2 => {
                let mut settings = json!({ "type": "moments", "value": x });
                self.maybe(0.5, &mut settings["window"], &[json!(4), json!("30s")]);
                (settings, own("mean"), json!({ "window": "10s" }))
            }
            3 => {
                let settings = json!({ "type": "sprt", "value": x, "h0": normal(3), "h1": normal(6), "after_decision": "restart" });
                (settings, own("decibans"), json!({ "alpha": 0.001 }))
            }
            4 => {
                let settings = json!({
                    "type": "kalman", "model": self.pick(&["level", "velocity"]), "value": x,
                    "measurement_sd": 0.4, "process_sd": 0.5, "process_per": "10s",
                });
                (settings, own("estimate"), json!({ "measurement_sd": 2 }))
            }
            5 => {
                let settings = json!({
                    "type": "evidence", "weight": format!("{x} - 4"), "upper": 5, "lower": -5,
                    "half_life": "1m", "after_decision": "restart",
                });
                (settings, own("decibans"), json!({ "weight": y }))
            }
            6..9 => {
                let values = json!({ "n": format!("sum({x}) + count(*)") });
                let mut settings = json!({ "type": "window", "size": "20s", "values": values, "max_empty": 3 });
                self.maybe(0.5, &mut settings["every"], &[json!("5s")]);
                (settings, own("n"), json!({ "size": "1m" }))
            }
            9 => {
                let values = json!({ "low": format!("CASE WHEN {x} < 5 THEN {x} END"), "any": y });
                (json!({ "type": "latest", "values": values }), own("low"), json!({ "max_age": "9s" }))
            }
            10 => (json!({ "type": "silence", "for": "15s" }), None, json!({ "for": "3s" })),
            _ => {
                let mut settings = json!({ "type": "threshold", "when": format!("{x} > 2") });
                self.maybe(0.7, &mut settings["for"], &[json!("2s"), json!("20s")]);
                (settings, None, json!({ "for": "7s" }))
            }
        }
    }
}
