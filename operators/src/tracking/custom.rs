//! Any linear model, given as matrices.

use std::array::from_fn;

use deciban_core::operator::Reject;

use super::config::Matrix;
use super::model::{MAX_VALUES, Normal, Quantity, Residual, Score, foreign_state, overflow};
use super::ud::{Ud, add_scaled, dot};

/// The most states. A step takes time in proportion to the cube of their number.
pub const MAX_STATES: usize = 32;

type FullScore = Score<[Residual; MAX_VALUES]>;

/// A model whose shapes agree and whose covariances are sound.
pub struct Matrices {
    pub transition: Matrix,
    pub observation: Matrix,
    pub process: Matrix,
    pub measurement: Matrix,
    pub initial_state: Vec<f64>,
    pub initial_covariance: Matrix,
}

impl Matrices {
    /// The smallest filter that holds this model.
    pub fn into_filter(self) -> Box<dyn Custom> {
        match self.transition.len() {
            ..=2 => Box::new(Dense::<2>::new(self)),
            3 => Box::new(Dense::<3>::new(self)),
            4 => Box::new(Dense::<4>::new(self)),
            5..=6 => Box::new(Dense::<6>::new(self)),
            7..=9 => Box::new(Dense::<9>::new(self)),
            10..=16 => Box::new(Dense::<16>::new(self)),
            _ => Box::new(Dense::<MAX_STATES>::new(self)),
        }
    }
}

/// The methods of a [`Model`](super::model::Model) of any size, whose belief is a run of numbers.
pub trait Custom: Send + Sync {
    fn start(&self) -> Vec<f64>;
    fn step(&self, belief: &mut [f64], reading: &[f64], gate: f64) -> Result<FullScore, Reject>;
    fn restart(&self, track: &[f64], reading: &[f64]) -> Option<Vec<f64>>;
    fn read(&self, belief: &[f64], quantity: Quantity) -> Option<Normal>;
}

/// A belief, unpacked onto the stack.
#[derive(Clone, Copy)]
struct Gaussian<const N: usize> {
    mean: [f64; N],
    covariance: Ud<N>,
}

impl<const N: usize> Gaussian<N> {
    #[inline(always)]
    fn load(belief: &[f64]) -> Option<Self> {
        let [mean, d, u @ ..] = belief.as_chunks().0 else { return None };
        Some(Self { mean: *mean, covariance: Ud { u: u.try_into().ok()?, d: *d } })
    }

    #[inline(always)]
    fn rows(&self) -> impl Iterator<Item = &[f64; N]> {
        [&self.mean, &self.covariance.d].into_iter().chain(&self.covariance.u)
    }

    #[inline(always)]
    fn is_finite(&self) -> bool {
        let mut sums = [0.0; N];
        self.rows().for_each(|row| add_scaled(&mut sums, 1.0, row));
        sums.iter().sum::<f64>().is_finite()
    }

    #[inline(always)]
    fn store(&self, belief: &mut [f64]) {
        if let [mean, d, u @ ..] = belief.as_chunks_mut().0 {
            (*mean, *d) = (self.mean, self.covariance.d);
            u.iter_mut().zip(&self.covariance.u).for_each(|(stored, row)| *stored = *row);
        }
    }

    fn to_belief(self) -> Vec<f64> {
        self.rows().flatten().copied().collect()
    }

    #[inline(always)]
    fn along(&self, row: &[f64; N]) -> Normal {
        Normal { mean: dot(row, &self.mean), variance: self.covariance.variance_along(row) }
    }
}

/// A filter of up to `N` states.
struct Dense<const N: usize> {
    transition: [[f64; N]; N],
    observation: Vec<[f64; N]>,
    process: Ud<N>,
    measurement: Matrix,
    /// The factors of `measurement`, for readings that lack no value.
    complete: Ud<MAX_VALUES>,
    is_correlated: bool,
    initial: Gaussian<N>,
}

fn padded<const N: usize>(row: &[f64]) -> [f64; N] {
    from_fn(|i| row.get(i).copied().unwrap_or(0.0))
}

impl<const N: usize> Dense<N> {
    fn new(model: Matrices) -> Self {
        let (complete, _) = Ud::factor(&model.measurement, |_| true);
        let factor = |matrix: &Matrix| Ud::factor(matrix, |_| true).0;
        Self {
            transition: from_fn(|i| padded(model.transition.get(i).map_or(&[], Vec::as_slice))),
            observation: model.observation.iter().map(|row| padded(row)).collect(),
            process: factor(&model.process),
            complete,
            is_correlated: complete.u != Ud::diagonal(complete.d).u,
            initial: Gaussian { mean: padded(&model.initial_state), covariance: factor(&model.initial_covariance) },
            measurement: model.measurement,
        }
    }

    /// The index, the row of the observation matrix and the value, for each value that is present.
    #[inline(always)]
    fn present<'a>(&'a self, reading: &'a [f64]) -> impl DoubleEndedIterator<Item = (usize, &'a [f64; N], f64)> {
        let values = self.observation.iter().zip(reading).enumerate().take(MAX_VALUES);
        values.filter(|(_, (_, value))| !value.is_nan()).map(|(index, (row, value))| (index, row, *value))
    }

    /// Scores `reading` against `prior`, and gives what is known after it.
    #[inline(always)]
    fn correct(&self, prior: &Gaussian<N>, reading: &[f64], score: &mut FullScore) -> Gaussian<N> {
        let partial;
        let noise = if self.is_correlated && reading.iter().any(|value| value.is_nan()) {
            partial = Ud::factor(&self.measurement, |index| reading.get(index).is_some_and(|value| !value.is_nan())).0;
            &partial
        } else {
            &self.complete
        };
        let mut posterior = *prior;
        let mut used = if self.is_correlated { Some([([0.0; N], 0.0); MAX_VALUES]) } else { None };
        for (index, row, value) in self.present(reading).rev() {
            // Taking out the noise shared with the values already used leaves an independent reading.
            let (mut own_row, mut own_value) = (*row, value);
            if let Some(used) = &mut used {
                for (share, (row, value)) in noise.u[index].iter().zip(&*used).take(reading.len()).skip(index + 1) {
                    add_scaled(&mut own_row, -share, row);
                    own_value -= share * value;
                }
                used[index] = (own_row, own_value);
            }
            let error = own_value - dot(&own_row, &posterior.mean);
            let (gain, variance) = posterior.covariance.observe(&own_row, noise.d[index]);
            add_scaled(&mut posterior.mean, error, &gain);
            // A model without noise can predict a value exactly.
            score.nis += if error == 0.0 { 0.0 } else { error * error / variance };

            let predicted = prior.along(row);
            score.residuals[index] = Residual {
                error: value - predicted.mean,
                precision: 1.0 / (predicted.variance + self.measurement[index][index]),
                conditional_precision: 1.0 / variance,
            };
        }
        posterior
    }
}

const UNSCORED: FullScore = Score { nis: 0.0, residuals: [Residual::NONE; MAX_VALUES] };

impl<const N: usize> Custom for Dense<N> {
    fn start(&self) -> Vec<f64> {
        self.initial.to_belief()
    }

    fn step(&self, belief: &mut [f64], reading: &[f64], gate: f64) -> Result<FullScore, Reject> {
        let mut prior = Gaussian::<N>::load(belief).ok_or_else(foreign_state)?;
        prior.mean = from_fn(|i| dot(&self.transition[i], &prior.mean));
        prior.covariance.predict(&self.transition, &self.process);
        let mut score = UNSCORED;
        let posterior = self.correct(&prior, reading, &mut score);
        let next = if score.nis > gate { &prior } else { &posterior };
        if !next.is_finite() || score.nis.is_nan() {
            return Err(overflow());
        }
        next.store(belief);
        Ok(score)
    }

    /// The initial state may be far behind by now. So this starts from where the track is, with the
    /// initial variances widened until `reading` is no surprise.
    fn restart(&self, track: &[f64], reading: &[f64]) -> Option<Vec<f64>> {
        let track = Gaussian::<N>::load(track)?;
        let variances = from_fn(|i| match self.initial.covariance.variance_of(i) + self.process.variance_of(i) {
            0.0 => track.covariance.variance_of(i),
            stated => stated,
        });
        let mut prior = Gaussian { mean: track.mean, covariance: Ud::diagonal(variances) };
        let surprises = self.present(reading).map(|(_, row, value)| {
            let Normal { mean, variance } = prior.along(row);
            (value - mean) * (value - mean) / variance
        });
        let widening = surprises.filter(|surprise| surprise.is_finite()).fold(1.0, f64::max);
        prior.covariance.d = variances.map(|variance| variance * widening);
        Some(self.correct(&prior, reading, &mut { UNSCORED })).filter(Gaussian::is_finite).map(Gaussian::to_belief)
    }

    fn read(&self, belief: &[f64], quantity: Quantity) -> Option<Normal> {
        let belief = Gaussian::<N>::load(belief)?;
        match quantity {
            Quantity::Value(index) => Some(belief.along(self.observation.get(index)?)),
            Quantity::State(index) => {
                Some(Normal { mean: *belief.mean.get(index)?, variance: belief.covariance.variance_of(index) })
            }
            Quantity::Velocity(_) => None,
        }
    }
}
