use deciban_core::operator::{Decision, Estimator, Status, Transform, TransformSpec};
use deciban_core::problem::Problems;
use deciban_operators::rules::{Derive, Filter, Threshold};

use crate::support::{at, faults, feed, table, timed, untimed};

const NULL: f64 = f64::NAN;

fn names(decisions: &[Decision]) -> String {
    decisions.iter().map(|decision| decision.name.as_str()).collect()
}

/// Gives each reading at its time in seconds, and expects the decision that follows it.
#[track_caller]
fn expect(alert: &mut Estimator<Threshold>, script: &[(f64, [f64; 2], &str)]) {
    for (seconds, reading, want) in script {
        assert_eq!(names(alert.update_at(at(*seconds), reading).unwrap()), *want, "at {seconds}");
    }
}

#[test]
fn a_threshold_alerts_once_and_resolves_once() {
    let mut alert = untimed::<Threshold>("when = 'x > 80'");
    assert!(feed(&mut alert, &[0.0, NULL]).is_empty());
    for (x, name, status, message) in [
        (1.0, "breached", Status::Firing, "The condition `x > 80` holds."),
        (0.0, "resolved", Status::Resolved, "The condition `x > 80` no longer holds."),
    ] {
        assert_eq!(
            alert.update(&[x]).unwrap(),
            [Decision { name: name.into(), status, message: message.into(), part: 0 }]
        );
        assert!(feed(&mut alert, &[NULL, x]).is_empty());
        assert_eq!(alert.estimate("firing"), Some(x));
    }
}

#[test]
fn overlapping_conditions_do_not_flap() {
    let script = [
        (0.0, [1.0, 1.0], "breached"),
        (1.0, [1.0, 1.0], ""),
        (2.0, [0.0, 0.0], ""),
        (3.0, [0.0, NULL], ""),
        (4.0, [0.0, 1.0], "resolved"),
        (5.0, [NULL, 0.0], ""),
    ];
    expect(&mut timed("when = 'a'\nresolve_when = 'b'"), &script);
}

#[test]
fn for_waits_on_readings_and_on_the_clock() {
    let mut alert = timed::<Threshold>("when = 'a'\nresolve_when = 'b'\nfor = '1m'");
    let (holds, clear) = ([1.0, 0.0], [0.0, 1.0]);
    expect(&mut alert, &[(0.0, holds, ""), (59.0, holds, ""), (59.5, clear, "")]);
    assert!(alert.advance(at(100.0)).is_empty());
    expect(&mut alert, &[(100.0, holds, ""), (130.0, [NULL, 0.0], ""), (160.0, holds, "breached")]);
    assert!(alert.advance(at(200.0)).is_empty());
    expect(&mut alert, &[(200.0, clear, "resolved"), (300.0, holds, ""), (320.0, holds, "")]);
    assert!(alert.advance(at(359.0)).is_empty());
    assert_eq!(alert.advance(at(360.0))[0].message, "The condition `a` has held for 1m.");
    expect(&mut alert, &[(400.0, holds, ""), (401.0, clear, "resolved")]);
    assert_eq!(faults::<Threshold>("when = 'a'\nfor = '1m'"), ["for"]);
}

fn transform<T: Transform>(settings: &str) -> Result<TransformSpec, Problems> {
    T::build(table(settings).try_into().unwrap())
}

#[test]
fn filter_and_derive_become_expressions() {
    let (setting, condition) = transform::<Filter>(Filter::ABOUT.example).unwrap().keep.unwrap();
    assert_eq!((setting.as_str(), condition.as_str()), ("when", "status >= 500 AND path LIKE '/api/%'"));
    assert_eq!(transform::<Derive>(Derive::ABOUT.example).unwrap().fields.len(), 2);
    let fields = transform::<Derive>("fields = { z = 'x + 1', a = 'z * 2' }").unwrap().fields;
    let fields: Vec<_> = fields.into_iter().map(<[String; 3]>::from).collect();
    assert_eq!(fields, [["fields.z", "z", "x + 1"], ["fields.a", "a", "z * 2"]]);
    assert!(transform::<Derive>("fields = {}").is_err());
}
