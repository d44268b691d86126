use super::{file_sink, folder};
use crate::harness::Folder;

#[test]
fn lists_every_fault_in_the_order_of_its_lines() {
    let more = "windw = 5\nhalf_life = nan\n[sinks.out]\ntype = 'file'\ninput = 'stat.summary'\nformat = 'cvs'\n";
    let check = folder(more).run("check p.toml").exits(2).says("10 | windw = 5").says("did you mean `window`?");
    let check = check.says("expected a finite number").says("`path` is required").says("unknown format `cvs`");
    let lines: Vec<_> =
        check.stderr.lines().filter_map(|line| line.split_once("p.toml:")?.1.split(':').next()).collect();
    assert_eq!(lines, ["10", "11", "12", "14", "15"]);
}

#[test]
fn bad_toml_has_a_line() {
    folder("window = 5m").run("check p.toml").exits(2).says("not valid TOML").says("p.toml:10:");
}

#[test]
fn a_sound_pipeline_is_not_run() {
    let folder = folder(&file_sink("out", "out.csv"));
    folder.run("check p.toml").exits(0).says("ok: 1 source, 1 operator, 1 sink");
    assert!(!folder.path("out.csv").exists());
}

#[test]
fn fields_are_checked_against_every_header() {
    let folder = folder("");
    folder.write("in.csv", "Latency report\nHost;millis\na;1\n");
    folder.run("check p.toml").exits(2).says("no field `ms`; it has: Host, millis").says("p.toml:9:");
    folder.write("later.csv", "host,ms\na,1\n");
    folder.run("check p.toml --set sources.in.path=*.csv").exits(0);
}

#[test]
fn a_setting_of_another_format_is_unknown() {
    folder(&(file_sink("out", "out.jsonl") + "delimiter = ';'")).run("check p.toml").exits(2).says("`delimiter`");
}

#[test]
fn a_duration_without_a_time_names_the_likely_field() {
    folder("window = '5m'").run("check p.toml").exits(2).says("probably `time = \"ts\"`");
}

#[test]
fn standard_input_has_one_reader() {
    let folder = Folder::with(&[("p.toml", "sources.a.type = 'stdin'\nsources.b.type = 'stdin'")]);
    folder.run("check p.toml").exits(2).says("`a` reads standard input already");
}

#[test]
fn the_graph_keeps_names_as_text() {
    let folder = folder("[sinks.'\"]<b>']\ntype = 'stdout'\ninput = ['stats.summary', 'rejected']");
    let expected = [
        "flowchart LR",
        r#"n0(["in<br>file"])"#,
        r#"n1["stats<br>moments"]"#,
        r##"n2(["#34;#93;#60;b#62;<br>stdout"])"##,
        "n0 --> n1",
        "n1 -->|summary| n2",
        "rejected -.-> n2",
    ];
    assert_eq!(folder.run("check p.toml --graph").exits(0).stdout.lines().map(str::trim).collect::<Vec<_>>(), expected);
}
