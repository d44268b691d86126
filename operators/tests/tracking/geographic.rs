//! Latitudes, longitudes and angles.

use super::*;

const METRES_PER_DEGREE: f64 = 6_371_008.8 * std::f64::consts::PI / 180.0;

fn globe() -> Value {
    with(velocity(), json!({ "value": ["lat", "lon"], "coordinates": "geographic" }))
}

/// The latitude, longitude and course after `metres` along a great circle, by spherical trigonometry.
fn sail([latitude, longitude, course]: [f64; 3], metres: f64) -> [f64; 3] {
    let [(sin, cos), (east, north), (along, back)] =
        [latitude, course, metres / METRES_PER_DEGREE].map(|degrees| degrees.to_radians().sin_cos());
    let (x, y, z) = (cos * back - sin * along * north, along * east, sin * back + cos * along * north);
    let heading = (cos * east).atan2(cos * north * back - sin * along);
    [z.atan2(x.hypot(y)).to_degrees(), longitude + y.atan2(x).to_degrees(), heading.to_degrees()]
}

#[track_caller]
fn assert_angle(got: Option<f64>, want: f64, tolerance: f64) {
    assert_near(got.map(|got| libm::remainder(got - want, 360.0)), 0.0, tolerance);
}

#[test]
fn a_great_circle_is_followed_exactly_over_the_poles_and_the_date_line() {
    let starts = [[50.0, -1.0, 60.0], [-10.0, 179.9, 100.0], [89.9, 30.0, 0.0], [-89.9, 0.0, 175.0]];
    for (model, derivatives) in [("velocity", 1), ("acceleration", 2)] {
        for (start, gap) in starts.into_iter().flat_map(|start| [(start, 7.0), (start, 5000.0)]) {
            let settings = with(globe(), json!({ "model": model }));
            let fixes = (0..30).map(|step| (gap * f64::from(step), sail(start, 200.0 * gap * f64::from(step))));
            let events = smoothed(
                settings.clone(),
                fixes.clone().map(|(seconds, fix)| (seconds, vec![fix[0], libm::remainder(fix[1], 360.0)])),
            );
            let mut filter = timed::<Kalman>(with(settings, json!({ "forecast": "1m" })));
            for (step, (seconds, [latitude, longitude, course])) in fixes.enumerate() {
                assert_eq!(filter.update_at(at(seconds), &[latitude, libm::remainder(longitude, 360.0)]).unwrap(), []);
                assert_near(filter.estimate("lat.estimate"), latitude, 1e-10);
                assert_angle(filter.estimate("lon.estimate"), longitude, 1e-7);
                assert_angle(Some(events[step]["lon.estimate"]), longitude, 1e-7);
                assert_angle(Some(events[step]["course"]), course, 1e-6);
                assert_eq!(filter.estimate("speed").is_some(), step >= derivatives);
                if step >= derivatives {
                    assert_near(filter.estimate("speed"), 200.0, 1e-8);
                    assert_angle(filter.estimate("course"), course, 1e-6);
                    assert_near(filter.estimate("lat.forecast"), sail(start, 200.0 * (seconds + 60.0))[0], 1e-8);
                }
            }
        }
    }
}

#[test]
fn noise_is_in_metres_at_any_latitude() {
    for latitude in [0.0, 60.0, -89.0] {
        let settings = json!({ "model": "level", "measurement_sd": [3, 4], "process_sd": 0 });
        let mut filter = untimed(with(globe(), settings));
        filter.update(&[latitude, 180.0]).unwrap();
        let [latitude, longitude, _] = sail([latitude, -180.0, 90.0], 8.0);
        filter.update(&[latitude, longitude]).unwrap();
        for (name, want) in [("lon.innovation", 8.0), ("lat.innovation", 0.0), ("lon.sd", 8_f64.sqrt()), ("nis", 2.0)] {
            assert_near(filter.estimate(name), want, 1e-6);
        }
        assert_near(filter.estimate("lon.estimate"), (longitude - 180.0) / 2.0, 1e-9);
    }
}

#[test]
fn every_longitude_is_the_same_place_at_a_pole() {
    let mut filter = untimed(globe());
    for longitude in [0.0, 90.0, -135.0, 180.0, 17.0] {
        assert_eq!(filter.update(&[90.0, longitude]).unwrap(), []);
        assert_near(filter.estimate("lat.estimate"), 90.0, 1e-14);
    }
    assert_near(filter.estimate("speed"), 0.0, 1e-8);
}

#[test]
fn a_place_off_the_globe_is_rejected_and_half_a_fix_is_missing() {
    let mut filter = untimed(globe());
    [10.0, 10.00001].into_iter().for_each(|latitude| _ = filter.update(&[latitude, 20.0]).unwrap());
    let before = saved(&filter);
    let refusal = filter.update(&[91.0, 181.0]).unwrap_err().0;
    assert!(refusal.starts_with("`lat` is 91, but a latitude lies between -90 and 90"), "{refusal}");
    assert!(filter.update(&[0.0, -200.0]).unwrap_err().0.starts_with("`lon` is -200"));
    assert_eq!(saved(&filter), before);
    filter.update(&[50.0, MISSING]).unwrap();
    assert_near(filter.estimate("lat.estimate"), 10.00002, 1e-12);
}

#[test]
fn a_track_is_reacquired_at_the_far_side_of_the_globe() {
    let mut filter = untimed(globe());
    (0..10).for_each(|_| _ = filter.update(&[10.0, 20.0]).unwrap());
    let names = [(); 3].map(|()| filter.update(&[-10.0, -160.0]).unwrap()[0].name.clone());
    assert_eq!(names, ["outlier", "outlier", "reacquired"]);
    assert_near(filter.estimate("lon.estimate"), -160.0, 1e-12);
}

#[test]
fn a_velocity_sensor_reads_north_and_east_wherever_the_track_has_gone() {
    let log = json!({ "measures": "velocity", "value": ["north", "east"], "measurement_sd": 0.1 });
    let mut filter = untimed(with(globe(), json!({ "sensors": { "log": log } })));
    for step in 0..50 {
        let [latitude, longitude, course] = sail([80.0, 0.0, 70.0], 5e4 * f64::from(step));
        let (east, north) = course.to_radians().sin_cos();
        filter.update(&[latitude, longitude, 5e4 * north, 5e4 * east]).unwrap();
        assert!(step == 0 || filter.estimate("nis").unwrap() < 1e-9);
    }
}

#[test]
fn an_angle_turns_through_north() {
    for (coordinates, turn, least) in
        [("degrees", 360.0, 0.0), ("radians", std::f64::consts::TAU, -std::f64::consts::PI)]
    {
        let mut filter = untimed(with(velocity(), json!({ "coordinates": coordinates, "measurement_sd": 0.01 })));
        for step in 0..50 {
            let turns = 0.97 + 0.07 * f64::from(step);
            assert_eq!(filter.update(&[turn * turns.fract()]).unwrap(), []);
            assert_near(filter.estimate("estimate"), (turn * turns - least) % turn + least, 1e-9);
        }
        assert_near(filter.estimate("velocity"), 0.07 * turn, 1e-9);
    }
}

#[test]
fn wild_fixes_at_the_start_give_no_estimate_rather_than_a_wrong_one() {
    for model in ["velocity", "acceleration"] {
        for (wild_steps, wild) in [(0..1, [10.0, 10.0]), (1..2, [10.0, 10.0]), (0..5, [0.0; 2]), (6..12, [0.0; 2])] {
            let mut filter = timed::<Kalman>(with(globe(), json!({ "model": model })));
            for step in 0..20 {
                let [latitude, longitude, _] = sail([52.0, -1.0, 45.0], 10.0 * f64::from(step));
                let is_wild = wild_steps.contains(&step);
                filter.update_at(at(step.into()), &if is_wild { wild } else { [latitude, longitude] }).unwrap();
                let error = filter.estimate("lat.estimate").map(|estimate| (estimate - latitude).abs());
                assert!(error.is_none_or(|error| error < 1e-6 || is_wild && step < 2), "{model} {wild_steps:?} {step}");
                assert!(filter.estimate("speed").is_none_or(|speed| (speed - 10.0).abs() < 1e-3));
            }
            assert_near(filter.estimate("speed"), 10.0, 1e-3);
        }
    }
}
