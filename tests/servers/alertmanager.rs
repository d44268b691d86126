//! The `alertmanager` sink.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::harness::{Daemon, Folder};
use crate::monitoring::Alertmanager;
use crate::server::free_port;

/// A pipeline that alerts on `t` by `host`, with a label that changes, and prints its decisions too.
fn alerting(urls: &[String], settings: &str) -> Folder {
    let pipeline = format!(
        r#"{settings}
        sources.in = {{ type = "stdin", follow = true, key = "host" }}
        operators.hot = {{ type = "threshold", input = "in", when = "t > 80", labels = {{ "at-first" = "{{t}}" }} }}
        sinks.alerts = {{ type = "alertmanager", input = "hot.decisions", url = {urls:?} }}
        sinks.seen = {{ type = "stdout", input = "hot.decisions" }}"#
    );
    Folder::with(&[("p.toml", &pipeline)])
}

/// Sends a reading, and waits for the decision that it causes. Those of a replay may come first.
fn decide(daemon: &mut Daemon, host: &str, t: u32) {
    daemon.send(&format!("{}\n", json!({ "host": host, "t": t })));
    let is_caused =
        |record: Value| record["key"]["host"] == host && record["labels"]["at-first"] == Value::String(t.to_string());
    while !is_caused(daemon.record()) {}
}

fn is_of(host: &str) -> impl Fn(&Value) -> bool {
    move |alert| alert["labels"]["host"] == host
}

#[test]
fn every_instance_sees_one_alert_fire_and_resolve_though_another_is_down() {
    let instances = [Alertmanager::start(), Alertmanager::start()];
    let down = format!("http://127.0.0.1:{}/sesame", free_port());
    let folder = alerting(&[down, instances[0].url(), instances[1].url() + "/api/v2/alerts"], "");
    let mut daemon = folder.spawn("run p.toml --no-state --set sinks.alerts.resend_every=1s");
    let host = "a \"b\"\n\\é";
    decide(&mut daemon, host, 91);
    for instance in &instances {
        let alert = instance.alert(is_of(host));
        assert_eq!(alert["labels"], json!({ "alertname": "hot", "host": host, "at_first": "91" }));
        assert!(alert["annotations"]["message"].is_string() && alert["annotations"]["count"] == "1", "{alert}");
        let resent = instance.alert(|later| later["endsAt"].as_str() > alert["endsAt"].as_str());
        assert_eq!(resent["startsAt"], alert["startsAt"]);
    }
    assert!(!daemon.wait_for("trying again").contains("sesame"));
    decide(&mut daemon, host, 20);
    instances.iter().for_each(|instance| drop(instance.alerts(<[_]>::is_empty)));
    daemon.terminate().exits(0);
}

#[test]
fn a_kill_keeps_firing_alerts_and_their_starts() {
    // The alerts come back from the journal, and then from a checkpoint.
    let mut alertmanager = Alertmanager::start();
    let folder = alerting(&[alertmanager.url()], "checkpoint_every = '1h'");
    let mut daemon = folder.spawn("run p.toml");
    for (host, t) in [("a", 90), ("b", 90), ("b", 20)] {
        decide(&mut daemon, host, t);
    }
    let first = alertmanager.alert(is_of("a"));
    for _ in 0..2 {
        drop(daemon);
        alertmanager.0.stop();
        alertmanager.0.start();
        daemon = folder.spawn("run p.toml");
        let again = alertmanager.alerts(|alerts| !alerts.is_empty());
        assert_eq!(again.len(), 1);
        assert!(["fingerprint", "startsAt"].iter().all(|name| again[0][name] == first[name]), "{again:?}");
    }
    decide(&mut daemon, "a", 21);
    alertmanager.alerts(<[_]>::is_empty);
}

#[test]
fn what_resolved_out_of_reach_is_resolved_after_a_kill() {
    let alertmanager = Alertmanager::start();
    let folder = alerting(&["${URL}".into()], "");
    let start = |url: String| Daemon::of(folder.command("run p.toml").env("URL", url));
    let mut daemon = start(alertmanager.url());
    decide(&mut daemon, "a", 90);
    alertmanager.alert(is_of("a"));
    daemon.terminate().exits(0);

    let mut daemon = start(format!("http://127.0.0.1:{}", free_port()));
    decide(&mut daemon, "a", 20);
    decide(&mut daemon, "b", 90);
    drop(daemon);
    alertmanager.alert(is_of("a"));
    let _daemon = start(alertmanager.url());
    alertmanager.alert(is_of("b"));
}

#[test]
fn a_reload_carries_alerts_to_a_new_instance_and_a_reset_resolves_them() {
    let [old, new] = [Alertmanager::start(), Alertmanager::start()];
    let folder = alerting(&[old.url()], "");
    let mut daemon = folder.spawn("run p.toml");
    decide(&mut daemon, "a", 90);
    decide(&mut daemon, "b", 90);
    old.alerts(|alerts| alerts.len() == 2);
    folder.write("p.toml", folder.read("p.toml").replace(&old.url(), &new.url()).replace("{t}\"", "{t}\", team = 'x'"));
    daemon.signal("HUP");
    new.alerts(|alerts| alerts.len() == 2);
    decide(&mut daemon, "a", 20);
    assert_eq!(
        new.alert(is_of("b"))["startsAt"],
        old.alerts(|_| true).into_iter().find(is_of("b")).unwrap()["startsAt"]
    );
    daemon.terminate().exits(0);
    folder.run("state reset p.toml hot").exits(0);
    new.alerts(<[_]>::is_empty);
}

#[test]
fn a_final_decision_fires_for_a_while() {
    let alertmanager = Alertmanager::start();
    let pipeline = format!(
        r#"sources.in = {{ type = "stdin" }}
        operators.odds = {{ type = "evidence", input = "in", weight = "w", upper = 10 }}
        sinks.alerts = {{ type = "alertmanager", input = "odds.decisions", url = "{}", final_for = "2h" }}"#,
        alertmanager.url()
    );
    let folder = Folder::with(&[("p.toml", &pipeline)]);
    folder.pipe("run p.toml", "{\"w\": 12}\n").exits(0);
    let alert = alertmanager.alert(|_| true);
    assert_eq!(alert["labels"], json!({ "alertname": "odds", "decision": "upper" }));
    assert_eq!(alert["annotations"]["decibans"], "12");
    let [start, end] = ["startsAt", "endsAt"].map(|name| alert[name].as_str().unwrap().parse::<Timestamp>().unwrap());
    assert_eq!(end.duration_since(start).as_secs(), 2 * 3600);
    let astray = format!("run p.toml --set sinks.alerts.url={}/wrong", alertmanager.url());
    folder.pipe(&astray, "{\"w\": 12}\n").exits(1).says("were not delivered").says("404");
}
