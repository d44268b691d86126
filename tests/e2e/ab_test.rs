//! `ab_test` on streams as they really come.

use std::fmt::Write;
use std::io::Write as _;
use std::path::PathBuf;

use rand::prelude::*;
use serde_json::{Value, json};

use crate::harness::{Folder, Outcome};

const HEADER: &str = "ts,event,user,experiment,arm,amount\n";

/// Exposures and purchases from `in.csv`. Further lines set more of the operator.
const PIPELINE: &str = r#"[sources.in]
type = "file"
path = "in.csv"
time = "ts"

[sinks.out]
type = "stdout"
input = "test.summary"

[operators.test]
type = "ab_test"
input = "in"
key = "experiment"
unit = "user"
arm = "arm"
exposure_when = "event = 'saw'"
outcome_when = "event = 'bought'"
"#;

fn folder(settings: &str, events: &str) -> Folder {
    Folder::with(&[("p.toml", &format!("{PIPELINE}{settings}")), ("in.csv", &format!("{HEADER}{events}"))])
}

/// The experiment, arm, count and mean of each row.
fn rows(run: &Outcome) -> Value {
    run.records().iter().map(|row| json!([row["key"]["experiment"], row["arm"], row["count"], row["mean"]])).collect()
}

#[test]
fn an_outcome_counts_in_each_experiment_that_its_unit_entered_within_the_attribution() {
    let events = "0,bought,ann,,,1000\n10,saw,ann,logo,new,\n20,bought,ann,,,3\n30,saw,ann,price,control,\n\
                  40,saw,bob,logo,control,\n45,saw,bob,logo,control,\n50,browsed,bob,,,red\n60,bought,ann,,,4\n\
                  60,bought,eve,,,9\n80,bought,ann,,,5\n200,bought,ann,,,6\n";
    for (settings, [logo, price]) in [
        ("value = 'amount'", [18, 15]),
        ("value = 'amount'\nattribution = '1m'", [7, 9]),
        ("value = 'amount'\ncap = 16", [16, 15]),
        ("aggregate = 'count'", [4, 3]),
        ("", [1, 1]),
        ("overrides = [{ match = { experiment = 'price' }, value = 'amount', attribution = '30s' }]", [1, 4]),
    ] {
        let expected = json!([["logo", "control", 1, 0], ["logo", "new", 1, logo], ["price", "control", 1, price]]);
        assert_eq!(rows(&folder(settings, events).run("run p.toml").exits(0)), expected, "{settings}");
    }
}

#[test]
fn an_outcome_delivered_before_its_exposure_counts_by_its_time() {
    let events = "1,saw,a,x,control,\n2,saw,b,x,control,\n9,bought,ann,,,100\n10,bought,ann,,,2\n12,bought,ann,,,3\n\
                  10,saw,ann,x,new,\n30,saw,bob,x,new,\n25,bought,bob,,,7\n20,saw,bob,x,new,\n";
    let run = folder("value = 'amount'", events).run("run p.toml").exits(0);
    assert_eq!(rows(&run), json!([["x", "control", 2, 0], ["x", "new", 2, 6]]));

    let events = format!("{events}100,bought,cy,,,1\n9000,bought,cy,,,1\n50,saw,cy,x,new,\n");
    folder("", &events).run("run p.toml").exits(3).says("outcomes that follow this exposure").says("sort = true");
}

#[test]
fn repeat_visits_are_one_unit_which_stays_in_its_first_arm() {
    let events =
        "user,arm,clicks,views\nann,control,1,4\nbob,new,0,2\nann,control,2,4\nbob,control,1,2\nbob,control,,1\n";
    let folder = Folder::with(&[("in.csv", events)]);
    let run = folder.run("apply ab_test in.csv --unit user --arm arm --value clicks --denominator views").exits(0);
    let columns = ["/arm", "/count", "/mean", "/in_two_arms"].map(|column| run.column(column));
    assert_eq!(json!(columns), json!([["control", "new"], [1, 1], [0.375, 0.2], [0, 1]]));
    assert!(run.stdout.contains("1 of their units also turned up in another arm"));
}

#[test]
fn bad_streams_get_a_message_that_names_the_fault_and_no_decision() {
    let mut events = String::from("arm,y\n");
    (0..300).for_each(|unit| events += ["A,0\n", "B,1\n"][unit % 2]);
    let folder = Folder::with(&[("in.csv", &events), ("odd.csv", "arm,y\nA,1\nC,0\nB,lots\n,1\n")]);
    let apply = |more: &str| folder.run(&format!("apply ab_test --arm arm --value y --emit decisions {more}"));
    apply("in.csv").exits(2).says("`--unit`").says("`--one-event-per-unit`");
    apply("in.csv --one-event-per-unit --split A=1 --split B=1").exits(2).says("lacks the arm \"control\"");
    apply("in.csv --unit user").exits(2).says("--unit: the input has no field `user`");

    let absent =
        apply("in.csv --one-event-per-unit").exits(3).says("the control arm \"control\" has none of 300 units");
    assert_eq!(absent.says("\"A\" / \"B\"").stdout, "");
    let odd = apply("odd.csv --one-event-per-unit --control A --split A=1 --split B=1").exits(3);
    let odd =
        odd.says("the arm \"C\" is not in `split`").says("`y` is \"lots\"").says("the arm field `arm` has no value");
    assert_eq!(odd.stdout, "");

    let decided = apply("in.csv --one-event-per-unit --control A").exits(0).records();
    assert_eq!(json!([decided[0]["decision"], decided[0]["arm"], decided[0]["count"]]), json!(["better", "B", 21]));
}

/// Each user enters every experiment, in `old` or `new_EXPERIMENT`, and may then buy. Only `e0` has an effect.
fn forty_experiments() -> (String, String) {
    let (rng, mut events) = (&mut StdRng::seed_from_u64(1941), String::new());
    for user in 0..400 {
        let mut rate = 0.1;
        for experiment in 0..40 {
            let is_new = rng.random_bool(0.5);
            let arm = if is_new { format!("new_{experiment}") } else { "old".into() };
            writeln!(events, "{user},saw,u{user},e{experiment},{arm},").unwrap();
            rate += 0.6 * f64::from(is_new && experiment == 0);
        }
        if rng.random_bool(rate) {
            writeln!(events, "{user},bought,u{user},,,1").unwrap();
        }
    }
    let row = |experiment| format!("e{experiment},old,\"{{ old = 1, new_{experiment} = 1 }}\",0.001\n");
    (format!("experiment,control,split,alpha\n{}", (0..40).map(row).collect::<String>()), events)
}

#[test]
fn forty_experiments_come_from_a_csv_file_and_may_be_judged_together() {
    let (experiments, events) = forty_experiments();
    for (more, guarantee) in [("", "at most 0.001"), ("false_discovery_rate = 0.02", "a share of at most 0.02")] {
        let folder = folder(&format!("overrides = 'experiments.csv'\n{more}"), &events);
        folder.write("experiments.csv", &experiments);
        let summary = folder.run("run p.toml --threads 1").exits(0);
        assert_eq!(summary.stdout, folder.run("run p.toml --threads 3").stdout);
        assert_eq!(summary.column("/total_count"), json!(vec![400; 80]));
        assert_eq!(summary.column("/arm")[79], "new_39");

        let decisions = folder.run("run p.toml --set sinks.out.input=test.decisions").exits(0).records();
        let [decision] = &decisions[..] else { panic!("{decisions:?}") };
        let found = json!([decision["key"], decision["arm"], decision["decision"]]);
        assert_eq!(found, json!([{ "experiment": "e0" }, "new_0", "better"]));
        assert!(decision["message"].as_str().unwrap().contains(guarantee), "{decision}");
        assert!(decision["difference_low"].as_f64() > Some(0.0), "{decision}");
    }
}

#[test]
fn a_reset_experiment_loses_nothing_to_its_old_units_and_disturbs_no_other() {
    let before = "1,saw,ann,x,control,\n1,saw,ann,y,control,\n2,bought,ann,,,5\n";
    let after = "3,saw,bob,x,control,\n4,bought,bob,,,1\n5,bought,ann,,,2\n6,saw,ann,x,control,\n7,bought,ann,,,4\n";
    let changed = "overrides = [{ match = { experiment = 'x' }, cap = 50 }]";
    let added = "overrides = [{ match = { experiment = 'z' }, denominator = 'amount' }]";
    // A unit enters again under new settings, but not after a mere reset.
    for (family, edit, flags, status, [count, mean]) in [
        ("", "", "", 0, [json!(1), json!(1)]),
        ("", changed, "--reset test", 0, [json!(2), json!(2.5)]),
        ("", added, "", 0, [json!(2), json!(6)]),
        ("false_discovery_rate = 0.1", changed, "", 3, [json!(2), json!(2.5)]),
    ] {
        let folder = folder(&format!("value = 'amount'\n{family}\n"), before);
        folder.run("run p.toml --state kept").exits(0);
        if edit.is_empty() {
            folder.run("state reset kept test x").exits(0);
        }
        folder.write("p.toml", folder.read("p.toml") + edit);
        folder.write("in.csv", format!("{HEADER}{before}{after}"));
        let run = folder.run(&format!("run p.toml --state kept {flags}")).exits(status);
        let mut found: Vec<Value> = serde_json::from_value(rows(&run)).unwrap();
        found.sort_by_key(Value::to_string);
        assert_eq!(json!(found), json!([["x", "control", count, mean], ["y", "control", 1, 11]]), "{edit}");
    }
}

#[test]
fn experiments_come_and_go_while_a_daemon_runs() {
    let live = PIPELINE.replace("\"file\"\npath = \"in.csv\"", "\"tcp\"\nlisten = 0").replace("summary", "events");
    let pipeline = format!("{live}aggregate = 'count'\noverrides = 'rows.csv'");
    let folder = Folder::with(&[("p.toml", &pipeline), ("rows.csv", "experiment,control\nx,old\ny,old\n")]);
    let daemon = folder.spawn("run p.toml");
    let mut client = daemon.connect();
    // Gives the count and mean of each experiment that the event has changed.
    let mut seconds = 1..;
    let mut send = |event: &str, experiment: &str, changes: usize| {
        let event =
            json!({ "ts": seconds.next(), "event": event, "user": "ann", "experiment": experiment, "arm": "old" });
        client.write_all(format!("{event}\n").as_bytes()).unwrap();
        let figures = |it: Value| json!([it["experiment"], it["test"]["count"], it["test"]["mean"]]);
        (0..changes).map(|_| figures(daemon.record())).collect::<Value>()
    };
    send("saw", "x", 1);
    send("saw", "y", 1);
    assert_eq!(send("bought", "", 2), json!([["x", 1, 1], ["y", 1, 1]]));

    folder.write("rows.csv", "experiment,control\nz,old\ny,old\n");
    daemon.signal("HUP");
    assert!(!daemon.wait_for("reloaded").contains("not reloaded"));
    assert_eq!(send("saw", "z", 1), json!([["z", 1, 0]]));
    assert_eq!(send("bought", "", 2), json!([["y", 1, 2], ["z", 1, 1]]));
    assert_eq!(daemon.terminate().exits(0).stdout, "");
}

#[test]
fn editing_the_split_begins_a_period_and_late_outcomes_go_to_their_own() {
    let mut events = String::new();
    let mut expose = |users: std::ops::Range<u32>, one_in: u32| {
        for user in users {
            writeln!(events, "1,saw,u{user},x,{},", if user % one_in == 0 { "new" } else { "control" }).unwrap();
        }
        events.clone()
    };
    let (first, mut all) = (expose(0..1000, 10), expose(1000..2000, 2));
    // Only the older units have had time to buy: a third of each arm.
    (0..1000).step_by(3).for_each(|user| writeln!(all, "2,bought,u{user},,,").unwrap());

    let folder = folder("split = { control = 9, new = 1 }", &first);
    folder.run("run p.toml --state kept").exits(0);
    folder.write("p.toml", format!("{PIPELINE}split = {{ control = 1, new = 1 }}"));
    folder.write("in.csv", format!("{HEADER}{all}"));
    let run = folder.run("run p.toml --state kept --final").exits(0);
    assert_eq!((run.column("/count"), run.column("/decision")), (json!([1400, 600]), json!([null, null])));
    assert!(run.column("/lift")[1].as_f64().unwrap().abs() < 0.03);
}

#[test]
fn an_absolute_effect_is_not_futile_before_the_outcomes_are_due() {
    let mut events = String::new();
    for user in 0..2000 {
        writeln!(events, "{user},saw,u{user},x,{},", ["control", "new"][user % 2]).unwrap();
        if user % 200 < 2 {
            writeln!(events, "{user},bought,u{user},,,").unwrap();
        }
    }
    for (attribution, decision) in [("7d", json!(null)), ("1m", json!("futile"))] {
        let run = folder(&format!("min_effect = 0.05\nattribution = '{attribution}'"), &events).run("run p.toml");
        assert_eq!(run.exits(0).column("/decision")[1], decision);
    }
}

#[test]
fn one_export_of_totals_is_decided_at_its_end() {
    let folder = Folder::with(&[("in.csv", "arm,n,avg,var\ncontrol,5000,20,100\nb,5000,21,110\nc,5000,20.1,100\n")]);
    let run = folder.run("apply ab_test in.csv --arm arm --totals count=n --totals mean=avg --totals variance=var");
    assert_eq!(run.exits(0).column("/decision"), json!([null, "better", null]));
}

#[test]
fn cookie_cats_has_its_published_counts_and_rates() {
    let Some(data) = std::env::var_os("DECIBAN_DATA").map(PathBuf::from) else { return };
    let file = data.join("cookie-cats/cookie_cats.csv");
    for (value, retained) in [("retention_1", [20034.0, 20119.0]), ("retention_7", [8502.0, 8279.0])] {
        let flags = format!("--arm version --control gate_30 --value {value} --one-event-per-unit");
        let run = Folder::with(&[]).run(&format!("apply ab_test '{}' {flags}", file.display())).exits(0);
        assert_eq!(run.column("/count"), json!([44700, 45489]));
        assert_eq!(run.column("/mean"), json!([retained[0] / 44700.0, retained[1] / 45489.0]));
    }
}
