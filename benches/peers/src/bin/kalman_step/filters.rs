//! Each library, doing the same job: predict, say whether the reading is an outlier, and learn from it.

use adskalman::{CovarianceUpdateMethod, ObservationModel, StateAndCovariance, TransitionModelLinearNoControl};
use anyhow::{Result, anyhow};
use deciban_core::operator::{Estimator, Operator};
use deciban_core::time::Time;
use kfilter::measurement::{LinearMeasurement, Measurement};
use kfilter::{KalmanFilter, KalmanLinearNoInput, KalmanPredict, KalmanUpdate};
use nalgebra::{Matrix2, Matrix2x4, Matrix4, Matrix4x2, U2, U4, Vector4};

use crate::workload::{INITIAL_VARIANCES, MEASUREMENT_VARIANCE, OBSERVATION, OUTLIER_NIS, Reading, Workload, diagonal};

pub trait Filter: Sized {
    fn new(workload: Workload) -> Result<Self>;

    /// Takes a reading, and says whether it was an outlier.
    fn step(&mut self, reading: &Reading) -> Result<bool>;

    /// The estimate of x.
    fn position(&self) -> f64;
}

pub struct Deciban<O: Operator>(Estimator<O>);

impl<O: Operator> Filter for Deciban<O> {
    fn new(workload: Workload) -> Result<Self> {
        Ok(Self(Estimator::timed(workload.settings())?))
    }

    #[inline]
    fn step(&mut self, reading: &Reading) -> Result<bool> {
        Ok(!self.0.update_at(Time(reading.nanoseconds), &reading.values)?.is_empty())
    }

    fn position(&self) -> f64 {
        self.0.estimate("x.estimate").unwrap_or(f64::NAN)
    }
}

/// The time of a track whose matrices depend on it.
struct Clock(Option<i64>);

impl Clock {
    fn new(workload: Workload) -> Self {
        Self((workload == Workload::Velocity).then_some(0))
    }

    /// The seconds since the last reading, if they matter.
    #[inline]
    fn gap(&mut self, reading: &Reading) -> Option<f64> {
        Some((reading.nanoseconds - std::mem::replace(self.0.as_mut()?, reading.nanoseconds)) as f64 * 1e-9)
    }
}

/// The crates give no innovation, so this works it out from the predicted state and covariance.
#[inline]
fn is_outlier([x, y]: [f64; 2], state: &[f64], covariance: &[f64]) -> bool {
    let (x, y) = (x - state[0], y - state[2]);
    let (xx, xy, yy) = (covariance[0] + MEASUREMENT_VARIANCE, covariance[2], covariance[10] + MEASUREMENT_VARIANCE);
    yy * x * x - 2.0 * xy * x * y + xx * y * y > OUTLIER_NIS * (xx * yy - xy * xy)
}

pub struct Kfilter {
    clock: Clock,
    filter: KalmanLinearNoInput<f64, 4>,
    sensor: LinearMeasurement<f64, 4, 2>,
}

impl Filter for Kfilter {
    fn new(workload: Workload) -> Result<Self> {
        let (f, q) = workload.matrices(1.0);
        let [f, q, p] = [f, q, diagonal(INITIAL_VARIANCES)].map(|rows| nalgebra034::Matrix4::from(rows).transpose());
        let h = nalgebra034::Matrix2x4::from_row_slice(OBSERVATION.as_flattened());
        Ok(Self {
            clock: Clock::new(workload),
            filter: KalmanLinearNoInput::new(f, q, [0.0; 4].into(), p),
            sensor: LinearMeasurement::new(h, diagonal([MEASUREMENT_VARIANCE; 2]).into(), [0.0; 2].into()),
        })
    }

    #[inline]
    fn step(&mut self, reading: &Reading) -> Result<bool> {
        if let Some(gap) = self.clock.gap(reading) {
            let (f, q) = Workload::Velocity.matrices(gap);
            self.filter.system_mut().set_transition(nalgebra034::Matrix4::from(f).transpose());
            *self.filter.system_mut().covariance_mut() = q.into();
        }
        self.filter.predict().map_err(|error| anyhow!("{error:?}"))?;
        if reading.values[0].is_nan() {
            return Ok(false);
        }
        let is_outlier =
            is_outlier(reading.values, self.filter.state().as_slice(), self.filter.covariance().as_slice());
        self.sensor.set_measurement(reading.values.into());
        self.filter.update(&self.sensor).map_err(|error| anyhow!("{error:?}"))?;
        Ok(is_outlier)
    }

    fn position(&self) -> f64 {
        self.filter.state()[0]
    }
}

pub struct Adskalman {
    clock: Clock,
    motion: Motion,
    sensor: Sensor,
    estimate: StateAndCovariance<f64, U4>,
}

/// F, its transpose and Q.
struct Motion([Matrix4<f64>; 3]);

impl Motion {
    #[inline]
    fn new(workload: Workload, gap: f64) -> Self {
        let (f, q) = workload.matrices(gap);
        Self([Matrix4::from(f).transpose(), f.into(), q.into()])
    }
}

impl TransitionModelLinearNoControl<f64, U4> for Motion {
    fn F(&self) -> &Matrix4<f64> {
        &self.0[0]
    }

    fn FT(&self) -> &Matrix4<f64> {
        &self.0[1]
    }

    fn Q(&self) -> &Matrix4<f64> {
        &self.0[2]
    }
}

struct Sensor {
    observation: Matrix2x4<f64>,
    transposed: Matrix4x2<f64>,
    noise: Matrix2<f64>,
}

impl ObservationModel<f64, U4, U2> for Sensor {
    fn H(&self) -> &Matrix2x4<f64> {
        &self.observation
    }

    fn HT(&self) -> &Matrix4x2<f64> {
        &self.transposed
    }

    fn R(&self) -> &Matrix2<f64> {
        &self.noise
    }
}

impl Filter for Adskalman {
    fn new(workload: Workload) -> Result<Self> {
        let (transposed, noise) = (Matrix4x2::from(OBSERVATION), diagonal([MEASUREMENT_VARIANCE; 2]).into());
        Ok(Self {
            clock: Clock::new(workload),
            motion: Motion::new(workload, 1.0),
            sensor: Sensor { observation: transposed.transpose(), transposed, noise },
            estimate: StateAndCovariance::new(Vector4::zeros(), diagonal(INITIAL_VARIANCES).into()),
        })
    }

    #[inline]
    fn step(&mut self, reading: &Reading) -> Result<bool> {
        if let Some(gap) = self.clock.gap(reading) {
            self.motion = Motion::new(Workload::Velocity, gap);
        }
        let prior = self.motion.predict(&self.estimate);
        if reading.values[0].is_nan() {
            self.estimate = prior;
            return Ok(false);
        }
        // The quickest of its forms of the update.
        let updated = self.sensor.update(&prior, &reading.values.into(), CovarianceUpdateMethod::OptimalKalman);
        self.estimate = updated.map_err(|error| anyhow!("{error:?}"))?;
        Ok(is_outlier(reading.values, prior.state().as_slice(), prior.covariance().as_slice()))
    }

    fn position(&self) -> f64 {
        self.estimate.state()[0]
    }
}
