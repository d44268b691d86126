//! The recorded readings, as the filter goes over them.

use deciban_core::study::Recording;
use deciban_core::time::Time;

/// Models are compared on at most about this many readings. Only the chosen one then sees the rest.
const SAMPLE_READINGS: usize = 20_000;

/// The longest stretch of one series in a sample.
const STRETCH_READINGS: usize = 2500;

/// With fewer changes than this, the least may be an outlier.
const FEWEST_STEPS: usize = 5;

/// One key's readings, or a stretch of them.
#[derive(Clone, Copy)]
struct Track<'a> {
    times: &'a [Time],
    numbers: &'a [f64],
}

/// Tracks that share their settings.
#[derive(Clone)]
pub struct Data<'a> {
    tracks: Vec<Track<'a>>,
    pub width: usize,
}

/// One reading.
pub struct Row<'a> {
    pub is_first: bool,
    pub time: Time,
    pub numbers: &'a [f64],
}

/// The rough size of one number of the readings, whatever their outliers.
#[derive(Clone, Copy)]
pub struct Column {
    pub median: f64,
    /// The median distance from `median`, of the readings that differ from it.
    pub spread: f64,
    /// The median change from one reading to the next, where there is one.
    pub step: f64,
    /// The least change, if the sensor is so coarse that its readings often repeat; else 0.
    pub resolution: f64,
}

impl<'a> Data<'a> {
    pub fn of(recording: &'a Recording) -> Self {
        let tracks = recording.series.iter().map(|series| Track { times: &series.times, numbers: &series.numbers });
        Self { tracks: tracks.collect(), width: recording.width.max(1) }
    }

    /// The number of readings, with those that [`Data::rows`] leaves out.
    pub fn len(&self) -> usize {
        self.tracks.iter().map(|track| track.numbers.len() / self.width).sum()
    }

    /// The readings, track by track. One that was delivered twice would pass for a sensor without error, so it
    /// counts once.
    pub fn rows(&self) -> impl Iterator<Item = Row<'a>> {
        let width = self.width;
        self.tracks.iter().flat_map(move |&Track { times, numbers }| {
            numbers.chunks_exact(width).enumerate().filter_map(move |(index, row)| {
                let time = times.get(index).copied().unwrap_or(Time::NONE);
                let is_same = |(a, b): (&f64, &f64)| a.total_cmp(b).is_eq();
                let is_repeat = index > 0
                    && times.get(index - 1) == Some(&time)
                    && row.iter().zip(&numbers[(index - 1) * width..]).all(is_same);
                (!is_repeat).then_some(Row { is_first: index == 0, time, numbers: row })
            })
        })
    }

    /// Stretches from all over the data, or all of it if there is little.
    pub fn sample(&self) -> Self {
        let every = self.len().div_ceil(SAMPLE_READINGS);
        if every <= 1 {
            return self.clone();
        }
        let stretches = self.tracks.iter().flat_map(|track| {
            let mut times = track.times.chunks(STRETCH_READINGS);
            let stretch = move |numbers| Track { times: times.next().unwrap_or_default(), numbers };
            track.numbers.chunks(STRETCH_READINGS * self.width).map(stretch)
        });
        let (mut seen, mut taken) = (0, 0);
        let is_due = |stretch: &Track<'_>| {
            let is_due = taken * every <= seen;
            seen += stretch.numbers.len();
            taken += if is_due { stretch.numbers.len() } else { 0 };
            is_due
        };
        Self { tracks: stretches.filter(is_due).collect(), ..*self }
    }

    /// The usual seconds between a key's readings, or 1 if they have no time.
    pub fn gap(&self) -> f64 {
        let gaps = self.tracks.iter().flat_map(|track| track.times.windows(2));
        let gaps = gaps.map(|pair| pair[1].since(pair[0]).seconds()).filter(|gap| *gap > 0.0);
        quantile(gaps.take(SAMPLE_READINGS).collect(), 0.5).unwrap_or(1.0)
    }

    /// The size of the number that `pick` takes from a reading, unless it never changes within a key.
    pub fn column(&self, pick: impl Fn(&[f64]) -> Option<f64>) -> Option<Column> {
        let (mut values, mut steps, mut repeats, mut last) = (Vec::new(), Vec::new(), 0, f64::NAN);
        for row in self.rows() {
            let (value, before) = (pick(row.numbers).unwrap_or(f64::NAN), if row.is_first { f64::NAN } else { last });
            last = if value.is_nan() { before } else { value };
            repeats += usize::from(value == before);
            if (value - before).abs() > 0.0 {
                values.extend([before, value]);
                steps.push((value - before).abs());
            }
            if steps.len() == STRETCH_READINGS {
                break;
            }
        }
        let median = quantile(values.clone(), 0.5)?;
        let distances = values.iter().map(|value| (value - median).abs()).filter(|distance| *distance > 0.0);
        let is_coarse = steps.len() >= FEWEST_STEPS && 4 * repeats > steps.len();
        let resolution = if is_coarse { quantile(steps.clone(), 0.0)? } else { 0.0 };
        Some(Column { median, spread: quantile(distances.collect(), 0.5)?, step: quantile(steps, 0.5)?, resolution })
    }
}

/// The number that `share` of `numbers` are below.
pub fn quantile(mut numbers: Vec<f64>, share: f64) -> Option<f64> {
    let index = (numbers.len().checked_sub(1)? as f64 * share) as usize;
    Some(*numbers.select_nth_unstable_by(index, f64::total_cmp).1)
}
