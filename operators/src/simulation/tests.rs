use deciban_core::output::Cell;
use deciban_core::time::Time;

use super::*;

const AXIS: TrackConfig = TrackConfig {
    model: Motion::Velocity,
    measurement_sd: 3.0,
    process_sd: 2.0,
    process_per: Duration::from_seconds(60),
    initial_value: 100.0,
    initial_velocity: 0.5,
    initial_velocity_sd: 0.0,
    change: TrackChange { jump: 0.0, velocity: 0.0, measurement_sd: None, process_sd: None },
    truth: true,
};

/// The numbers of each event, made `batch` at a time.
fn events(axis: TrackConfig, keys: u64, rounds: u64, every: i64, batch: u32) -> Vec<Vec<f64>> {
    let (count, every) = (Some(keys * rounds), Duration::from_seconds(every));
    let schedule = Schedule { keys, count, start: Time(0), every, is_staggered: false, change: None };
    let config = SimulationConfig { seed: 5, schedule, time_form: TimeForm::Text, truth: false };
    let mut simulation = Simulation::new(config, vec![Box::new(Track::new("x", axis).unwrap())]).unwrap();
    let mut events = Vec::new();
    while let Some(rows) = simulation.next_rows(batch) {
        for row in rows.iter() {
            let cells = (0..row.layout().fields().len()).map(|field| row.cell(field));
            events.push(cells.filter_map(|cell| if let Cell::Number(x) = cell { Some(x) } else { None }).collect());
        }
    }
    events
}

/// Asserts that over keys, a minute in, `product` averages `expected`, in one step and in four.
fn assert_moment(axis: TrackConfig, expected: f64, product: impl Fn(&[f64]) -> f64) {
    const KEYS: usize = 8000;
    for steps in [1, 4] {
        let events = events(axis, KEYS as u64, steps + 1, 60 / steps as i64, 4096);
        let mean = events.iter().rev().take(KEYS).map(|event| product(event)).sum::<f64>() / KEYS as f64;
        // The standard error is at most 1.8%.
        assert!((mean / expected - 1.0).abs() < 0.06, "{mean} against {expected}, in {steps} steps");
    }
}

#[test]
fn a_velocity_track_has_the_exact_covariance_whatever_the_step() {
    let (q, t) = (4.0 / 60.0, 60.0);
    assert_moment(AXIS, q * t * t * t / 3.0, |event| (event[1] - 130.0).powi(2));
    assert_moment(AXIS, q * t * t / 2.0, |event| (event[1] - 130.0) * (event[2] - 0.5));
    assert_moment(AXIS, q * t, |event| (event[2] - 0.5).powi(2));
}

#[test]
fn a_level_wanders_by_process_sd_and_is_read_with_measurement_sd() {
    let axis = TrackConfig { model: Motion::Level, initial_velocity: 0.0, ..AXIS };
    assert_moment(axis, 4.0, |event| (event[1] - 100.0).powi(2));
    assert_moment(axis, 9.0, |event| (event[0] - event[1]).powi(2));
}

#[test]
fn events_do_not_depend_on_the_batch_size() {
    assert_eq!(events(AXIS, 5, 20, 1, 7), events(AXIS, 5, 20, 1, 1000));
}
