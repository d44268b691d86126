//! Stated rates hold on tracks drawn from the model.

use rand::prelude::*;
use rand_distr::StandardNormal;

use super::*;

/// Counts trials of an event, to compare with its stated chance.
#[derive(Default)]
struct Tally {
    hits: f64,
    trials: f64,
}

impl Tally {
    fn add(&mut self, hit: bool) {
        self.hits += f64::from(hit);
        self.trials += 1.0;
    }

    #[track_caller]
    fn assert_rate(&self, chance: f64) {
        let (rate, error) = (self.hits / self.trials, (chance * (1.0 - chance) / self.trials).sqrt());
        assert!((rate - chance).abs() < 4.0 * error, "{rate} is not {chance}");
    }
}

#[test]
fn intervals_cover_the_truth_and_outliers_come_at_the_stated_rate() {
    let (fields, noise, wander) = (["x", "y"], [1.0, 3.0], [0.5, 0.2]);
    let mut rng = StdRng::seed_from_u64(3);
    for model in ["level", "velocity"] {
        let mut filter = timed::<Kalman>(json!({
            "model": model, "value": fields, "measurement_sd": noise, "process_sd": wander, "process_per": "4s",
            "outlier_tail": 0.02,
        }));
        let (mut outliers, mut covered) = (Tally::default(), Tally::default());
        let (mut seconds, mut truth) = (0.0, [[100.0, 0.0]; 2]);
        for step in 0..60_000 {
            let gap: f64 = *[0.0, 0.25, 1.0, 20.0].choose(&mut rng).unwrap();
            seconds += gap;
            let reading = [0, 1].map(|axis| {
                let [a, b, error]: [f64; 3] = [(); 3].map(|()| rng.sample(StandardNormal));
                let ([position, speed], spread) = (&mut truth[axis], wander[axis] * (gap / 4.0).sqrt());
                if model == "level" {
                    *position += spread * a;
                } else {
                    *position += gap * (*speed + spread * (a / 2.0 + b / 12_f64.sqrt()));
                    *speed += spread * a;
                }
                if rng.random_bool(0.3) { MISSING } else { *position + noise[axis] * error }
            });
            let is_outlier = !filter.update_at(at(seconds), &reading).unwrap().is_empty();
            if filter.estimate("nis").is_some() {
                outliers.add(is_outlier);
            }
            // Errors at nearby steps are correlated, so only every tenth is a trial.
            for (field, truth) in fields.iter().zip(truth).filter(|_| step % 10 == 0) {
                for (names, truth) in [["estimate", "sd"], ["velocity", "velocity_sd"]].into_iter().zip(truth) {
                    if let [Some(mean), Some(sd)] = names.map(|name| filter.estimate(&format!("{field}.{name}"))) {
                        covered.add((mean - truth).abs() < 1.96 * sd);
                    }
                }
            }
        }
        outliers.assert_rate(0.02);
        covered.assert_rate(0.95);
    }
}
