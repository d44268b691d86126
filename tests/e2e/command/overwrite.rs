use std::fs::{self, File};
use std::os::unix::fs::symlink;

use super::{READINGS, file_sink, folder};
use crate::harness::Outcome;

#[test]
fn no_name_of_an_input_can_be_written() {
    let folder = folder(&format!("overrides = 'o.csv'\n{}", file_sink("out", "out.csv")));
    folder.write("o.csv", "host,window\na,5\n");
    symlink("in.csv", folder.path("soft.csv")).unwrap();
    symlink(".", folder.path("here")).unwrap();
    fs::hard_link(folder.path("in.csv"), folder.path("hard.csv")).unwrap();
    for path in ["in.csv", "soft.csv", "hard.csv", "here/in.csv", "new/../in.csv", "p.toml", "o.csv"] {
        folder.run(&format!("run p.toml --set sinks.out.path={path}")).exits(2).says("would overwrite");
    }
    assert_eq!(folder.read("in.csv"), READINGS);
    folder.run("run p.toml").exits(0);
}

#[test]
fn a_glob_must_not_take_the_output_next_time() {
    let folder = folder(&file_sink("out", "out.csv"));
    folder.write("logs/a/in.csv", READINGS);
    symlink("logs", folder.path("link")).unwrap();
    let run = |glob, out| folder.run(&format!("check p.toml --set sources.in.path={glob} --set sinks.out.path={out}"));
    for (glob, out) in [("*.csv", "./out.csv"), ("link/*/*.csv", "logs/new/x.csv"), ("logs/**/*.csv", "link/x.csv")] {
        run(glob, out).exits(2).says("the next run would read");
    }
    for out in ["out.jsonl", "new/out.csv", ".out.csv"] {
        run("*.csv", out).exits(0);
    }
}

#[test]
fn sinks_do_not_share_a_file_but_may_share_a_device() {
    let two = |a, b| folder(&(file_sink("a", a) + &file_sink("b", b))).run("run p.toml");
    two("new/out.csv", "new/./out.csv").exits(2).says("the file of the sink `a`");
    two("/dev/null", "/dev/null").exits(0);
}

#[test]
fn redirections_are_seen() {
    let folder = folder(&file_sink("out", "in.csv"));
    let input = || File::options().read(true).append(true).open(folder.path("in.csv")).unwrap();
    Outcome::of(folder.command("apply moments in.csv --value ms").stdout(input())).exits(2).says("is redirected onto");
    let from_stdin = "run p.toml --set 'sources.in={ type = \"stdin\", format = \"csv\" }'";
    Outcome::of(folder.command(from_stdin).stdin(input())).exits(2).says("would overwrite standard input");
    assert_eq!(folder.read("in.csv"), READINGS);
}
