//! What an operator declares while it is built.

use super::Operator;
use crate::batch::Kind;
use crate::problem::Problems;

/// Where one number of a reading comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// A field, as a number.
    Number(String),
    /// A field that holds one of these names, as the name's index. Any other text is rejected.
    Category(String, Vec<String>),
    /// A SQL expression, as a number.
    Expression(String),
    /// A SQL condition, as 1 or 0.
    Condition(String),
}

/// One estimate, as users see it.
#[derive(Clone, Debug, PartialEq)]
pub struct Estimate {
    /// Its dotted name.
    pub name: String,
    /// What it means, in a sentence.
    pub meaning: &'static str,
    /// `Number`, `Flag` or `Text`.
    pub kind: Kind,
    /// Whether it describes one reading, and so is absent from summaries.
    pub is_score: bool,
}

/// Everything declared that does not depend on the operator's type.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Declared {
    /// Each input, after the setting that names it.
    pub inputs: Vec<(String, Input)>,
    /// The estimates, in the order written.
    pub estimates: Vec<Estimate>,
    /// Each decision's name and meaning.
    pub decisions: Vec<(String, &'static str)>,
    pub(crate) in_time_order: bool,
    pub(crate) uses_timers: bool,
    pub(crate) sees_missing: bool,
    /// The settings that are durations.
    pub(crate) durations: Vec<String>,
}

type OfState<O> = dyn Fn(&O, &<O as Operator>::State) -> f64 + Send + Sync;
type OfScore<O> = dyn Fn(&O, &<O as Operator>::Score) -> f64 + Send + Sync;
type TextOfState<O> = dyn for<'a> Fn(&'a O, &'a <O as Operator>::State) -> Option<&'a str> + Send + Sync;

/// Computes one estimate, when something reads it.
pub(crate) enum Getter<O: Operator> {
    State(Box<OfState<O>>),
    Score(Box<OfScore<O>>),
    Text(Box<TextOfState<O>>),
}

impl<O: Operator> Getter<O> {
    /// The estimate; NaN where it is undefined, and for a text.
    #[inline]
    pub fn number(&self, operator: &O, state: &O::State, score: Option<&O::Score>) -> f64 {
        let number = match self {
            Self::State(get) => get(operator, state),
            Self::Score(get) => score.map_or(f64::NAN, |score| get(operator, score)),
            Self::Text(_) => f64::NAN,
        };
        if number.is_finite() { number } else { f64::NAN }
    }

    pub fn text<'a>(&self, operator: &'a O, state: &'a O::State) -> Option<&'a str> {
        if let Self::Text(get) = self { get(operator, state) } else { None }
    }
}

/// Takes an operator's declarations. An estimate is declared once, and serves every port.
///
/// An estimate that is not finite is written as null. One named `count` replaces the engine's count
/// of readings, and one named `decision` appears in events and summaries only.
pub struct Spec<O: Operator> {
    /// Faults in the config. Building fails if any are left here.
    pub problems: Problems,
    pub(crate) declared: Declared,
    pub(crate) getters: Vec<Getter<O>>,
    has_time: bool,
}

impl<O: Operator> Spec<O> {
    pub(crate) fn new(has_time: bool) -> Self {
        Self { problems: Problems::default(), declared: Declared::default(), getters: Vec::new(), has_time }
    }

    /// Whether events have a time.
    pub fn has_time(&self) -> bool {
        self.has_time
    }

    /// Adds the next number of each reading. `setting` is blamed if it cannot be had.
    pub fn input(&mut self, setting: &str, input: Input) {
        self.declared.inputs.push((setting.into(), input));
    }

    /// Asks for readings with every input missing too. They are otherwise skipped.
    pub fn sees_missing(&mut self) {
        self.declared.sees_missing = true;
    }

    /// Says that time matters: a reading earlier than its key's last is rejected as late.
    pub fn in_time_order(&mut self) {
        self.declared.in_time_order = self.has_time;
    }

    /// Says that `setting` is a duration, which is refused for events without a time.
    /// Implies [`Spec::in_time_order`].
    pub fn duration(&mut self, setting: &str) {
        self.in_time_order();
        self.declared.durations.push(setting.into());
    }

    /// Says that the operator calls [`Cx::wake_at`](super::Cx::wake_at).
    pub fn uses_timers(&mut self) {
        self.declared.uses_timers = true;
    }

    /// Declares a decision that the operator can make.
    pub fn decision(&mut self, name: &str, meaning: &'static str) {
        self.declared.decisions.push((name.into(), meaning));
    }

    /// Declares a number computed from a key's state.
    pub fn estimate(
        &mut self,
        name: &str,
        meaning: &'static str,
        get: impl Fn(&O, &O::State) -> f64 + Send + Sync + 'static,
    ) {
        self.declare(name, meaning, Kind::Number, Getter::State(Box::new(get)));
    }

    /// Declares a condition computed from a key's state.
    pub fn flag(
        &mut self,
        name: &str,
        meaning: &'static str,
        get: impl Fn(&O, &O::State) -> bool + Send + Sync + 'static,
    ) {
        let number = move |operator: &O, state: &O::State| f64::from(get(operator, state));
        self.declare(name, meaning, Kind::Flag, Getter::State(Box::new(number)));
    }

    /// Declares a text computed from a key's state.
    pub fn label(
        &mut self,
        name: &str,
        meaning: &'static str,
        get: impl for<'a> Fn(&'a O, &'a O::State) -> Option<&'a str> + Send + Sync + 'static,
    ) {
        self.declare(name, meaning, Kind::Text, Getter::Text(Box::new(get)));
    }

    /// Declares a number about one reading, computed from what its update returned.
    pub fn score(
        &mut self,
        name: &str,
        meaning: &'static str,
        get: impl Fn(&O, &O::Score) -> f64 + Send + Sync + 'static,
    ) {
        self.declare(name, meaning, Kind::Number, Getter::Score(Box::new(get)));
    }

    fn declare(&mut self, name: &str, meaning: &'static str, kind: Kind, getter: Getter<O>) {
        let is_score = matches!(getter, Getter::Score(_));
        self.declared.estimates.push(Estimate { name: name.into(), meaning, kind, is_score });
        self.getters.push(getter);
    }
}
