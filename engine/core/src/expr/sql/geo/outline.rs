//! Polygons as users have them: well-known text or GeoJSON.

use serde::Deserialize;

use super::{LATITUDE, LONGITUDE};
use crate::problem::quote;

/// A longitude and a latitude.
pub(super) type Corner = [f64; 2];
/// An outer ring, and then those of its holes.
pub(super) type Rings<C = Corner> = Vec<Vec<C>>;

const EXAMPLE: &str = "write it as 'POLYGON((LONGITUDE LATITUDE, ...))', as MULTIPOLYGON or as GeoJSON";

/// The polygons in `text`.
pub(super) fn read(text: &str) -> Result<Vec<Rings>, String> {
    let polygons = if text.trim_start().starts_with('{') {
        let shape = serde_json::from_str::<GeoJson>(text);
        shape.map_err(|error| format!("the text is no GeoJSON polygon ({error})"))?.polygons()
    } else {
        well_known(text)?
    };
    let ring = |positions: &Vec<Vec<f64>>| positions.iter().map(|position| corner(position)).collect();
    polygons.iter().map(|rings| rings.iter().map(ring).collect()).collect()
}

/// A height or a measure may follow the two coordinates.
fn corner(position: &[f64]) -> Result<Corner, String> {
    let (&[longitude, latitude, ..], ..=4) = (position, position.len()) else {
        return Err(format!("the polygon has {position:?} for a corner; each is a longitude and a latitude"));
    };
    match LATITUDE.fault(latitude).or_else(|| LONGITUDE.fault(longitude)) {
        Some(fault) => Err(format!("{fault}; in a polygon, corners are in degrees and the longitude comes first")),
        None => Ok([longitude, latitude]),
    }
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum GeoJson {
    Polygon { coordinates: Rings<Vec<f64>> },
    MultiPolygon { coordinates: Vec<Rings<Vec<f64>>> },
    Feature { geometry: Box<GeoJson> },
    FeatureCollection { features: Vec<GeoJson> },
}

impl GeoJson {
    fn polygons(self) -> Vec<Rings<Vec<f64>>> {
        match self {
            Self::Polygon { coordinates } => vec![coordinates],
            Self::MultiPolygon { coordinates } => coordinates,
            Self::Feature { geometry } => geometry.polygons(),
            Self::FeatureCollection { features } => features.into_iter().flat_map(Self::polygons).collect(),
        }
    }
}

fn well_known(text: &str) -> Result<Vec<Rings<Vec<f64>>>, String> {
    let (name, body) = text.split_at(text.find('(').unwrap_or(text.len()));
    let dimensions = if name.trim_end().ends_with(['Z', 'z', 'M', 'm']) { 4 } else { 3 };
    let position = |text: &str| {
        let numbers = text.split_whitespace().map(|word| word.parse().ok().filter(|number: &f64| number.is_finite()));
        let numbers = numbers.collect::<Option<Vec<_>>>().filter(|numbers| numbers.len() <= dimensions);
        numbers.ok_or_else(|| format!("the polygon has {} for a corner; {EXAMPLE}", quote(text.trim())))
    };
    let polygon = |text: &str| list(text, |ring| list(ring, position));
    match name.trim().to_uppercase().trim_start_matches("SRID=4326;").trim_end_matches(['Z', 'M', ' ']) {
        "POLYGON" => Ok(vec![polygon(body)?]),
        "MULTIPOLYGON" => list(body, polygon),
        _ => Err(format!("expected a polygon but found {}; {EXAMPLE}", quote(name.trim()))),
    }
}

/// Reads `(item, item, ...)`, whose items may be lists themselves.
fn list<T>(text: &str, item: impl Fn(&str) -> Result<T, String>) -> Result<Vec<T>, String> {
    let inside = text.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let inside =
        inside.ok_or_else(|| format!("the polygon lacks brackets around {}; {EXAMPLE}", quote(text.trim())))?;
    let mut depth = 0;
    let ends_item = |character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        character == ',' && depth == 0
    };
    inside.split(ends_item).map(item).collect()
}
