//! Models in which each value is a small filter of its own.

use std::marker::PhantomData;

use deciban_core::operator::Reject;
use deciban_core::problem::Problems;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::any::AnyBelief;
use super::config::ModelName;
use super::layout::Channel;
use super::model::{Design, Model, Normal, Quantity, Residual, Score, foreign_state, overflow};
use super::motion::Motion;

/// The variances that govern one axis.
#[derive(Clone, Copy)]
pub struct Noise {
    /// Of a reading's error.
    pub measurement: f64,
    /// Added in a second, or in an event if there is no time.
    pub process: f64,
    /// Of the velocity at the first reading, if anything is assumed.
    pub initial_velocity: Option<f64>,
}

/// The noise of each axis, unless a setting is absent or misshapen.
pub fn noises(design: &Design<'_>) -> Option<Vec<Noise>> {
    let noise = |(motion, channel): (&Motion, &Channel)| {
        let Motion::Drift { process, initial, .. } = *motion else { return None };
        Some(Noise { measurement: channel.fixed_variance()?, process, initial_velocity: initial[1] })
    };
    design.motions?.iter().zip(&design.layout.channels).map(noise).collect()
}

/// What is known of one value, and how that changes.
pub trait Axis: Copy + PartialEq + Send + Sync + 'static {
    /// The model that it implements.
    const MODEL: ModelName;

    /// Knows nothing, however long it waits.
    const UNSEEN: Self;

    /// A row of these, as the general filter holds it.
    fn into_general(axes: Vec<Self>) -> AnyBelief;

    /// The row in `belief`, if it is of this model.
    fn from_general(belief: AnyBelief) -> Option<Vec<Self>>;

    /// Whether it has had enough readings to predict the next.
    fn is_ready(&self) -> bool;

    /// An axis that is not ready, `gap` seconds later.
    fn wait(self, _gap: f64) -> Self {
        self
    }

    /// Takes `value` into an axis that is not ready, by an exact diffuse start.
    fn begin(&mut self, noise: &Noise, value: f64);

    /// An axis that is ready, `gap` seconds later.
    fn predict(self, noise: &Noise, gap: f64) -> Self;

    /// Takes `value` into an axis that is ready.
    fn correct(&mut self, noise: &Noise, value: f64) -> Residual;

    /// The sum of its numbers, which is finite only if they all are.
    fn checksum(&self) -> f64;

    fn value(&self) -> Option<Normal>;

    fn velocity(&self) -> Option<Normal> {
        None
    }
}

/// [`Model::step`] for up to `N` axes.
pub fn step<A: Axis, const N: usize>(
    noises: &[Noise],
    axes: &mut [A],
    gap: f64,
    reading: &[f64],
    gate: f64,
) -> Result<Score<[Residual; N]>, Reject> {
    let count = N.min(noises.len()).min(axes.len()).min(reading.len());
    let mut next = [A::UNSEEN; N];
    let mut score = Score::NONE;
    let moved_on = |axis: A, noise| if axis.is_ready() { axis.predict(noise, gap) } else { axis.wait(gap) };
    for (index, axis) in next.iter_mut().enumerate().take(count) {
        let (noise, value) = (&noises[index], reading[index]);
        *axis = moved_on(axes[index], noise);
        if value.is_nan() {
            continue;
        }
        if axis.is_ready() {
            score.residuals[index] = axis.correct(noise, value);
            score.nis += score.residuals[index].z_squared();
        } else {
            axis.begin(noise, value);
        }
    }
    if score.nis > gate {
        (0..count).for_each(|index| next[index] = moved_on(axes[index], &noises[index]));
    }
    if !are_finite(&next[..count]) {
        return Err(overflow());
    }
    axes[..count].copy_from_slice(&next[..count]);
    Ok(score)
}

#[inline(always)]
fn are_finite<A: Axis>(axes: &[A]) -> bool {
    axes.iter().map(A::checksum).sum::<f64>().abs() < f64::MAX
}

/// [`Model::restart`], given unseen axes.
pub fn restart<A: Axis, B: AsMut<[A]>>(noises: &[Noise], mut axes: B, reading: &[f64]) -> B {
    for ((axis, noise), value) in axes.as_mut().iter_mut().zip(noises).zip(reading) {
        if !value.is_nan() {
            // The assumed velocity may be the very thing that lost the track.
            axis.begin(&Noise { initial_velocity: None, ..*noise }, *value);
        }
    }
    axes
}

/// [`Model::adopt`].
pub fn adopt<A: Axis>(track: &mut [A], candidate: &[A]) {
    for (old, new) in track.iter_mut().zip(candidate).filter(|(_, new)| **new != A::UNSEEN) {
        *old = *new;
    }
}

/// [`Model::read`].
#[inline]
pub fn read<A: Axis>(noises: &[Noise], axes: &[A], quantity: Quantity) -> Option<Normal> {
    match quantity {
        Quantity::Value(axis) | Quantity::Part(axis, 0) => axes.get(axis)?.value(),
        Quantity::Part(axis, _) => axes.get(axis)?.velocity(),
        Quantity::Forecast(axis, horizon) => {
            axes.get(axis).filter(|it| it.is_ready())?.predict(noises.get(axis)?, horizon).value()
        }
        Quantity::Season(_) | Quantity::State(_) => None,
    }
}

/// The history of a model that never smooths, which takes no room.
#[derive(Clone, Serialize, Deserialize)]
pub enum NoHistory {}

/// Exactly `N` axes, held inline.
pub struct FixedAxes<A, const N: usize> {
    noises: [Noise; N],
    axis: PhantomData<A>,
}

/// The belief of [`FixedAxes`]. It is stored as the [`AnyBelief`] that it stands for.
#[derive(Clone)]
pub struct Row<A, const N: usize>([A; N]);

impl<A: Axis, const N: usize> Serialize for Row<A, N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        A::into_general(self.0.into()).serialize(serializer)
    }
}

impl<'de, A: Axis, const N: usize> Deserialize<'de> for Row<A, N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let axes = A::from_general(AnyBelief::deserialize(deserializer)?).and_then(|axes| axes.try_into().ok());
        axes.map(Self).ok_or_else(|| D::Error::custom(foreign_state()))
    }
}

impl<A: Axis, const N: usize> Model for FixedAxes<A, N> {
    type Reading = [f64; N];
    type Belief = Row<A, N>;
    type Residuals = [Residual; N];
    type History = NoHistory;

    fn build(design: &Design<'_>, problems: &mut Problems) -> Option<Self> {
        let suits = design.config.model == A::MODEL && design.config.independent_axes() == Some(N);
        let model = A::MODEL.name();
        problems.require(
            suits,
            "model",
            format!("this form of filter is only for {N} plain values and the \"{model}\" model"),
        );
        Some(Self { noises: noises(design)?.try_into().ok()?, axis: PhantomData })
    }

    fn start(&self) -> Row<A, N> {
        Row([A::UNSEEN; N])
    }

    fn step(&self, row: &mut Row<A, N>, gap: f64, reading: &[f64], gate: f64) -> Result<Score<[Residual; N]>, Reject> {
        step(&self.noises, &mut row.0, gap, reading, gate)
    }

    /// Its arithmetic has no branches, so the axes can share vector instructions.
    #[inline(always)]
    fn plain_step(
        &self,
        Row(axes): &mut Row<A, N>,
        gap: f64,
        reading: &[f64],
        limit: f64,
    ) -> Option<Score<[Residual; N]>> {
        let reading: &[f64; N] = reading.try_into().ok()?;
        if !axes.iter().all(A::is_ready) {
            return None;
        }
        let (mut next, mut residuals) = (*axes, [Residual::NONE; N]);
        for (index, noise) in self.noises.iter().enumerate() {
            next[index] = next[index].predict(noise, gap);
            residuals[index] = next[index].correct(noise, reading[index]);
        }
        // A missing value makes this NaN, which fails the comparison.
        let nis = residuals.iter().map(Residual::z_squared).sum();
        ((nis <= limit) & are_finite(&next)).then(|| {
            *axes = next;
            Score { nis, residuals }
        })
    }

    fn restart(&self, _: &Row<A, N>, reading: &[f64]) -> Option<Row<A, N>> {
        Some(Row(restart(&self.noises, self.start().0, reading)))
    }

    fn adopt(&self, Row(track): &mut Row<A, N>, Row(candidate): Row<A, N>) {
        adopt(track, &candidate);
    }

    #[inline]
    fn read(&self, Row(axes): &Row<A, N>, quantity: Quantity) -> Option<Normal> {
        read(&self.noises, axes, quantity)
    }
}
