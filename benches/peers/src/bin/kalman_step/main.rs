//! Times one step of a Kalman filter with four states and two values, on readings already in memory.
//!
//! Usage: `kalman_step deciban|kfilter|adskalman velocity|custom|custom-gaps EVENTS`. It prints the number of
//! outliers and the sum of the last positions, which must not depend on the filter.

mod filters;
mod workload;

use std::time::Instant;

use anyhow::{Context, Result, bail};
use deciban_operators::tracking::{Kalman, VelocityKalman};
use filters::{Adskalman, Deciban, Filter, Kfilter};
use workload::{Reading, TRACKS, Workload};

/// The readings that are timed together. The figure is that of the median slice, so a pause does not count.
const SLICE: usize = 10 * TRACKS;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [filter, workload, events] = &arguments[..] else { bail!("expected FILTER WORKLOAD EVENTS") };
    let workload = Workload::named(workload).context("there is no such workload")?;
    let readings = workload.readings(events.parse::<usize>()?.max(SLICE));
    match (filter.as_str(), workload) {
        ("deciban", Workload::Velocity) => run::<Deciban<VelocityKalman<2>>>(workload, &readings),
        ("deciban", _) => run::<Deciban<Kalman>>(workload, &readings),
        ("kfilter", _) => run::<Kfilter>(workload, &readings),
        ("adskalman", _) => run::<Adskalman>(workload, &readings),
        _ => bail!("there is no such filter"),
    }
}

fn run<F: Filter>(workload: Workload, readings: &[Reading]) -> Result<()> {
    let mut tracks = (0..TRACKS).map(|_| F::new(workload)).collect::<Result<Vec<_>>>()?;
    let (mut outliers, mut seconds) = (0, Vec::new());
    for slice in readings.chunks_exact(SLICE) {
        let start = Instant::now();
        for round in slice.chunks_exact(TRACKS) {
            for (track, reading) in tracks.iter_mut().zip(round) {
                outliers += usize::from(track.step(reading)?);
            }
        }
        seconds.push(start.elapsed().as_secs_f64());
    }
    seconds.sort_by(f64::total_cmp);
    eprintln!("figure rate {}", SLICE as f64 / seconds[seconds.len() / 2]);
    println!("{outliers} {}", tracks.iter().map(F::position).sum::<f64>());
    Ok(())
}
