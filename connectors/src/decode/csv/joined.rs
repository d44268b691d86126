//! Finding where a table with other columns has been joined on, as by `cat`.

use deciban_core::request::Request;
use memchr::{memchr, memmem, memrchr};

use super::decoder::Dialect;
use super::header::Candidate;
use crate::decode::chunk::{BOM, range};

/// Each line of `bytes`, after its start, that is not the header of `dialect` but names every column that is read.
pub fn other_headers<'a>(
    bytes: &'a [u8],
    dialect: &'a Dialect,
    delimiter: Option<u8>,
    request: &'a Request,
) -> impl Iterator<Item = (usize, Candidate)> + 'a {
    let mut signs: Vec<&String> = dialect.columns.iter().filter_map(|column| dialect.names.get((*column)?)).collect();
    // One cell that equals its column's name may well be data.
    signs.sort_by_key(|name| (usize::MAX - name.len(), *name));
    signs.dedup();
    let others: Vec<_> = dialect.names.iter().filter(|name| !name.is_empty() && !signs.contains(name)).collect();
    signs.extend(others.into_iter().take(2usize.saturating_sub(signs.len())));

    let finder =
        signs.first().filter(|_| dialect.header.is_some() && signs.len() > 1).map(|it| memmem::Finder::new(*it));
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let hit = from + finder.as_ref()?.find(bytes.get(from..)?)?;
            let start = memrchr(b'\n', &bytes[..hit]).map_or(0, |end| end + 1);
            from = memchr(b'\n', &bytes[hit..]).map_or(bytes.len(), |end| hit + end) + 1;
            let line = &bytes[start..from - 1];
            if signs[1..].iter().all(|name| memmem::find(line, name.as_bytes()).is_some()) {
                let first = start + if line.starts_with(BOM.as_bytes()) { BOM.len() } else { 0 };
                let found = Candidate::read(&bytes[..from.min(bytes.len())], first, delimiter, None, request);
                let is_other = dialect.header.as_deref() != Some(&bytes[range(found.record.span)]);
                if is_other && signs.iter().all(|name| found.names.contains(name)) {
                    return Some((start, found));
                }
            }
        }
    })
}
