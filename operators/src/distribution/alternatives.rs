//! Rival distributions of one field, and what a reading says for each.

use deciban_core::operator::{Input, Reject};
use deciban_core::problem::{Problems, quote};
use indexmap::IndexSet;

use super::{Density, Distribution, Domain};

/// A larger log likelihood ratio is refused, so that sums of them stay finite, in decibans too.
pub const LARGEST_LOG_RATIO: f64 = 1e300;

/// How many of the smallest counts have their ratio worked out beforehand.
const TABULATED_COUNTS: usize = 32;

/// One distribution for each hypothesis, all of one [`Domain`] and with one list of names.
#[derive(Clone, Debug)]
pub struct Alternatives {
    densities: Vec<Density>,
    domain: Domain,
    names: Vec<String>,
}

impl Alternatives {
    /// Prepares each distribution, which follows the path of the setting that holds it.
    pub fn new<'a, P: AsRef<[&'a str]>>(
        distributions: impl IntoIterator<Item = (P, &'a Distribution)>,
    ) -> Result<Self, Problems> {
        let (mut problems, mut names) = (Problems::default(), IndexSet::new());
        let (mut densities, mut domain) = (Vec::new(), None);
        for (path, distribution) in distributions {
            domain.get_or_insert(distribution.domain()).require(distribution.domain(), path.as_ref(), &mut problems);
            densities.extend(problems.note(path.as_ref(), distribution.prepare(&mut names)));
        }
        problems.check()?;
        Ok(Self { densities, domain: domain.unwrap_or(Domain::Continuous), names: Vec::from_iter(names) })
    }

    /// How the engine is to read `field` for them.
    pub fn input(&self, field: &str) -> Input {
        match self.domain {
            Domain::Names => Input::Category(field.into(), self.names.clone()),
            Domain::Continuous | Domain::Counts => Input::Number(field.into()),
        }
    }

    /// The distributions, in the order given.
    pub fn densities(&self) -> &[Density] {
        &self.densities
    }

    /// The log likelihood ratio of hypothesis `of` against hypothesis `to`, which both support `x`.
    pub fn ln_ratio(&self, of: usize, to: usize, x: f64) -> Result<f64, Reject> {
        let ratio = self.densities[of].ln_ratio(&self.densities[to], x);
        if ratio.abs() <= LARGEST_LOG_RATIO {
            Ok(ratio)
        } else {
            Err(Reject(format!("{} is too extreme to weigh", self.show(x))))
        }
    }

    /// The reading `x` as a message shows it.
    pub fn show(&self, x: f64) -> String {
        match self.names.get(x as usize) {
            Some(name) if x >= 0.0 && x.fract() == 0.0 => quote(name),
            _ => format!("{x:?}").trim_end_matches(".0").into(),
        }
    }
}

/// A null hypothesis and its alternative, for one field.
#[derive(Clone, Debug)]
pub struct Pair {
    alternatives: Alternatives,
    /// The weights of the readings 0, 1, 2 and so on; NaN for one that is rejected.
    tabulated: Vec<f64>,
}

impl Pair {
    /// Prepares the settings `h0` and `h1`.
    pub fn new(h0: &Distribution, h1: &Distribution) -> Result<Self, Problems> {
        let alternatives = Alternatives::new([(["h0"], h0), (["h1"], h1)])?;
        if alternatives.densities[0] == alternatives.densities[1] {
            return Err(Problems::of("h1", "is the same as `h0`, so no reading can tell them apart"));
        }
        let length = match alternatives.domain {
            Domain::Continuous => 0,
            Domain::Counts => TABULATED_COUNTS,
            Domain::Names => alternatives.names.len(),
        };
        let mut pair = Self { alternatives, tabulated: Vec::new() };
        pair.tabulated = (0..length).map(|x| pair.compute(x as f64).unwrap_or(f64::NAN)).collect();
        Ok(pair)
    }

    /// How the engine is to read `field` for them.
    pub fn input(&self, field: &str) -> Input {
        self.alternatives.input(field)
    }

    /// The log likelihood ratio of `x` for the alternative: infinite if only one of the two allows `x`.
    #[inline]
    pub fn weigh(&self, x: f64) -> Result<f64, Reject> {
        let index = x as u32;
        match self.tabulated.get(index as usize) {
            Some(&weight) if f64::from(index) == x && !weight.is_nan() => Ok(weight),
            _ => self.compute(x),
        }
    }

    fn compute(&self, x: f64) -> Result<f64, Reject> {
        match [0, 1].map(|hypothesis| self.alternatives.densities[hypothesis].supports(x)) {
            [true, true] => self.alternatives.ln_ratio(1, 0, x),
            [false, true] => Ok(f64::INFINITY),
            [true, false] => Ok(f64::NEG_INFINITY),
            [false, false] => Err(Reject(format!("{} is impossible under both h0 and h1", self.alternatives.show(x)))),
        }
    }
}
