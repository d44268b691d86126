//! The upper tail of the chi-square distribution.

use super::model::boundary;

/// The chance that a chi-square variable exceeds `x`, which is positive.
///
/// Whole degrees of freedom make it a finite sum: Abramowitz and Stegun, 26.4.4 and 26.4.5.
fn tail(degrees: usize, x: f64) -> f64 {
    let half = x / 2.0;
    let (base, first_power) = if degrees.is_multiple_of(2) { (0.0, 0.0) } else { (libm::erfc(half.sqrt()), 0.5) };
    let term = |power: f64| libm::exp(power * libm::log(half) - half - libm::lgamma(power + 1.0));
    base + (0..degrees / 2).map(|k| term(first_power + k as f64)).sum::<f64>()
}

/// The value that a chi-square variable exceeds with probability `chance`.
pub fn critical_value(degrees: usize, chance: f64) -> f64 {
    if chance <= 0.0 {
        return f64::INFINITY;
    }
    boundary(f64::MIN_POSITIVE, f64::MAX, |x| tail(degrees, x) >= chance)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_the_published_table() {
        // NIST/SEMATECH e-Handbook of Statistical Methods, 1.3.6.7.4.
        let table = [
            (1, [3.841, 6.635, 10.828]),
            (2, [5.991, 9.210, 13.816]),
            (3, [7.815, 11.345, 16.266]),
            (4, [9.488, 13.277, 18.467]),
            (5, [11.070, 15.086, 20.515]),
            (10, [18.307, 23.209, 29.588]),
            (15, [24.996, 30.578, 37.697]),
            (16, [26.296, 32.000, 39.252]),
        ];
        for (degrees, values) in table {
            for (chance, value) in [0.05, 0.01, 0.001].into_iter().zip(values) {
                assert!((critical_value(degrees, chance) - value).abs() < 5e-4, "{degrees} at {chance}");
            }
        }
    }

    #[test]
    fn matches_the_closed_form_for_two_degrees_far_into_the_tail() {
        for value in [0.01, 18.42, 1300.0] {
            assert!((critical_value(2, libm::exp(-value / 2.0)) / value - 1.0).abs() < 1e-13, "{value}");
        }
    }
}
