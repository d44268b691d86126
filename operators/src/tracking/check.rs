//! Checks the settings, and turns them into the numbers that models run on.

use deciban_core::problem::Problems;

use super::axes::Noise;
use super::config::{Config, DEFAULT_REJECT_SD, Fields, Gate, Matrix, ModelName, Spreads};
use super::custom::{MAX_STATES, Matrices};
use super::estimates::JOINT_SCORES;
use super::model::{MAX_MAGNITUDE, MAX_VALUES};
use super::ud::Ud;

/// Within these, the product of two variances is an ordinary number over any gap.
const SD_RANGE: std::ops::RangeInclusive<f64> = 1e-50..=1e50;

/// Notes the faults in the fields to follow.
pub fn fields(config: &Config, problems: &mut Problems) {
    let names = config.value.names();
    let message = format!("needs 1 to {MAX_VALUES} fields, not {}", names.len());
    problems.require((1..=MAX_VALUES).contains(&names.len()), "value", message);
    if let Fields::List(names) = &config.value {
        distinct("value", names.iter().take(MAX_VALUES), problems);
        for name in names.iter().filter(|name| JOINT_SCORES.contains(&name.as_str())) {
            problems.add("value", format!("`{name}` is also the name of an estimate; rename the field with `derive`"));
        }
    }
}

/// The `nis` beyond which a reading does not update the track.
pub fn gate(config: &Config, problems: &mut Problems) -> f64 {
    let sd = match config.reject_sd {
        Gate::Beyond(sd) => sd,
        Gate::Enabled(true) => DEFAULT_REJECT_SD,
        Gate::Enabled(false) => f64::INFINITY,
    };
    problems.require(sd > 0.0, "reject_sd", "must be above 0, or false to let every reading update the track");
    sd * sd
}

/// Notes each setting that the model needs and lacks, or has no use for.
pub fn settings_of_model(config: &Config, has_time: bool, problems: &mut Problems) {
    use ModelName::{Custom, Level, Velocity};
    // Each setting, whether it is given, the models that take it, and whether they require it.
    let settings: [(&str, bool, &[ModelName], bool); _] = [
        ("measurement_sd", config.measurement_sd.is_some(), &[Level, Velocity], true),
        ("process_sd", config.process_sd.is_some(), &[Level, Velocity], true),
        ("process_per", config.process_per.is_some(), &[Level, Velocity], false),
        ("initial_velocity_sd", config.initial_velocity_sd.is_some(), &[Velocity], false),
        ("transition", config.transition.is_some(), &[Custom], true),
        ("observation", config.observation.is_some(), &[Custom], true),
        ("process_covariance", config.process_covariance.is_some(), &[Custom], true),
        ("measurement_covariance", config.measurement_covariance.is_some(), &[Custom], true),
        ("initial_state", config.initial_state.is_some(), &[Custom], true),
        ("initial_covariance", config.initial_covariance.is_some(), &[Custom], true),
        ("states", config.states.is_some(), &[Custom], false),
    ];
    let model = config.model.name();
    for (setting, given, models, required) in settings {
        if models.contains(&config.model) {
            problems.require(given || !required, setting, format!("is required by the `{model}` model"));
        } else if given {
            let owners: Vec<_> = models.iter().map(|owner| format!("\"{}\"", owner.name())).collect();
            problems.add(setting, format!("belongs to model = {}, not \"{model}\"", owners.join(" or ")));
        }
    }
    if has_time && config.model != Custom && config.process_per.is_none() {
        let message = "is required, as events have a time: the time in which `process_sd` builds up, such as \"1m\"";
        problems.add("process_per", message);
    }
}

/// The noise of each value of a built-in model, unless a setting is absent or misshapen.
pub fn noises(config: &Config, problems: &mut Problems) -> Option<Vec<Noise>> {
    let count = config.value.names().len();
    let mut variances = |setting, spreads: &Option<Spreads>, may_be_zero| {
        spreads.as_ref().and_then(|spreads| variances(setting, spreads, count, may_be_zero, problems))
    };
    let measurement = variances("measurement_sd", &config.measurement_sd, false);
    let process = variances("process_sd", &config.process_sd, true);
    let initial_velocity = variances("initial_velocity_sd", &config.initial_velocity_sd, true);
    let period = config.process_per.map_or(1.0, |period| period.seconds());
    problems.require(period > 0.0, "process_per", "must be longer than 0");

    let noise = |(index, (measurement, process)): (usize, (f64, f64))| Noise {
        measurement,
        process: process / period,
        initial_velocity: initial_velocity.as_ref().map(|variances| variances[index]),
    };
    Some(measurement?.into_iter().zip(process?).enumerate().map(noise).collect())
}

fn variances(
    setting: &str,
    spreads: &Spreads,
    count: usize,
    may_be_zero: bool,
    problems: &mut Problems,
) -> Option<Vec<f64>> {
    let mut square = |path: &str, sd: f64| {
        if !(SD_RANGE.contains(&sd) || may_be_zero && sd == 0.0) {
            let least = if may_be_zero { "0 or more" } else { "above 0" };
            let bound = if sd > 0.0 { "between 1e-50 and 1e50; use other units" } else { least };
            problems.add(path, format!("must be {bound}"));
        }
        sd * sd
    };
    let variances: Vec<f64> = match spreads {
        Spreads::All(sd) => vec![square(setting, *sd); count],
        Spreads::Each(sds) => sds.iter().enumerate().map(|(at, sd)| square(&format!("{setting}.{at}"), *sd)).collect(),
    };
    has_length(setting, variances.len(), Extent(count, "value"), "number", problems).then_some(variances)
}

/// How many of something there must be, and what there is one for.
#[derive(Clone, Copy)]
struct Extent(usize, &'static str);

/// The matrices of a custom model, unless one is absent or faulty.
pub fn matrices(config: &Config, problems: &mut Problems) -> Option<Matrices> {
    let size = config.transition.as_ref().map(Vec::len).or(config.initial_state.as_ref().map(Vec::len))?;
    let (states, values) = (Extent(size, "state"), Extent(config.value.names().len(), "value"));
    if !(1..=MAX_STATES).contains(&size) {
        problems.add("transition", format!("needs 1 to {MAX_STATES} rows, one for each state, not {size}"));
        return None;
    }
    if let Some(names) = &config.states {
        has_length("states", names.len(), states, "name", problems);
        distinct("states", names.iter().take(MAX_STATES), problems);
        let plain = |name: &String| !name.is_empty() && !name.contains(['.', '[', ']']);
        problems.require(names.iter().all(plain), "states", "a name cannot be empty, or hold a dot or a bracket");
    }
    let transition = shaped("transition", &config.transition, states, states, problems);
    let observation = shaped("observation", &config.observation, values, states, problems);
    let process = covariance("process_covariance", &config.process_covariance, states, problems);
    let measurement = covariance("measurement_covariance", &config.measurement_covariance, values, problems);
    let initial_state = config.initial_state.clone().filter(|row| is_row("initial_state", row, states, problems));
    let initial_covariance = covariance("initial_covariance", &config.initial_covariance, states, problems);
    Some(Matrices {
        transition: transition?,
        observation: observation?,
        process: process?,
        measurement: measurement?,
        initial_state: initial_state?,
        initial_covariance: initial_covariance?,
    })
}

fn covariance(setting: &str, given: &Option<Matrix>, extent: Extent, problems: &mut Problems) -> Option<Matrix> {
    let matrix = shaped(setting, given, extent, extent, problems).filter(|matrix| matrix.len() <= MAX_STATES)?;
    let mut below_diagonal = (0..matrix.len()).flat_map(|row| (0..row).map(move |column| (row, column)));
    // A matrix that a program has printed is often symmetric only up to rounding.
    let differ = |&(i, j): &(usize, usize)| {
        (matrix[i][j] - matrix[j][i]).abs() > 1e-9 * (matrix[i][i] * matrix[j][j]).abs().sqrt()
    };
    if let Some((i, j)) = below_diagonal.find(differ) {
        let message = format!("must be symmetric, but has {:?} here and {:?} opposite", matrix[i][j], matrix[j][i]);
        problems.add(&format!("{setting}.{i}.{j}"), message);
        return None;
    }
    let (_, is_covariance) = Ud::<MAX_STATES>::factor(&matrix, |_| true);
    let message = "must be positive semi-definite: a variance is negative, or the covariances are too large for the \
                   variances on the diagonal";
    problems.require(is_covariance, setting, message);
    is_covariance.then_some(matrix)
}

fn shaped(
    setting: &str,
    given: &Option<Matrix>,
    rows: Extent,
    columns: Extent,
    problems: &mut Problems,
) -> Option<Matrix> {
    let matrix = given.as_ref()?;
    let mut sound = has_length(setting, matrix.len(), rows, "row", problems);
    for (index, row) in matrix.iter().enumerate().take(MAX_STATES) {
        sound &= is_row(&format!("{setting}.{index}"), row, columns, problems);
    }
    sound.then(|| matrix.clone())
}

fn is_row(path: &str, row: &[f64], extent: Extent, problems: &mut Problems) -> bool {
    let in_range = row.iter().all(|number| number.abs() <= MAX_MAGNITUDE);
    problems.require(in_range, path, format!("has a number beyond ±{MAX_MAGNITUDE:e}; use other units"));
    has_length(path, row.len(), extent, "number", problems) && in_range
}

fn has_length(path: &str, length: usize, Extent(wanted, each): Extent, item: &str, problems: &mut Problems) -> bool {
    problems.require(length == wanted, path, format!("needs a {item} for each {each}: {wanted}, not {length}"));
    length == wanted
}

fn distinct<'a>(setting: &str, names: impl Iterator<Item = &'a String>, problems: &mut Problems) {
    let mut seen = std::collections::BTreeSet::new();
    for name in names.filter(|name| !seen.insert(*name)) {
        problems.add(setting, format!("lists `{name}` twice"));
    }
}
