//! Finds the calls of aggregates in a SQL expression.

use deciban_core::problem::suggest;

use super::aggregate::Aggregate;

const NAMES: [(&str, Aggregate); 13] = [
    ("count", Aggregate::Sum),
    ("sum", Aggregate::Sum),
    ("mean", Aggregate::Mean),
    ("avg", Aggregate::Mean),
    ("min", Aggregate::Min),
    ("max", Aggregate::Max),
    ("sd", Aggregate::Sd),
    ("stddev", Aggregate::Sd),
    ("variance", Aggregate::Variance),
    ("median", Aggregate::Quantile(0.5)),
    ("quantile", Aggregate::Quantile(0.5)),
    ("first", Aggregate::First),
    ("last", Aggregate::Last),
];

/// One call, such as `sum(bytes)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// As written, which is the name of its result.
    pub text: String,
    pub aggregate: Aggregate,
    /// The SQL that gives the number to aggregate from an event.
    pub argument: String,
}

/// `sql` with each call turned into the name of a field, and those calls.
pub fn lift(sql: &str) -> Result<(String, Vec<Call>), String> {
    let (mut outer, mut calls, mut done) = (String::new(), Vec::new(), 0);
    let marks = marks(sql);
    for (index, &(open, _, depth)) in marks.iter().enumerate().filter(|(_, mark)| mark.1 == '(') {
        let before = sql[..open].trim_end();
        let start = before.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len();
        let name = before[start..].to_lowercase();
        let Some(&(_, aggregate)) = NAMES.iter().find(|(known, _)| *known == name) else { continue };
        if start < done {
            return Err(format!("`{name}` is inside another aggregate"));
        }
        let mut own = marks[index + 1..].iter().filter(|mark| mark.2 == depth);
        let (mut arguments, mut from) = (Vec::new(), open + 1);
        loop {
            let &(at, mark, _) = own.next().ok_or_else(|| format!("the `(` after `{name}` is never closed"))?;
            arguments.push(sql[from..at].trim());
            from = at + 1;
            if mark == ')' {
                break;
            }
        }
        let text = &sql[start..from];
        calls.push(call(text, &name, aggregate, &arguments)?);
        outer += &format!("{}\"{}\"", &sql[done..start], text.replace('"', "\"\""));
        done = from;
    }
    Ok((outer + &sql[done..], calls))
}

/// What to tell of an expression that has no aggregate and needs one.
pub fn lacking(sql: &str) -> String {
    let known = suggest(sql.split('(').next().unwrap_or(sql).trim(), NAMES.map(|(name, _)| name));
    format!("expected an aggregate such as `sum(bytes)`; {known}")
}

fn call(text: &str, name: &str, aggregate: Aggregate, arguments: &[&str]) -> Result<Call, String> {
    let (aggregate, argument) = match (name, arguments) {
        (_, [first, ..]) if first.to_lowercase().starts_with("distinct ") => {
            return Err("DISTINCT would need memory without bound, so it is not offered".into());
        }
        ("count", ["*"]) => (aggregate, "1".into()),
        ("quantile", [x, share]) => match share.parse() {
            Ok(share @ 0.0..=1.0) => (Aggregate::Quantile(share), x.to_string()),
            _ => return Err(format!("the share in `{text}` must be a number from 0 to 1")),
        },
        ("quantile", _) => return Err("`quantile` takes a value and a share, as in `quantile(latency, 0.99)`".into()),
        (_, ["" | "*"] | [_, _, ..] | []) => return Err(format!("`{name}` takes one value, as in `{name}(bytes)`")),
        ("count", [x]) => (aggregate, format!("({x}) IS NOT NULL")),
        (_, [x]) => (aggregate, x.to_string()),
    };
    Ok(Call { text: text.into(), aggregate, argument })
}

/// Each bracket and comma outside quotes, after its place and before the depth of the list that it belongs to.
fn marks(sql: &str) -> Vec<(usize, char, isize)> {
    let (mut marks, mut depth, mut quote) = (Vec::new(), 0, None);
    for (at, c) in sql.char_indices() {
        match (quote, c) {
            (Some(open), _) => quote = Some(open).filter(|&open| open != c),
            (None, '\'' | '"' | '`') => quote = Some(c),
            (None, '(' | ')' | ',') => {
                depth += isize::from(c == '(');
                marks.push((at, c, depth));
                depth -= isize::from(c == ')');
            }
            (None, _) => {}
        }
    }
    marks
}
