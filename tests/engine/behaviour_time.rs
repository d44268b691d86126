//! Order, the clock and timers.

use crate::case::{Case, TIMED, hot, level, operator, stats};
use crate::driver::Driver;

const DECISIONS: (&str, &str) = ("hot.decisions", "time key decision");
const USED: (&str, &str) = ("level.summary rejected", "line key count");

/// A driver of one live source.
pub fn live(settings: &str, operators: &str, select: (&str, &str)) -> (Case, Driver) {
    let case = Case::of(&format!("type = 'stdin' | follow = true | {settings}"), operators, select, "");
    let driver = Driver::new(&case, 2, 1);
    (case, driver)
}

fn event(second: i64, x: i64) -> String {
    format!(r#"{{"t":{second},"k":"a","x":{x}}}"#)
}

#[test]
fn order_is_judged_per_key() {
    Case::of(TIMED, &level(), USED, "t,k,x | 100,a,1 | 200,a,1 | 1,b,1 | 2,b,1 | 2,b,1").gives(",a,2 | ,b,3");
}

#[test]
fn a_late_event_is_rejected_only_where_time_matters() {
    let select = ("stats.summary level.summary rejected", "node operator count");
    Case::of(TIMED, &(stats("") + &level()), select, "t,k,x | 1,a,1 | 5,a,1 | 3,a,1")
        .gives("level,, | ,stats,3 | ,level,2");
}

#[test]
fn three_late_readings_in_order_rebase_a_key() {
    let times = |times: &[i64]| {
        let data: String = times.iter().map(|time| format!(" | {time},a,1")).collect();
        Case::of(TIMED, &level(), USED, &format!("t,k,x{data}"))
    };
    times(&[1, 9999, 2, 3, 4, 5]).gives("4,, | 5,, | ,a,4");
    times(&[1, 9999, 4, 3, 2]).gives("4,, | 5,, | 6,, | ,a,2");
    times(&[1, 50, 2, 3, 51, 4]).gives("4,, | 5,, | 7,, | ,a,3");
}

#[test]
fn lateness_and_sort_put_events_in_order() {
    let ordered =
        |setting| Case::of(&format!("time = 't' | {setting}"), "", ("in", "t"), "t | 10 | 13 | 11 | 30 | 40 | 12");
    ordered("").gives("10 | 13 | 11 | 30 | 40 | 12");
    ordered("lateness = '5s'").gives("10 | 11 | 13 | 30 | 12 | 40");
    ordered("sort = true").gives("10 | 11 | 12 | 13 | 30 | 40");
}

#[test]
fn a_file_that_runs_wholly_newest_first_is_reversed() {
    Case::of("time = 't'", "", ("in", "x"), "t,x | 3,d | 2,c | 2,b | 1,a").gives("a | b | c | d");
    Case::of("time = 't'", "", ("in", "t"), "t | 3 | 2 | 1 | 4").gives("3 | 2 | 1 | 4");
    Case::of("time = 't' | sort = false", "", ("in", "t"), "t | 3 | 2 | 1").gives("3 | 2 | 1");
}

#[test]
fn finite_sources_merge_by_time() {
    Case::of(
        "time = 't'",
        "[sources.other] | type = 'file' | path = 'b.csv' | time = 't'",
        ("in other", "x"),
        "t,x | 1,a | 3,c",
    )
    .with_file("b.csv", "t,x | 2,b | 3,d | 4,e")
    .gives("a | b | c | d | e");
}

#[test]
fn a_timer_fires_once_the_clock_is_grace_past_it() {
    let case = |rest| {
        Case::of(
            TIMED,
            &hot("for = '10s'"),
            ("hot.decisions in", "t time decision"),
            &format!("t,k,x | 0,a,9 | {rest}"),
        )
    };
    case("39,b,0 | 40,b,0 | 41,b,0").gives("0,, | 39,, | 40,, | ,10,breached | 41,,");
    case("39,b,0 | 5,a,0 | 50,b,0").gives("0,, | 39,, | 5,, | 50,,");
    // At the end of the input, nothing is left to wait for.
    case("10,b,0").gives("0,, | 10,, | ,10,breached");
    case("9,b,0").gives("0,, | 9,,");
}

#[test]
fn a_decision_on_the_clock_includes_the_event_that_began_the_wait() {
    let hot = hot("for = '10s' | include = 'x' | labels = { at = '{x}' }");
    Case::of(TIMED, &hot, ("hot.decisions", "time event labels"), "t,k,x | 0,a,9 | 99,b,0").gives("10,9,9");
}

#[test]
fn summaries_come_as_the_clock_passes_each_multiple_and_at_the_end() {
    let data = "t,k,x | 5,a,1 | 59,b,1 | 60,a,1 | 61,c,1 | 1000,a,1";
    Case::of(TIMED, &stats("summary_every = '1m'"), ("stats.summary", "time key count"), data)
        .gives("60,a,1 | 60,b,1 | 120,a,2 | 120,b,1 | 120,c,1 | 1000,a,3 | 1000,b,1 | 1000,c,1");
}

#[test]
fn input_too_disordered_for_its_timers_stops_the_run() {
    let data = "t,k,x | 0,a,9 | 100,a,9 | 200,a,9 | 0,b,9 | 50,b,9 | 100,b,0";
    Case::of(TIMED, &hot("for = '1m'"), DECISIONS, data).fails(&["in.csv:7", "`sort = true`"]);
    Case::of(&format!("{TIMED} | sort = true"), &hot("for = '1m'"), DECISIONS, data)
        .gives("60,a,breached | 60,b,breached | 100,b,resolved");
}

#[test]
fn a_live_source_rejects_stamps_too_far_ahead() {
    let (_case, mut driver) = live(TIMED, &hot("for = '1m'"), ("hot.decisions rejected", "node decision"));
    assert_eq!(driver.send(1000, &event(1000, 9)), "");
    assert_eq!(driver.send(1000, &event(1601, 9)), "in,");
    assert_eq!(driver.send(1000, &event(1600, 9)), ",breached");
}

#[test]
fn the_clock_runs_on_while_live_sources_are_idle() {
    let (_case, mut driver) = live(TIMED, &hot("for = '1m'"), DECISIONS);
    assert_eq!(driver.idle(500), "");
    assert_eq!(driver.send(5000, &event(1000, 9)), "");
    assert_eq!(driver.idle(89), "");
    assert_eq!(driver.idle(90), "1060,a,breached");
    assert_eq!(driver.idle(900), "");
}

#[test]
fn events_stamped_on_arrival_need_no_grace() {
    let (_case, mut driver) = live("key = 'k'", &hot("for = '1m'"), DECISIONS);
    assert_eq!(driver.send(60, &event(7, 9)), "");
    assert_eq!(driver.idle(59), "");
    assert_eq!(driver.idle(60), "1970-01-01T00:02:00Z,a,breached");
}

#[test]
fn idleness_releases_what_lateness_holds() {
    let (_case, mut driver) = live("time = 't' | lateness = '5s'", "", ("in", "t"));
    assert_eq!(driver.send(20, &format!("{} | {}", event(20, 0), event(18, 0))), "");
    assert_eq!([2, 3, 5].map(|seconds| driver.idle(seconds)), ["", "18", "20"]);
}

#[test]
fn a_pending_alert_heeds_an_edit_of_for() {
    let edited = |setting| {
        let (_case, mut driver) = live(TIMED, &hot("for = '1m'"), DECISIONS);
        assert_eq!(driver.send(20, &format!("{} | {}", event(0, 9), event(20, 9))), "");
        let save = driver.save();
        driver.restore(&live(TIMED, &hot(setting), DECISIONS).0, &save, 1);
        driver
    };
    let mut longer = edited("for = '5m'");
    assert_eq!([309, 310].map(|seconds| longer.idle(seconds)), ["", "300,a,breached"]);
    assert_eq!(edited("for = '25s'").send(25, &event(25, 9)), "25,a,breached");
    assert_eq!(edited("").send(21, &event(21, 9)), "21,a,breached");
}

#[test]
fn expressions_tell_the_time_in_the_sources_zone() {
    let fields = "fields = { local = 'hour(t)', utc = \"hour(t, 'UTC')\", open = \"t >= '2026-03-01 09:00'\" }";
    let derive = operator("d", "derive", "in", fields);
    let data = "t,k | 2026-03-01 08:59,a | 2026-03-01 09:00,a";
    Case::of("time = 't' | time_zone = '+02:00'", &derive, ("d", "local utc open"), data).gives("8,6,false | 9,7,true");
}
