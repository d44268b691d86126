//! Loops over numbers and conditions. NaN is null, so they have no branches and vectorise.

use super::program::Args;
use crate::batch::Column;

#[inline]
pub(super) fn flag(holds: bool) -> f64 {
    if holds { 1.0 } else { 0.0 }
}

/// Null unless finite, and 0 for -0.
#[inline]
fn tidy(x: f64) -> f64 {
    // `x - x` is 0 for what is finite, else NaN.
    #[allow(clippy::eq_op)]
    return x + (x - x);
}

/// Applies a function to pairs of values, where a side of one value is a constant.
#[inline]
pub(super) fn zip<A: Copy, B: Copy, T>(left: &[A], right: &[B], apply: impl Fn(A, B) -> T) -> Vec<T> {
    match (left, right) {
        (_, &[y]) => left.iter().map(|&x| apply(x, y)).collect(),
        (&[x], _) => right.iter().map(|&y| apply(x, y)).collect(),
        _ => left.iter().zip(right).map(|(&x, &y)| apply(x, y)).collect(),
    }
}

#[inline]
pub(super) fn unary(args: &Args, apply: impl Fn(f64) -> f64) -> Column {
    args[0].numbers().iter().map(|&x| tidy(apply(x))).collect::<Vec<_>>().into()
}

#[inline]
pub(super) fn binary(args: &Args, apply: impl Fn(f64, f64) -> f64) -> Column {
    zip(args[0].numbers(), args[1].numbers(), |x, y| tidy(apply(x, y))).into()
}

/// The remainder, with the sign of `x`.
#[inline]
pub(super) fn remainder(x: f64, y: f64) -> f64 {
    let (whole_x, whole_y) = (x as i64, y as i64);
    let are_whole = whole_x as f64 == x && whole_y as f64 == y && x.abs().max(y.abs()) < 1e18;
    // Dividing integers is several times as fast, and as exact.
    if are_whole && whole_y != 0 { (whole_x % whole_y) as f64 } else { x % y }
}

/// Rounds halves away from zero, to a number of decimal places if there is a second argument.
pub(super) fn round(args: &Args) -> Column {
    if args.count() == 1 {
        return unary(args, f64::round);
    }
    binary(args, |x, places| {
        let scale = libm::exp10(places.trunc().abs().clamp(0.0, 308.0));
        match x * scale {
            _ if places < 0.0 => (x / scale).round() * scale,
            // It has no digits that far down, and scaling back could change the last that it has.
            scaled if scaled.abs() >= (1u64 << 52) as f64 => x,
            scaled => scaled.round() / scale,
        }
    })
}
