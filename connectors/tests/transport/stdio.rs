//! Each case runs in a copy of this test program, whose standard input is a pipe.

use std::io::Write;
use std::process::{Command, Stdio};

use deciban_connectors::transport::{Stdin, Stdout};
use deciban_runtime::{Ending, Sink};
use serde_json::json;

use crate::support::TestRun;

const IN_CHILD: &str = "DECIBAN_TEST_CHILD";

/// Runs `case` in a child that is sent one line, and checks that what it returns reaches its stdout.
fn in_child(keeps_open: bool, case: fn(&TestRun) -> Vec<(String, Ending)>, expected: &str) {
    if std::env::var_os(IN_CHILD).is_some() {
        let run = TestRun::new(true);
        return run.open::<Stdout>(json!({})).write(format!("{:?}\n", case(&run)).as_bytes()).unwrap();
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]).env(IN_CHILD, "1");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all("\u{FEFF}1,2\n".as_bytes()).unwrap();
    let _still_open = keeps_open.then_some(pipe);
    let output = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert!(output.contains(expected), "{output}");
}

#[test]
fn followed_input_ends_complete() {
    in_child(false, |run| run.open_live::<Stdin>(json!({ "follow": true }))().join(), r#"[("1,2\n", Complete)]"#);
}

#[test]
fn a_blocked_read_does_not_delay_a_stop() {
    let case = |run: &TestRun| {
        let feeding = run.open_live::<Stdin>(json!({ "follow": true }))();
        feeding.expect("1,2\n");
        run.stop();
        feeding.join()
    };
    in_child(true, case, r#"[("1,2\n", Broken)]"#);
}
