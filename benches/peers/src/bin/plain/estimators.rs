//! The three estimators, as a textbook gives them.

use nalgebra::{Matrix2, Matrix2x4, Matrix4, Vector2, Vector4};

/// Welford's running mean and variance.
#[derive(Default)]
pub struct Moments {
    pub count: f64,
    pub mean: f64,
    squares: f64,
}

impl Moments {
    pub fn update(&mut self, value: f64) {
        self.count += 1.0;
        let deviation = value - self.mean;
        self.mean += deviation / self.count;
        self.squares += deviation * (value - self.mean);
    }

    pub fn variance(&self) -> f64 {
        self.squares / (self.count - 1.0)
    }
}

/// Wald's test of p = 0.10 against p = 0.15, with both error rates 0.01.
#[derive(Default)]
pub struct Sprt {
    log_ratio: f64,
}

impl Sprt {
    /// ln(0.85 / 0.90) for a failure and ln(0.15 / 0.10) for a success.
    const STEP: [f64; 2] = [-0.05715841383994864, 0.4054651081081644];
    /// ln(0.99 / 0.01)
    const BOUND: f64 = 4.59511985013459;

    pub fn update(&mut self, success: bool) -> Option<&'static str> {
        self.log_ratio += Self::STEP[usize::from(success)];
        (self.log_ratio.abs() >= Self::BOUND)
            .then(|| if std::mem::take(&mut self.log_ratio) > 0.0 { "accept_h1" } else { "accept_h0" })
    }
}

/// A Kalman filter on dense matrices, for the state (x, vx, y, vy).
pub struct Track {
    time_ms: i64,
    state: Vector4<f64>,
    covariance: Matrix4<f64>,
}

impl Track {
    const PROCESS_VARIANCE: f64 = 0.01;
    const MEASUREMENT_VARIANCE: f64 = 1.0;
    const INITIAL_VELOCITY_VARIANCE: f64 = 4.0;

    pub fn new(time_ms: i64, x: f64, y: f64) -> Self {
        let (position, velocity) = (Self::MEASUREMENT_VARIANCE, Self::INITIAL_VELOCITY_VARIANCE);
        let covariance = Matrix4::from_diagonal(&Vector4::new(position, velocity, position, velocity));
        Self { time_ms, state: Vector4::new(x, 0.0, y, 0.0), covariance }
    }

    /// Predicts, updates and returns the normalised innovation squared.
    pub fn update(&mut self, time_ms: i64, x: f64, y: f64) -> f64 {
        let dt = (time_ms - self.time_ms) as f64 * 1e-3;
        let q = Self::PROCESS_VARIANCE;
        let (a, b, c) = (q / 3.0 * dt * dt * dt, q / 2.0 * dt * dt, q * dt);
        let transition = Matrix4::new(1., dt, 0., 0., 0., 1., 0., 0., 0., 0., 1., dt, 0., 0., 0., 1.);
        let noise = Matrix4::new(a, b, 0., 0., b, c, 0., 0., 0., 0., a, b, 0., 0., b, c);
        let observation = Matrix2x4::new(1., 0., 0., 0., 0., 0., 1., 0.);

        let state = transition * self.state;
        let covariance = transition * self.covariance * transition.transpose() + noise;
        let innovation = Vector2::new(x, y) - observation * state;
        let spread =
            observation * covariance * observation.transpose() + Matrix2::identity() * Self::MEASUREMENT_VARIANCE;
        let precision = spread.try_inverse().expect("measurement noise keeps the matrix positive definite");
        let gain = covariance * observation.transpose() * precision;
        let covariance = (Matrix4::identity() - gain * observation) * covariance;
        *self = Self { time_ms, state: state + gain * innovation, covariance };
        innovation.dot(&(precision * innovation))
    }
}
