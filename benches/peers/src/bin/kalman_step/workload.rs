//! The models, and readings of them. The state is x, its velocity, y and its velocity.

use std::array::from_fn;

use serde_json::{Value, json};

/// The tracks take readings in turn, as the keys of a stream do.
pub const TRACKS: usize = 100;

pub const OBSERVATION: [[f64; 4]; 2] = [[1.0, 0.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]];
pub const MEASUREMENT_VARIANCE: f64 = 4.0;

/// A track starts at 0 with these variances. For a position, `velocity` assumes nothing, which comes to the same.
pub const INITIAL_VARIANCES: [f64; 4] = [1e8, 25.0, 1e8, 25.0];

/// The chi-square quantile for two values and a tail of 0.001.
pub const OUTLIER_NIS: f64 = 13.815_510_557_964_274;

const PROCESS_VARIANCE: f64 = 0.25;

type Matrix = [[f64; 4]; 4];

/// Neither has a zero or falls into blocks, so that there is no pattern to exploit.
const TRANSITION: Matrix =
    [[0.98, 0.9, 0.01, 0.05], [-0.01, 0.85, 0.002, 0.1], [-0.01, -0.05, 0.98, 0.9], [-0.002, -0.1, -0.01, 0.85]];
const PROCESS: Matrix =
    [[0.1, 0.12, 0.01, 0.02], [0.12, 0.25, 0.02, 0.03], [0.01, 0.02, 0.1, 0.12], [0.02, 0.03, 0.12, 0.25]];

#[derive(Clone, Copy, PartialEq)]
pub enum Workload {
    /// Two axes at a wandering velocity, read at uneven times.
    Velocity,
    /// Fixed, dense matrices.
    Custom,
    /// The same with a tenth of the readings missing, so that the covariance never settles.
    CustomGaps,
}

pub struct Reading {
    pub nanoseconds: i64,
    /// Both are NaN if it is missing.
    pub values: [f64; 2],
}

pub fn diagonal<const N: usize>(numbers: [f64; N]) -> [[f64; N]; N] {
    from_fn(|i| from_fn(|j| if i == j { numbers[i] } else { 0.0 }))
}

impl Workload {
    pub fn named(name: &str) -> Option<Self> {
        let all = [("velocity", Self::Velocity), ("custom", Self::Custom), ("custom-gaps", Self::CustomGaps)];
        all.into_iter().find(|(known, _)| *known == name).map(|(_, workload)| workload)
    }

    /// F and Q for a step of `gap` seconds.
    #[inline]
    pub fn matrices(self, gap: f64) -> (Matrix, Matrix) {
        if self != Self::Velocity {
            return (TRANSITION, PROCESS);
        }
        let both_axes = |a, b, c, d| [[a, b, 0.0, 0.0], [c, d, 0.0, 0.0], [0.0, 0.0, a, b], [0.0, 0.0, c, d]];
        let added = PROCESS_VARIANCE * gap;
        let shared = added * gap / 2.0;
        (both_axes(1.0, gap, 0.0, 1.0), both_axes(added * gap * gap / 3.0, shared, shared, added))
    }

    /// The model, as settings of `kalman`.
    pub fn settings(self) -> Value {
        if self == Self::Velocity {
            return json!({
                "model": "velocity", "value": ["x", "y"], "measurement_sd": MEASUREMENT_VARIANCE.sqrt(),
                "process_sd": PROCESS_VARIANCE.sqrt(), "process_per": "1s",
                "initial_velocity_sd": INITIAL_VARIANCES[1].sqrt(),
            });
        }
        json!({
            "model": "custom", "value": ["x", "y"], "transition": TRANSITION, "observation": OBSERVATION,
            "process_covariance": PROCESS, "measurement_covariance": diagonal([MEASUREMENT_VARIANCE; 2]),
            "initial_state": vec![0; 4], "initial_covariance": diagonal(INITIAL_VARIANCES),
        })
    }

    /// Slow curves with noise, and an outlier in about a thousand.
    pub fn readings(self, count: usize) -> Vec<Reading> {
        let (mut seed, mut nanoseconds) = (1_u64, 0);
        let mut uniform = move || {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (seed >> 11) as f64 / (1_u64 << 53) as f64
        };
        let reading = |index: usize| {
            nanoseconds += if index < TRACKS { 0 } else { (uniform() * 2e9) as i64 / TRACKS as i64 };
            let (sin, cos) = (nanoseconds as f64 * 2e-11 * (1.0 + (index % TRACKS) as f64 / TRACKS as f64)).sin_cos();
            let jolt = if uniform() < 0.001 { 14.0 } else { 0.0 };
            let is_missing = self == Self::CustomGaps && uniform() < 0.1;
            let mut read = |truth: f64| if is_missing { f64::NAN } else { truth + 6.0 * (uniform() - 0.5) };
            Reading { nanoseconds, values: [read(10.0 * sin + jolt), read(10.0 * (1.0 - cos))] }
        };
        (0..count).map(reading).collect()
    }
}
