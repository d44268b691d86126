use serde_json::json;

use super::folder;
use crate::harness::Folder;

const TEST: &str = r#"
sources.in = { type = "file", path = "in.csv", key = ["site", "line"] }
operators.all = { type = "filter", input = "in", when = "true" }

[operators.test]
type = "sprt"
input = "all"
value = "bad"
h0 = { dist = "bernoulli", p = 0.1 }
h1 = { dist = "bernoulli", p = 0.5 }
alpha = 0.05
beta = 0.05
labels = { team = "ops", tier = "1" }
"#;

#[test]
fn a_file_as_people_save_it_does_what_the_list_does() {
    let events = format!("site,line,bad\n{}", "NA,007,1\nNA,7,1\nEU,7,1\nEU,8,1\n".repeat(9));
    let saved = "\u{feff}Site;LINE;h1.p;labels.team\r\nNA;007;0,9;\r\n\r\n;7;;\"night; shift\"\r\n";
    let list = r#"overrides = [
        { match = { site = "NA", line = "007" }, h1 = { dist = "bernoulli", p = 0.9 } },
        { match = { line = "7" }, labels = { team = "night; shift" } },
    ]"#;
    let folder = Folder::with(&[("in.csv", &events), ("o.csv", saved)]);
    let [from_file, from_list] = ["overrides = 'o.csv'", list].map(|overrides| {
        folder.write("p.toml", format!("{TEST}{overrides}"));
        folder.run("run p.toml").exits(0)
    });
    assert_eq!(from_file.stdout, from_list.stdout);
    assert_eq!(from_file.column("/labels/team"), json!(["ops", "night; shift", "night; shift", "ops"]));
    assert_ne!(from_file.column("/decibans")[0], from_file.column("/decibans")[3]);
}

#[test]
fn faults_name_the_file_and_its_line() {
    let folder = folder("overrides = 'o.csv'");
    folder.run("check p.toml").exits(2).says("cannot read `o.csv`");
    folder.write("o.csv", "host,window\na,5\n\nb,soon\nc,1,2\n");
    folder.run("check p.toml").exits(2).says("o.csv:4:").says("4 | b,soon").says("o.csv:5:");
    folder.write("o.csv", "host,windw\na,5\n");
    folder.run("check p.toml").exits(2).says("o.csv: the column `windw`").says("did you mean `window`?");
    folder.write("o.csv", "window\n5\n");
    folder.run("check p.toml").exits(2).says("a column for a key field: host");
}
