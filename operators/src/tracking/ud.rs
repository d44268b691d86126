//! Covariances held as U D Uᵀ, which rounding cannot make indefinite.
//!
//! Sizes are fixed, so that loops unroll and nothing is allocated. A smaller problem is padded with
//! zeros, which changes no result.

use std::array::from_fn;

/// A pivot below this share of its variance is rounding error, and counts as zero.
const NEGLIGIBLE: f64 = 1e-14;

/// How far from semi-definite a matrix may be, as a share of its variances.
const TOLERANCE: f64 = 1e-7;

/// A matrix, as its rows.
pub type Square<const N: usize> = [[f64; N]; N];

#[inline(always)]
pub fn dot<const N: usize>(a: &[f64; N], b: &[f64; N]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Adds `scale` times `other` to `target`.
#[inline(always)]
pub fn add_scaled<const N: usize>(target: &mut [f64; N], scale: f64, other: &[f64; N]) {
    target.iter_mut().zip(other).for_each(|(target, other)| *target += scale * other);
}

/// The row that picks the number at `index`.
pub fn unit<const N: usize>(index: usize) -> [f64; N] {
    from_fn(|i| f64::from(i == index))
}

pub fn identity<const N: usize>() -> Square<N> {
    from_fn(unit)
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
    pub u: Square<N>,
    /// A diagonal, never negative.
    pub d: [f64; N],
}

impl<const N: usize> Ud<N> {
    /// The covariance of independent components.
    pub fn diagonal(d: [f64; N]) -> Self {
        Self { u: identity(), d }
    }

    /// The covariance of `direction` times one number, which has this variance.
    pub fn along_one(direction: &[f64; N], variance: f64) -> Self {
        let mut ud = Self::diagonal([0.0; N]);
        if let Some(last) = direction.iter().rposition(|part| variance * part * part >= f64::MIN_POSITIVE) {
            ud.d[last] = variance * direction[last] * direction[last];
            (0..last).for_each(|i| ud.u[i][last] = direction[i] / direction[last]);
        }
        ud
    }

    /// Factors a symmetric matrix of `size` rows, from the entries of its upper triangle, and says whether
    /// it is positive semi-definite.
    pub fn factor(size: usize, entry: &dyn Fn(usize, usize) -> f64) -> (Self, bool) {
        let (mut ud, mut is_covariance, size) = (Self::diagonal([0.0; N]), true, size.min(N));
        let left = |ud: &Self, i: usize, j: usize| {
            entry(i, j) - (j + 1..size).map(|k| ud.u[i][k] * ud.d[k] * ud.u[j][k]).sum::<f64>()
        };
        for j in (0..size).rev() {
            let (pivot, variance) = (left(&ud, j, j), entry(j, j));
            is_covariance &= pivot >= -TOLERANCE * variance.abs();
            ud.d[j] = if pivot > NEGLIGIBLE * variance.abs() { pivot } else { 0.0 };
            let scale = inverse(ud.d[j]);
            for i in 0..j {
                let covariance = left(&ud, i, j);
                ud.u[i][j] = covariance * scale;
                is_covariance &= ud.d[j] > 0.0 || covariance.abs() <= TOLERANCE * (entry(i, i) * variance).sqrt();
            }
        }
        (ud, is_covariance)
    }

    /// Makes `count` items with this covariance independent, with the variances `d`. `add(i, share, j)`
    /// must add that share of item j to item i.
    #[inline(always)]
    pub fn decorrelate(&self, count: usize, mut add: impl FnMut(usize, f64, usize)) {
        for (i, row) in self.u.iter().enumerate().take(count).rev() {
            row.iter().enumerate().take(count).skip(i + 1).for_each(|(j, share)| add(i, -share, j));
        }
    }

    /// Whether no part of it differs from `other` by more than `tolerance`, on the scale of its spreads.
    pub fn is_near(&self, other: &Self, tolerance: f64) -> bool {
        let is_small =
            |change: f64, j: usize, i: usize| change * change * self.d[j] <= tolerance * tolerance * self.d[i];
        (0..N).all(|j| (self.d[j] - other.d[j]).abs() <= tolerance * self.d[j])
            && (0..N).all(|j| (0..j).all(|i| is_small(self.u[i][j] - other.u[i][j], j, i)))
    }

    /// The product of `row` and U.
    #[inline(always)]
    fn project(&self, row: &[f64; N]) -> [f64; N] {
        let mut product = [-0.0; N];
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
        self.variance_along(&unit(index))
    }

    /// Becomes F P Fᵀ + Q, by Thornton's weighted Gram-Schmidt on the rows of [F U | U of Q].
    #[inline(never)]
    pub fn predict(&mut self, transition: &Square<N>, noise: &Self) {
        let (mut moved, mut added, weights) = ([[0.0; N]; N], noise.u, self.d);
        for (moved, row) in moved.iter_mut().zip(transition) {
            *moved = self.project(row);
        }
        for j in (0..N).rev() {
            let pivot = (moved[j], added[j]);
            let weighted = (times(&pivot.0, &weights), times(&pivot.1, &noise.d));
            let product = |moved: &[f64; N], added: &[f64; N]| -> f64 {
                (0..N).map(|k| weighted.0[k] * moved[k] + weighted.1[k] * added[k]).sum()
            };
            self.d[j] = product(&pivot.0, &pivot.1);
            let scale = inverse(self.d[j]);
            for i in 0..j {
                let share = product(&moved[i], &added[i]) * scale;
                self.u[i][j] = share;
                add_scaled(&mut moved[i], -share, &pivot.0);
                add_scaled(&mut added[i], -share, &pivot.1);
            }
        }
    }

    /// Bierman's update for one reading along `row` with variance `noise`. Gives the gain, and one over
    /// the variance of the reading's error.
    #[inline(never)]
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
        (gain.map(|gain| gain * precision), if variance < f64::MIN_POSITIVE { f64::INFINITY } else { precision })
    }
}
