//! The sequential test of gbstats 0.8.0, GrowthBook's library, at its defaults: the peer for speed.

use libm::log;

const TUNING: f64 = 5000.0;

/// Its interval for the relative lift, given each arm's units and conversions.
pub fn interval([control, treatment]: [(f64, f64); 2], alpha: f64) -> [f64; 2] {
    let [a, b] = [control, treatment].map(|(units, conversions)| conversions / units);
    let variance = (b * (1.0 - b) / treatment.0 + (b / a) * (b / a) * a * (1.0 - a) / control.0) / (a * a);
    let bar = -2.0 * log(alpha);
    let prior = (control.0 + treatment.0) * (bar + log(1.0 + bar)) / TUNING;
    let half_width = (variance * (1.0 + 1.0 / prior) * (bar + log(1.0 + prior))).sqrt();
    [b / a - 1.0 - half_width, b / a - 1.0 + half_width]
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    #[test]
    fn gives_the_intervals_of_the_library() {
        let reference = include_str!("../../../../operators/tests/reference/gbstats_sequential.json");
        let reference: Value = serde_json::from_str(reference).unwrap();
        let is_of_rates = |case: &&Value| {
            case["inputs"]["difference"] == "relative" && case["inputs"]["control"]["sum_squares"].is_null()
        };
        let cases: Vec<_> = reference["cases"].as_array().unwrap().iter().filter(is_of_rates).collect();
        assert_eq!(cases.len(), 2);
        for case in cases {
            let arms =
                ["control", "treatment"].map(|arm| ["n", "sum"].map(|it| case["inputs"][arm][it].as_f64().unwrap()));
            for (end, got) in super::interval(arms.map(Into::into), 0.05).into_iter().enumerate() {
                assert!((got - case["expected"]["interval"][end].as_f64().unwrap()).abs() < 1e-9, "{case}");
            }
        }
    }
}
