use super::{Kind, Table, compile, value};

/// The lengths are from GeographicLib.
#[test]
fn distances_are_right_to_a_millimetre_even_between_opposite_points() {
    for ([a, b, c, d], expected) in [
        ([50.7989, -1.1086, 50.799, -1.1085], 13.170_3),
        ([40.64, -73.78, 1.36, 103.99], 15_347_512.940_5),
        ([-17.0, 179.9, -17.1, -179.9], 23_995.964_1),
        ([10.0, 350.0, 11.0, 5.0], 1_645_556.145_9),
        ([89.9, 0.0, 89.9, 180.0], 22_338.795_7),
        ([90.0, 0.0, -90.0, 77.0], 20_003_931.458_6),
        ([0.0, 0.0, 0.0, 90.0], 10_018_754.171_4),
        ([0.0, 0.0, 0.0, 179.3], 19_959_584.699_2),
        ([0.0, 0.0, 0.0, 179.5], 19_980_861.908_9),
        ([0.0, 0.0, 0.0, 180.0], 20_003_931.458_6),
        ([-30.0, 0.0, 29.9, 179.8], 19_989_832.827_6),
        ([30.0, 0.0, -30.0, 180.0], 20_003_931.458_6),
        ([0.5, 0.0, -0.4, 179.6], 19_980_359.968_6),
        ([1e-09, 0.0, 0.0, 179.4], 19_970_715.516_6),
        ([-60.0, 10.0, 60.01, -170.1], 20_001_952.857_0),
    ] {
        let row = format!("a={a};b={b};c={c};d={d}");
        let metres = value("distance(a, b, c, d)", &row);
        assert!((metres.parse::<f64>().unwrap() - expected).abs() < 1e-3, "{row}: {metres}");
        assert_eq!(value("distance(c, d, a, b)", &row), metres);
        assert_eq!(value("distance(a, b, a, b)", &row), "0");
    }
}

#[test]
fn a_missing_place_is_null_and_an_impossible_one_a_fault() {
    for text in ["distance(1, 2, y, x)", "in_polygon(y, x, 'POLYGON((0 0, 1 0, 1 1))')"] {
        assert_eq!(["y;x=1", "y=91;x=1", "y=1;x=-361"].map(|row| value(text, row)), ["null", "fault", "fault"]);
    }
}

/// Places are a longitude and a latitude, as corners are.
#[track_caller]
fn divides(area: &str, inside: &[(f64, f64)], outside: &[(f64, f64)]) {
    for (places, expected) in [(inside, "true"), (outside, "false")] {
        for (x, y) in places {
            assert_eq!(value(&format!("in_polygon(y, x, '{area}')"), &format!("x={x};y={y}")), expected, "{x} {y}");
        }
    }
}

#[test]
fn borders_are_inside_and_holes_are_not() {
    let inside = [(1., 1.), (0., 5.), (10., 5.), (5., 0.), (10., 10.), (4., 3.), (5., 6.), (5., 1.), (24., 1.)];
    let outside = [(5., 3.), (5., 8.), (-1., 5.), (0., 11.), (10., -1.), (5., -1.), (21., 4.), (-175., -5.)];
    let (outer, hole) = ("(0 0, 10 0, 10 10, 5 6, 0 10, 0 0)", "(4 2, 4 4, 6 4, 6 2, 4 2)");
    divides(&format!("MULTIPOLYGON(({outer}, {hole}), ((20 0, 25 5, 25 0)))"), &inside, &outside);
    let feature = r#"{"type": "FeatureCollection", "features": [{"type": "Feature", "properties": {},
        "geometry": {"type": "Polygon", "coordinates": [[[20, 0, 7], [25, 0, 7], [25, 5, 7], [20, 0, 7]]]}}]}"#;
    for triangle in [feature, "SRID=4326;polygon z ((20 0 7, 25 0 7, 25 5 7, 20 0 7))"] {
        divides(triangle, &[(24., 1.), (22., 2.)], &[(21., 4.), (1., 24.)]);
    }
}

#[test]
fn the_date_line_is_no_edge() {
    for ring in [
        "170 -5, -170 -5, -170 5, 170 5",
        "170 5, 190 5, 190 -5, 170 -5",
        "170 -5, 180 -5, -180 -5, -170 -5, -170 5, -180 5, 180 5, 170 5",
    ] {
        let inside = [(175., 0.), (180., 0.), (-180., 0.), (-175., 4.), (185., 0.)];
        divides(&format!("POLYGON(({ring}))"), &inside, &[(0., 0.), (169., 0.), (-169., 0.), (180., 6.), (180., -6.)]);
    }
}

#[test]
fn a_ring_round_the_earth_holds_the_nearer_pole() {
    let (north, south) = ([(0., 90.), (180., 81.), (-33., 85.)], [(0., -90.), (180., -81.), (-33., -85.)]);
    for (ring, inside, outside) in [
        ("0 80, 120 80, -120 80", north, south),
        ("-180 80, -90 80, 0 80, 90 80, 180 80, -180 80", north, south),
        ("0 -80, 120 -70, -120 -80", south, north),
        ("0 -80, -120 -80, 120 -70", south, north),
        ("-180 -90, 180 -90, 180 -80, -180 -80", south, north),
    ] {
        divides(&format!("POLYGON(({ring}))"), &inside, &[&outside[..], &[(0., 79.), (0., -79.)]].concat());
    }
    divides("POLYGON((0 60, 120 60, 240 60), (0 80, 120 80, 240 80))", &[(9., 70.)], &[(9., 85.), (9., 50.)]);
}

#[test]
fn mistakes_in_an_area_are_found_before_any_event() {
    let refusal = |text: &str| compile(text, Some(Kind::Flag), &mut Table::of("x;y")).expect_err(text);
    for (area, expected) in [
        ("POINT(1 2)", "expected a polygon but found \"POINT\" at column 18; write it as"),
        ("POLYGON(0 0, 1 0, 1 1)", "lacks brackets around \"0 0\""),
        ("POLYGON((0 0, 1 0, 1 1)) x", "lacks brackets"),
        ("POLYGON((0 0, 1 0 1 1, 0 1))", "has \"1 0 1 1\" for a corner"),
        ("POLYGON((0,0, 1,0, 1,1))", "has [0.0] for a corner"),
        ("POLYGON((37 -122, 38 -122, 38 -121))", "the longitude comes first"),
        ("POLYGON((0 0, 1 1, 0 0))", "encloses nothing"),
        ("POLYGON((0 0, 1 1, 2 2))", "encloses nothing"),
        ("POLYGON((179 0, -179 0, 179 1, -179 1))", "cross at column 18; list its corners in order"),
        ("POLYGON((0 0, 1 0, 1 1), (5 5, 6 5, 6 6))", "separate areas are a MULTIPOLYGON"),
        (r#"{"type": "Point", "coordinates": [1, 2]}"#, "no GeoJSON polygon"),
        (r#"{"type": "Polygon", "coordinates": []}"#, "is empty"),
        (r#"{"type": "Polygon", "coordinates": [[]]}"#, "encloses nothing"),
    ] {
        let message = refusal(&format!("in_polygon(y, x, '{area}')"));
        assert!(message.contains(expected), "{area}: {message}");
    }
    assert!(refusal("in_polygon(y, x, x)").contains("expected a polygon as fixed text"));
    assert!(refusal("distance(y, x, 122, 37) > 1").contains("and 90 at column 16; the latitude comes first"));
}
