use deciban_core::operator::{Estimator, Reject};
use deciban_core::time::Time;
use deciban_operators::statistics::{Quantiles, Sketch};
use rand::RngExt;
use rand::seq::SliceRandom;

use crate::support::{assert_near, at, faults, feed, seeded, timed, untimed};

const SHARES: [(&str, f64); 5] = [("p0", 0.0), ("p10", 0.1), ("p50", 0.5), ("p99_9", 0.999), ("p100", 1.0)];
const OF_READINGS: &str = "value = 'x'\nquantiles = [0, 0.1, 0.5, 0.999, 1]\n";
const OF_BUCKETS: &str = "value = 'x'\nbucket = 'le'\nseries = 'series'\n";

/// Of both signs and many sizes, with zeros.
fn assorted(count: usize) -> Vec<f64> {
    let mut rng = seeded();
    (0..count).map(|_| f64::from(rng.random_range(-1..=2)) * rng.random_range(-9.0..9.0f64).exp()).collect()
}

fn exact(weighted: impl Iterator<Item = (f64, f64)>, share: f64) -> f64 {
    let mut weighted = Vec::from_iter(weighted);
    weighted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (target, mut sum) = (share * weighted.iter().map(|(_, weight)| weight).sum::<f64>(), 0.0);
    let reaches = |(_, weight): &&(f64, f64)| {
        sum += weight;
        sum >= target
    };
    weighted.iter().find(reaches).unwrap().0
}

#[track_caller]
fn assert_within(got: Option<f64>, want: f64, error: f64) {
    assert!((got.unwrap() - want).abs() <= error * want.abs(), "{got:?} is not {want}");
}

#[test]
fn every_estimate_is_within_the_error_after_every_reading() {
    let readings = assorted(400);
    for (setting, kept, error) in [
        ("", 400, 0.01),
        ("relative_error = 0.001", 400, 0.001),
        ("window = 1", 1, 0.01),
        ("window = 60\nrelative_error = 0.2", 60, 0.2),
        ("window = '50s'", 25, 0.01),
    ] {
        let mut quantiles = timed::<Quantiles>(&format!("{OF_READINGS}{setting}"));
        assert_eq!(quantiles.estimate("p50"), None);
        for (index, x) in readings.iter().enumerate() {
            quantiles.update_at(at(2.0 * index as f64), &[*x]).unwrap();
            let window = &readings[(index + 1).saturating_sub(kept)..=index];
            assert_eq!(quantiles.estimate("count"), Some(window.len() as f64));
            for (name, share) in SHARES {
                assert_within(quantiles.estimate(name), exact(window.iter().map(|x| (*x, 1.0)), share), error);
            }
        }
    }
}

#[test]
fn fading_weighs_readings_by_their_age() {
    let (readings, mut quantiles) = (assorted(500), timed::<Quantiles>(&format!("{OF_READINGS}half_life = '7s'")));
    for (index, x) in readings.iter().enumerate() {
        quantiles.update_at(at(index as f64), &[*x]).unwrap();
        for (name, share) in &SHARES[1..4] {
            let weighted =
                readings[..=index].iter().rev().zip(0..).map(|(x, age)| (*x, (-f64::from(age) / 7.0).exp2()));
            assert_within(quantiles.estimate(name), exact(weighted, *share), 0.01);
        }
    }
    quantiles.update_at(at(1e9), &[5.0]).unwrap();
    assert_eq!(["p0", "p100", "count"].map(|name| quantiles.estimate(name).unwrap()), [5.0, 5.0, 501.0]);
}

#[test]
fn merged_sketches_equal_one_of_all_the_readings() {
    let (readings, [mut all, mut left, mut right]) = (assorted(1000), [(); 3].map(|()| Sketch::default()));
    readings.iter().for_each(|x| all.add(*x));
    readings[..300].iter().for_each(|x| left.add(*x));
    readings[300..].iter().for_each(|x| right.add(*x));
    left.merge(&right);
    assert_eq!(left, all);
    assert_within(Some(all.quantile(0.9)), exact(readings.iter().map(|x| (*x, 1.0)), 0.9), 0.01);
}

#[test]
fn a_vast_range_costs_only_the_readings_nearest_to_zero_and_only_while_it_lasts() {
    let vast: Vec<f64> = (0..20_000).map(|step| 1e-300 * 1.07f64.powi(step / 2) * 1.07f64.powi(step / 2)).collect();
    let mut sketch = Sketch::default();
    vast.iter().chain(&[f64::MAX, f64::MIN]).for_each(|x| sketch.add(*x));
    assert!(sketch.buckets().count() <= 4096 && sketch.count() == 20_002.0);
    assert_eq!([0.0, 0.1, 1.0].map(|share| sketch.quantile(share)), [f64::MIN, 0.0, f64::MAX]);
    assert_within(Some(sketch.quantile(0.9)), vast[18_000], 0.01);

    let mut quantiles = untimed::<Quantiles>("value = 'x'\nwindow = 9000");
    feed(&mut quantiles, &[&vast[..9000], &[1e-299; 18_000]].concat());
    assert_within(quantiles.estimate("p50"), 1e-299, 0.01);
}

const BOUNDS: [&str; 4] = ["0.1", "0.5", "1", "+Inf"];

/// A bucket's time, instance, bound and count.
type Bucket = (Time, &'static str, &'static str, f64);

fn scrape(seconds: f64, instance: &'static str, counts: [f64; 4]) -> Vec<Bucket> {
    BOUNDS.iter().zip(counts).map(|(bound, count)| (at(seconds), instance, *bound, count)).collect()
}

fn send(quantiles: &mut Estimator<Quantiles>, (time, instance, bound, count): Bucket) -> Result<(), Reject> {
    let series = format!("latency_bucket{{file=\"x\",instance=\"{instance}\",le=\"{bound}\"}}");
    quantiles.update_with(time, &[count], &[bound, &series]).map(drop)
}

fn pooled(setting: &str, scrapes: &[Vec<Bucket>]) -> Estimator<Quantiles> {
    let mut quantiles = timed(&format!("{OF_BUCKETS}{setting}"));
    scrapes.iter().flatten().for_each(|bucket| send(&mut quantiles, *bucket).unwrap());
    quantiles.finish();
    quantiles
}

#[track_caller]
fn assert_estimates(quantiles: &Estimator<Quantiles>, expected: [f64; 4]) {
    for (name, expected) in ["count", "p50", "p90", "p99"].into_iter().zip(expected) {
        assert_near(quantiles.estimate(name), expected, 1e-12);
    }
}

/// The counters after `nth` times the same hundred readings.
fn steady(nth: u32) -> [f64; 4] {
    [40.0, 80.0, 96.0, 100.0].map(|count| count * f64::from(nth))
}

#[test]
fn interpolates_within_buckets_as_prometheus_does() {
    assert_estimates(&pooled("", &[scrape(0.0, "a", steady(1))]), [100.0, 0.2, 0.8125, 1.0]);
}

#[test]
fn no_order_of_buckets_shows_half_a_scrape() {
    let (mut quantiles, mut rng) = (timed::<Quantiles>(&format!("{OF_BUCKETS}window = '1m'")), seeded());
    let both = |nth: u32| {
        let seconds = 15.0 * f64::from(nth);
        [scrape(seconds, "a", steady(nth + 7)), scrape(seconds + 4.0, "b", steady(2 * nth))].concat()
    };
    let mut buckets: Vec<Bucket> = (0..61).flat_map(both).collect();
    buckets[..16].chunks_mut(8).for_each(|scrapes| scrapes.shuffle(&mut rng));
    buckets[16..440].chunks_mut(21).for_each(|stretch| stretch.shuffle(&mut rng));
    for bucket in buckets {
        send(&mut quantiles, bucket).unwrap();
        assert!(quantiles.estimate("p90").is_none_or(|p90| (p90 - 0.8125).abs() < 1e-12));
    }
    assert_estimates(&quantiles, [1200.0, 0.2, 0.8125, 1.0]);
}

#[test]
fn a_reset_restarts_every_bucket_and_a_lost_one_loses_nothing() {
    let first = [scrape(0.0, "a", [1.0, 1.0, 1.0, 500.0]), scrape(10.0, "a", steady(1))];
    let later =
        [scrape(20.0, "a", steady(2))[1..].to_vec(), scrape(30.0, "a", steady(3)), scrape(30.0, "a", steady(3))];
    assert_estimates(&pooled("window = '1h'", &[&first[..], &later].concat()), [300.0, 0.2, 0.8125, 1.0]);
}

#[test]
fn gains_fade_and_leave_the_window() {
    let scrapes = [scrape(0.0, "a", [0.0; 4]), scrape(60.0, "a", [8.0; 4]), scrape(120.0, "a", [8.0, 8.0, 12.0, 12.0])];
    assert_estimates(&pooled("half_life = '1m'", &scrapes), [8.0, 0.1, 0.9, 0.99]);
    assert_estimates(&pooled("window = '1m'", &scrapes), [4.0, 0.75, 0.95, 0.995]);
    let idle = pooled("window = '1m'", &[&scrapes[..2], &[scrape(120.0, "a", [8.0; 4])]].concat());
    assert_eq!((idle.estimate("count"), idle.estimate("p50")), (Some(0.0), None));
}

#[test]
fn bears_with_other_bounds_changed_bounds_and_a_wild_stamp() {
    let coarse = vec![(at(0.0), "b", "1.0", 100.0), (at(0.0), "b", "+Inf", 100.0)];
    assert_estimates(&pooled("", &[coarse, scrape(0.0, "a", [10.0, 50.0, 100.0, 100.0])]), [200.0, 0.5, 0.9, 0.99]);

    let nth = |nth: u32| scrape(if nth == 5 { 1e9 } else { 10.0 * f64::from(nth) }, "a", steady(nth));
    let scrapes: Vec<_> = (0..80).map(|index| nth(index)[usize::from(index >= 40)..].to_vec()).collect();
    assert_estimates(&pooled("window = '1m'", &scrapes), [600.0, 0.3125, 0.8125, 1.0]);
}

#[test]
fn scrapes_without_a_time_are_told_apart_by_their_buckets_recurring() {
    let mut quantiles = untimed(OF_BUCKETS);
    for (_, instance, bound, count) in (1..=3).flat_map(|nth| scrape(0.0, "a", steady(nth))) {
        send(&mut quantiles, (Time::NONE, instance, bound, count)).unwrap();
    }
    assert_estimates(&quantiles, [300.0, 0.2, 0.8125, 1.0]);
}

#[test]
fn rejects_buckets_that_it_cannot_count() {
    let mut quantiles = pooled("", &[scrape(10.0, "a", steady(1)), scrape(20.0, "a", steady(2))]);
    let before = quantiles.state().clone();
    for (seconds, bound, count, clue) in [
        (30.0, "fast", 1.0, "not a bucket's bound"),
        (30.0, "", 1.0, "use `where`"),
        (30.0, "1", -1.0, "not a bucket's count"),
        (20.0, "1", 5.0, "`series`"),
        (0.0, "1", 5.0, "`sort = true`"),
    ] {
        let Reject(reason) = send(&mut quantiles, (at(seconds), "a", bound, count)).unwrap_err();
        assert!(reason.contains(clue) && *quantiles.state() == before, "{reason}");
    }
}

#[test]
fn refuses_settings_that_make_no_sense() {
    for (settings, fault) in [
        ("quantiles = [99]", "quantiles"),
        ("quantiles = [0.5, 0.5]", "quantiles"),
        ("relative_error = 0", "relative_error"),
        ("window = 5\nhalf_life = 5", "half_life"),
        ("series = 'instance'", "series"),
        ("bucket = 'le'", "bucket"),
        ("bucket = 'le'\nseries = []\nwindow = 100", "window"),
    ] {
        assert_eq!(faults::<Quantiles>(&format!("value = 'x'\n{settings}")), [fault]);
    }
}
