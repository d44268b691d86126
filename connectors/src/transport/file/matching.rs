//! Which file each mark belongs to.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::io;

use deciban_runtime::Fingerprint;

use super::content::{Content, SAMPLE_BYTES};
use super::mark::Mark;
use super::names::{Found, origins, uncompressed};
use crate::transport::text::TextEncoding;

/// For each file, the index of its mark if it has one. Content decides; among equals, the same inode
/// comes first, then the same name.
pub(super) fn pair(marks: &[&Mark], files: &[Found], encoding: TextEncoding) -> Vec<Option<usize>> {
    let mut pairing =
        Pairing { marks, files, encoding, pairs: vec![None; files.len()], is_taken: vec![false; marks.len()] };
    // A vague mark fits many files, and must not take one from a mark that fits no other.
    for is_vague in [false, true] {
        let is_in_turn = |mark: &Mark| mark.is_vague() == is_vague;
        pairing.by_key(|mark| is_in_turn(mark).then_some(mark.tag.stamp.inode), |file| file.stamp.inode);
        let is_known = |mark: &Mark| is_in_turn(mark) && mark.head().length > 0;
        pairing.by_key(|mark| is_known(mark).then_some(&mark.tag.place), |file| &file.name);
        pairing.by_head(is_known);
    }
    pairing.pairs
}

struct Pairing<'a> {
    marks: &'a [&'a Mark],
    files: &'a [Found],
    encoding: TextEncoding,
    pairs: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

impl<'a> Pairing<'a> {
    /// The free marks that have a key, by that key, the latest first.
    fn index<K: Eq + Hash>(&self, key: impl Fn(&'a Mark) -> Option<K>) -> HashMap<K, Vec<usize>> {
        let mut index = HashMap::<K, Vec<usize>>::new();
        for (at, mark) in self.marks.iter().enumerate().rev().filter(|(at, _)| !self.is_taken[*at]) {
            key(mark).into_iter().for_each(|key| index.entry(key).or_default().push(at));
        }
        index
    }

    fn may_take(&self, mark: usize, file: &Found) -> bool {
        !self.is_taken[mark] && (file.is_named || may_have_moved(self.marks[mark], file))
    }

    fn join(&mut self, file: usize, mark: Option<usize>) {
        if let Some(mark) = mark {
            (self.pairs[file], self.is_taken[mark]) = (Some(mark), true);
        }
    }

    fn by_key<K: Eq + Hash>(&mut self, of_mark: impl Fn(&'a Mark) -> Option<K>, of_file: impl Fn(&'a Found) -> K) {
        let index = self.index(of_mark);
        for (at, file) in self.files.iter().enumerate() {
            let Some(candidates) = index.get(&of_file(file)).filter(|_| self.pairs[at].is_none()) else { continue };
            let fits = |&mark: &usize| self.may_take(mark, file) && fits(self.marks[mark], file, self.encoding);
            self.join(at, candidates.iter().copied().find(fits));
        }
    }

    fn by_head(&mut self, is_in_turn: impl Fn(&Mark) -> bool) {
        let mut index = self.index(|mark| is_in_turn(mark).then(|| mark.head()));
        let lengths: BTreeSet<usize> = index.keys().map(|head| head.length).collect();
        for (at, file) in self.files.iter().enumerate() {
            if self.pairs[at].is_none() && !index.is_empty() {
                self.join(at, self.furthest(file, &mut index, &lengths).ok().flatten());
            }
        }
    }

    /// The free mark that is furthest into `file`, found in one pass over it.
    fn furthest(
        &self,
        file: &Found,
        index: &mut HashMap<Fingerprint, Vec<usize>>,
        lengths: &BTreeSet<usize>,
    ) -> io::Result<Option<usize>> {
        let mut content = Content::open(&file.path, self.encoding)?;
        let (head, mut candidates) = (content.before(SAMPLE_BYTES as u64, SAMPLE_BYTES)?, Vec::new());
        for &length in lengths.range(..=head.len()) {
            if let Some(marks) = index.get_mut(&Fingerprint::of(&head[..length])) {
                marks.retain(|&mark| !self.is_taken[mark]);
                candidates.extend(marks.iter().copied().filter(|&mark| self.may_take(mark, file)));
            }
        }
        candidates.sort_by_key(|&mark| self.marks[mark].bookmark.offset);
        let (mut furthest, mut bytes) = (None, (0, Vec::new()));
        for mark in candidates {
            let (offset, tail) = (self.marks[mark].bookmark.offset, self.marks[mark].tail());
            if bytes.0 != offset {
                bytes = (offset, content.before(offset, SAMPLE_BYTES)?);
            }
            if bytes.1.len() < offset.min(SAMPLE_BYTES as u64) as usize {
                break;
            }
            if Fingerprint::of(&bytes.1[bytes.1.len().saturating_sub(tail.length)..]) == tail {
                furthest = Some(mark);
            }
        }
        Ok(furthest)
    }
}

/// Whether a file that the source does not name may be taken for `mark`'s. Equal content is not
/// enough, since a sink beside it may be writing the same records.
fn may_have_moved(mark: &Mark, file: &Found) -> bool {
    let (tag, name) = (&mark.tag, &file.name);
    let is_kin = tag.stamp.inode == file.stamp.inode || name.starts_with(&tag.name) || uncompressed(name) != name;
    *name == tag.place || origins(name).any(|origin| origin == tag.name) || is_kin && !mark.is_vague()
}

fn fits(mark: &Mark, file: &Found, encoding: TextEncoding) -> bool {
    let check = |mut content: Content| match content.is_compressed() && content.stamp == mark.tag.stamp {
        true => mark.begins(&mut content),
        false => mark.is_in(&mut content),
    };
    // A file that cannot be read just now keeps its mark, which is checked again before it is used.
    Content::open(&file.path, encoding).and_then(check).unwrap_or(mark.tag.stamp.inode == file.stamp.inode)
}
