use super::{Kind, Table, compile, shown, value};

#[track_caller]
fn check(row: &str, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(value(text, row), *expected, "{text}");
    }
}

#[track_caller]
fn all_hold(row: &str, conditions: &[&str]) {
    conditions.iter().for_each(|condition| check(row, &[(condition, "true")]));
}

#[test]
fn numbers() {
    let row = "x=7;zero=-0;none";
    all_hold(row, &["1 + x * 2 == 15", "x / 2 = 3.5", "x--1 = 8", "-x % 4 = -3", "x % 2.5 = 2", "x != 8 -- a note"]);
    all_hold(row, &["round(2.5) = 3", "round(-x / 3, 2) = -2.33", "round(1250, -2) = 1300", "round(x, 400) = 7"]);
    all_hold(row, &["CAST(x / 2 AS INTEGER) = 4", "x::double precision = 7", "floor(-0.5) = -1", "CEIL(0.5) = 1"]);
    all_hold(row, &["sign(-x) = -1", "sign(zero) = 0", "pow(2, x) = 128", "log2(8) = 3", "log10(1000) = 3"]);
    all_hold(
        row,
        &["atan2(zero, -1) = pi()", "degrees(acos(0)) = 90", "hypot(3, 4) = 5", "abs(ln(exp(x)) - 7) < 1e-9"],
    );
    all_hold(row, &["least(x, none, 9) = 7", "greatest(x, none, 9) = 9", "NOT zero < 0", "zero IN (0, 1)"]);
    for text in ["x / 0", "x % 0", "ln(0)", "sqrt(-x)", "exp(1000)", "pow(none, 0)", "round(x, none)", "nullif(x, 7)"] {
        check(row, &[(text, "null")]);
    }
    let mut table = Table::of(row);
    let product = compile("-x * 0", None, &mut table).unwrap().evaluate(&table.batch());
    assert_eq!(product.numbers()[0].to_bits(), 0);
}

#[test]
fn texts() {
    let row = "s= Größe ;path=/api/v1_x;n=007;none";
    all_hold(row, &["upper(trim(s)) = 'GRÖSSE'", "lower(s) = ' größe '", "length(s) = 7", "substr(s, 4, 2) = 'öß'"]);
    all_hold(row, &["substr(path, -4) = 'v1_x'", "substr(path, 0, 2) = '/'", "substr(path, 99) = ''"]);
    all_hold(row, &["starts_with(path, '/api')", "ends_with(path, 'x')", "contains(path, 'v1')"]);
    all_hold(row, &["replace(path, '/', '::') = '::api::v1_x'", "replace(path, '', 'a') = path"]);
    all_hold(row, &["path LIKE '/api/%'", "path LIKE '%!__' ESCAPE '!'", "path NOT LIKE '/API%'", "s ILIKE '_GRÖ%'"]);
    all_hold(row, &["path LIKE path", "least('b', none, path) = path", "'it''s' = 'it' || '''s'"]);
    check(row, &[("n || n + 1", r#""0078""#), ("n || none", "null"), ("concat(n, none, 1.50)", r#""0071.5""#)]);
}

#[test]
fn times() {
    let row = "ts=2026-03-01T23:14:03.5Z;sent=2026-03-01 23:14:00;ms=1772406843000;gone=NA;bad=soon";
    all_hold(row, &["year(ts) = 2026", "month(ts) = 3", "day(ts) = 1", "hour(ts) = 23", "minute(ts) = 14"]);
    all_hold(row, &["weekday(ts) = 7", "weekday(ts, 'Asia/Tokyo') = 1", "hour(ts, '-05:00') = 18", "second(ms) = 3"]);
    all_hold(row, &["ts > '2026-03-01'", "ts - sent = 3.5", "ts - ms = 0.5", "epoch(ts) = 1772406843.5"]);
    all_hold(row, &["ts - sent < INTERVAL '5s'", "sent = TIMESTAMP '2026-03-02T00:14:00+01:00'", "ts > 1772406843"]);
    all_hold(row, &["ts IN ('2026-03-01 23:14:03.5')", "least(ts, gone, sent) = sent", "ts = 1772406843500000000"]);
    all_hold(row, &["second('1969-12-31 23:59:59.5') = 59", "ts - 3.5 = sent"]);
    check(row, &[("ts + 60", r#""2026-03-01T23:15:03.5Z""#), ("ts + 1e300", "null")]);
    check(row, &[("hour(gone)", "null"), ("hour(bad)", "fault")]);
    check("ts=1772406843000", &[("ts + 1.5", "1772406844500"), ("coalesce(ts, '2026-03-01')", "1772406843000")]);
}

#[test]
fn a_field_takes_the_kind_of_its_use() {
    let row = r#"x=007;on=Yes;region=NA;word=abc;copy="5";firing=1;mean=2;none"#;
    all_hold(
        row,
        &["x = 7", "x != '7'", "on AND x", "on = TRUE", "region = 'NA'", "region IS NULL", "word IS NOT NULL"],
    );
    all_hold(row, &["copy > 4", "copy = '5'", "copy < x", "firing + mean = 3", "coalesce(region, none, x) > 6"]);
    check(row, &[("x", r#""007""#), ("firing", "true"), ("NULL", "null"), ("coalesce(region, copy)", r#""5""#)]);
    check(row, &[("coalesce(region, 'none')", r#""none""#), ("CASE x WHEN 7 THEN word END", r#""abc""#)]);
    check(row, &[("word > 1", "fault"), ("TRY_CAST(word AS DOUBLE)", "null"), ("coalesce(word, 0)", "fault")]);

    let mut table = Table::of(row);
    let condition = compile("on", Some(Kind::Flag), &mut table).unwrap();
    assert_eq!(shown(&condition.evaluate(&table.batch()), condition.kind()), ["true"]);
}

#[test]
fn two_open_fields_compare_exactly() {
    for (row, holds) in [
        ("a=9;b=10", "a < b"),
        ("a=1.50;b=15e-1", "a = b"),
        ("a=-0;b=0.0", "a = b"),
        ("a=-2;b=-10", "a > b"),
        ("a=0.05;b=0.5", "a < b"),
        ("a=007;b=7", "a != b"),
        ("a=010;b=9", "a > b"),
        ("a=9x;b=10", "a > b"),
        ("a=no;b=off", "a != b"),
        ("a=;b=NA", "(a = b) IS NULL AND a IS NOT DISTINCT FROM b"),
        ("a=9007199254740993;b=9007199254740992", "a > b AND a = 9007199254740993 AND b != 9007199254740993"),
        ("a=9007199254740993;b=9007199254740992", "a IN (1, 9007199254740993) AND b NOT IN (1, 9007199254740993)"),
    ] {
        all_hold(row, &[holds]);
    }
}

#[test]
fn words_of_sql_are_fields() {
    let words = "user value key status time date timestamp count interval end order group level position left right \
        when then else from to in is like as select table index current_user current_date exists array all any \
        distinct default cast trim floor hour extract escape between over filter at div x b n e r @timestamp größe";
    for word in words.split(' ') {
        for text in ["# + 1 = 3", "1 < #", "abs(#) IN (#)", "CASE WHEN # > 1 THEN # ELSE -# END = 2", "# IS NOT NULL"] {
            all_hold(&format!("{word}=2"), &[&text.replace('#', word)]);
        }
    }
    all_hold("case=2", &["case = 2", "1 < case AND case IS NOT NULL"]);
    let row = "a.b[0].c=1;a spaced name=2;user.end=3;a.x y=4;null=5;m[1][2]=6";
    all_hold(row, &[r#"a.b[0].c + "a spaced name" = user.end"#, r#"a."x y" = a['x y']"#, r#""null" < m[1][2]"#]);
}

#[test]
fn asks_once_and_only_for_what_it_reads() {
    let mut table = Table::of("x;y;z");
    compile("x BETWEEN 1 AND 2 OR x IN (5, 6) OR coalesce(y, z) = 'a'", None, &mut table).unwrap();
    table.requests.sort_by(|a, b| a.0.cmp(&b.0));
    assert_eq!(table.requests, [("x".into(), Kind::Number), ("y".into(), Kind::Text), ("z".into(), Kind::Text)]);
}

#[test]
fn work_and_memory_stay_bounded() {
    let nest = |depth, wrap: &str| (0..depth).fold("x".to_string(), |inner, _| wrap.replace('#', &inner));
    all_hold("x=1", &[&nest(60, "(# BETWEEN 0 AND 1)")]);
    for wrap in ["CASE # WHEN 0 THEN 0 WHEN 1 THEN 1 END", "nullif(#, 2)", "coalesce(#, 2)", "if(# IN (x, 1), 1)"] {
        check("x=1", &[(&nest(60, wrap), "1")]);
    }
    check(&format!("x={}", "a".repeat(5000)), &[(&format!("x LIKE '{}b%'", "%a_".repeat(300)), "false")]);
    check("x=a", &[(&nest(30, &format!("replace(#, 'a', '{}')", "a".repeat(200))), "fault")]);
    let list: Vec<String> = (0..3000).map(|item| item.to_string()).collect();
    all_hold("x=2999", &[&format!("x IN ({})", list.join(",")), &format!("x={}", list[2000..].join(" OR x="))]);
}
