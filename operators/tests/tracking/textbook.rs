//! The textbook filter and smoother in dense matrices, from each model's differential equation.

use nalgebra::{DMatrix, DVector};
use rand::prelude::*;

use super::*;

pub type Estimate = (DVector<f64>, DMatrix<f64>);

/// dx = A x dt + noise of this density, read as `centre` + h x with a variance of 1.
pub struct Textbook {
    pub settings: Value,
    drift: DMatrix<f64>,
    density: DMatrix<f64>,
    row: DVector<f64>,
    centre: f64,
    prior: DMatrix<f64>,
}

/// Every built-in model, each with a prior.
pub fn every_model() -> Vec<Textbook> {
    let diagonal = |numbers: &[f64]| DMatrix::from_diagonal(&DVector::from_row_slice(numbers));
    let model = |settings, drift: &[f64], density: &[f64], row: &[f64], centre, prior: &[f64]| Textbook {
        settings,
        drift: DMatrix::from_row_slice(row.len(), row.len(), drift),
        density: diagonal(density),
        row: DVector::from_row_slice(row),
        centre,
        prior: diagonal(prior),
    };
    let started = |settings, variances: &[f64]| {
        let rows: Vec<Vec<f64>> = diagonal(variances).row_iter().map(|row| row.iter().copied().collect()).collect();
        with(settings, json!({ "initial_state": vec![0; variances.len()], "initial_covariance": rows }))
    };
    let (rate, turn, wave) = (3_f64.sqrt() / 5.0, std::f64::consts::TAU / 12.0, 0.05 * 0.05 / 2.0);
    let mut turning = [0.0; 25];
    [turning[7], turning[11], turning[19], turning[23]] = [turn, -turn, 2.0 * turn, -2.0 * turn];
    let (chain, seasons) = ([0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0], [9.0, 8.0, 8.0, 8.0, 8.0]);
    let unpatterned = with(seasonal(), json!({ "initial_seasonal_sd": null }));
    let (smooth, velocities) = ([0.0, 1.0, -rate * rate, -2.0 * rate], [4.0, 4.0 * rate * rate]);
    vec![
        model(started(level(), &[9.0]), &[0.0], &[0.01], &[1.0], 0.0, &[9.0]),
        model(started(velocity(), &[9.0, 4.0]), &[0.0, 1.0, 0.0, 0.0], &[0.0, 0.01], &[1.0, 0.0], 0.0, &[9.0, 4.0]),
        model(
            started(acceleration(), &[9.0, 4.0, 1.0]),
            &chain,
            &[0.0, 0.0, 0.01],
            &[1.0, 0.0, 0.0],
            0.0,
            &[9.0, 4.0, 1.0],
        ),
        model(reverting("mean_reverting"), &[-0.2], &[1.6], &[1.0], 3.0, &[4.0]),
        model(reverting("matern"), &smooth, &[0.0, 16.0 * rate.powi(3)], &[1.0, 0.0], 3.0, &velocities),
        model(
            started(unpatterned, &seasons),
            &turning,
            &[0.01, wave, wave, wave, wave],
            &[1.0, 1.0, 0.0, 1.0, 0.0],
            0.0,
            &seasons,
        ),
    ]
}

/// Readings at uneven and repeated times, of which some are missing.
pub fn uneven_readings(count: usize) -> Vec<(f64, f64)> {
    let (mut rng, mut seconds) = (StdRng::seed_from_u64(4), 0.0);
    let reading = |_| {
        seconds += [0.0, 0.125, 1.0, 2.5].choose(&mut rng).unwrap();
        (
            seconds,
            if rng.random_bool(0.2) { MISSING } else { 3.0 * libm::sin(seconds / 4.0) + rng.random_range(-1.0..1.0) },
        )
    };
    (0..count).map(reading).collect()
}

impl Textbook {
    /// F and Q, by Van Loan's exponential of a block matrix.
    fn step(&self, gap: f64) -> (DMatrix<f64>, DMatrix<f64>) {
        let n = self.row.len();
        let mut block = DMatrix::zeros(2 * n, 2 * n);
        block.view_mut((0, 0), (n, n)).copy_from(&-&self.drift);
        block.view_mut((0, n), (n, n)).copy_from(&self.density);
        block.view_mut((n, n), (n, n)).copy_from(&self.drift.transpose());
        let exponential = (block * gap).exp();
        let transition = exponential.view((n, n), (n, n)).transpose();
        let noise = &transition * exponential.view((0, n), (n, n));
        (transition, noise)
    }

    pub fn predict(&self, (mean, covariance): &Estimate, gap: f64) -> Estimate {
        let (f, q) = self.step(gap);
        (&f * mean, &f * covariance * f.transpose() + q)
    }

    pub fn filter(&self, readings: &[(f64, f64)]) -> Vec<Estimate> {
        let (mut estimate, mut last) = ((DVector::zeros(self.row.len()), self.prior.clone()), readings[0].0);
        let step = |&(seconds, value): &(f64, f64)| {
            estimate = self.predict(&estimate, seconds - std::mem::replace(&mut last, seconds));
            if !value.is_nan() {
                let ([predicted, sd], cross) = (self.value(&estimate), &estimate.1 * &self.row);
                estimate.0 += &cross * ((value - predicted) / (sd * sd + 1.0));
                estimate.1 -= &cross * cross.transpose() / (sd * sd + 1.0);
            }
            estimate.clone()
        };
        readings.iter().map(step).collect()
    }

    /// Rauch, Tung and Striebel's pass back over `filtered`.
    pub fn smooth(&self, readings: &[(f64, f64)], filtered: &[Estimate]) -> Vec<Estimate> {
        let mut all = filtered.to_vec();
        for k in (0..all.len() - 1).rev() {
            let gap = readings[k + 1].0 - readings[k].0;
            let (mean, covariance) = self.predict(&all[k], gap);
            let gain = &all[k].1 * self.step(gap).0.transpose() * covariance.clone().try_inverse().unwrap();
            all[k] = (
                &all[k].0 + &gain * (&all[k + 1].0 - mean),
                &all[k].1 + &gain * (&all[k + 1].1 - covariance) * gain.transpose(),
            );
        }
        all
    }

    /// The mean and the standard deviation of the true value.
    pub fn value(&self, (mean, covariance): &Estimate) -> [f64; 2] {
        [self.centre + self.row.dot(mean), self.row.dot(&(covariance * &self.row)).sqrt()]
    }

    /// Checks the value, and each state that has a name.
    #[track_caller]
    pub fn assert_matches(&self, estimate: &Estimate, get: impl Fn(&str) -> Option<f64>) {
        let [mean, sd] = self.value(estimate);
        assert_near(get("estimate"), mean, 1e-9);
        assert_near(get("sd"), sd, 1e-9);
        let names = if self.settings["model"] == "seasonal" {
            &[(0, "level")][..]
        } else {
            &[(1, "velocity"), (2, "acceleration")]
        };
        for &(index, name) in names.iter().filter(|(index, _)| *index < self.row.len()) {
            assert_near(get(name), estimate.0[index], 1e-9);
            assert_near(get(&format!("{name}_sd")), estimate.1[(index, index)].sqrt(), 1e-9);
        }
    }
}
