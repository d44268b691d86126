use deciban_connectors::decode::{Graphite, Influx, Prometheus, labels_of};

use super::*;

pub fn influx(fields: &str) -> Source {
    Source::new::<Influx>(json!({}), fields)
}

pub fn graphite(fields: &str) -> Source {
    Source::new::<Graphite>(json!({}), fields)
}

pub fn prometheus(fields: &str) -> Source {
    Source::new::<Prometheus>(json!({}), fields)
}

/// Checks that each line is refused with the words beside it, and that `good` lines around it still count.
#[track_caller]
fn assert_refuses(source: &Source, good: &str, cases: &[(&str, &str)]) {
    let outcome = source.read(cases.iter().map(|(line, _)| format!("{line}\n{good}\n")).collect::<String>());
    outcome.assert_reasons(&Vec::from_iter(cases.iter().map(|(_, words)| *words)));
    assert!(outcome.refused.iter().map(|(text, _)| text).eq(cases.iter().map(|(line, _)| line)));
    assert_eq!(outcome.events.len(), cases.len());
}

#[test]
fn influx_gives_an_event_a_line() {
    let lines = "\u{feff}# DML\r\ncpu,host=a idle=97.5,n=-3i,up=T 1700000000123456789\r\n\r\n  mem  N=18446744073709551615u  -5 \ncpu s=\"x\"";
    let outcome = influx("$measurement $host #idle #n #up @time").read(lines);
    assert_eq!(
        outcome.events,
        ["cpu|a|97.5|-3|1|1700000000123456789", "mem|~|~|18446744073709552000|~|-5", "cpu|~|~|~|~|~"]
    );
    let time = "2023-11-14T22:13:20.123456789Z";
    let first = json!({ "time": time, "measurement": "cpu", "host": "a", "idle": 97.5, "n": -3, "up": true, "series": "cpu,host=a" });
    assert_eq!((&outcome.whole[0], &outcome.whole[1]["N"]), (&first, &json!(u64::MAX)));
}

#[test]
fn influx_escapes() {
    let line = r#"a\ b\,c=d,k\==v\ \,\\,path=C:\Temp,q="x" f\ g="a, \"b\" \\ \n=",e="""#;
    assert_eq!(influx("$measurement $k= $path $q %e").events(line), [r#"a b,c=d|v ,\|C:\Temp|"x"|"""#]);
    assert_eq!(influx("").read(line).whole[0]["f g"], r#"a, "b" \ \n="#);
}

#[test]
fn influx_refuses_what_influxdb_does() {
    let cases = [
        ("cpu", "a space and a field"),
        ("cpu 5", "a field, as `name=value`, at \"5\""),
        (",a=b x=1", "a measurement"),
        ("cpu,a x=1", "a tag, as"),
        ("cpu,a= x=1", "a tag's value"),
        ("cpu,a=1,a=2 x=1", "\"a\" twice"),
        ("cpu x=", "\"x\" is \"\""),
        ("cpu x=1,", "a field"),
        ("cpu x=1.5i", "\"1.5i\""),
        ("cpu x=-1u", "\"-1u\""),
        ("cpu x=9223372036854775808i", "64-bit"),
        ("cpu x=NaN", "finite"),
        ("cpu x=1e999", "finite"),
        ("cpu x=yes", "boolean"),
        ("cpu x=\"open", "quote is not closed"),
        ("cpu x=\"a\"5", "the end of the line"),
        ("cpu x=1 noon", "the time is \"noon\""),
        ("cpu x=1 1.5", "not a count"),
        ("cpu x=1 9223372036854775808", "the time"),
        ("cpu x=1 1 2", "the end of the line"),
    ];
    assert_refuses(&influx("#x"), "cpu x=1", &cases);
    influx("").read(b"cpu,a=\xff x=1\n").assert_reasons(&["byte 7 of the record is not UTF-8"]);
}

#[test]
fn influx_agrees_with_the_examples_of_its_reference() {
    let Some(data) = std::env::var_os("DECIBAN_DATA") else { return };
    let cases = std::fs::read_to_string(Path::new(&data).join("line-protocol/cases.jsonl")).unwrap();
    assert!(cases.lines().count() > 20);
    for case in cases.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let outcome = influx("@time").read(case["line"].as_str().unwrap());
        if case["skip"] == true {
            assert_eq!(outcome, Outcome::default());
            continue;
        }
        assert_eq!(outcome.events, [case["timestamp"].as_str().unwrap_or("~")], "{case}");
        let [fields, tags] = ["fields", "tags"].map(|part| case[part].as_object().unwrap());
        let values = fields.iter().map(|(name, typed)| (name, typed.as_object().unwrap().values().next().unwrap()));
        for (name, expected) in values.chain(tags).chain([(&"measurement".into(), &case["measurement"])]) {
            let found = &outcome.whole[0][name];
            assert!(found == expected || found.is_number() && found.as_f64() == expected.as_f64(), "{case}");
        }
    }
}

#[test]
fn graphite_has_tags_parts_and_now() {
    let lines = "web.a.cpu 1.5 1700000000\ndisk.free;host=a;dev=x=y\t-2e3\t1700000000.25\nload nan -1\nload 4\n";
    assert_eq!(
        graphite("$path $path[1] $dev #value @time").events(lines),
        [
            "web.a.cpu|a|~|1.5|1700000000000000000",
            "disk.free|free|x=y|-2000|1700000000250000000",
            "load|~|~|~|~",
            "load|~|~|4|~"
        ]
    );
    let cases = [
        ("load", "a space and a value"),
        (";a=b 1 1", "a path"),
        ("load;a 1 1", "a tag's name"),
        ("load;a= 1 1", "a tag's value"),
        ("load 1,5 1", "\"1,5\""),
        ("load 1 1700000000000", "`time_unit`"),
        ("my load 1 1", "\"load\""),
    ];
    assert_refuses(&graphite("#value"), "load 1 1", &cases);
}

#[test]
fn prometheus_lines() {
    let lines =
        "# TYPE up gauge\nup 1\nup{job=\"a \\\"b\\\"\\n\\\\\"} NaN 1500\nup{job=\"}#\"} -Inf # {trace=\"7\"} 1\n";
    let outcome = prometheus("$__name__ $job #value @time").read(lines);
    let infinite = "up|}#|!`value` is \"-Inf\", which is not a finite number|~";
    assert_eq!(outcome.events, ["up|~|1|~", "up|a \"b\"\n\\|~|1500000000", infinite]);
    assert!(outcome.whole.iter().map(|event| &event["value"]).eq(&[json!(1), Value::Null, json!("-Inf")]));
    let cases = [
        ("{job=\"a\"} 1", "a metric's name"),
        ("12 34", "a metric's name"),
        ("up{__name__=\"down\"} 1", "two names"),
        ("up{job=a} 1", "double quotes"),
        ("up{job=\"a\" 1", "`,` or `}`"),
        ("up{=\"a\"} 1", "a label's name"),
        ("up{a=\"1\",a=\"2\"} 1", "twice"),
        ("up{} one", "not a number"),
        ("# TYPE up gauge\rup 1", "carriage return"),
        ("up 1 2 3", "the end of the line"),
    ];
    assert_refuses(&prometheus("#value"), "up 1", &cases);
}

#[test]
fn a_series_has_one_spelling() {
    let tidy = r#"up{a="1",b="2"}"#;
    let spellings = [
        tidy,
        r#"up{b="2",a="1"}"#,
        r#"up { a = "1", b="2", c="", }"#,
        r#"{a="1",__name__="up",b="2"}"#,
        r#"{"up","a"="1",b="2"}"#,
    ];
    assert_eq!(prometheus("$series").events(spellings.join(" 1\n") + " 1"), [tidy; 5]);
    assert_eq!(
        prometheus("$series").events("up{} 1\n{__name__=\"a.b\",\"c d\"=\"\\t\"} 1"),
        ["up", r#"{"a.b","c d"="\\t"}"#]
    );
    assert_eq!(influx("$series").events("m,b=C:\\T,a=\\  x=1\nm,a=\\ ,b=C:\\\\T x=1"), [r"m,a=\ ,b=C:\\T"; 2]);
    assert_eq!(graphite("$series").events("m;b=2;a=1 1\nm;a=1;b=2 1"), ["m;a=1;b=2"; 2]);

    let labels = [("__name__", "a.b"), ("job", "\"x\"")].map(|(name, value)| (name.into(), value.into()));
    assert_eq!(labels_of(r#"{"a.b",job="\"x\""}"#), Some(labels.into()));
    assert_eq!(labels_of("cpu,host=a"), None);
}

#[test]
fn a_label_never_hides_a_field_of_the_format() {
    let line = r#"m{exported_value="c",time="b",value="a"} 7 1"#;
    let outcome = prometheus("#value @time $exported_value $exported_time $exported_exported_value").read(line);
    assert_eq!(outcome.events, ["7|1000000|a|b|c"]);
    assert_eq!((&outcome.whole[0]["value"], &outcome.whole[0]["exported_value"]), (&json!(7), &json!("a")));
    assert_eq!(influx("#value $exported_series").events("m,series=s value=2"), ["2|s"]);
    assert!(influx("#pid").events("m,pid=1 pid=2i")[0].contains("more than one"));
}

#[test]
fn a_sample_that_was_cut_off_does_not_count() {
    let outcome = Source { ending: Ending::Broken, ..graphite("#value") }.read("a 1 1\na 12");
    outcome.assert_reasons(&["broke off"]);
    assert_eq!(outcome.events, ["1"]);
}
