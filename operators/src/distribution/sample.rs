//! Random readings.

use rand::{Rng, RngExt};
use rand_distr::{Binomial, Exp1, Poisson, StandardNormal, StudentT};

use super::density::{Bell, Choice, Density, Family};

impl Density {
    /// Draws one finite reading. A categorical one is the index of its name.
    pub fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> f64 {
        // The samplers refuse only parameters that `Distribution::prepare` has refused already.
        let x = match self.0 {
            Family::Normal(ref bell) => bell.sample(rng),
            Family::Lognormal(ref bell) => libm::exp(bell.sample(rng)).max(f64::MIN_POSITIVE),
            Family::Table(ref choice) => choice.sample(rng) as f64,
            Family::Binomial { n, p, .. } => Binomial::new(n as u64, p).map_or(0.0, |law| rng.sample(law) as f64),
            Family::Poisson { rate, .. } => Poisson::new(rate).map_or(0.0, |law| rng.sample(law)),
            Family::Exponential { rate, .. } => rng.sample::<f64, _>(Exp1) / rate,
            Family::StudentT { mean, scale, df, .. } => {
                mean + scale * StudentT::new(df).map_or(0.0, |law| rng.sample(law))
            }
            Family::Uniform { low, high, .. } => (low + (high - low) * rng.random::<f64>()).min(high),
            Family::Mixture(ref weights, ref parts) => parts[weights.sample(rng)].sample(rng),
        };
        x.clamp(f64::MIN, f64::MAX)
    }
}

impl Bell {
    fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> f64 {
        self.mean + self.sd * rng.sample::<f64, _>(StandardNormal)
    }
}

impl Choice {
    fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> usize {
        let (mut left, mut chosen) = (rng.random::<f64>(), 0);
        for (index, p) in self.p.iter().enumerate().filter(|(_, p)| **p > 0.0) {
            (left, chosen) = (left - p, index);
            if left < 0.0 {
                break;
            }
        }
        chosen
    }
}
