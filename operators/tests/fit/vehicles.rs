//! With fitted settings and its default gates, a tracker follows things that obey none of its models.

use indexmap::IndexMap;

use super::truth::{moved, offset};
use super::*;

fn geographic() -> Value {
    json!({ "coordinates": "geographic", "value": ["lat", "lon"] })
}

/// What the tracker made of one fix.
struct Fix {
    is_rejected: bool,
    /// Whether the track took it in, or else moved to it.
    is_followed: bool,
    /// Metres from the prediction, if there was one.
    miss: Option<f64>,
    estimate: Option<[f64; 2]>,
}

/// Fits `written` to `tracks`, and then follows each.
fn follow(written: &Value, tracks: &[Series]) -> Vec<Vec<Fix>> {
    let settings = with(written, fit(written, tracks).settings);
    println!("{settings}");
    let mut filter = Estimator::<Kalman>::timed(settings).unwrap();
    let follow = |track: &Series| {
        filter.restart();
        let fix = |(time, place): (&Time, &[f64])| {
            let has_moved = filter.update_at(*time, place).unwrap().iter().any(|it| it.name == "reacquired");
            let is_rejected = filter.estimate("nis") > Some(100.0);
            let pair =
                |name: &str| Some([filter.estimate(&format!("lat.{name}"))?, filter.estimate(&format!("lon.{name}"))?]);
            Fix {
                is_rejected,
                is_followed: has_moved || !is_rejected,
                miss: pair("innovation").map(|[north, east]| north.hypot(east)),
                estimate: pair("estimate"),
            }
        };
        track.times.iter().zip(track.numbers.chunks(2)).map(fix).collect()
    };
    tracks.iter().map(follow).collect()
}

fn percentile_99(numbers: impl Iterator<Item = f64>) -> f64 {
    let mut numbers: Vec<f64> = numbers.collect();
    numbers.sort_by(f64::total_cmp);
    numbers[numbers.len() * 99 / 100]
}

/// The most fixes in a row that a track did not follow.
fn longest_loss(tracks: &[Vec<Fix>]) -> usize {
    tracks.iter().flat_map(|fixes| fixes.split(|fix| fix.is_followed)).map(<[Fix]>::len).max().unwrap()
}

fn assert_follows_the_solent(written: &Value) {
    let Some(rows) = public_data("ais-solent/ais.csv") else { return };
    let mut vessels = IndexMap::<&str, Series>::new();
    for row in &rows {
        let seconds = row[0][11..].split(':').fold(0.0, |sum, part| 60.0 * sum + part.parse::<f64>().unwrap());
        let vessel = vessels.entry(&row[1]).or_default();
        vessel.times.push(at(seconds));
        vessel.numbers.extend(row[2..4].iter().map(|degrees| degrees.parse::<f64>().unwrap()));
    }
    assert_eq!(vessels.len(), 91);
    let tracks = follow(written, &vessels.into_values().collect::<Vec<_>>());
    let rejected = tracks.iter().flatten().filter(|fix| fix.is_rejected).count() as f64 / rows.len() as f64;
    let (miss, loss) = (percentile_99(tracks.iter().flatten().filter_map(|fix| fix.miss)), longest_loss(&tracks));
    println!("{:.3}% rejected, 99% within {miss:.1} m, at most {loss} in a row", 100.0 * rejected);
    assert!(rejected < 0.005 && miss <= 50.0 && loss <= 10);
    assert!(tracks.iter().all(|fixes| fixes.iter().rev().take(3).any(|fix| fix.is_followed)));
}

#[test]
#[cfg_attr(debug_assertions, ignore = "slow unless optimised")]
fn the_vessels_of_the_solent() {
    assert_follows_the_solent(&with(&geographic(), json!({ "model": "velocity" })));
}

#[test]
#[ignore = "fits every model"]
fn the_vessels_of_the_solent_with_no_model_named() {
    assert_follows_the_solent(&geographic());
}

/// A kind of vehicle, and its receiver.
struct Kind {
    /// The speeds that it settles at, and how fast it gets there.
    speeds: &'static [f64],
    acceleration: f64,
    /// Degrees a second.
    turn_rate: f64,
    /// The mean seconds between changes of course, and between changes of speed.
    leg: f64,
    every: u32,
    noise: f64,
}

const CAR: Kind =
    Kind { speeds: &[0.0, 9.0, 14.0, 25.0], acceleration: 2.5, turn_rate: 15.0, leg: 50.0, every: 1, noise: 3.0 };
const WALKER: Kind =
    Kind { speeds: &[0.0, 1.4, 1.4], acceleration: 1.0, turn_rate: 90.0, leg: 90.0, every: 5, noise: 6.0 };
const AIRCRAFT: Kind =
    Kind { speeds: &[140.0, 230.0], acceleration: 0.7, turn_rate: 3.0, leg: 600.0, every: 5, noise: 8.0 };

/// A journey: its fixes, and for each the true place and whether the fix is wild.
fn journey(kind: &Kind, fixes: usize, random: &mut StdRng) -> (Series, Vec<([f64; 2], bool)>) {
    let mut place = [random.random_range(-60.0..60.0), random.random_range(-180.0..180.0)];
    let (mut course, mut speed) = (random.random_range(0.0..360_f64), *kind.speeds.choose(random).unwrap());
    let (mut wanted_course, mut wanted_speed, mut silent_until) = (course, speed, 0);
    let (mut series, mut truth, mut drift) = (Series::default(), Vec::new(), [0.0; 2]);
    for second in 0_u32.. {
        if random.random_bool(1.0 / kind.leg) {
            wanted_course += random.random_range(-120.0..120.0);
        }
        if random.random_bool(1.0 / kind.leg) {
            wanted_speed = *kind.speeds.choose(random).unwrap();
        }
        course += (wanted_course - course).clamp(-kind.turn_rate, kind.turn_rate);
        speed += (wanted_speed - speed).clamp(-kind.acceleration, kind.acceleration);
        place = moved(place, speed * course.to_radians().cos(), speed * course.to_radians().sin());
        if second % kind.every != 0 || second < silent_until {
            continue;
        }
        if random.random_bool(0.004) {
            silent_until = second + kind.every * random.random_range(10..60);
        }
        // Half of a receiver's error lasts from one fix to the next.
        drift = drift.map(|metres| 0.9 * metres + 0.3 * kind.noise * normal(random));
        let is_wild = random.random_bool(0.005);
        let far = if is_wild { kind.noise * 10_f64.powf(random.random_range(2.0..5.0)) } else { 0.7 * kind.noise };
        series.times.push(at(second.into()));
        series.numbers.extend(moved(place, drift[0] + far * normal(random), drift[1] + far * normal(random)));
        truth.push((place, is_wild));
        if truth.len() == fixes {
            break;
        }
    }
    (series, truth)
}

fn assert_follows(written: &Value, kind: &Kind, journeys: usize, seed: u64) {
    let mut random = StdRng::seed_from_u64(seed);
    let (series, truth): (Vec<_>, Vec<_>) = (0..journeys).map(|_| journey(kind, 600, &mut random)).unzip();
    let tracks = follow(written, &series);
    let all = || tracks.iter().flatten().zip(truth.iter().flatten());
    let rejected = |wild: bool| {
        let fixes: Vec<_> = all().filter(|(_, (_, is_wild))| *is_wild == wild).collect();
        fixes.iter().filter(|(fix, _)| fix.is_rejected).count() as f64 / fixes.len() as f64
    };
    let errors = all().filter_map(|(fix, (place, _))| Some(offset(*place, fix.estimate?)));
    let (error, loss) = (percentile_99(errors.map(|[north, east]| north.hypot(east))), longest_loss(&tracks));
    let (good, wild) = (rejected(false), rejected(true));
    println!("rejected: {good:.4} of good and {wild:.2} of wild; 99% within {error:.1} m; at most {loss} in a row");
    // Good fixes alone are within 3 times their noise as often.
    assert!(good < 0.005 && wild > 0.75 && loss <= 10 && error < 5.0 * kind.noise);
}

#[test]
#[cfg_attr(debug_assertions, ignore = "slow unless optimised")]
fn cars_walkers_and_aircraft() {
    for kind in [CAR, WALKER, AIRCRAFT] {
        assert_follows(&with(&geographic(), json!({ "model": "velocity" })), &kind, 5, 1);
    }
}

#[test]
#[ignore = "fits every model to many journeys"]
fn cars_walkers_and_aircraft_with_no_model_named() {
    for (kind, seed) in [CAR, WALKER, AIRCRAFT].iter().flat_map(|kind| (2..5).map(move |seed| (kind, seed))) {
        assert_follows(&geographic(), kind, 25, seed);
    }
}
