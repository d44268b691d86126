//! A case is one simulation, which measures some figures.

use std::fmt;

use deciban_operators::simulation::Generator;
use rand::SeedableRng;

/// How much to simulate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// A few seconds for a family, to catch a broken guarantee.
    Quick,
    /// A few minutes for a family, for the figures in the manual.
    Full,
}

impl Effort {
    /// The one of the two that suits it.
    pub fn pick<T>(self, quick: T, full: T) -> T {
        if self == Self::Quick { quick } else { full }
    }
}

type Measure = dyn Fn(&mut Generator) -> Vec<Figure> + Sync;

/// One simulation.
pub struct Case {
    pub name: String,
    measure: Box<Measure>,
}

impl Case {
    /// `measure` gets a generator whose seed depends on the case's name alone.
    pub fn new(name: impl Into<String>, measure: impl Fn(&mut Generator) -> Vec<Figure> + Sync + 'static) -> Self {
        Self { name: name.into(), measure: Box::new(measure) }
    }

    pub fn within(self, family: &str) -> Self {
        Self { name: format!("{family}/{}", self.name), ..self }
    }

    pub fn run(&self) -> Vec<Figure> {
        let seed = self.name.bytes().fold(0u64, |seed, byte| seed.wrapping_mul(257).wrapping_add(byte.into()));
        (self.measure)(&mut Generator::seed_from_u64(seed))
    }
}

/// Something measured, with the limits that it must keep to, if any.
pub struct Figure {
    what: String,
    measured: f64,
    is_share: bool,
    least: Option<f64>,
    most: Option<f64>,
}

impl Figure {
    /// A plain number.
    pub fn new(what: impl Into<String>, measured: f64) -> Self {
        Self { what: what.into(), measured, is_share: false, least: None, most: None }
    }

    /// `hits` in `runs`. It is shown as a percentage, and its limits are given as fractions.
    pub fn share(what: impl fmt::Display, hits: usize, runs: usize) -> Self {
        Self { is_share: true, ..Self::new(format!("{what}, of {runs}"), hits as f64 / runs as f64) }
    }

    pub fn at_least(self, least: f64) -> Self {
        Self { least: Some(least), ..self }
    }

    pub fn at_most(self, most: f64) -> Self {
        Self { most: Some(most), ..self }
    }

    /// A figure that could not be measured misses any target.
    pub fn is_missed(&self) -> bool {
        !(self.least.is_none_or(|least| self.measured >= least) && self.most.is_none_or(|most| self.measured <= most))
    }

    fn show(&self, number: f64) -> String {
        match number.abs() {
            _ if self.is_share => format!("{:.1}%", 100.0 * number),
            100.0.. => format!("{number:.0}"),
            0.0 | 0.1.. => format!("{number:.2}"),
            _ => format!("{number:.1e}"),
        }
    }
}

/// Its cells in a row of the table.
impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = match [self.least, self.most].map(|limit| limit.map(|limit| self.show(limit))) {
            [Some(least), Some(most)] => format!("{least} to {most}"),
            [Some(least), None] => format!("at least {least}"),
            [None, Some(most)] => format!("at most {most}"),
            [None, None] => String::new(),
        };
        let verdict = if self.is_missed() { "MISSED" } else { "" };
        write!(f, "{} | {} | {target} | {verdict}", self.what, self.show(self.measured))
    }
}

/// The middle one of `numbers`, or NaN if there are none.
pub fn median(numbers: impl IntoIterator<Item = f64>) -> f64 {
    let mut numbers = Vec::from_iter(numbers);
    numbers.sort_by(f64::total_cmp);
    numbers.get(numbers.len() / 2).copied().unwrap_or(f64::NAN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_is_missed_beyond_a_limit_or_when_undefined() {
        let is_missed = |measured| Figure::new("delay", measured).at_least(1.0).at_most(2.0).is_missed();
        assert_eq!([0.9, 1.0, 2.0, 2.1, f64::NAN].map(is_missed), [true, false, false, true, true]);
        let row = Figure::share("false alarms", 3, 40).at_most(0.05).to_string();
        assert_eq!(row, "false alarms, of 40 | 7.5% | at most 5.0% | MISSED");
    }
}
