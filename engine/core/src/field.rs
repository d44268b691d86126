//! Field names: paths into nested records, and how loosely they match.

/// One step into a nested record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// A member of an object.
    Member(String),
    /// An element of an array, from 0.
    Index(usize),
}

/// The steps that `a.b[0].c` names. A name that is no well-formed path is one member.
pub fn path_of(name: &str) -> Vec<Part> {
    let parse = || {
        let mut parts = Vec::new();
        for piece in name.split('.') {
            let mut brackets = piece.split('[');
            parts.push(Part::Member(brackets.next().filter(|member| !member.is_empty())?.into()));
            for index in brackets {
                parts.push(Part::Index(index.strip_suffix(']')?.parse().ok()?));
            }
        }
        Some(parts)
    };
    parse().unwrap_or_else(|| vec![Part::Member(name.into())])
}

/// Whether two names are the same but for case and outer spaces.
pub fn loosely_equal(a: &str, b: &str) -> bool {
    let (a, b) = (a.trim(), b.trim());
    if a.is_ascii() && b.is_ascii() { a.eq_ignore_ascii_case(b) } else { a.to_lowercase() == b.to_lowercase() }
}

/// Which of several names a field means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found {
    /// None of them.
    Nowhere,
    /// The one at this index.
    At(usize),
    /// More than one, equally well.
    Ambiguous,
}

/// Finds `wanted` among `names`: exactly, or else ignoring case and outer spaces.
pub fn find<'a>(wanted: &str, names: impl Iterator<Item = &'a str> + Clone) -> Found {
    let only = |matches: &dyn Fn(&str) -> bool| {
        let mut hits = names.clone().enumerate().filter(|(_, name)| matches(name));
        match (hits.next(), hits.next()) {
            (None, _) => Found::Nowhere,
            (Some((index, _)), None) => Found::At(index),
            _ => Found::Ambiguous,
        }
    };
    match only(&|name| name == wanted) {
        Found::Nowhere => only(&|name| loosely_equal(name, wanted)),
        exact => exact,
    }
}

/// What follows `parent.` in `name`, if `name` lies below `parent`.
pub(crate) fn below<'a>(name: &'a str, parent: &str) -> Option<&'a str> {
    name.strip_prefix(parent)?.strip_prefix('.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths() {
        let member = |name: &str| Part::Member(name.into());
        assert_eq!(path_of("a.b[0].c"), [member("a"), member("b"), Part::Index(0), member("c")]);
        assert_eq!(path_of("speed [km/h]"), [member("speed [km/h]")]);
        assert_eq!(path_of("No."), [member("No.")]);
    }

    #[test]
    fn an_exact_name_beats_loose_ones() {
        assert_eq!(find("temp", ["Temp", "temp"].into_iter()), Found::At(1));
        assert_eq!(find("größe", ["id", " GRÖßE "].into_iter()), Found::At(1));
        assert_eq!(find("temp", ["Temp", "TEMP"].into_iter()), Found::Ambiguous);
        assert_eq!(find("temp", ["temp", "temp"].into_iter()), Found::Ambiguous);
        assert_eq!(find("temp", ["tmp"].into_iter()), Found::Nowhere);
    }
}
