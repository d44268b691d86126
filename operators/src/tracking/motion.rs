//! How one axis of a built-in model moves. Each is exact in continuous time, so two short steps equal
//! one long one.
//!
//! Särkkä and Solin, *Applied Stochastic Differential Equations* (2019), chapters 6 and 12.

use std::f64::consts::TAU;

use deciban_core::problem::Problems;

use super::check::{self, Extent};
use super::config::{Config, Coordinates, Each, ModelName, length};
use super::layout::{Channel, Layout};
use super::model::{MAX_STATES, Normal};

const DEFAULT_HARMONICS: usize = 3;

/// The default variance of a new key's pattern, over that of a reading.
const VAGUE: f64 = 1e8;

const FACTORIAL: [f64; 3] = [1.0, 1.0, 2.0];

/// The law of one axis. Each `process` is the variance added in a second, or in an event if there is no time.
#[derive(Clone, Copy)]
pub enum Motion {
    /// A position and its derivatives, of which the last takes a random walk. `initial` has the variance of
    /// each at the start, where anything is assumed.
    Drift { states: usize, process: f64, initial: [Option<f64>; 3] },
    /// An Ornstein-Uhlenbeck process.
    Reverting { stationary: Normal, rate: f64 },
    /// A Matérn 3/2 process and its velocity.
    Matern { stationary: Normal, rate: f64 },
    /// A level, then two states that turn about one another for each harmonic.
    Seasonal { period: f64, harmonics: usize, process: f64, wave_process: f64, wave_initial: f64 },
}

/// Takes the entry of a matrix at a row and a column. The entries that it is not given are 0.
type Entries<'a> = &'a mut dyn FnMut(usize, usize, f64);

impl Motion {
    /// The law of each axis, unless the model is `custom`, or a setting is absent or misshapen.
    pub fn of_axes(config: &Config, layout: &Layout, problems: &mut Problems) -> Option<Vec<Self>> {
        let axes = Extent(layout.axes.len(), if config.value.is_some() { "value" } else { "axis" });
        let mut variances = |setting, given: &Option<Each<f64>>, may_be_zero| {
            let is_directed = config.coordinates == Coordinates::Geographic && matches!(given, Some(Each::List(_)));
            problems.require(!is_directed, setting, "must be one number, as `coordinates` is \"geographic\"");
            let square =
                |path: &str, sd: &f64, problems: &mut Problems| check::variance(path, *sd, may_be_zero, problems);
            check::each(setting, given.as_ref()?, axes, problems, square)
        };
        let process = variances("process_sd", &config.process_sd, true);
        let velocity = variances("initial_velocity_sd", &config.initial_velocity_sd, true);
        let acceleration = variances("initial_acceleration_sd", &config.initial_acceleration_sd, true);
        let stationary = variances("stationary_sd", &config.stationary_sd, false);
        let pattern = variances("seasonal_sd", &config.seasonal_sd, true);
        let initial_pattern = variances("initial_seasonal_sd", &config.initial_seasonal_sd, true);
        let moderate = |path: &str, mean: &f64, problems: &mut Problems| {
            Some(*mean).filter(|_| check::is_moderate(path, &[*mean], problems))
        };
        let means = config.mean.as_ref().and_then(|means| check::each("mean", means, axes, problems, moderate));
        let per = config.process_per.map_or(1.0, |period| period.seconds());
        problems.require(per > 0.0, "process_per", "must be longer than 0");

        let motion = |axis: usize| {
            let of = |variances: &Option<Vec<f64>>| variances.as_ref().map(|variances| variances[axis]);
            let stationary = || Some(Normal { mean: means.as_ref()?[axis]?, variance: of(&stationary)? });
            let rate = config.time_constant.map(|span| 1.0 / length(span));
            Some(match config.model {
                ModelName::Custom => return None,
                ModelName::MeanReverting => Self::Reverting { stationary: stationary()?, rate: rate? },
                ModelName::Matern => Self::Matern { stationary: stationary()?, rate: 3_f64.sqrt() * rate? },
                ModelName::Seasonal => {
                    let harmonics = harmonics(config, problems)?;
                    let initial = of(&initial_pattern).or_else(|| vague(config, layout, axis, problems));
                    Self::Seasonal {
                        period: length(config.period?),
                        harmonics,
                        process: of(&process)? / per,
                        wave_process: of(&pattern).unwrap_or(0.0) / per / harmonics as f64,
                        wave_initial: initial? / harmonics as f64,
                    }
                }
                model => Self::Drift {
                    states: model.derivatives() + 1,
                    process: of(&process)? / per,
                    initial: [None, of(&velocity), of(&acceleration)],
                },
            })
        };
        let motions: Vec<Self> = (0..axes.0).map(motion).collect::<Option<_>>()?;
        let each = motions.first()?.states();
        let message = format!("has {} axes of {each} states, but a model may have {MAX_STATES} states in all", axes.0);
        problems.require(axes.0 * each <= MAX_STATES, if config.value.is_some() { "value" } else { "axes" }, message);
        Some(motions)
    }

    pub fn states(&self) -> usize {
        match *self {
            Self::Drift { states, .. } => states,
            Self::Reverting { .. } => 1,
            Self::Matern { .. } => 2,
            Self::Seasonal { harmonics, .. } => 1 + 2 * harmonics,
        }
    }

    /// Whether the state at `index` is a term of the true value.
    pub fn is_term(&self, index: usize) -> bool {
        index == 0 || matches!(self, Self::Seasonal { .. }) && index % 2 == 1
    }

    /// The first state moves as its difference from this.
    pub fn centre(&self) -> f64 {
        if let Self::Reverting { stationary, .. } | Self::Matern { stationary, .. } = self {
            stationary.mean
        } else {
            0.0
        }
    }

    /// What is assumed of the state at `index` before any reading. A track that was lost assumes less, as
    /// the assumption may be the very thing that lost it.
    pub fn prior(&self, index: usize, was_lost: bool) -> Option<Normal> {
        let variance = match (*self, index) {
            (Self::Reverting { stationary, .. } | Self::Matern { stationary, .. }, 0) if !was_lost => {
                return Some(stationary);
            }
            (Self::Matern { stationary, rate }, 1) => rate * rate * stationary.variance,
            (Self::Seasonal { wave_initial, .. }, 1..) => wave_initial,
            (Self::Drift { initial, .. }, _) if !was_lost => initial[index]?,
            _ => return None,
        };
        Some(Normal { mean: 0.0, variance })
    }

    /// Gives the matrix F that moves the state on by `gap`.
    pub fn transition(&self, gap: f64, put: Entries<'_>) {
        match *self {
            Self::Drift { states, .. } => {
                let terms = [1.0, gap, gap * gap / 2.0];
                (0..states).for_each(|i| (i..states).for_each(|j| put(i, j, terms[j - i])));
            }
            Self::Reverting { rate, .. } => put(0, 0, libm::exp(-rate * gap)),
            Self::Matern { rate, .. } => {
                let (u, fade) = (rate * gap, libm::exp(-rate * gap));
                put(0, 0, fade * (1.0 + u));
                put(0, 1, fade * gap);
                put(1, 0, -fade * u * rate);
                put(1, 1, fade * (1.0 - u));
            }
            Self::Seasonal { period, harmonics, .. } => {
                put(0, 0, 1.0);
                for harmonic in 1..=harmonics {
                    let (sin, cos) = libm::sincos(TAU * harmonic as f64 * (gap % period / period));
                    let (first, second) = (2 * harmonic - 1, 2 * harmonic);
                    put(first, first, cos);
                    put(first, second, sin);
                    put(second, first, -sin);
                    put(second, second, cos);
                }
            }
        }
    }

    /// Gives the upper triangle of the covariance Q that `gap` adds.
    pub fn noise(&self, gap: f64, put: Entries<'_>) {
        match *self {
            Self::Drift { states, process, .. } => {
                // How the noise of the last state reaches each of the others.
                let reach = |index: usize| [1.0, gap, gap * gap][states - 1 - index] / FACTORIAL[states - 1 - index];
                for i in 0..states {
                    (i..states)
                        .for_each(|j| put(i, j, process * gap * reach(i) * reach(j) / (2 * states - 1 - i - j) as f64));
                }
            }
            Self::Reverting { stationary, rate } => put(0, 0, -stationary.variance * libm::expm1(-2.0 * rate * gap)),
            Self::Matern { stationary, rate } => {
                let x = 2.0 * rate * gap;
                let (fade, settled) = (libm::exp(-x), poisson_beyond_two(x));
                put(0, 0, stationary.variance * settled);
                put(0, 1, stationary.variance * rate * (fade * x * x / 2.0));
                put(1, 1, stationary.variance * rate * rate * (settled + 2.0 * x * fade));
            }
            Self::Seasonal { process, wave_process, .. } => {
                (0..self.states()).for_each(|i| put(i, i, gap * if i == 0 { process } else { wave_process }));
            }
        }
    }
}

/// 1 - exp(-x) (1 + x + x²/2), by a series where that would cancel.
fn poisson_beyond_two(x: f64) -> f64 {
    if x > 1.0 {
        return 1.0 - libm::exp(-x) * (1.0 + x + x * x / 2.0);
    }
    let series = (4..=20).rev().fold(1.0, |sum, k| 1.0 + sum * x / f64::from(k));
    libm::exp(-x) * x * x * x / 6.0 * series
}

fn harmonics(config: &Config, problems: &mut Problems) -> Option<usize> {
    let (count, most) = (config.harmonics.unwrap_or(DEFAULT_HARMONICS), (MAX_STATES - 1) / 2);
    problems.require((1..=most).contains(&count), "harmonics", format!("must be 1 to {most}"));
    Some(count).filter(|count| (1..=most).contains(count))
}

/// The default variance of a new key's pattern on `axis`.
fn vague(config: &Config, layout: &Layout, axis: usize, problems: &mut Problems) -> Option<f64> {
    let variances = layout.channels.iter().filter(|channel| channel.axis == axis).filter_map(Channel::fixed_variance);
    let variance = variances.reduce(f64::max).map(|variance| VAGUE * variance);
    let variance =
        variance.or_else(|| Some(config.initial_covariance.as_ref()?.iter().flatten().copied().fold(0.0, f64::max)));
    problems.require(variance.is_some(), "initial_seasonal_sd", "is required, as `measurement_sd` is no fixed number");
    variance
}
