//! Tracks drawn from each model's differential equation, by way of a matrix exponential and none of the filter's
//! formulas. Van Loan, "Computing integrals involving the matrix exponential" (1978).

use std::f64::consts::TAU;

use nalgebra::{DMatrix, DVector};

use super::*;

/// The seconds between readings, each as likely.
pub const GAPS: [f64; 5] = [0.0, 0.25, 1.0, 1.0, 3.0];

/// The settings of each built-in model.
pub fn models() -> [Value; 6] {
    let stationary = json!({ "mean": 20, "stationary_sd": 3, "time_constant": "12s" });
    let wandering = |sd: f64| json!({ "process_sd": sd, "process_per": "4s" });
    [
        ("level", wandering(0.8)),
        ("velocity", wandering(0.3)),
        ("acceleration", wandering(0.1)),
        ("mean_reverting", stationary.clone()),
        ("matern", stationary),
        ("seasonal", with(&wandering(0.3), json!({ "period": "24s", "harmonics": 2, "seasonal_sd": 0.3 }))),
    ]
    .map(|(model, own)| with(&json!({ "model": model, "value": "x", "measurement_sd": 0.5 }), own))
}

/// dx = `drift` x dt + noise, which adds `diffusion` to each state's variance in a second.
struct Equation {
    drift: DMatrix<f64>,
    diffusion: Vec<f64>,
    /// The states that add up to the value.
    seen: Vec<usize>,
}

fn equation(settings: &Value) -> Equation {
    let get = |name: &str| number(&settings[name]).unwrap();
    let rate = |name: &str| get(name).powi(2) / get("process_per");
    let chain = |states: usize| Equation {
        drift: DMatrix::from_fn(states, states, |row, column| f64::from(column == row + 1)),
        diffusion: (1..=states).map(|state| if state == states { rate("process_sd") } else { 0.0 }).collect(),
        seen: vec![0],
    };
    match settings["model"].as_str().unwrap() {
        "level" => chain(1),
        "velocity" => chain(2),
        "acceleration" => chain(3),
        "mean_reverting" => {
            let (pull, variance) = (1.0 / get("time_constant"), get("stationary_sd").powi(2));
            Equation {
                drift: DMatrix::from_element(1, 1, -pull),
                diffusion: vec![2.0 * pull * variance],
                seen: vec![0],
            }
        }
        "matern" => {
            let (pull, variance) = (3_f64.sqrt() / get("time_constant"), get("stationary_sd").powi(2));
            let drift = DMatrix::from_row_slice(2, 2, &[0.0, 1.0, -pull * pull, -2.0 * pull]);
            Equation { drift, diffusion: vec![0.0, 4.0 * pull.powi(3) * variance], seen: vec![0] }
        }
        _ => {
            let harmonics = get("harmonics") as usize;
            let mut drift = DMatrix::zeros(2 * harmonics + 1, 2 * harmonics + 1);
            for harmonic in 1..=harmonics {
                let speed = TAU * harmonic as f64 / get("period");
                (drift[(2 * harmonic - 1, 2 * harmonic)], drift[(2 * harmonic, 2 * harmonic - 1)]) = (speed, -speed);
            }
            let diffusion = [vec![rate("process_sd")], vec![rate("seasonal_sd") / harmonics as f64; 2 * harmonics]];
            Equation {
                drift,
                diffusion: diffusion.concat(),
                seen: [0].into_iter().chain((1..2 * harmonics).step_by(2)).collect(),
            }
        }
    }
}

/// One axis of a track.
pub struct Truth {
    /// For each of [`GAPS`], each state's weights: of the old states, then of standard normal draws.
    steps: Vec<Vec<Vec<f64>>>,
    seen: Vec<usize>,
    mean: f64,
    pub state: Vec<f64>,
}

impl Truth {
    pub fn new(settings: &Value) -> Self {
        let Equation { drift, diffusion, seen } = equation(settings);
        let size = diffusion.len();
        let mut joint = DMatrix::zeros(2 * size, 2 * size);
        joint.view_mut((0, 0), (size, size)).copy_from(&-&drift);
        joint.view_mut((0, size), (size, size)).set_diagonal(&DVector::from_vec(diffusion));
        joint.view_mut((size, size), (size, size)).copy_from(&drift.transpose());
        let step = |gap: f64| {
            let whole = (&joint * gap).exp();
            let transition = whole.view((size, size), (size, size)).transpose();
            let noise = (&transition * whole.view((0, size), (size, size))).cholesky();
            let root = noise.map_or_else(|| DMatrix::zeros(size, size), |it| it.l());
            (0..size).map(|row| transition.row(row).iter().chain(root.row(row).iter()).copied().collect()).collect()
        };
        let mean = settings["mean"].as_f64().unwrap_or(0.0);
        Self { steps: GAPS.map(step).into(), seen, mean, state: vec![0.0; size] }
    }

    /// Starts a new track, which has run for long enough to have forgotten that.
    pub fn restart(&mut self, random: &mut StdRng) {
        self.state.fill(0.0);
        (0..20).for_each(|_| _ = self.step(GAPS.len() - 1, random));
    }

    /// Moves on by one of [`GAPS`], and gives the true value.
    pub fn step(&mut self, gap: usize, random: &mut StdRng) -> f64 {
        let mut terms = self.state.clone();
        terms.extend(self.state.iter().map(|_| normal(random)));
        for (state, weights) in self.state.iter_mut().zip(&self.steps[gap]) {
            *state = weights.iter().zip(&terms).map(|(weight, term)| weight * term).sum();
        }
        self.mean + self.seen.iter().map(|&index| self.state[index]).sum::<f64>()
    }
}

/// A track of `length` readings, which `read` makes from the true value and state of each of `axes`.
pub fn track(
    axes: &mut [Truth],
    length: usize,
    random: &mut StdRng,
    mut read: impl FnMut(&[f64], &[Truth], &mut StdRng) -> Vec<f64>,
) -> Series {
    let (mut series, mut seconds) = (Series::default(), 0.0);
    axes.iter_mut().for_each(|axis| axis.restart(random));
    for _ in 0..length {
        let gap = random.random_range(0..GAPS.len());
        seconds += GAPS[gap];
        let values: Vec<f64> = axes.iter_mut().map(|axis| axis.step(gap, random)).collect();
        series.times.push(at(seconds));
        series.numbers.extend(read(&values, axes, random));
    }
    series
}

/// Noisy readings of one value that follows `settings`.
pub fn readings(settings: &Value, length: usize, random: &mut StdRng) -> Series {
    let noise = settings["measurement_sd"].as_f64().unwrap();
    track(&mut [Truth::new(settings)], length, random, |values, _, random| vec![values[0] + noise * normal(random)])
}

pub const METRES_IN_A_DEGREE: f64 = 6_371_008.8 * TAU / 360.0;

/// The latitude and longitude a little way north and east of a place, in metres.
pub fn moved([latitude, longitude]: [f64; 2], north: f64, east: f64) -> [f64; 2] {
    let longitude = longitude + east / METRES_IN_A_DEGREE / latitude.to_radians().cos();
    [latitude + north / METRES_IN_A_DEGREE, (longitude + 180.0).rem_euclid(360.0) - 180.0]
}

/// How far north and east of `from` a nearby place is, in metres.
pub fn offset(from: [f64; 2], to: [f64; 2]) -> [f64; 2] {
    let east = ((to[1] - from[1] + 180.0).rem_euclid(360.0) - 180.0) * from[0].to_radians().cos();
    [to[0] - from[0], east].map(|degrees| degrees * METRES_IN_A_DEGREE)
}
