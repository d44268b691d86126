//! Which row of `overrides` applies to a key.

use std::collections::HashMap;

use wildmatch::WildMatch;

/// Finds the first rule that a key matches, without trying every rule that names a key exactly.
#[derive(Debug, Default)]
pub(crate) struct Matcher {
    /// Each rule's patterns, after the index of the key field that they judge.
    rules: Vec<Vec<(usize, WildMatch)>>,
    /// For each key field, the rules that want exactly some text there.
    exact: Vec<HashMap<String, Vec<usize>>>,
    inexact: Vec<usize>,
}

impl Matcher {
    pub fn add(&mut self, patterns: &[(usize, String)]) {
        let rule = self.rules.len();
        self.rules.push(patterns.iter().map(|(field, pattern)| (*field, WildMatch::new(pattern))).collect());
        let rivals = |(field, text): &&(usize, String)| {
            self.exact.get(*field).and_then(|rules| rules.get(text)).map_or(0, Vec::len)
        };
        match patterns.iter().filter(|(_, pattern)| !pattern.contains(['*', '?'])).min_by_key(rivals) {
            Some((field, text)) => {
                self.exact.resize_with(self.exact.len().max(field + 1), HashMap::new);
                self.exact[*field].entry(text.clone()).or_default().push(rule);
            }
            None => self.inexact.push(rule),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// 0 if no rule matches the key's `fields`; otherwise the number of the first that does, from 1.
    pub fn variant(&self, fields: &[&str]) -> usize {
        let matches = |&&rule: &&usize| self.rules[rule].iter().all(|(field, pattern)| pattern.matches(fields[*field]));
        let exact = self.exact.iter().zip(fields).filter_map(|(rules, text)| rules.get(*text));
        exact.chain([&self.inexact]).filter_map(|rules| rules.iter().find(matches)).min().map_or(0, |rule| rule + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_match_wins_whether_exact_or_not() {
        let mut matcher = Matcher::default();
        for rule in [&[(0, "web-1"), (1, "eu")][..], &[(0, "web-*")], &[(0, "web-2")], &[(1, "us")]] {
            matcher.add(&rule.iter().map(|&(field, pattern)| (field, pattern.to_string())).collect::<Vec<_>>());
        }
        let keys = [["web-1", "eu"], ["web-1", "us"], ["web-2", "eu"], ["db", "us"], ["db", "eu"]];
        assert_eq!(keys.map(|key| matcher.variant(&key)), [1, 2, 2, 4, 0]);
    }
}
