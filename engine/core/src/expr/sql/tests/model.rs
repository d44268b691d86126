//! Random expressions against a model that takes one row at a time.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::{Kind, Table, compile, shown, value};

struct Fault;
type Value = Result<Option<f64>, Fault>;

#[derive(Clone, Debug)]
enum Term {
    Field(usize),
    Constant(Option<f64>),
    /// SQL with `#` for each operand.
    Call(&'static str, Vec<Term>),
}

const FORMS: [&str; 27] = [
    "# + #",
    "# - #",
    "# * #",
    "# / #",
    "# % #",
    "- #",
    "sqrt(#)",
    "# = #",
    "# != #",
    "# < #",
    "# <= #",
    "# > #",
    "# >= #",
    "# AND #",
    "# OR #",
    "NOT #",
    "# IS NULL",
    "# IS NOT TRUE",
    "# IS DISTINCT FROM #",
    "# BETWEEN # AND #",
    "# IN (#, #, #)",
    "CASE WHEN # THEN # ELSE # END",
    "CASE # WHEN # THEN # WHEN # THEN # END",
    "coalesce(#, #, #)",
    "nullif(#, #)",
    "least(#, #)",
    "greatest(#, #)",
];
const SPELLINGS: [Option<&str>; 8] =
    [Some("0"), Some("1"), Some("2"), Some("-2.5"), Some("1e308"), Some("NA"), Some("bad"), None];

impl Term {
    fn sql(&self) -> String {
        match self {
            Self::Field(index) => format!("CAST(f{index} AS DOUBLE)"),
            Self::Constant(number) => number.map_or("CAST(NULL AS DOUBLE)".into(), |number| number.to_string()),
            Self::Call(form, terms) => {
                terms.iter().fold(form.to_string(), |sql, term| sql.replacen('#', &format!("({})", term.sql()), 1))
            }
        }
    }

    fn model(&self, row: &[Option<&str>]) -> Value {
        let (form, terms) = match self {
            Self::Field(index) => {
                let text = row[*index].filter(|text| *text != "NA");
                return text.map(|text| text.parse().map_err(|_| Fault)).transpose();
            }
            Self::Constant(number) => return Ok(*number),
            Self::Call(form, terms) => (*form, terms),
        };
        let arg = |index: usize| terms[index].model(row);
        let flag = |holds: bool| Ok(Some(f64::from(holds)));
        let truth = |index| Ok(arg(index)?.map(|x| x != 0.0));
        let math =
            |apply: fn(f64, f64) -> f64| Ok(arg(0)?.zip(arg(1)?).map(|(x, y)| apply(x, y)).filter(|x| x.is_finite()));
        let test =
            |other, holds: fn(&f64, &f64) -> bool| Ok(arg(0)?.zip(arg(other)?).map(|(x, y)| holds(&x, &y).into()));
        let pick = |better: fn(f64, f64) -> f64| Ok(arg(0)?.into_iter().chain(arg(1)?).reduce(better));
        match form {
            "# + #" => math(|x, y| x + y),
            "# - #" => math(|x, y| x - y),
            "# * #" => math(|x, y| x * y),
            "# / #" => math(|x, y| x / y),
            "# % #" => math(|x, y| x % y),
            "- #" => Ok(arg(0)?.map(|x| -x)),
            "sqrt(#)" => Ok(arg(0)?.filter(|x| *x >= 0.0).map(f64::sqrt)),
            "# = #" => test(1, f64::eq),
            "# != #" => test(1, f64::ne),
            "# < #" => test(1, f64::lt),
            "# <= #" => test(1, f64::le),
            "# > #" => test(1, f64::gt),
            "# >= #" => test(1, f64::ge),
            "# AND #" => logic(false, vec![arg(0), arg(1)]),
            "# OR #" => logic(true, vec![arg(0), arg(1)]),
            "NOT #" => Ok(truth(0)?.map(|holds| f64::from(!holds))),
            "# IS NULL" => flag(arg(0)?.is_none()),
            "# IS NOT TRUE" => flag(truth(0)? != Some(true)),
            "# IS DISTINCT FROM #" => flag(arg(0)? != arg(1)?),
            "# BETWEEN # AND #" => logic(false, vec![test(1, f64::ge), test(2, f64::le)]),
            "# IN (#, #, #)" => logic(true, (1..4).map(|item| test(item, f64::eq)).collect()),
            "CASE WHEN # THEN # ELSE # END" => arg(if truth(0)? == Some(true) { 1 } else { 2 }),
            "CASE # WHEN # THEN # WHEN # THEN # END" if test(1, f64::eq)? == Some(1.0) => arg(2),
            "CASE # WHEN # THEN # WHEN # THEN # END" if test(3, f64::eq)? == Some(1.0) => arg(4),
            "coalesce(#, #, #)" => (0..3).map(arg).find(|value| !matches!(value, Ok(None))).unwrap_or(Ok(None)),
            "nullif(#, #)" if test(1, f64::eq)? != Some(1.0) => arg(0),
            "least(#, #)" => pick(f64::min),
            "greatest(#, #)" => pick(f64::max),
            _ => Ok(None),
        }
    }
}

fn logic(decisive: bool, values: Vec<Value>) -> Value {
    if values.iter().any(|value| matches!(value, Ok(Some(x)) if (*x != 0.0) == decisive)) {
        return Ok(Some(decisive.into()));
    }
    let values = values.into_iter().collect::<Result<Vec<_>, _>>()?;
    Ok(values.iter().all(Option::is_some).then_some(f64::from(!decisive)))
}

fn term() -> impl Strategy<Value = Term> {
    let constants = select(vec![None, Some(0.0), Some(1.0), Some(2.0), Some(-2.5)]);
    let leaf = prop_oneof![2 => (0..3usize).prop_map(Term::Field), 1 => constants.prop_map(Term::Constant)];
    leaf.prop_recursive(4, 40, 3, |inner| {
        (select(&FORMS[..]), prop::collection::vec(inner, 5))
            .prop_map(|(form, terms)| Term::Call(form, terms[..form.matches('#').count()].to_vec()))
    })
}

fn like(text: &[char], pattern: &[char]) -> bool {
    match (pattern, text) {
        ([], _) => text.is_empty(),
        (['%', rest @ ..], _) => (0..=text.len()).any(|skip| like(&text[skip..], rest)),
        (['!', wanted, rest @ ..], [first, others @ ..]) => wanted == first && like(others, rest),
        ([wanted, rest @ ..], [first, others @ ..]) => (*wanted == '_' || wanted == first) && like(others, rest),
        _ => false,
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn numbers_nulls_and_faults(term in term(), rows in prop::collection::vec([const { 0..8usize }; 3], 1..12)) {
        let rows: Vec<_> = rows.iter().map(|row| row.map(|index| SPELLINGS[index])).collect();
        let field = |index: usize| (format!("f{index}"), rows.iter().map(|row| row[index].map(String::from)).collect());
        let mut table = Table { fields: (0..3).map(field).collect(), requests: Vec::new() };
        let sql = term.sql();
        let column = compile(&sql, Some(Kind::Number), &mut table).unwrap().evaluate(&table.batch());
        let expected = rows.iter().map(|row| match term.model(row) {
            Ok(number) => shown(&vec![number.unwrap_or(f64::NAN)].into(), Kind::Number).remove(0),
            Err(Fault) => "fault".into(),
        });
        prop_assert_eq!(shown(&column, Kind::Number), expected.collect::<Vec<_>>(), "{}", sql);
        prop_assert!(!column.numbers().iter().any(|x| x.is_infinite()));
    }

    #[test]
    fn patterns(text in "[aéÉ%]{0,6}", pattern in "(a|é|%|%|_|!%){0,5}") {
        let chars = |text: &str| text.chars().collect::<Vec<_>>();
        let row = format!("x={text};p={pattern}");
        let exactly = like(&chars(&text), &chars(&pattern));
        prop_assert_eq!(value(&format!("x LIKE '{pattern}' ESCAPE '!'"), &row), exactly.to_string());
        let in_any_case = like(&chars(&text.to_lowercase()), &chars(&pattern));
        prop_assert_eq!(value("x ILIKE p ESCAPE '!'", &row), in_any_case.to_string());
    }

    /// Operands of every kind in every place: each mixture compiles and runs, or is refused with its place.
    #[test]
    fn any_mixture_of_kinds(
        forms in prop::collection::vec(select([&FORMS[..], &MORE_FORMS].concat()), 1..4),
        leaves in prop::collection::vec(select(&LEAVES[..]), 16),
    ) {
        let nested = forms.iter().fold("#".to_string(), |sql, form| sql.replacen('#', &format!("({form})"), 1));
        let sql = leaves.iter().fold(nested, |sql, leaf| sql.replacen('#', leaf, 1));
        let row = r#"x=1;bad=é;none;ts=1772406843000;mean=2;firing=1;copy="5""#;
        match compile(&sql, None, &mut Table::of(row)) {
            Ok(_) => prop_assert!(!value(&sql, row).is_empty()),
            Err(why) => prop_assert!(why.contains(" at column "), "{sql}: {why}"),
        }
    }
}

const MORE_FORMS: [&str; 7] =
    ["# || #", "# LIKE #", "hour(#)", "substr(#, #, #)", "TRY_CAST(# AS timestamp)", "#::bool", "round(#, #)"];
const LEAVES: [&str; 13] = [
    "x",
    "bad",
    "none",
    "ts",
    "mean",
    "firing",
    "copy",
    "NULL",
    "TRUE",
    "3",
    "'4'",
    "'2026-03-01'",
    "9007199254740993",
];
