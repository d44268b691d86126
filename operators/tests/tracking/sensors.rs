//! Several sensors into one track.

use super::*;

fn with_sensors(settings: Value, sensors: Value) -> Value {
    with(settings, json!({ "value": null, "measurement_sd": null, "sensors": sensors }))
}

fn thermometers() -> Estimator<Kalman> {
    let sensors = json!({ "a": { "value": "t", "measurement_sd": 1 }, "b": { "value": "u", "measurement_sd": 1 } });
    let mut filter = untimed(with_sensors(level(), sensors));
    (0..20).for_each(|_| _ = filter.update(&[20.0, 20.0]).unwrap());
    filter
}

#[test]
fn a_condition_picks_the_sensor_and_a_field_gives_its_accuracy() {
    let sensors = json!({
        "coarse": { "where": "kind = 'coarse'", "value": "t", "measurement_sd": 2 },
        "fine": { "where": "kind = 'fine'", "value": "t", "measurement_sd": "accuracy" },
    });
    let mut filter = untimed(with(with_sensors(level(), sensors), json!({ "process_sd": 0 })));
    filter.update(&[10.0, 10.0, 1.0, MISSING, 0.0]).unwrap();
    filter.update(&[15.0, 15.0, 0.0, 1.0, 1.0]).unwrap();
    assert_near(filter.estimate("sensors.fine.t.z"), 5_f64.sqrt(), 1e-14);
    assert_eq!(filter.estimate("sensors.coarse.t.z"), None);
    filter.update(&[99.0, 99.0, MISSING, 1.0, 0.0]).unwrap();
    for (accuracy, found) in [(MISSING, "missing"), (0.0, "0"), (-1.0, "-1")] {
        let refusal = filter.update(&[15.0, 15.0, 0.0, accuracy, 1.0]).unwrap_err().0;
        assert!(refusal.starts_with(&format!("`accuracy` is {found}, but as `measurement_sd`")), "{refusal}");
    }
    assert_near(filter.estimate("estimate"), 14.0, 1e-14);
    assert_near(filter.estimate("sd"), 0.8_f64.sqrt(), 1e-14);
}

#[test]
fn a_broken_sensor_neither_takes_the_track_nor_shuts_out_the_other() {
    for rows in [&[[85.0, 21.0]][..], &[[21.0, 85.0]], &[[85.0, MISSING], [MISSING, 21.0]]] {
        let mut filter = thermometers();
        for row in rows.repeat(100) {
            assert!(filter.update(&row).unwrap().iter().all(|decision| decision.name == "outlier"));
        }
        assert_near(filter.estimate("estimate"), 21.0, 1e-4);
    }
    let mut filter = thermometers();
    (0..3).for_each(|_| _ = filter.update(&[85.0, 85.0]).unwrap());
    assert_eq!(filter.estimate("estimate"), Some(85.0));
}

#[test]
fn sensors_may_measure_some_axes_and_any_derivative() {
    let sensors = json!({
        "fix": { "value": ["a", "b"], "axes": ["x", "y"], "measurement_sd": 1 },
        "barometer": { "value": ["h", "climb"], "measures": ["position", "velocity"], "axes": "z", "measurement_sd": 1 },
        "inertial": { "value": "g", "measures": "acceleration", "axes": "z", "measurement_sd": 1 },
    });
    let mut filter = untimed(with(with_sensors(acceleration(), sensors), json!({ "axes": ["x", "y", "z"] })));
    filter.update(&[1.0, 2.0, 3.0, 4.0, 6.0]).unwrap();
    assert_eq!(filter.estimate("y.estimate"), Some(2.0));
    filter.update(&[MISSING; 5]).unwrap();
    assert_eq!(
        ["y.estimate", "z.estimate", "z.velocity"].map(|name| filter.estimate(name)),
        [None, Some(10.0), Some(10.0)]
    );
}

#[test]
fn a_radar_alone_starts_a_track_and_finds_it_again() {
    let radar = json!({
        "measures": ["range", "bearing", "range_rate"], "value": ["r", "b", "rate"], "measurement_sd": [1, 0.1, 0.1],
        "at": [100, 50], "angle_unit": "degrees",
    });
    for method in ["extended", "unscented"] {
        let mut filter =
            untimed(with(with_sensors(velocity(), json!({ "radar": radar })), json!({ "nonlinear": method })));
        for (start, expected) in [(-900.0, 0), (700.0, 3)] {
            let mut decisions = 0;
            for step in 0..30 {
                let (x, y) = (start + 3.0 * f64::from(step), 40.0 - 4.0 * f64::from(step));
                let reading = [x.hypot(y), y.atan2(x).to_degrees().rem_euclid(360.0), (3.0 * x - 4.0 * y) / x.hypot(y)];
                decisions += filter.update(&reading).unwrap().len();
                if step >= expected {
                    assert_near(filter.estimate("x.estimate").map(|it| it - x - 100.0), 0.0, 0.1);
                    assert_near(filter.estimate("y.estimate").map(|it| it - y - 50.0), 0.0, 0.1);
                }
            }
            assert_eq!(decisions, expected as usize);
            assert_near(filter.estimate("y.velocity"), -4.0, 1e-3);
        }
    }
}

#[test]
fn a_target_at_the_radar_itself_spoils_nothing() {
    let radar =
        json!({ "measures": ["range", "bearing", "range_rate"], "value": ["r", "b", "v"], "measurement_sd": 1 });
    for method in ["extended", "unscented"] {
        let mut filter =
            untimed(with(velocity(), json!({ "value": ["x", "y"], "sensors": { "s": radar }, "nonlinear": method })));
        (0..5).for_each(|_| assert_eq!(filter.update(&[0.0; 5]).unwrap(), []));
        assert_eq!(filter.estimate("x.estimate"), Some(0.0));
    }
}
