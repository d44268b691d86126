//! Ports, the shape of a graph, and the parameters that every operator gets.

use deciban::{Value, json};

use crate::case::{Case, TIMED, hot, operator, stats};
use crate::driver::Driver;

const DATA: &str = "t,k,x | 1,b,1 | 2,a,9 | 3,b,3 | 4,a,2";

/// The JSON records of `port`, without their ids.
fn records(operators: &str, port: &str, data: &str) -> Vec<Value> {
    let rest = format!("{operators}[sinks.json] | type = 'file' | path = 'out.jsonl' | input = '{port}'");
    let outputs = Case::of(TIMED, &rest, ("in", ""), data).run(2, 4096).unwrap();
    let record = |line| {
        let mut record: Value = serde_json::from_str(line).unwrap();
        let id = record.as_object_mut().unwrap().shift_remove("id");
        assert!(id.is_none_or(|id| id.as_str().unwrap().len() == 16));
        record
    };
    outputs["json"].lines().map(record).collect()
}

#[test]
fn an_event_comes_whole_with_the_estimates_under_the_operators_name() {
    let event = r#"{"t":1,"k":"a","x":9,"deep":{"list":[1,{"c":2}]}}"#;
    let mut expected: Value = serde_json::from_str(event).unwrap();
    expected["hot"] = json!({ "firing": true });
    assert_eq!(records(&hot(""), "hot.events", event), [expected]);
    let outputs = Case::of(TIMED, &hot(""), ("hot.events", ""), "t,k,x | 1,a,9").run(1, 4096).unwrap();
    assert_eq!(outputs["out"], "t,k,x,hot.firing\n1,a,9,true\n");
}

#[test]
fn a_decision_has_its_labels_and_the_included_fields() {
    let hot = hot("labels = { severity = 'page', note = '{k} at {x} {{!}}' } | include = ['x']");
    let expected = json!({
        "time": 2, "operator": "hot", "key": { "k": "a" }, "decision": "breached", "status": "firing", "count": 2,
        "message": "The condition `x > 5` holds.", "firing": true,
        "labels": { "severity": "page", "note": "a at 9 {!}" }, "event": { "x": 9 },
    });
    let got = records(&hot, "hot.decisions", r#"{"t":1,"k":"a","x":0} | {"t":2,"k":"a","x":9}"#);
    assert_eq!(json!(got).to_string(), json!([expected]).to_string());
}

#[test]
fn ids_are_distinct_and_survive_a_replay() {
    let case = Case::of(TIMED, &hot(""), ("hot.decisions", "id"), "t,k,x | 1,a,9 | 1,a,0 | 1,a,9 | 1,b,9");
    let ids = case.run(1, 4096).unwrap();
    assert_eq!(std::collections::BTreeSet::from_iter(ids["out"].lines().skip(1)).len(), 4);
    assert_eq!(case.run(7, 8).unwrap(), ids);
}

#[test]
fn summaries_come_in_first_seen_order_and_an_undefined_estimate_is_null() {
    let select = ("stats.summary", "time operator key count mean variance skewness");
    Case::of(TIMED, &stats(""), select, DATA).gives("4,stats,b,2,2,2, | 4,stats,a,2,5.5,24.5,");
}

#[test]
fn a_tests_summary_has_its_decision_so_far() {
    let test = operator("test", "evidence", "in", "weight = 'x' | upper = 8");
    Case::of(TIMED, &test, ("test.summary", "key decision count"), DATA).gives("b,,2 | a,upper,1");
}

#[test]
fn a_rejection_says_where_why_and_what() {
    let got = records(&stats(""), "rejected", "t,k,x | 1,a,1 | 2,,5");
    let reason = "the key field `k` has no value";
    assert_eq!(got, [json!({ "node": "stats", "file": "in.csv", "line": 3, "reason": reason, "text": "2,,5" })]);
}

#[test]
fn any_port_can_feed_an_operator() {
    let count = |input: &str, settings: &str, expected| {
        let operators = hot("") + &stats("") + &operator("next", "moments", input, settings);
        Case::of(TIMED, &operators, ("next.summary", "key count mean"), &format!("{DATA} | 5,a,junk")).gives(expected);
    };
    count("stats", "value = 'stats.max'", "b,2,2 | a,2,9");
    count("hot.decisions", "value = 'count'", "a,2,1.5");
    count("hot.decisions", "value = 'count' | key = 'decision'", "breached,1,1 | resolved,1,2");
    count("stats.summary", "value = 'mean' | key = []", "{},2,3.75");
    count("rejected", "value = 'line' | key = 'node'", "hot,1,6 | stats,1,6");
}

#[test]
fn fan_in_goes_by_event_and_then_by_operator() {
    let operators = hot("") + &operator("low", "threshold", "in", "when = 'x < 4'");
    Case::of(TIMED, &operators, ("low.decisions hot.decisions", "time operator decision"), DATA)
        .gives("1,low,breached | 2,hot,breached | 4,hot,resolved | 4,low,breached");
}

#[test]
fn with_no_sink_decisions_are_printed_or_else_summaries() {
    for (operators, expected) in [(stats("") + &hot(""), (Some(2), "decisions")), (stats(""), (Some(1), "summary"))] {
        let pipeline = crate::case::lines(&format!("[sources.in] | type = 'stdin' | {operators}"));
        assert_eq!(Case::new(&pipeline, []).check().unwrap().nodes().last().unwrap().inputs, [expected]);
    }
}

#[test]
fn a_list_of_values_puts_estimates_one_level_down() {
    let track = operator("track", "kalman", "in", "value = ['x', 'p.q[1].r'] | measurement_sd = 1 | process_sd = 0");
    let data = r#"{"x":1,"p":{"q":[0,{"r":5}]}} | {"x":3,"p":{"q":[0,{"r":5}]}}"#;
    Case::of("", &track, ("track.events", "track.x.estimate track.nis"), data).gives("1, | 2,2");
}

#[test]
fn where_lets_other_events_pass_by_unread() {
    Case::of("", &stats("where = \"k = 'a'\""), ("stats.events rejected", "k stats.count"), "k,x | a,1 | b,junk | a,2")
        .gives("a,1 | b, | a,2");
}

#[test]
fn the_first_matching_override_wins() {
    let data = "k,x | db-1,3 | db-2,3 | web,3 | web,6";
    let decided = |overrides: &str| Case::of("key = 'k'", &hot(overrides), ("hot.decisions", "key count"), data);
    decided("overrides = [{ match = { k = '*-1' }, when = 'x > 9' }, { match = { k = 'db-*' }, when = 'x > 2' }]")
        .gives("db-2,1 | web,2");
    decided("overrides = 'limits.csv'")
        .with_file("limits.csv", "k,when | *-1,x > 9 | db-*,x > 2")
        .gives("db-2,1 | web,2");
}

#[test]
fn an_override_may_swap_a_specialised_operator_for_the_general_one() {
    let case = |overrides| Case::of("key = 'k'", &stats(overrides), ("stats.summary", "key mean"), "k,x | a,1 | a,3");
    let (plain, general) = (case(""), case("overrides = [{ match = { k = 'z' }, window = 3 }]"));
    for (before, after) in [(&plain, &general), (&general, &plain)] {
        let mut driver = Driver::new(before, 1, 1);
        driver.step().unwrap();
        let save = driver.save();
        driver.restore(after, &save, 2);
        assert_eq!(driver.finish().unwrap()["out"], "key.k,mean\na,2\n");
    }
}

#[test]
fn faults_in_the_graph_are_all_named_at_once() {
    let filter = |name, input| operator(name, "filter", input, "when = 'x > 1'");
    let operators = filter("one", "two") + &filter("two", "one") + &filter("lost", "im") + &hot("whne = 'x'");
    Case::of(TIMED, &operators, ("hot", ""), DATA).fails(&[
        "cycle: one → two → one",
        "`im`",
        "`whne`",
        "several ports",
    ]);
    Case::of(TIMED, &stats(""), ("stats.decisions", ""), DATA).fails(&["has no decisions"]);
    let reader = operator("next", "moments", "stats", "value = 'stats.maen'");
    Case::of(TIMED, &(stats("") + &reader), ("in", ""), DATA).fails(&["no estimate `maen`", "mean"]);
    let rekeyed = stats("key = []") + &operator("both", "moments", "in stats", "value = 'x'");
    Case::of(TIMED, &rekeyed, ("in", ""), DATA).fails(&["different keys"]);
}

#[test]
fn an_operator_may_not_hide_a_field() {
    for data in ["x,stats | 1,2", r#"{"x":1,"stats":2}"#] {
        Case::of("", &stats(""), ("stats.events", ""), data).fails(&["hide", "rename"]);
    }
}
