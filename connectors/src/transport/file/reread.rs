//! Reading again, for recovery, what the journal did not copy.

use std::collections::{BTreeSet, VecDeque};
use std::io::{self, ErrorKind};

use deciban_runtime::{Bookmark, Fingerprint};

use super::content::Content;
use super::mark::Mark;
use super::matching::pair;
use super::names::{Found, Paths};
use crate::transport::text::TextEncoding;

/// How many streams stay open between calls. Followed files take turns, so theirs interleave.
const MOST_OPEN: usize = 32;

/// The streams last read again, the latest first: each one's id, and its file.
#[derive(Default)]
pub(super) struct Rereader(VecDeque<(String, Content)>);

impl Rereader {
    /// The `length` bytes before `bookmark`, from one of the files `names` or a rotated one.
    pub fn read(
        &mut self,
        (paths, names, encoding): (&Paths, &[String], TextEncoding),
        bookmark: &Bookmark,
        length: usize,
    ) -> io::Result<Vec<u8>> {
        let gone = || io::Error::new(ErrorKind::NotFound, "no file holds them any more");
        let mark = Mark::of(bookmark).ok_or_else(gone)?;
        let verified = |mut content: Content| {
            let bytes = content.before(bookmark.offset, length).ok().filter(|bytes| bytes.len() == length)?;
            let tail = Fingerprint::of(&bytes[length.saturating_sub(bookmark.tail().length)..]);
            (tail == bookmark.tail()).then_some((content, bytes))
        };
        let open = |file: &Found| {
            let mut content = Content::open(&file.path, encoding).ok()?;
            mark.begins(&mut content).ok()?.then(|| verified(content))?
        };
        let in_place =
            || paths.find(mark.tag.place.clone(), true).ok()?.filter(|it| it.stamp.inode == mark.tag.stamp.inode);
        let moved = || {
            let mut files: Vec<Found> = names.iter().filter_map(|it| paths.find(it.clone(), true).ok()?).collect();
            files.extend(mark.folders().collect::<BTreeSet<_>>().into_iter().flat_map(|it| paths.files_in(it)));
            open(&files[pair(&[&mark], &files, encoding).iter().position(Option::is_some)?])
        };
        let kept = self.0.iter().position(|(id, _)| *id == bookmark.id).and_then(|at| self.0.remove(at));
        let found = kept.and_then(|(_, content)| verified(content)).or_else(|| open(&in_place()?)).or_else(moved);
        let (content, bytes) = found.ok_or_else(gone)?;
        self.0.push_front((bookmark.id.clone(), content));
        self.0.truncate(MOST_OPEN);
        Ok(bytes)
    }
}
