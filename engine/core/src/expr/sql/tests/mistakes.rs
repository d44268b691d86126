use super::{Kind, Table, compile};
use crate::limits::EXPRESSION_BYTES;

#[test]
fn messages_give_cause_place_and_remedy() {
    for (text, expected) in [
        ("", "expected a value but found the end at column 1"),
        ("x >", "expected a value but found the end at column 4"),
        ("(x > 1", "expected `)` but found the end at column 7"),
        ("x > 1)", "expected an operator but found `)` at column 6"),
        ("x > 1 AND\n  OR y", "expected a value but found `OR` at line 2, column 3"),
        ("CASE WHEN x THEN 1", "expected END but found the end at column 19"),
        ("x BETWEEN 1 OR 2", "expected AND but found `OR` at column 13"),
        ("x IN 1", "expected a list such as (1, 2) but found `1` at column 6"),
        ("x IS 1", "expected NULL, TRUE, FALSE or DISTINCT FROM but found `1` at column 6"),
        ("x = 'a", "an unclosed quote starts at column 5"),
        ("x > 1 && y", "at column 7; write AND"),
        ("x > 1 || y > 2", "at column 1; `||` joins texts, so write OR"),
        ("(x > 1) || (y > 2)", "write OR"),
        ("x || y", "write OR"),
        ("1 < x < 3", "two comparisons run together at column 1; join them with AND"),
        ("!x", "write NOT"),
        ("x ^ 2", "write pow(x, y)"),
        ("x = /api", "at column 5; text goes in single quotes"),
        ("x = \"ok\"", "there is no field `ok` at column 5; text goes in single quotes"),
        ("x = ok", "there is no field `ok` at column 5; text goes in single quotes"),
        ("x = not found at all", "text goes in 'single quotes'"),
        ("'x y' > 1", "expected a number but found the text \"x y\" at column 1; a field's name goes in double"),
        ("1 + sqr(x)", "unknown function `sqr` at column 5; did you mean `sqrt`?"),
        ("pow(x)", "`pow` takes 2 arguments but is given 1 at column 1"),
        ("CAST(x AS blob)", "unknown type `blob`"),
        ("ts > 2026-03-01", "at column 6; write it in single quotes"),
        ("ts > 'noon'", "\"noon\" is not a valid time such as 2026-03-01T09:14:03Z or a number at column 6"),
        ("ts", "expected a condition at column 1"),
        ("hour(ts, 'Europe/Pari')", "at column 10; did you mean `Europe/Paris`?"),
        ("hour(ts, x)", "expected a time zone as fixed text at column 10"),
        ("x LIKE 'a!' ESCAPE '!'", "ends with its escape character at column 8"),
        ("x > 1e999", "a number is too large at column 5"),
    ] {
        let message = compile(text, Some(Kind::Flag), &mut Table::of("x;y;ts")).expect_err(text);
        assert!(message.contains(expected), "{text}: {message}");
    }
}

#[test]
fn no_shape_overflows_a_small_stack() {
    let shapes = [
        ("", "+x"),
        ("", "||x"),
        ("", " OR x"),
        ("", " IS NULL"),
        ("", "::text"),
        ("", " IN(x)"),
        ("(", ")"),
        ("(", ""),
        ("- ", ""),
        ("NOT ", ""),
        ("abs(", ")"),
        ("abs(", ""),
        ("x IN(", ")"),
        ("x LIKE(", ")"),
        ("hour(", ")"),
        ("coalesce(", ",x)"),
        ("nullif(", ",x)"),
        ("CAST(", " AS text)"),
        ("CASE ", " WHEN 1 THEN 1 END"),
        ("CASE WHEN x THEN ", ""),
    ];
    let try_all = move || {
        for (before, after) in shapes {
            let most = (EXPRESSION_BYTES - 1) / (before.len() + after.len());
            for depth in [50, 99, 198, most.min(1999), most] {
                let (text, mut table) = (format!("{}x{}", before.repeat(depth), after.repeat(depth)), Table::of("x=1"));
                match compile(&text, None, &mut table) {
                    Ok(expr) => assert_eq!(expr.evaluate(&table.batch()).len(), 1),
                    Err(why) if before.contains('(') != after.contains(')') || before.ends_with("THEN ") => {
                        let causes = ["found the end", "deep", "limit"];
                        assert!(causes.iter().any(|cause| why.contains(cause)), "{before}: {why}");
                    }
                    Err(why) => {
                        assert!(depth > 99 && (why.contains("deep") || why.contains("limit")), "{before}: {why}")
                    }
                }
            }
        }
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(try_all).unwrap().join().unwrap();
    let long = compile(&" ".repeat(EXPRESSION_BYTES + 1), None, &mut Table::of("x"));
    assert!(long.unwrap_err().contains("the limit is 16384"));
}
