//! Whether a place is within polygons. Edges are straight in longitude and latitude, as on a map.

use super::outline::{Corner, Rings};
use super::wrap;

/// Polygons, each an outer ring and its holes.
pub(super) struct Area(Vec<(Ring, Vec<Ring>)>);

impl Area {
    pub fn new(polygons: Vec<Rings>) -> Result<Self, String> {
        const EMPTY: &str = "the polygon is empty";
        let polygon = |rings: Rings| {
            let mut rings = rings.into_iter().map(Ring::new);
            let (outer, holes) = (rings.next().ok_or(EMPTY)??, rings.collect::<Result<Vec<_>, _>>()?);
            let mut corners = holes.iter().flat_map(|hole| &hole.edges).flat_map(|edge| [edge.west, edge.east]);
            match corners.find(|&corner| outer.side(corner) == Side::Outside) {
                Some([x, y]) => {
                    Err(format!("a hole leaves its polygon at ({x} {y}); separate areas are a MULTIPOLYGON"))
                }
                None => Ok((outer, holes)),
            }
        };
        if polygons.is_empty() {
            return Err(EMPTY.into());
        }
        polygons.into_iter().map(polygon).collect::<Result<_, _>>().map(Self)
    }

    /// Whether the place is inside or on a border.
    pub fn covers(&self, latitude: f64, longitude: f64) -> bool {
        let place = [wrap(longitude), latitude];
        self.0.iter().any(|(outer, holes)| {
            outer.side(place) != Side::Outside && holes.iter().all(|hole| hole.side(place) != Side::Inside)
        })
    }
}

#[derive(PartialEq)]
enum Side {
    Inside,
    Border,
    Outside,
}

struct Ring {
    edges: Vec<Edge>,
    holds_north_pole: bool,
}

/// Its longitudes are wrapped, so `east` has the lesser one if it crosses the date line.
struct Edge {
    west: Corner,
    east: Corner,
    /// In degrees of longitude.
    width: f64,
}

impl Ring {
    fn new(mut corners: Vec<Corner>) -> Result<Self, String> {
        corners.dedup();
        if corners.first() == corners.last() {
            corners.pop();
        }
        let (mut edges, mut turn, mut area) = (Vec::new(), 0.0, 0.0);
        for index in 0..corners.len() {
            let [before, from, to, after] = [0, 1, 2, 3].map(|ahead| corners[(index + ahead) % corners.len()]);
            let written = to[0] - from[0];
            // Maps draw a band or a cap as a box whose sides are both the date line.
            let is_band = written.abs() == 360.0 && before[0] == from[0] && to[0] == after[0];
            let step = if is_band || written.abs() <= 180.0 { written } else { wrap(written) };
            let [west, east] = if step < 0.0 { [to, from] } else { [from, to] }.map(|[x, y]| [wrap(x), y]);
            edges.push(Edge { west, east, width: step.abs() });
            turn += step;
            area += step * (from[1] + to[1]);
        }
        for (index, edge) in edges.iter().enumerate() {
            if let Some(other) = edges[..index].iter().find(|other| edge.crosses(other)) {
                let [first, second] = [other, edge].map(Edge::name);
                return Err(format!("the polygon's edges {first} and {second} cross; list its corners in order"));
            }
        }
        if corners.len() < 3 || area == 0.0 {
            return Err("a ring of the polygon encloses nothing; it needs 3 corners that are not in a line".into());
        }
        // A ring that goes round the Earth encloses the pole that it is nearer to.
        Ok(Self { edges, holds_north_pole: turn.abs() > 180.0 && area * turn > 0.0 })
    }

    /// Counts the edges between `place` and the north pole.
    fn side(&self, place @ [x, y]: Corner) -> Side {
        let mut is_inside = self.holds_north_pole;
        for &Edge { west, east, width } in &self.edges {
            // Corners are compared as they are, so that rounding cannot open a gap between two edges.
            let is_beneath = match west[0] < east[0] {
                true => west[0] <= x && x < east[0],
                false => (west[0] <= x || x < east[0]) && (west[0] != east[0] || width > 180.0),
            };
            if is_beneath {
                let along = if x < west[0] { x - west[0] + 360.0 } else { x - west[0] };
                let latitude = west[1] + (east[1] - west[1]) * (along / width);
                if latitude == y {
                    return Side::Border;
                }
                is_inside ^= latitude > y;
            } else if x == east[0] && (place == east || x == west[0] && (west[1] - y) * (east[1] - y) <= 0.0) {
                return Side::Border;
            }
        }
        if is_inside { Side::Inside } else { Side::Outside }
    }
}

impl Edge {
    /// Whether each has its ends well on either side of the other.
    fn crosses(&self, other: &Self) -> bool {
        let ends = |edge: &Self, x: f64| [[x, edge.west[1]], [x + edge.width, edge.east[1]]];
        let parts = |[from, to]: [Corner; 2], ends: [Corner; 2]| {
            let (dx, dy) = (to[0] - from[0], to[1] - from[1]);
            let [first, second] = ends.map(|[x, y]| (dx * (y - from[1]) - dy * (x - from[0])) / (dx.abs() + dy.abs()));
            first.min(second) < -1e-11 && first.max(second) > 1e-11
        };
        let (own, offset) = (ends(self, 0.0), other.west[0] - self.west[0]);
        [-360.0, 0.0, 360.0].into_iter().any(|shift| {
            let others = ends(other, offset + shift);
            others[0][0] <= self.width && others[1][0] >= 0.0 && parts(own, others) && parts(others, own)
        })
    }

    fn name(&self) -> String {
        format!("({} {}, {} {})", self.west[0], self.west[1], self.east[0], self.east[1])
    }
}
