//! `ab_test` and `canary` on input with blanks, typos and values that are not numbers.

use serde_json::{Value, json};

use crate::harness::{Folder, Outcome};

const UNITS: [&str; 3] = ["--unit user", "--one-event-per-unit", "--one-event-per-unit --false-discovery-rate 0.05"];

/// A file of users who take turns between the arms. `row` gets whether one is in `new`, and its number there.
fn users(header: &str, each: u32, row: impl Fn(bool, u32) -> String) -> Folder {
    let line = |user: u32| {
        let (arm, rows) = (["control", "new"][user as usize % 2], row(user % 2 == 1, user / 2));
        rows.lines().map(|row| format!("{user},{arm},{row}\n")).collect::<String>()
    };
    Folder::with(&[("in.csv", &format!("user,arm,{header}\n{}", (0..2 * each).map(line).collect::<String>()))])
}

fn test(folder: &Folder, flags: &str) -> Outcome {
    folder.run(&format!("apply ab_test in.csv --arm arm {flags}"))
}

/// The decision of the last arm, once its message is seen to hold `text`.
#[track_caller]
fn decision(run: &Outcome, text: &str) -> Value {
    let row = run.records().pop().unwrap();
    assert!(row["message"].as_str().unwrap().contains(text), "expected {text:?} in {row}");
    row["decision"].clone()
}

/// One in 10 of the control converts, and one in 5 of `new`.
fn converts(is_new: bool, user: u32) -> u32 {
    user.is_multiple_of(if is_new { 5 } else { 10 }).into()
}

#[test]
fn a_slower_arm_fails_its_guardrail_though_its_users_visit_less_or_go_unmeasured() {
    let folder = users("y,ms", 1000, |is_new, user| match (converts(is_new, user), user % 7) {
        (y, 0) if is_new => format!("{y},"),
        (y, jitter) if is_new => format!("{y},{}", 120 + jitter),
        (y, jitter) => format!("{y},{}\n0,100", 100 + jitter),
    });
    let guarded =
        |more| format!("--unit user --value y --guardrails '[{{value=\"ms\",goal=\"lower\",margin=\"2%\"{more}}}]'");
    test(&folder, &guarded("")).exits(2).says("\"mean\"").says("\"sum\"");
    let run = test(&folder, &guarded(",aggregate=\"mean\"")).exits(0);
    assert_eq!(decision(&run, "which are left out"), "guardrail_failed");
}

#[test]
fn rejected_outcomes_cause_no_verdict_and_a_stray_one_blocks_none() {
    let same = users("y", 2000, |is_new, user| match user % 20 {
        0 | 10 if is_new => "20".into(),
        0 => "20".into(),
        10 => "$20".into(),
        _ => "0".into(),
    });
    let stray =
        users("y", 2000, |is_new, user| if user == 1 { "x".into() } else { converts(is_new, user).to_string() });
    for units in UNITS {
        let run = test(&same, &format!("{units} --value y --min-effect 50%")).exits(3).says("$20");
        let rejected = test(&same, &format!("{units} --value y --emit rejected"));
        assert!(rejected.stdout.contains("any verdict is withheld"));
        assert_eq!(decision(&run, "0 events of \"new\" and 100 of \"control\" were rejected"), Value::Null);
        assert_eq!(decision(&test(&stray, &format!("{units} --value y")).exits(3), "were rejected"), "better");
    }
}

#[test]
fn outcomes_that_are_rejected_or_match_no_unit_are_told_to_their_experiment() {
    let flags = "--unit user --value y --exposure-when bought=0 --outcome-when bought=1";
    let folder = users("bought,y", 2000, |is_new, user| match user % 20 {
        10 if !is_new => "0,\n1,$20".into(),
        0 | 10 => "0,\n1,20".into(),
        _ => "0,".into(),
    });
    assert_eq!(decision(&test(&folder, flags).exits(3), "100 of \"control\" were rejected"), Value::Null);

    let barren = users("bought,y", 200, |_, _| "0,".into());
    barren.write("in.csv", barren.read("in.csv") + "17.0,,1,5\n");
    test(&barren, flags).exits(3).says("none of 400 units has an outcome");
}

#[test]
fn a_blank_is_zero_where_more_is_better_and_must_be_explained_where_less_is() {
    let sales = users("y", 1000, |is_new, user| ["\"\"", "20"][converts(is_new, user) as usize].into());
    let waits = users("y", 1000, |is_new, user| match is_new && user % 3 == 0 {
        true => "\"\"".into(),
        false => (100 + 20 * u32::from(is_new) + user % 7).to_string(),
    });
    for units in UNITS {
        let run = test(&sales, &format!("{units} --value y")).exits(0);
        assert_eq!((decision(&run, "which count as 0"), run.column("/mean")), (json!("better"), json!([2, 4])));
        let lower = format!("{units} --value y --goal lower");
        assert_eq!(decision(&test(&waits, &lower).exits(3).says("`aggregate`"), "is blank in 334"), Value::Null);
        assert_eq!(decision(&test(&waits, &format!("{lower} --aggregate mean")).exits(0), "left out"), "worse");
    }
}

#[test]
fn mistyped_arms_and_a_few_rows_of_staff_spoil_nothing() {
    let folder = users("y", 2000, |is_new, user| converts(is_new, user).to_string());
    let clean = test(&folder, "--unit user --value y").exits(0).column("/lift_low")[1].as_f64().unwrap();
    let staff: String = (0..14).map(|user| format!("qa{user},qa,0\n")).collect();
    let events = folder.read("in.csv").replacen("\n100,", &format!("\n{staff}a,Control,0\nb,NEW ,0\n100,"), 1);
    folder.write("in.csv", events);
    let run = test(&folder, "--unit user --value y").exits(0);
    assert_eq!(
        (run.column("/count"), run.column("/decision")),
        (json!([2001, 2001, 14]), json!([null, "better", null]))
    );
    assert!((run.column("/lift_low")[1].as_f64().unwrap() - clean).abs() < 0.002);
}

#[test]
fn an_impossible_gain_is_named_and_is_never_futile() {
    let folder = users("y", 2000, |is_new, user| converts(is_new, user).to_string());
    let run = test(&folder, "--unit user --value y --min-effect 10").exits(3).says("write \"10%\"");
    assert_eq!(decision(&run, "the other fields are of all 4000 units"), "better");
    test(&folder, "--unit user --value y --aggregate any --min-effect 10").exits(2).says("a rate cannot change");
}

#[test]
fn a_canary_is_not_promoted_on_the_requests_that_happen_to_be_measured() {
    let flags = "--arm arm --control control --treatment new --error-when 'status>=500' --error-tolerance 0.02 \
                 --latency ms --quantiles 0.5";
    for (gap, every, in_both, status, expected, text) in [
        (",10", 3, false, 0, "inconclusive", "`error_when` has no usable value for 33"),
        ("timeout,10", 3, false, 3, "inconclusive", "`error_when` has no usable value"),
        ("200,", 3, false, 0, "inconclusive", "`latency` has no usable value"),
        ("200,-1", 3, false, 3, "inconclusive", "has no usable value"),
        (",10", 3, true, 0, "promote", ""),
        (",10", 3000, false, 0, "promote", ""),
    ] {
        let has_gap = |is_new, request| (is_new || in_both) && request % every == 0;
        let folder = users("status,ms", 3000, |is_new, at| if has_gap(is_new, at) { gap } else { "200,10" }.into());
        let run = folder.run(&format!("apply canary in.csv {flags}")).exits(status);
        assert_eq!(decision(&run, text), expected, "{gap}");
    }
    let sorted = format!("arm,status,ms\n{}{}", "control,200,10\n".repeat(99), "new,200,10\n".repeat(99));
    let run = Folder::with(&[("in.csv", &sorted)]).run(&format!("apply canary in.csv {flags}")).exits(0);
    assert_eq!(decision(&run, "sorted by arm"), "inconclusive");
}
