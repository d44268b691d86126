use deciban_operators::sequential::Evidence;
use rand::RngExt;

use crate::support::{assert_near, at, faults, feed, seeded, timed, untimed};

#[test]
fn weights_add_up_to_a_decision() {
    let settings = "value = 'x'\nweights = { same = 5, other = -2 }\nstart = -10\nupper = 0\nlower = -15";
    let mut test = untimed::<Evidence>(&format!("{settings}\nafter_decision = 'restart'"));
    assert_near(test.estimate("probability"), 1.0 / 11.0, 1e-15);
    assert!(feed(&mut test, &[0.0, 1.0, 0.0]).is_empty());
    let message = "After 4 readings, 3 decibans of evidence reach the upper limit of 0; \
                   if the weights are right, the wrong side gains this much with probability at most 0.1.";
    assert_eq!(test.update(&[0.0]).unwrap()[0].message, message);
    assert_eq!(["decibans", "events_to_decision"].map(|name| test.estimate(name)), [Some(3.0), Some(0.0)]);
    assert_eq!(feed(&mut test, &[1.0; 3]), ["lower"]);
    assert_eq!(["decibans", "count"].map(|name| test.estimate(name)), [Some(-16.0), Some(3.0)]);
}

#[test]
fn rounding_does_not_delay_a_decision_and_a_stop_freezes_it() {
    let mut test = untimed::<Evidence>("weight = 'x'\nupper = 1");
    assert_eq!(feed(&mut test, &[0.1; 15]), ["upper"]);
    assert_eq!((test.estimate("count"), test.label("decision")), (Some(10.0), Some("upper")));
}

#[test]
fn a_floor_holds_and_a_half_life_fades_towards_the_start() {
    let mut floored = untimed::<Evidence>("weight = 'x'\nfloor = -1");
    feed(&mut floored, &[-50.0, 3.0]);
    assert_eq!(floored.estimate("decibans"), Some(2.0));

    let mut fading = timed::<Evidence>("weight = 'x'\nstart = -10\nupper = 20\nhalf_life = '1m'");
    fading.update_at(at(0.0), &[8.0]).unwrap();
    fading.update_at(at(120.0), &[1.0]).unwrap();
    assert_eq!(["decibans", "events_to_decision"].map(|name| fading.estimate(name)), [Some(-7.0), None]);
}

#[test]
fn events_to_decision_matches_simulated_walks() {
    const WALKS: u32 = 1500;
    let mut rng = seeded();
    for (limits, drift) in [
        ("upper = 12\nlower = -8", 0.0_f64),
        ("upper = 12\nlower = -8", 0.1),
        ("upper = 12\nlower = -8", -0.2),
        ("upper = 20", 0.2),
        ("lower = -20", -0.3),
        ("upper = 40\nfloor = -3", 0.1),
    ] {
        let mut test = untimed::<Evidence>(&format!("weight = 'x'\n{limits}\nafter_decision = 'restart'"));
        // Ten weights with just the mean and sample variance of the walk, which end on a whole number.
        let spread = (0.9 * (1.0 - drift * drift)).sqrt();
        let primer = [drift + spread, drift - spread].repeat(5);
        let (mut forecast, mut steps) = (None, 0.0);
        for _ in 0..WALKS {
            feed(&mut test, &primer);
            forecast = test.estimate("events_to_decision");
            // Steps of ±1 reach a whole limit without overshoot.
            while feed(&mut test, &[if rng.random_bool(0.5 + drift / 2.0) { 1.0 } else { -1.0 }]).is_empty() {}
            steps += (test.estimate("count").unwrap() - 10.0) / f64::from(WALKS);
        }
        println!("{limits:?}, drift {drift}: forecast {forecast:?}, took {steps}");
        // The mean of the walks has a standard error of up to 2.5%.
        assert_near(forecast, steps, 0.08);
    }
}

#[test]
fn no_forecast_is_made_of_what_may_never_come() {
    for limits in ["", "upper = 10"] {
        let mut test = untimed::<Evidence>(&format!("weight = 'x'\n{limits}"));
        feed(&mut test, &[-1.0, -2.0]);
        assert_eq!(test.estimate("events_to_decision"), None);
    }
}

#[test]
fn faulty_settings_are_all_named() {
    assert_eq!(faults::<Evidence>("upper = -1\nlower = 1\nhalf_life = 0"), ["", "upper", "lower", "half_life"]);
    assert_eq!(faults::<Evidence>("value = 'x'\nfloor = -1\nlower = -5"), ["value", "floor"]);
    assert_eq!(faults::<Evidence>("weight = 'x'\nweights = { a = 1e300 }"), ["weight", "weights.a"]);
}
