//! Places on the Earth, each a latitude and a longitude in degrees.

mod area;
mod geodesic;
mod outline;

use self::area::Area;
use super::lower::Lowering;
use super::mistake::{Mistake, Result};
use super::numbers::{flag, zip};
use super::program::{Args, Operand};
use super::tree::Node;
use crate::batch::{Column, Kind};

/// What a coordinate is called, and how far from 0 it may be.
#[derive(Clone, Copy)]
struct Axis(&'static str, f64);

const LATITUDE: Axis = Axis("latitude", 90.0);
/// Some count longitudes from 0 to 360.
const LONGITUDE: Axis = Axis("longitude", 360.0);

impl Axis {
    fn fault(self, degrees: f64) -> Option<String> {
        let Self(name, limit) = self;
        (degrees.abs() > limit).then(|| format!("the {name} {degrees} is not between -{limit} and {limit}"))
    }

    fn admit(self, args: &Args) -> Column {
        let (mut degrees, mut faults) = (args[0].numbers().to_vec(), Vec::new());
        for (row, value) in degrees.iter_mut().enumerate() {
            if let Some(fault) = self.fault(*value) {
                faults.push((row, fault));
                *value = f64::NAN;
            }
        }
        Column::from(degrees).with_faults(faults)
    }
}

/// The same longitude, from -180 up to 180.
fn wrap(degrees: f64) -> f64 {
    if (-180.0..180.0).contains(&degrees) { degrees } else { degrees - 360.0 * ((degrees + 180.0) / 360.0).floor() }
}

impl Lowering<'_> {
    pub(super) fn distance(&mut self, args: &[Node]) -> Result<Operand> {
        let coordinates = self.coordinates(args)?;
        Ok(self.program.apply(Kind::Number, coordinates, |args| {
            let metres = |row| match [0, 1, 2, 3].map(|index| args.number(index, row)) {
                all if all.iter().any(|degrees| degrees.is_nan()) => f64::NAN,
                [from, from_longitude, to, to_longitude] => geodesic::metres(from, to, to_longitude - from_longitude),
            };
            (0..args.rows()).map(metres).collect::<Vec<_>>().into()
        }))
    }

    pub(super) fn in_polygon(&mut self, args: &[Node]) -> Result<Operand> {
        let coordinates = self.coordinates(&args[..2])?;
        let area = outline::read(&self.setting(&args[2], "a polygon")?).and_then(Area::new);
        let area = area.map_err(|why| Mistake::from_message(args[2].at, &why))?;
        Ok(self.program.apply(Kind::Flag, coordinates, move |args| {
            let holds = |latitude: f64, longitude: f64| match (latitude + longitude).is_nan() {
                true => f64::NAN,
                false => flag(area.covers(latitude, longitude)),
            };
            zip(args[0].numbers(), args[1].numbers(), holds).into()
        }))
    }

    /// Latitudes and longitudes in turn. One that is out of range is a fault.
    fn coordinates(&mut self, nodes: &[Node]) -> Result<Vec<Operand>> {
        let coordinate = |(node, axis): (&Node, Axis)| {
            let degrees = self.lower(node, Kind::Number)?;
            let degrees = self.program.apply(Kind::Number, [degrees], move |args| axis.admit(args));
            match degrees.as_constant().and_then(|constant| constant.fault(0)) {
                Some(fault) => Err(Mistake::with_hint(node.at, fault, "the latitude comes first")),
                None => Ok(degrees),
            }
        };
        nodes.iter().zip([LATITUDE, LONGITUDE].into_iter().cycle()).map(coordinate).collect()
    }
}
