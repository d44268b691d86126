//! The length of the shortest path on the WGS 84 ellipsoid.
//!
//! The series and the iteration are Vincenty's (Survey Review 23, 1975). Between nearly opposite points, where that
//! iteration fails, the azimuth is found by bisection, in the arrangement of Karney (Journal of Geodesy 87, 2013).
//! The libraries for this call the system's trigonometry, whose last bits depend on the processor.

use std::f64::consts::PI;

use libm::{atan2, cos, sincos};

use super::wrap;

const RADIUS: f64 = 6_378_137.0;
const FLATTENING: f64 = 1.0 / 298.257_223_563;
const POLAR_RATIO: f64 = 1.0 - FLATTENING;

/// The sine and cosine of a latitude on the auxiliary sphere.
type Reduced = (f64, f64);

/// The distance between two latitudes that lie `apart` in longitude, all in degrees.
pub(super) fn metres(from: f64, to: f64, apart: f64) -> f64 {
    // By symmetry, the path starts in the south, no nearer the equator than it ends, and heads east.
    let (start, end) = if from.abs() >= to.abs() { (from, to) } else { (to, from) };
    let (start, end) = (reduced(-start.abs()), reduced(if start > 0.0 { -end } else { end }));
    let apart = wrap(apart).abs().to_radians();
    let arc = iterate(start, end, apart).unwrap_or_else(|| bisect(start, end, apart));
    // Clairaut's relation gives the length of what little longitude is left.
    (arc.length() + RADIUS * arc.sin_azimuth * (apart - arc.longitude())).max(0.0)
}

fn reduced(latitude: f64) -> Reduced {
    let (sin, cos) = sincos(latitude.to_radians());
    let norm = (POLAR_RATIO * POLAR_RATIO * sin * sin + cos * cos).sqrt();
    (POLAR_RATIO * sin / norm, cos / norm)
}

fn iterate(start: Reduced, end: Reduced, apart: f64) -> Option<Arc> {
    let mut turn = apart;
    for _ in 0..12 {
        let arc = Arc::turning(start, end, turn);
        let shortfall = apart - arc.longitude();
        if shortfall.abs() <= 1e-7 * apart {
            return Some(arc);
        }
        turn = Some(turn + shortfall).filter(|turn| *turn <= PI)?;
    }
    None
}

/// The longitude that an arc gains grows with its azimuth at the start.
fn bisect(start: Reduced, end: Reduced, apart: f64) -> Arc {
    let (mut low, mut high) = (0.0, PI);
    for _ in 0..54 {
        let middle = (low + high) / 2.0;
        *(if Arc::heading(start, end, middle).longitude() < apart { &mut low } else { &mut high }) = middle;
    }
    Arc::heading(start, end, high)
}

/// An arc of a great circle on the auxiliary sphere. Angles are in radians.
struct Arc {
    /// The longitude that it gains on the sphere.
    turn: f64,
    angle: f64,
    sin_angle: f64,
    cos_angle: f64,
    /// Of the azimuth at which its circle crosses the equator.
    sin_azimuth: f64,
    /// The cosine of twice the angle from that crossing to its middle.
    middle: f64,
}

impl Arc {
    fn turning((sin_start, cos_start): Reduced, (sin_end, cos_end): Reduced, turn: f64) -> Self {
        let (sin_turn, cos_turn) = sincos(turn);
        let (east, north) = (cos_end * sin_turn, cos_start * sin_end - sin_start * cos_end * cos_turn);
        let sin_angle = (east * east + north * north).sqrt();
        let cos_angle = sin_start * sin_end + cos_start * cos_end * cos_turn;
        let sin_azimuth = if sin_angle > 0.0 { cos_start * east / sin_angle } else { 0.0 };
        let tilt = 1.0 - sin_azimuth * sin_azimuth;
        let middle = if tilt > 0.0 { (cos_angle - 2.0 * sin_start * sin_end / tilt).clamp(-1.0, 1.0) } else { 0.0 };
        Self { turn, angle: atan2(sin_angle, cos_angle), sin_angle, cos_angle, sin_azimuth, middle }
    }

    fn heading((sin_start, cos_start): Reduced, (sin_end, _): Reduced, azimuth: f64) -> Self {
        let (sin, cos_azimuth) = sincos(azimuth);
        let (sin_azimuth, north) = (sin * cos_start, cos_azimuth * cos_start);
        let north_at_end = (north * north + (sin_start - sin_end) * (sin_start + sin_end)).max(0.0).sqrt();
        let (first, last) = (atan2(sin_start, north), atan2(sin_end, north_at_end));
        let turn = atan2(sin_azimuth * sin_end, north_at_end) - atan2(sin_azimuth * sin_start, north);
        let (sin_angle, cos_angle) = sincos(last - first);
        Self { turn, angle: last - first, sin_angle, cos_angle, sin_azimuth, middle: cos(first + last) }
    }

    fn tilt(&self) -> f64 {
        1.0 - self.sin_azimuth * self.sin_azimuth
    }

    /// The longitude that it gains on the ellipsoid.
    fn longitude(&self) -> f64 {
        let Self { turn, angle, sin_angle, cos_angle, sin_azimuth, middle } = *self;
        let c = FLATTENING / 16.0 * self.tilt() * (4.0 + FLATTENING * (4.0 - 3.0 * self.tilt()));
        let series = angle + c * sin_angle * (middle + c * cos_angle * (2.0 * middle * middle - 1.0));
        turn - (1.0 - c) * FLATTENING * sin_azimuth * series
    }

    /// Its length on the ellipsoid.
    fn length(&self) -> f64 {
        let Self { angle, sin_angle, cos_angle, middle, .. } = *self;
        let u = self.tilt() * (1.0 / (POLAR_RATIO * POLAR_RATIO) - 1.0);
        let a = 1.0 + u / 16384.0 * (4096.0 + u * (-768.0 + u * (320.0 - 175.0 * u)));
        let b = u / 1024.0 * (256.0 + u * (-128.0 + u * (74.0 - 47.0 * u)));
        let third = b / 6.0 * middle * (4.0 * sin_angle * sin_angle - 3.0) * (4.0 * middle * middle - 3.0);
        let excess = b * sin_angle * (middle + b / 4.0 * (cos_angle * (2.0 * middle * middle - 1.0) - third));
        RADIUS * POLAR_RATIO * a * (angle - excess)
    }
}
