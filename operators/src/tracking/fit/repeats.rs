//! Readings of a coarse sensor that only repeat the one before.
//!
//! They share one error of rounding. Taken as independent, they would say that the value stands still and then
//! leaps, and the fit would learn a filter that forgets any trend between two steps.

use deciban_core::study::Recording;

/// With this share of repeats, a value is fitted on the ends of its runs.
const MOSTLY: f64 = 0.8;

/// Fewer ends than this are too few to fit.
const FEWEST_ENDS: usize = 8;

/// `recording` without the insides of runs, if any of its first `values` numbers is mostly such.
pub fn without_repeats(recording: &Recording, values: usize) -> Option<Recording> {
    let (width, mut thinned) = (recording.width, None);
    for column in 0..values.min(width) {
        let (mut present, mut inside) = (0, Vec::new());
        for (index, series) in recording.series.iter().enumerate() {
            let numbers = series.numbers.iter().copied().enumerate().skip(column).step_by(width);
            let numbers: Vec<_> = numbers.filter(|(_, number)| !number.is_nan()).collect();
            present += numbers.len();
            let runs = numbers.array_windows().filter(|[before, own, after]| before.1 == own.1 && own.1 == after.1);
            inside.extend(runs.map(|[_, own, _]| (index, own.0)));
        }
        if inside.len() as f64 >= MOSTLY * present as f64 && present - inside.len() >= FEWEST_ENDS {
            let thinned = thinned.get_or_insert_with(|| recording.clone());
            inside.into_iter().for_each(|(series, at)| thinned.series[series].numbers[at] = f64::NAN);
        }
    }
    thinned
}
