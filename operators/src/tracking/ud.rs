//! Covariances held as U D Uᵀ, which rounding cannot make indefinite.
//!
//! Sizes are fixed, so that loops unroll and nothing is allocated. A smaller problem is padded with
//! zeros, which changes no result.

use std::array::from_fn;

/// A pivot below this share of its variance is rounding error, and counts as zero.
const NEGLIGIBLE: f64 = 1e-14;

/// How far from semi-definite a matrix may be, as a share of its variances.
const TOLERANCE: f64 = 1e-7;

#[inline(always)]
pub fn dot<const N: usize>(a: &[f64; N], b: &[f64; N]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Adds `scale` times `other` to `target`.
#[inline(always)]
pub fn add_scaled<const N: usize>(target: &mut [f64; N], scale: f64, other: &[f64; N]) {
    *target = from_fn(|i| target[i] + scale * other[i]);
}

#[inline(always)]
fn times<const N: usize>(a: &[f64; N], b: &[f64; N]) -> [f64; N] {
    from_fn(|i| a[i] * b[i])
}

/// One over a variance, or 0 if it has vanished: nothing can be learnt along that direction.
#[inline(always)]
fn inverse(variance: f64) -> f64 {
    if variance < f64::MIN_POSITIVE { 0.0 } else { 1.0 / variance }
}

/// A covariance, as its factors.
#[derive(Clone, Copy)]
pub struct Ud<const N: usize> {
    /// The rows of a unit upper triangle.
    pub u: [[f64; N]; N],
    /// A diagonal, never negative.
    pub d: [f64; N],
}

impl<const N: usize> Ud<N> {
    /// The covariance of independent components.
    pub fn diagonal(d: [f64; N]) -> Self {
        Self { u: from_fn(|i| from_fn(|j| f64::from(i == j))), d }
    }

    /// Factors the rows and columns of a symmetric `matrix` that `keep` picks, and says whether they
    /// are positive semi-definite.
    pub fn factor(matrix: &[Vec<f64>], keep: impl Fn(usize) -> bool) -> (Self, bool) {
        let (mut ud, mut is_covariance) = (Self::diagonal([0.0; N]), true);
        let size = matrix.len().min(N);
        let left = |ud: &Self, i: usize, j: usize| {
            matrix[i][j] - (j + 1..size).map(|k| ud.u[i][k] * ud.d[k] * ud.u[j][k]).sum::<f64>()
        };
        for j in (0..size).rev().filter(|j| keep(*j)) {
            let pivot = left(&ud, j, j);
            is_covariance &= pivot >= -TOLERANCE * matrix[j][j].abs();
            ud.d[j] = if pivot > NEGLIGIBLE * matrix[j][j].abs() { pivot } else { 0.0 };
            for i in (0..j).filter(|i| keep(*i)) {
                let covariance = left(&ud, i, j);
                ud.u[i][j] = covariance * inverse(ud.d[j]);
                is_covariance &= ud.d[j] > 0.0 || covariance.abs() <= TOLERANCE * (matrix[i][i] * matrix[j][j]).sqrt();
            }
        }
        (ud, is_covariance)
    }

    /// The product of `row` and U.
    #[inline(always)]
    fn project(&self, row: &[f64; N]) -> [f64; N] {
        let mut product = [0.0; N];
        for (weight, u) in row.iter().zip(&self.u) {
            add_scaled(&mut product, *weight, u);
        }
        product
    }

    /// The variance of the sum of the components, weighted by `row`.
    #[inline(always)]
    pub fn variance_along(&self, row: &[f64; N]) -> f64 {
        let projected = self.project(row);
        dot(&times(&projected, &self.d), &projected)
    }

    /// The variance of one component.
    pub fn variance_of(&self, index: usize) -> f64 {
        self.variance_along(&from_fn(|i| f64::from(i == index)))
    }

    /// Becomes F P Fᵀ + Q, by Thornton's weighted Gram-Schmidt on the rows of [F U | U of Q].
    #[inline(always)]
    pub fn predict(&mut self, transition: &[[f64; N]; N], noise: &Self) {
        let (mut moved, mut added, weights) = ([[0.0; N]; N], noise.u, self.d);
        for (moved, row) in moved.iter_mut().zip(transition) {
            *moved = self.project(row);
        }
        for j in (0..N).rev() {
            let pivot = (moved[j], added[j]);
            let weighted = (times(&pivot.0, &weights), times(&pivot.1, &noise.d));
            self.d[j] = dot(&weighted.0, &pivot.0) + dot(&weighted.1, &pivot.1);
            let scale = inverse(self.d[j]);
            for i in 0..j {
                let share = (dot(&weighted.0, &moved[i]) + dot(&weighted.1, &added[i])) * scale;
                self.u[i][j] = share;
                add_scaled(&mut moved[i], -share, &pivot.0);
                add_scaled(&mut added[i], -share, &pivot.1);
            }
        }
    }

    /// Bierman's update for one reading along `row` with variance `noise`. Gives the gain, and the
    /// variance of the reading's error.
    #[inline(always)]
    pub fn observe(&mut self, row: &[f64; N], noise: f64) -> ([f64; N], f64) {
        let projected = self.project(row);
        let mut gain = times(&projected, &self.d);
        let (mut variance, mut precision) = (noise, inverse(noise));
        for j in 0..N {
            let (before, pull, weight) = (variance, -projected[j] * precision, gain[j]);
            variance += projected[j] * weight;
            precision = inverse(variance);
            if precision > 0.0 {
                self.d[j] *= before * precision;
            }
            for (u, gain) in self.u.iter_mut().zip(&mut gain).take(j) {
                (u[j], *gain) = (u[j] + pull * *gain, *gain + u[j] * weight);
            }
        }
        (gain.map(|gain| gain * precision), variance)
    }
}
