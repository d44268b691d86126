//! How keys end: `expire_after`, `max_keys`, and an operator's panic.

use deciban::{About, Cx, Input, Operator, Problems, Reject, Settings, Spec, Status};
use deciban_core::keyed::Shard;

use crate::case::{Case, TIMED, hot, operator, stats};
use crate::driver::Driver;

const DECISIONS: (&str, &str) = ("hot.decisions", "time key decision");

#[test]
fn an_idle_key_is_forgotten_and_its_alert_resolves() {
    let hot = hot("expire_after = '1m' | labels = { at = '{x}' }");
    let select = ("hot.decisions hot.summary", "time key status count labels");
    Case::of(TIMED, &hot, select, "t,k,x | 0,a,8 | 10,a,9 | 99,b,0 | 100,b,0 | 101,a,7")
        .gives("0,a,firing,1,8 | 70,a,resolved,2,8 | 101,a,firing,1,7 | 101,b,,2, | 101,a,,1,");
}

#[test]
fn a_key_that_expires_first_raises_no_alert_however_far_the_clock_jumps() {
    let jump = |settings| Case::of(TIMED, &hot(settings), DECISIONS, "t,k,x | 0,a,9 | 5000,b,0");
    jump("for = '10m' | expire_after = '1m'").gives("");
    jump("for = '1m' | expire_after = '10m'").gives("60,a,breached | 600,a,resolved");
}

#[test]
fn a_summary_shows_keys_as_they_were_at_its_time_however_far_the_clock_jumps() {
    let jump =
        |settings| Case::of(TIMED, &hot(settings), ("hot.summary", "time key firing"), "t,k,x | 0,a,9 | 5000,b,0");
    jump("summary_every = '1m' | expire_after = '10m'").gives("60,a,true | 5000,b,false");
    jump("summary_every = '10m' | expire_after = '1m'").gives("5000,b,false");
    jump("summary_every = '1m' | for = '10m'").gives("60,a,false | 5000,a,true | 5000,b,false");
}

#[test]
fn the_end_of_the_input_expires_keys_that_only_grace_was_keeping() {
    let select = ("hot.decisions hot.summary", "time key decision");
    Case::of(TIMED, &hot("expire_after = '1m'"), select, "t,k,x | 0,a,9 | 70,b,0")
        .gives("0,a,breached | 60,a,resolved | 70,b,");
}

#[test]
fn expired_keys_give_their_room_back() {
    let data: String = (0..5000).map(|second| format!("\n{second},key{second},9")).collect();
    let case = Case::of(TIMED, &hot("expire_after = '10s'"), DECISIONS, &format!("t,k,x{data}"));
    let mut driver = Driver::new(&case, 2, 50);
    while driver.step().unwrap() {
        assert!(driver.engine.shards[0].iter().map(Shard::keys).sum::<usize>() <= 40);
        // A save takes a slice for so many slots, whether their keys are alive or not.
        let mut save = driver.begin_save();
        assert!(!driver.save_more(&mut save, 200));
    }
    let expected = Driver::new(&case, 1, 5000).finish().unwrap();
    assert_eq!(expected["out"].matches("resolved").count(), 4990);
    assert!(driver.finish().unwrap() == expected);
}

#[test]
fn past_max_keys_new_keys_are_rejected_until_one_expires() {
    let data = "t,k,x | 0,a,1 | 1,b,1 | 2,c,1 | 80,a,1 | 100,c,1";
    let limited = |settings| Case::of(TIMED, &stats(settings), ("stats.summary rejected", "line key count"), data);
    limited("max_keys = 2").gives("4,, | 6,, | ,a,2 | ,b,1");
    limited("max_keys = 2 | expire_after = '1m'").gives("4,, | ,a,2 | ,c,1");
}

/// Adds up `x`, fires at 10, and panics on 13.
struct Fragile;

impl Operator for Fragile {
    const ABOUT: About = About { name: "fragile", example: "" };
    type Config = Settings;
    type Reading = f64;
    type State = f64;
    type Score = ();

    fn build(_: Settings, spec: &mut Spec<Self>) -> Result<Self, Problems> {
        spec.input("value", Input::Number("x".into()));
        spec.estimate("sum", "The sum.", |_, sum| *sum);
        spec.decision("full", "The sum is 10.");
        Ok(Self)
    }

    fn start(&self) -> f64 {
        0.0
    }

    fn update(&self, sum: &mut f64, x: &f64, cx: &mut Cx) -> Result<(), Reject> {
        *sum += x;
        if *sum >= 10.0 {
            cx.decide("full", Status::Firing, String::new());
        }
        assert!(*x != 13.0, "unlucky");
        Ok(())
    }
}

#[test]
fn a_panic_rejects_the_record_and_resets_only_its_key() {
    let select = ("it.decisions it.summary rejected", "key decision sum line");
    let data = "t,k,x | 1,a,10 | 2,b,1 | 3,a,13 | 4,a,2 | 5,b,1";
    let mut case = Case::of(TIMED, &operator("it", "fragile", "in", ""), select, data);
    case.registry = case.registry.with_operator::<Fragile>();
    case.gives("a,full,10, | a,resolved,0, | ,,,4 | a,,2, | b,,2,");
}
