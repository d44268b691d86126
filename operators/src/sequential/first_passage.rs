//! The mean number of steps until a drifting walk reaches a barrier, treating it as Brownian motion.
//!
//! Cox and Miller, "The Theory of Stochastic Processes" (1965), chapter 5.

use libm::expm1;

/// Below this pull across the whole range the closed forms cancel, and two terms of their series serve.
const FAINT_PULL: f64 = 1e-5;

/// The mean and variance of one step. Each answer is not finite where the mean wait is not.
#[derive(Clone, Copy, Debug)]
pub(super) struct Walk {
    pub drift: f64,
    pub variance: f64,
}

impl Walk {
    /// To a lone barrier at the signed distance `offset`.
    pub fn steps_to(self, offset: f64) -> f64 {
        Some(offset / self.drift).filter(|steps| *steps >= 0.0).unwrap_or(f64::NAN)
    }

    /// To either of two barriers, at the distances `below` and `above`.
    pub fn steps_between(self, below: f64, above: f64) -> f64 {
        let (behind, ahead) = if self.drift < 0.0 { (above, below) } else { (below, above) };
        let (pull, width) = (self.pull().abs(), below + above);
        if pull * width < FAINT_PULL {
            return behind * ahead / self.variance * (1.0 + pull * (ahead - behind) / 6.0);
        }
        let ends_ahead = expm1(-pull * behind) / expm1(-pull * width);
        (ends_ahead * ahead - (1.0 - ends_ahead) * behind) / self.drift.abs()
    }

    /// To a barrier at the distance `above`, with a reflecting floor at the distance `below`.
    pub fn steps_over_floor(self, below: f64, above: f64) -> f64 {
        let (pull, width) = (self.pull(), below + above);
        if pull.is_infinite() {
            return self.steps_to(above);
        }
        if pull.abs() * width < FAINT_PULL {
            let from_floor = |height: f64| height * height / self.variance * (1.0 - pull * height / 3.0);
            return from_floor(width) - from_floor(below);
        }
        (above + (expm1(-pull * width) - expm1(-pull * below)) / pull) / self.drift
    }

    /// How strongly drift outweighs chance over a unit of distance.
    fn pull(self) -> f64 {
        2.0 * self.drift / self.variance
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_smooth_as_the_drift_vanishes() {
        for drift in (-18..=-4).flat_map(|power| [1.0, -1.0].map(|sign| sign * libm::exp10(power.into()))) {
            let walk = Walk { drift, variance: 2.0 };
            // The driftless waits are 3 * 7 / 2 and (10² - 3²) / 2; the slopes are their derivatives.
            for (steps, driftless, slope) in
                [(walk.steps_between(3.0, 7.0), 10.5, 7.0), (walk.steps_over_floor(3.0, 7.0), 45.5, -973.0 / 6.0)]
            {
                assert!((steps - driftless - slope * drift).abs() < 1e-8 + 1e3 * drift * drift, "{drift}: {steps}");
            }
        }
    }

    #[test]
    fn a_walk_without_chance_goes_straight() {
        let [up, down, still] = [2.0, -2.0, 0.0].map(|drift| Walk { drift, variance: 0.0 });
        assert_eq!([up.steps_between(4.0, 6.0), down.steps_between(4.0, 6.0)], [3.0, 2.0]);
        assert_eq!([up.steps_over_floor(0.0, 6.0), down.steps_to(-4.0)], [3.0, 2.0]);
        for never in [down.steps_to(4.0), down.steps_over_floor(1.0, 6.0), still.steps_between(4.0, 6.0)] {
            assert!(!never.is_finite());
        }
    }
}
