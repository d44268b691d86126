//! A flat frame that travels over the Earth with a track.
//!
//! It is carried along great circles without turning, so a velocity and a covariance keep their numbers
//! as it goes. It is held as vectors, to which the poles and the date line are places like any other.

use std::array::from_fn;

use serde::{Deserialize, Serialize};

use super::ud::dot;

/// The Earth's mean radius, in metres.
const RADIUS: f64 = 6_371_008.8;

type Vector = [f64; 3];

/// A place, and the direction of the first axis there. The second axis is to the right of the first.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Frame {
    up: Vector,
    ahead: Vector,
}

fn mix(a: f64, first: &Vector, b: f64, second: &Vector) -> Vector {
    from_fn(|i| a * first[i] + b * second[i])
}

fn unit(vector: Vector) -> Vector {
    let length = dot(&vector, &vector).sqrt();
    vector.map(|part| part / length)
}

/// The direction of north at a place.
fn north(up: &Vector) -> Vector {
    match libm::hypot(up[0], up[1]) {
        0.0 => [-up[2], 0.0, 0.0],
        level => [-up[2] * up[0] / level, -up[2] * up[1] / level, level],
    }
}

/// The direction from the Earth's centre of a latitude and longitude in degrees.
fn upward(place: [f64; 2]) -> Vector {
    let [(sin_latitude, cos_latitude), (sin, cos)] = place.map(|degrees| libm::sincos(degrees.to_radians()));
    [cos_latitude * cos, cos_latitude * sin, sin_latitude]
}

impl Frame {
    /// The frame at a latitude and longitude, with its axes north and east.
    pub fn at(place: [f64; 2]) -> Self {
        let up = upward(place);
        Self { up, ahead: north(&up) }
    }

    fn right(&self) -> Vector {
        from_fn(|i| self.ahead[(i + 1) % 3] * self.up[(i + 2) % 3] - self.ahead[(i + 2) % 3] * self.up[(i + 1) % 3])
    }

    /// The frame so many metres along each axis.
    pub fn moved(self, [ahead, right]: [f64; 2]) -> Self {
        let distance = libm::hypot(ahead, right);
        if distance == 0.0 {
            return self;
        }
        let (sin, cos) = libm::sincos(distance / RADIUS);
        let heading = mix(ahead / distance, &self.ahead, right / distance, &self.right());
        let up = unit(mix(cos, &self.up, sin, &heading));
        let ahead = mix(1.0, &self.ahead, ahead / distance, &mix(cos - 1.0, &heading, -sin, &self.up));
        // Rounding would otherwise build up over a long track.
        Self { up, ahead: unit(mix(1.0, &ahead, -dot(&ahead, &up), &up)) }
    }

    /// The shortest move to a latitude and longitude.
    pub fn offset_to(&self, place: [f64; 2]) -> [f64; 2] {
        let target = upward(place);
        let (ahead, right) = (dot(&target, &self.ahead), dot(&target, &self.right()));
        let aside = libm::hypot(ahead, right);
        let distance = RADIUS * libm::atan2(aside, dot(&target, &self.up));
        if aside == 0.0 { [distance, 0.0] } else { [distance * (ahead / aside), distance * (right / aside)] }
    }

    /// Its latitude and longitude, in degrees.
    pub fn place(&self) -> [f64; 2] {
        let [x, y, z] = self.up;
        [libm::atan2(z, libm::hypot(x, y)), libm::atan2(y, x)].map(f64::to_degrees)
    }

    /// The directions of north and of east, along its axes.
    pub fn compass(&self) -> [[f64; 2]; 2] {
        let north = north(&self.up);
        let (ahead, right) = (dot(&north, &self.ahead), dot(&north, &self.right()));
        [[ahead, right], [-right, ahead]]
    }
}
