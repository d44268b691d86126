//! Sinks that take only records of a certain kind, as far as they need no server.

use std::io::{self, Write};

use crate::harness::Folder;

fn pipeline(sink: &str) -> Folder {
    let pipeline = format!(
        r#"sources.in = {{ type = "stdin", follow = true, key = "host" }}
        operators.stats = {{ type = "moments", input = "in", value = "t" }}
        operators.hot = {{ type = "threshold", input = "stats", when = "stats.mean > 80" }}
        operators.paged = {{ type = "filter", input = "hot.decisions", when = "count > 1" }}
        operators.ab = {{ type = "ab_test", input = "in", arm = "group", value = "t", one_event_per_unit = true }}
        sinks.out = {{ {sink} }}
        sinks.seen = {{ type = "stdout", input = "hot.events" }}"#
    );
    Folder::with(&[("p.toml", &pipeline)])
}

#[test]
fn check_refuses_what_a_sink_could_not_use() {
    let (alerts, gauges) = ("type = 'alertmanager', url = 'http://127.0.0.1:9093'", "type = 'prometheus', listen = 0");
    let topics = "type = 'mqtt', connect = 1883, input = 'in'";
    for (sink, settings, complaint) in [
        (alerts, "input = 'hot.events'", "takes only decisions"),
        (alerts, "input = ['hot.decisions', 'hot.summary']", "takes only decisions"),
        (alerts, "input = 'hot.decisions', select = 'message'", "needs whole decisions"),
        (gauges, "input = 'in'", "name some in `select`"),
        (gauges, "input = ['hot.events', 'hot.summary']", "keep one"),
        ("type = 'prometheus', input = 'hot.events'", "listen = '0.0.0.0:9464'", "`allow_anonymous = true`"),
        (topics, "topic = 'a/#'", "cannot be sent to a wildcard"),
        (topics, "topic = 'a', password = 'sesame'", "needs a `username`"),
    ] {
        pipeline(&format!("{sink}, {settings}")).run("check p.toml").exits(2).says(complaint);
    }
    pipeline(&format!("{alerts}, input = 'paged'")).run("check p.toml").exits(0);
}

/// The gauges of a sink with these `settings`, after three readings.
fn gauges(settings: &str) -> Vec<String> {
    let folder = pipeline(&format!("type = 'prometheus', listen = 0, {settings}"));
    let mut daemon = folder.spawn("run p.toml --no-state");
    let mut client = daemon.connect();
    for (t, group) in [("90", "control"), ("85", "new"), ("\"80\"", "new")] {
        daemon.send(&format!("{{\"host\":\"a\",\"t\":{t},\"group\":\"{group}\"}}\n"));
    }
    while daemon.record()["t"] != "80" {}
    client.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    let page = io::read_to_string(client).unwrap();
    page.lines().filter_map(|line| Some(line.strip_prefix("deciban_")?.replace('"', ""))).collect()
}

#[test]
fn gauges_are_an_operators_own_estimates_or_what_is_selected() {
    assert_eq!(gauges("input = 'hot.events'"), ["hot_firing{host=a} 1"]);
    let selected = gauges("input = 'hot.events', select = ['t', 'stats.mean']");
    assert_eq!(selected, ["hot_stats_mean{host=a} 85", "hot_t{host=a} 80"]);
    let arms = gauges("input = 'ab.events', select = 'ab.count'");
    assert_eq!(arms, ["ab_count{arm=control,host=a} 1", "ab_count{arm=new,host=a} 2"]);
}
