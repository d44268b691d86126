//! Range, bearing and range rate, made linear around a belief.

use std::array::from_fn;
use std::f64::consts::TAU;

use super::config::Measure;
use super::gaussian::{Gaussian, Observation, Observations, SharedNoise};
use super::layout::{Channel, Layout, Sensor};
use super::ud::{Ud, add_scaled, dot, unit};

/// One sensor's view of a state that has `stride` numbers for each axis.
pub struct Radar<'a> {
    pub layout: &'a Layout,
    pub sensor: &'a Sensor,
    pub stride: usize,
}

impl Radar<'_> {
    /// The place of each axis's position in `state`, and its distance from the sensor along that axis.
    fn offsets<'s>(&'s self, state: &'s [f64]) -> impl Iterator<Item = (usize, f64)> {
        (0..).step_by(self.stride).zip(&self.sensor.at).map(|(index, at)| (index, state[index] - at))
    }

    fn range(&self, state: &[f64]) -> f64 {
        self.offsets(state).map(|(_, offset)| offset * offset).sum::<f64>().sqrt()
    }

    /// What `channel` would read in `state`. Its slope there goes into `row`, which holds zeros.
    fn measure(&self, channel: &Channel, state: &[f64], row: &mut [f64]) -> f64 {
        let range = self.range(state);
        match channel.measure {
            Measure::Range => {
                self.offsets(state).for_each(|(index, offset)| row[index] = offset / range);
                range
            }
            Measure::Bearing => {
                let (x, y) = (state[0] - self.sensor.at[0], state[self.stride] - self.sensor.at[1]);
                let scale = channel.turn.unwrap_or(TAU) / TAU;
                (row[0], row[self.stride]) = (-scale * y / (x * x + y * y), scale * x / (x * x + y * y));
                scale * libm::atan2(y, x)
            }
            Measure::RangeRate => {
                let rate = self.offsets(state).map(|(index, offset)| offset * state[index + 1]).sum::<f64>() / range;
                for (index, offset) in self.offsets(state) {
                    row[index] = (state[index + 1] - rate * offset / range) / range;
                    row[index + 1] = offset / range;
                }
                rate
            }
            linear => {
                let index = channel.axis * self.stride + linear.derivative();
                row[index] = 1.0;
                state[index]
            }
        }
    }

    /// The mean of `belief`, moved to where this reading's range and bearing put it.
    fn sighted<const N: usize>(&self, belief: &Gaussian<N>, reading: &[f64]) -> Option<[f64; N]> {
        let (range, bearing) = self.layout.range_and_bearing(self.sensor)?;
        let range = self.layout.value(reading, range).filter(|range| *range > 0.0)?;
        let turns = self.layout.value(reading, bearing)? / self.layout.channels[bearing].turn?;
        let (mut state, (sin, cos)) = (belief.mean, libm::sincos(TAU * turns));
        (state[0], state[self.stride]) = (self.sensor.at[0] + range * cos, self.sensor.at[1] + range * sin);
        Some(state)
    }

    /// The sensor's values as linear observations of `belief`, and the noise that they then share.
    pub fn observe<const N: usize>(
        &self,
        belief: &Gaussian<N>,
        reading: &[f64],
        is_unscented: bool,
    ) -> (Observations<N>, Option<SharedNoise>) {
        let variances = self.offsets(&belief.mean).map(|(index, _)| Some(belief.along(&unit(index))?.variance));
        let spread = variances.sum::<Option<f64>>().map(f64::sqrt);
        // A prediction that may as well lie behind the sensor is no guide to the slopes; the reading is.
        let is_vague = spread.is_none_or(|spread| spread >= self.range(&belief.mean));
        let sighted = if is_vague { self.sighted(belief, reading) } else { None };
        let around = sighted.unwrap_or(belief.mean);
        let departure: [f64; N] = from_fn(|i| belief.mean[i] - around[i]);

        let mut observations = Observations::new();
        for (index, channel, value) in self.layout.present(self.sensor.channels.clone(), reading) {
            let mut row = [0.0; N];
            let error = channel.difference(value, self.measure(channel, &around, &mut row)) - dot(&row, &departure);
            // At the sensor itself there is no slope.
            let has_slope = dot(&row, &row).is_finite() && (spread.is_some() || sighted.is_some());
            if has_slope || channel.measure.is_linear() {
                observations.push(Observation { index, row, error, noise: channel.variance(reading) });
            }
        }
        let is_unscented = is_unscented && sighted.is_none() && belief.unknown.is_empty();
        let shared = is_unscented.then(|| self.unscent(belief, &mut observations));
        (observations, shared)
    }

    /// Replaces slopes at the mean with the regression over sigma points, whose misfit joins the noise. That
    /// is the unscented filter with α = 1, β = 2 and κ = 0, in a form that subtracts no covariances.
    fn unscent<const N: usize>(&self, belief: &Gaussian<N>, observations: &mut [Observation<N>]) -> SharedNoise {
        let states = self.stride * self.sensor.at.len();
        let weight = 1.0 / states as f64;
        // The upper factor of the reversed state is the lower Cholesky factor of the state.
        let mut reversed = belief.covariance;
        reversed.predict(&from_fn(|i| unit(N - 1 - i)), &Ud::diagonal([0.0; N]));
        let lower = |i: usize, j: usize| reversed.u[N - 1 - i][N - 1 - j];

        let mut misfits = Vec::new();
        for observation in observations.iter_mut() {
            let channel = &self.layout.channels[observation.index];
            let measure = |state: &[f64; N]| self.measure(channel, state, &mut [0.0; N]);
            let (centre, mut bends) = (measure(&belief.mean), [0.0; N]);
            for j in (0..states).rev() {
                let reach = (reversed.d[N - 1 - j] / weight).sqrt();
                let [ahead, behind] = [reach, -reach].map(|reach| {
                    let mut point = belief.mean;
                    add_scaled(&mut point, reach, &from_fn(|i| lower(i, j)));
                    channel.difference(measure(&point), centre)
                });
                if reach > 0.0 && (ahead + behind).is_finite() {
                    let known: f64 = (j + 1..states).map(|i| observation.row[i] * lower(i, j)).sum();
                    observation.row[j] = (ahead - behind) / (2.0 * reach) - known;
                    bends[j] = (ahead + behind) / 2.0;
                }
            }
            let bias = weight * bends.iter().sum::<f64>();
            bends[..states].iter_mut().for_each(|bend| *bend -= bias);
            observation.error = channel.difference(observation.error, bias);
            misfits.push((bias, bends));
        }
        let misfit =
            |i: usize, j: usize| 2.0 * misfits[i].0 * misfits[j].0 + weight * dot(&misfits[i].1, &misfits[j].1);
        observations.iter_mut().enumerate().for_each(|(i, observation)| observation.noise += misfit(i, i));
        Ud::factor(observations.len(), &|i, j| if i == j { observations[i].noise } else { misfit(i, j) }).0
    }
}
