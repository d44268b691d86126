use std::fs;

use super::*;

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    for input in [
        "key,value\na,1.5\nb,2\n",
        "\u{feff}Key;VALUE\r\na;1,5\r\nb;2",
        "key\tvalue\na\t1.5\nb\t2\n",
        "key|value\na|1.5\nb|2\n",
        "sep=:\nkey:value\na:1.5\nb:2\n",
        "\n,,\nkey,value\n\na,1.5\n,\n  \nb,2\n\n",
        "Readings, March\nValue;\nKey;a7\n\nkey;value\na;1,5\nb;2\n",
        "The \"big\" test\n\"Unclosed\nkey,value\na,1.5\nb,2\n",
        "key,value\na,1.5\n\u{feff}key,value\nkey,value\nb,2\n",
        "key,value\na,1.5\nvalue,key\n2,b\n",
        "key,value\na,1.5\n\u{feff}note;value;key\r\nx;2;b\r\n",
        "key,note,value\na,\"x\nvalue,key\n\",1.5\nb,key value,2\n",
        "key,value,\na,1.5,\nb,2\n",
        "key,value\na,1.5,\nb,2,,\n",
        "value, key\n1.5, a\n2, \"b\"\n",
        "\"key\",\"a, b\nc\",\"value\"\r\n\"a\",\"x\r\n\"\"y\"\"\",\"1,5\"\r\nb,5\" pipe,2\r\n",
        "key;size, weight, height;value\na;1, 2, 3;1,5\nb;;2\n",
    ] {
        assert_eq!(csv("$key #value").events(input), ["a|1.5", "b|2"], "{input}");
    }
    assert_eq!(csv("#value").events("Value\ntime,value\n1,2\n"), ["2"]);
    assert_eq!(csv("#value").events("value\n1,5\n2\n"), ["1.5", "2"]);
    assert_eq!(csv("").read("Title,,\na,b,c\n1,2,3\n").whole, [json!({ "a": "1", "b": "2", "c": "3" })]);
}

#[test]
fn settings_override_detection() {
    let with = |settings| Source::new::<Csv>(settings, "$k #v");
    assert_eq!(with(json!({ "columns": ["k", "v"] })).events("a;1,5\nb;2\n"), ["a|1.5", "b|2"]);
    assert_eq!(with(json!({ "skip_lines": 2, "delimiter": " " })).events("k v\n\nv k\n1 a\n"), ["a|1"]);
    assert_eq!(with(json!({ "decimal": "," })).events("k;v\na;1.234\nb;1,234\n"), ["a|1234", "b|1.234"]);
    assert_eq!(with(json!({ "decimal": "." })).events("k;v\na;1.234\nb;1,234\n"), ["a|1.234", "b|1234"]);
    let config = serde_json::from_value(json!({ "delimiter": "ab", "columns": [] })).unwrap();
    assert_eq!(
        Csv::build(config, &Setup { name: "in", folder: Path::new(""), is_stored: false }).unwrap_err().list().len(),
        2
    );
}

#[test]
fn thousands_are_read_rightly_or_not_at_all() {
    let values = |delimiter: &str, cells: &[&str]| {
        let rows: String = cells.iter().map(|cell| format!("a{delimiter}\"{cell}\"\n")).collect();
        let events = csv("#v").events(format!("k{delimiter}v\n{rows}"));
        events
            .into_iter()
            .map(|event| if event.contains("set `decimal") { "?".into() } else { event })
            .collect::<Vec<_>>()
    };
    assert_eq!(values(";", &["1.234", "7", "2,5", "1.234,5", "2.5"]), ["1234", "7", "2.5", "1234.5", "?"]);
    assert_eq!(values(";", &["1.234", "0.125", "2,5"]), ["1.234", "0.125", "?"]);
    assert_eq!(values("\t", &["1.234", "12"]), ["?", "12"]);
    assert_eq!(values(",", &["1,234", "12"]), ["?", "12"]);
    assert_eq!(values(",", &["1,234", "1,234,567"]), ["1234", "1234567"]);
    assert_eq!(values(",", &["1.234"]), ["1.234"]);
}

#[test]
fn an_unreadable_start_names_its_remedy() {
    for (input, words) in [
        ("v,v\n1,2\n", "`columns`"),
        ("1,2\n3,4\n", "`columns`"),
        ("k v\n1 2\n", "`delimiter`"),
        ("k,v\r1,2\r", "line ends"),
        ("{\"v\":1,\"k\":2}\n", "jsonl"),
    ] {
        let outcome = csv("#v").read(input);
        assert!(outcome.error.as_ref().is_some_and(|error| error.contains(words)), "{input}: {outcome:?}");
    }
}

#[test]
fn a_bad_row_costs_only_itself() {
    let outcome = csv("#v").read(b"k,v\na,1\nb\nc,2,3\n\"d,4\ne,5\n\"f\",6\n\"g\"h,7\n\xFF,8\ni,\"9\nj,10\n");
    assert_eq!(outcome.events, ["1", "5", "6", "10"]);
    outcome.assert_reasons(&["1 cell instead of 2", "3 cells instead of 2", "quote", "quote", "UTF-8", "quote"]);

    let two_strays = format!("k,v,w\n\"a,1,1\n{}5\",3,3\n", "b,2,2\n".repeat(9));
    assert_eq!(csv("#v").read(two_strays).events.len(), 10);
    Source { ending: Ending::Broken, ..csv("#v") }.read("k,v\na,1\nb,2").assert_reasons(&["broke off"]);
}

#[test]
fn quotes_that_never_end_take_linear_time() {
    let input = format!("k,v\n{}", "a\",\"b\n".repeat(4000));
    assert_eq!(csv("#v").read_pieces([input.as_bytes()]).refused.len(), 4000);
}

#[test]
fn a_live_stream_is_not_held_up() {
    let live = Source { is_live: true, ending: Ending::Open, ..csv("$k #v") };
    assert_eq!(live.events("Title\nk;v\na;1\n"), ["a|1"]);
    assert_eq!(live.events("k;other\na;1\n"), ["a|~"]);
    assert_eq!(live.events("k;v\na;1,234\n").len(), 1);
    assert_eq!(live.read("k,v\n\"a,1\nb,2\n").events, ["b|2"]);
}

#[test]
fn whole_rows_have_numbers_where_the_pipeline_reads_them() {
    let outcome = csv("@t #v %v %k").read(";t;k;v;k2;k2\n0;1700000000;007;1,50;;x\n1;;;NA;;\n2;1700000001;a;oops;;\n");
    assert_eq!(outcome.events[..2], ["1700000000000000000|1.5|1.5|\"007\"", "~|~|~|\"\""]);
    assert_eq!(
        outcome.whole[0],
        json!({ "column_1": "0", "t": 1700000000, "k": "007", "v": 1.5, "k2": "", "k2_6": "x" })
    );
    assert_eq!([&outcome.whole[1]["v"], &outcome.whole[2]["v"]], [&Value::Null, &json!("oops")]);
}

#[test]
fn passes_csv_spectrum() {
    let Some(data) = std::env::var_os("DECIBAN_DATA") else { return };
    let folder = Path::new(&data).join("csv-spectrum");
    let paths: Vec<_> = fs::read_dir(folder.join("csvs")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let expected = fs::read(folder.join("json").join(path.file_name().unwrap()).with_extension("json")).unwrap();
        let expected: Vec<Value> = serde_json::from_slice(&expected).unwrap();
        assert_eq!(csv("").read(fs::read(&path).unwrap()).whole, expected, "{path:?}");
    }
}
