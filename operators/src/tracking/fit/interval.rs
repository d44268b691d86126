//! 95% intervals for the parameters.

use super::likelihood::{Likelihood, Point};
use super::parameter::Kind;
use super::search::{LEAST_DAMPING, Precision, quadratic, solve};

/// The normal quantile of a 95% interval.
const Z: f64 = 1.959_963_984_540_054;

/// With a smaller standard error of a logarithm, the likelihood is as good as quadratic.
const WELL_KNOWN: f64 = 0.1;

/// How far a logarithm is followed down and up before its interval is taken to have no end.
const FURTHEST: [f64; 2] = [8.0, 40.0];

/// An end is interpolated between logarithms no further apart than this.
const BRACKET: f64 = 0.3;

impl Likelihood<'_> {
    /// The interval of the parameter at `index`, about the maximum `best`. It may run from 0, or to infinity.
    pub fn interval(&self, best: &Point, index: usize) -> [f64; 2] {
        let (parameter, value) = (&self.candidate.parameters[index], best.values[index]);
        let informed: Vec<usize> = (0..best.values.len()).filter(|&at| best.information[at][at] > 0.0).collect();
        let unit = informed.iter().map(|&at| f64::from(at == index)).collect();
        let mut column = vec![0.0; best.values.len()];
        informed
            .iter()
            .zip(solve(&best.information, &informed, LEAST_DAMPING, unit))
            .for_each(|(&at, it)| column[at] = it);
        // Huber's sandwich widens it where the errors have heavier tails than the model's.
        let widening = (quadratic(&best.scatter, &column) / column[index]).max(1.0);
        let error = if column[index] > 0.0 { (column[index] * widening).sqrt() } else { f64::INFINITY };
        if parameter.kind == Kind::Mean {
            return [-Z, Z].map(|sds| parameter.moved(value, sds * error));
        }
        [(-1.0, FURTHEST[0]), (1.0, FURTHEST[1])].map(|(sign, furthest): (f64, f64)| {
            let sds_at =
                |distance: f64| (2.0 * self.loss(best, index, value * libm::exp(sign * distance)) / widening).sqrt();
            let distance =
                if error < WELL_KNOWN { Z * error } else { crossing(sds_at, (Z * error).min(2.0), furthest) };
            (value * libm::exp(sign * distance)).max(parameter.rounding)
        })
    }

    /// How far the log-likelihood falls if one parameter is `value`, and the others make the best of it.
    fn loss(&self, best: &Point, index: usize, value: f64) -> f64 {
        let mut values = best.values.clone();
        values[index] = value;
        let top = self.at(values, Some(best)).map(|point| self.climb(point, Some(index), Precision::Fair));
        // What the filter cannot take is not ruled out by the readings.
        top.map_or(0.0, |top| (best.log_likelihood - top.log_likelihood).max(0.0))
    }
}

/// Where `sds_at` rises through [`Z`], if it does before `furthest`.
fn crossing(sds_at: impl Fn(f64) -> f64, guess: f64, furthest: f64) -> f64 {
    let (mut inside, mut outside) = ((0.0, 0.0), (guess, sds_at(guess)));
    while outside.1 < Z {
        if outside.0 >= furthest {
            return f64::INFINITY;
        }
        let next = outside.0 + outside.0.min(4.0);
        (inside, outside) = (outside, (next, sds_at(next)));
    }
    while outside.0 - inside.0 > BRACKET {
        let middle = (inside.0 + outside.0) / 2.0;
        let found = (middle, sds_at(middle));
        *if found.1 < Z { &mut inside } else { &mut outside } = found;
    }
    inside.0 + (outside.0 - inside.0) * (Z - inside.1) / (outside.1 - inside.1)
}
