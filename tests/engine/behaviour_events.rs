//! How fields, keys, numbers and stamps are read.

use crate::case::{Case, TIMED, operator, stats};

const SUMMARY: (&str, &str) = ("stats.summary", "key count mean");

#[test]
fn a_field_matches_exactly_or_else_loosely() {
    Case::of("key = 'k'", &stats(""), SUMMARY, "K, X  | a,1").gives("a,1,1");
    Case::of("key = 'k'", &stats(""), SUMMARY, "k,X,x | a,1,2").gives("a,1,2");
    Case::of("key = 'k'", &stats(""), SUMMARY, r#"{"K":"a"," X":1}"#).gives("a,1,1");
}

#[test]
fn a_field_that_the_input_never_has_is_an_error_that_lists_the_others() {
    for data in ["k,y | a,1", r#"{"k":"a","y":1}"#] {
        Case::of("key = 'k'", &stats(""), SUMMARY, data).fails(&["no field `x`", "k, y"]);
    }
    Case::of("key = 'k'", &stats(""), SUMMARY, r#"{"k":"a"} | {"k":"a","x":4}"#).gives("a,1,4");
}

#[test]
fn a_field_that_only_one_of_two_inputs_has_is_missing_in_the_other() {
    let rest = "[sources.other] | type = 'file' | path = 'other.csv' | key = 'k' | time = 't' | ".to_string()
        + &operator("stats", "moments", "in other", "value = 'x'");
    let case = |data| Case::of(TIMED, &rest, ("stats.events rejected", "t x stats.count"), data);
    case("t,k,x | 1,a,5 | 3,a,7").with_file("other.csv", "t,k | 2,a | 3,a").gives("1,5,1 | 2,, | 3,7,2 | 3,,");
    case("t,k | 1,a").with_file("other.csv", "t,k | 2,a").fails(&["no field `x`"]);
}

#[test]
fn events_know_their_file_and_time_and_may_come_in_arrays() {
    let seen = operator("seen", "derive", "in", "fields = { here = \"_file LIKE '%in.jsonl'\", hour = 'hour(_time)' }");
    let data = r#"{"batch":[{"t":3600},{"t":7200}]}"#;
    Case::of("time = 't' | records = 'batch'", &seen, ("seen", "here hour"), data).gives("true,1 | true,2");
}

#[test]
fn keys_are_text_as_typed() {
    let data = r#"{"k":7,"x":1} | {"k":"007","x":2} | {"k":"7","x":3}"#;
    Case::of("key = 'k'", &stats(""), SUMMARY, data).gives("7,2,2 | 007,1,2");
    Case::of("key = ['k', 'j']", &stats(""), SUMMARY, "k,j,x | a,bc,1 | ab,c,2").gives("a,bc,1,1 | ab,c,1,2");
}

#[test]
fn a_key_past_the_limit_is_rejected() {
    let data = format!("k,x | {},1 | {},2", "k".repeat(1024), "k".repeat(1025));
    Case::of("key = 'k'", &stats(""), ("stats.summary rejected", "mean reason"), &data)
        .gives(",the key is longer than the limit of 1024 bytes | 1,");
}

#[test]
fn words_count_as_numbers_and_missing_values_are_never_zero() {
    let numbers = ["\"4\"", "true", "\"YES\"", "\"On\"", "false", "\"no\"", "\"OFF\"", "1"];
    let missing = ["\"\"", "null", "\"-\"", "\"NaN\"", "\"NA\"", "\"n/a\"", "360", "\"360.0\"", "\"none\""];
    let data: String = numbers.iter().chain(&missing).map(|x| format!("{{\"x\":{x}}}\n")).collect();
    let case = Case::of("missing = { x = [360, 'none'] }", &stats(""), ("stats.summary", "count max min"), &data);
    case.gives("8,4,0");
    let total = case.check().unwrap().run().unwrap().total;
    assert_eq!((total.events, total.missing, total.rejected), (17, 9, 0));
}

#[test]
fn a_bad_number_is_rejected_only_by_the_operators_that_read_it() {
    let operators = stats("") + &operator("other", "moments", "in", "value = 'y'");
    let select = ("stats.summary other.summary rejected", "node line operator count");
    Case::of("", &operators, select, "x,y | 1,1 | junk,2 | inf,3")
        .gives("stats,3,, | stats,4,, | ,,stats,1 | ,,other,3");
}

#[test]
fn output_time_has_the_inputs_form() {
    let forms = [
        ("", "2026-03-01T09:14:03.12Z", "2026-03-01T09:14:03.12Z,9"),
        ("", "2026-03-01 09:14:03", "2026-03-01T09:14:03Z,9"),
        ("", "2026-03-01", "2026-03-01T00:00:00Z,0"),
        ("time_zone = 'Asia/Tokyo'", "2026-03-01 09:14:03", "2026-03-01T00:14:03Z,9"),
        ("time_format = '%d/%m/%Y %H:%M'", "01/03/2026 09:14", "2026-03-01T09:14:00Z,9"),
        ("", "1772356443.5", "1772356443.5,9"),
        ("", "1772356443500", "1772356443500,9"),
        ("", "1772356443500000000", "1772356443500000000,9"),
        ("time_unit = 'ms'", "7200000", "7200000,2"),
    ];
    let hour = operator("stats", "evidence", "in", "weight = 'hour(t)'");
    for (setting, stamp, expected) in forms {
        let (source, data) = (format!("time = 't' | {setting}"), format!("t,x | {stamp},1"));
        Case::of(&source, &hour, ("stats.summary", "time decibans"), &data).gives(expected);
    }
}

#[test]
fn an_event_without_a_usable_time_is_rejected_by_its_source() {
    Case::of(TIMED, &stats(""), ("stats.summary rejected", "node line count"), "t,k,x | 1,a,1 | ,a,2 | soon,a,3")
        .gives("in,3, | in,4, | ,,1");
}

#[test]
fn without_a_time_a_duration_is_refused_and_the_likely_field_named() {
    for setting in ["window = '1m'", "summary_every = '1m'", "expire_after = '1m'"] {
        Case::of("", &stats(setting), SUMMARY, "timestamp,x | 2026-03-01T09:14:03Z,1").fails(&["timestamp"]);
    }
}

#[test]
fn dedupe_drops_repeats_and_counts_them() {
    let case = Case::of("dedupe = ['k', 'n']", "", ("in", "x"), "k,n,x | a,1,1 | b,1,2 | a,1,3 | ,,4 | ,,5");
    case.gives("1 | 2 | 4 | 5");
    assert_eq!(case.check().unwrap().run().unwrap().total.repeats, 1);
}
