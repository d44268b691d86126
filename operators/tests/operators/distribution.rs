use deciban_operators::distribution::{Distribution, Domain, Pair};
use deciban_operators::sequential::Sprt;
use serde_json::{Value, json};

use crate::support::{assert_near, cases, density, faults, numbers, seeded};

#[test]
fn log_densities_match_scipy() {
    for case in cases("densities") {
        let density = density(case["distribution"].clone());
        for (index, x) in numbers(&case["x"]).into_iter().enumerate() {
            let want = case["ln"][index].as_f64();
            assert_eq!(density.supports(x), want.is_some(), "{case} at {x}");
            assert_near(Some(density.ln(x)).filter(|ln| *ln != f64::NEG_INFINITY), want, 1e-13);
        }
    }
}

#[test]
fn samples_follow_their_densities() {
    const DRAWS: usize = 20_000;
    let mut rng = seeded();
    for case in cases("densities") {
        let domain = serde_json::from_value::<Distribution>(case["distribution"].clone()).unwrap().domain();
        let density = density(case["distribution"].clone());
        let mut draws: Vec<f64> = (0..DRAWS).map(|_| density.sample(&mut rng)).collect();
        draws.sort_by(f64::total_cmp);
        assert!(draws.iter().all(|x| density.supports(*x)), "{case}");
        let step = if domain == Domain::Continuous { 0.005 } else { 1.0 };
        let mut mass = 0.0;
        for edge in (0..(120.0 / step) as u32).map(|index| -60.0 + f64::from(index) * step) {
            let middle = if domain == Domain::Continuous { edge + step / 2.0 } else { edge };
            mass += density.ln(middle).exp() * step;
            let share = draws.partition_point(|x| *x < edge + step) as f64 / DRAWS as f64;
            // Kolmogorov's bound at a level of 0.001.
            assert!((share - mass).abs() < 1.95 / (DRAWS as f64).sqrt(), "{case} at {edge}");
        }
    }
}

fn weigh(h0: Value, h1: Value, x: f64) -> f64 {
    let [h0, h1] = [h0, h1].map(|h| serde_json::from_value(h).unwrap());
    Pair::new(&h0, &h1).unwrap().weigh(x).unwrap()
}

#[test]
fn ratios_are_differences_of_log_densities() {
    let pairs = [
        json!([{ "dist": "normal", "mean": 1, "sd": 3 }, { "dist": "normal", "mean": 4, "sd": 2 }]),
        json!([{ "dist": "lognormal", "median": 2, "log_sd": 1 }, { "dist": "lognormal", "median": 3, "log_sd": 2 }]),
        json!([{ "dist": "binomial", "n": 50, "p": 0.2 }, { "dist": "binomial", "n": 50, "p": 0.3 }]),
        json!([{ "dist": "binomial", "n": 50, "p": 0.2 }, { "dist": "poisson", "rate": 10 }]),
    ];
    for (pair, x) in pairs.iter().flat_map(|pair| [1.0, 7.0, 40.0].map(|x| (pair, x))) {
        let want = density(pair[1].clone()).ln(x) - density(pair[0].clone()).ln(x);
        assert_near(weigh(pair[0].clone(), pair[1].clone(), x), want, 1e-12);
    }
}

#[test]
fn far_tails_keep_their_ratio() {
    let normal = |mean: f64| json!({ "dist": "normal", "mean": mean, "sd": 1 });
    let mixture = |mean: f64| {
        let of =
            [(0.75, -5.0), (0.25, mean)].map(|(w, m)| json!({ "weight": w, "dist": "normal", "mean": m, "sd": 1 }));
        json!({ "dist": "mixture", "of": of })
    };
    for x in [1e9, 1e17, 1e200] {
        assert_near(weigh(normal(0.0), normal(1.0), x), x - 0.5, 1e-14);
        assert_near(weigh(mixture(0.0), mixture(1.0), x), x - 0.5, 1e-14);
        assert_near(weigh(mixture(0.0), normal(0.0), x), 4f64.ln(), 1e-14);
        let student = |scale| json!({ "dist": "student_t", "mean": 0, "scale": scale, "df": 3 });
        assert_near(weigh(student(1), student(2), x), 8f64.ln(), 1e-12);
        let poisson = |rate| json!({ "dist": "poisson", "rate": rate });
        assert_near(weigh(poisson(1), poisson(2), x), x * 2f64.ln() - 1.0, 1e-14);
    }
}

#[test]
fn faults_are_named_by_their_path() {
    let against = |h1: &str| faults::<Sprt>(&format!("value = 'x'\nh0 = {{ dist = 'poisson', rate = 1 }}\nh1 = {h1}"));
    assert_eq!(against("{ dist = 'binomial', n = 0, p = 2 }"), ["h1.n", "h1.p"]);
    assert_eq!(against("{ dist = 'normal', mean = 0, sd = 0 }"), ["h1", "h1.sd"]);
    assert_eq!(against("{ dist = 'categorical', p = { a = 0.5, b = 0.4 } }"), ["h1", "h1.p"]);
    assert_eq!(against("{ dist = 'poisson', rate = 2, mean = 2 }"), ["h1"]);
    assert_eq!(against("{ dist = 'poisson', rate = 1 }"), ["h1"]);
    assert_eq!(against("{ dist = 'mixture', of = [{ weight = 1, dist = 'poisson', rate = 2, sd = 1 }] }"), ["h1"]);
    let parts = "{ weight = 0.5, dist = 'poisson', rate = -1 }, { weight = 0.2, dist = 'uniform', low = 0, high = 1 }";
    assert_eq!(against(&format!("{{ dist = 'mixture', of = [{parts}] }}")), ["h1.of", "h1.of.0.rate", "h1.of.1"]);
}
