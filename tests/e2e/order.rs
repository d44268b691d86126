//! Files whose times are not what they should be.

use serde_json::json;

use crate::harness::Folder;

const WINDOW: &str = "apply moments in.csv --time t --value x --window 1h";

#[test]
fn one_wild_stamp_in_a_file_costs_only_its_own_row() {
    let rows = ["1,1", "2,1", "3,1", "4,1", "5,1", "6,1"];
    for place in [0, 1, 2, 5] {
        let mut rows = rows.to_vec();
        rows.insert(place, "4102444800,99");
        let folder = Folder::with(&[("in.csv", &format!("t,x\n{}\n", rows.join("\n")))]);
        for more in ["", "--lateness 5s", "--sort", "--expire-after 5m"] {
            let outcome = folder.run(&format!("{WINDOW} {more}")).exits(3).says(&format!("in.csv:{}:", place + 2));
            let summary = &outcome.records()[0];
            assert_eq!([&summary["time"], &summary["count"], &summary["mean"]], [6, 6, 1], "{place} {more}");
        }
    }
}

#[test]
fn a_leap_that_later_events_confirm_is_real() {
    let folder = Folder::with(&[("in.csv", "t,x\n1,1\n2,1\n4102444800,7\n4102444801,9\n")]);
    assert_eq!(folder.run(WINDOW).exits(0).column("/mean"), json!([8]));
}

#[test]
fn a_wild_stamp_is_no_fault_where_time_means_nothing() {
    let folder = Folder::with(&[("in.csv", "t,x\n1,1\n4102444800,4\n2,1\n3,2\n")]);
    assert_eq!(folder.run("apply moments in.csv --time t --value x").exits(0).column("/mean"), json!([2]));
}

#[test]
fn input_that_runs_backwards_is_reversed_or_named() {
    let (last, falling) = ("apply moments --format csv --time t --value x --window 1", "t,x\n3,30\n2,20\n1,10\n");
    let folder = Folder::with(&[("in.csv", falling), ("keys.csv", &format!("{falling}3,30\n2,20\n1,10\n"))]);
    let reversed = folder.run(&format!("{last} in.csv")).exits(0);
    assert_eq!((reversed.column("/mean"), reversed.stderr.contains("warning")), (json!([30]), false));
    folder.pipe(last, falling).says("newest first");
    folder.run(&format!("{last} keys.csv")).says("newest first");
}
