//! One followed stream.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use deciban_core::limits::RECORD_BYTES;
use deciban_runtime::{Ending, Stream};

use super::{Context, GRACE};
use crate::transport::READ_BYTES;
use crate::transport::file::content::{Content, REPLACED, SAMPLE_BYTES, Stamp, at_rest};
use crate::transport::file::mark::Mark;
use crate::transport::file::names::{Found, before_suffix, generation};

/// How long a file that could not be read is left alone.
const RETRY: Duration = Duration::from_secs(1);

/// How long after a change another may leave the same time on the file.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// Where a stream's file is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Place {
    /// Under a name that the source's paths have.
    Named,
    /// Rotated, to a name beside those.
    Aside,
    /// Deleted or moved far away, but still open.
    Detached,
    /// To be found by the next survey.
    Unknown,
    /// Not found since this time.
    Missing(Instant),
}

/// A place in the order of backlogs: rotated files first, and then by age.
pub(super) type Rank = (bool, (i64, i64), Reverse<Option<u16>>, String);

pub(super) struct Track {
    /// Its stamp is of the last turn that found the file intact.
    pub mark: Mark,
    pub place: Place,
    /// While it has a backlog, its rank and the size of that.
    pub backlog: Option<(Rank, u64)>,
    /// Whether a new file has come under its name since it went missing.
    pub is_replaced: bool,
    file: Option<Arc<File>>,
    reading: Option<(Content, Box<dyn Stream>)>,
    /// Whether the last turn left nothing to do until the file changes.
    is_caught_up: bool,
    /// Whether the file was rotated long enough ago for its last line to be taken as it is.
    is_abandoned: bool,
    changed: Instant,
    next_look: Instant,
    complaint: Option<String>,
}

impl Track {
    pub fn new(mark: Mark, now: Instant) -> Self {
        let (backlog, file, reading, is_caught_up, is_abandoned, complaint) = Default::default();
        let (place, changed, next_look) = (Place::Unknown, now, now);
        Self {
            mark,
            place,
            backlog,
            is_replaced: false,
            file,
            reading,
            is_caught_up,
            is_abandoned,
            changed,
            next_look,
            complaint,
        }
    }

    pub fn is_open(&self) -> bool {
        self.file.is_some()
    }

    pub fn quiet(&self, now: Instant) -> Duration {
        now - self.changed
    }

    pub fn is_due(&self, now: Instant) -> bool {
        now >= self.next_look && matches!(self.place, Place::Named | Place::Aside | Place::Detached)
    }

    pub fn is_astray(&self) -> bool {
        matches!(self.place, Place::Unknown | Place::Missing(_))
    }

    /// For how long its file has been missing.
    pub fn absence(&self, now: Instant) -> Option<Duration> {
        if let Place::Missing(since) = self.place { Some(now - since) } else { None }
    }

    /// Whether to forget it. One that could be mistaken for another, or whose name another has taken,
    /// is waited for only briefly; any other for `patience`.
    pub fn is_gone(&self, now: Instant, patience: Duration) -> bool {
        match self.place {
            Place::Missing(since) if self.mark.is_vague() || self.is_replaced => now - since > GRACE,
            Place::Missing(since) => now - since >= patience,
            place => place == Place::Detached && self.is_abandoned,
        }
    }

    /// Goes on in `file`, after the backlogs of older files.
    pub fn settle(&mut self, file: &Found, context: &Context, now: Instant) {
        self.close(Ending::Paused);
        let (tag, place) = (&self.mark.tag, if file.is_named { Place::Named } else { Place::Aside });
        let has_moved = tag.place != file.name;
        let is_current = file.is_named && !has_moved && before_suffix(&file.name).is_none();
        let age = if has_moved && !self.mark.is_vague() { tag.stamp.modified } else { file.stamp.modified };
        let rank = (is_current, age, Reverse(generation(&file.name)), file.name.clone());
        self.file.take_if(|_| tag.stamp.inode != file.stamp.inode);
        self.mark.move_to(file);
        self.is_replaced = false;
        // It may be rotated again before its turn comes. If it cannot be read, that turn will tell.
        let _ = self.learn_head(file, context);
        self.save(context);
        (self.place, self.backlog, self.is_caught_up) = (place, Some((rank, file.stamp.size)), false);
        (self.changed, self.next_look, self.is_abandoned) = (now, now, false);
    }

    fn learn_head(&mut self, file: &Found, context: &Context) -> io::Result<()> {
        if self.mark.head().length == SAMPLE_BYTES {
            return Ok(());
        }
        let Some(mut content) = Content::growing(Arc::new(File::open(&file.path)?), context.encoding)? else {
            return Ok(());
        };
        if content.stamp.inode == file.stamp.inode && self.mark.begins(&mut content)? {
            self.mark.note_head(&mut content, u64::MAX)?;
        }
        Ok(())
    }

    /// Goes on through its descriptor alone.
    pub fn detach(&mut self, stamp: Stamp, now: Instant) {
        let rank = (false, self.mark.tag.stamp.modified, Reverse(None), String::new());
        (self.place, self.backlog) = (Place::Detached, Some((rank, stamp.size)));
        (self.changed, self.next_look) = (now, now);
    }

    /// Opens the file, so that it can still be read if it is deleted.
    pub fn open(&mut self, context: &Context) -> io::Result<Arc<File>> {
        if self.file.is_none() {
            let file = File::open(context.paths.path(&self.mark.tag.place))?;
            self.file = (file.metadata()?.ino() == self.mark.tag.stamp.inode).then(|| Arc::new(file));
        }
        self.file.clone().ok_or(REPLACED.into())
    }

    /// If its open file still holds the stream, that file's stamp, and whether it has been deleted.
    pub fn descriptor(&self, context: &Context) -> Option<(Stamp, bool)> {
        let mut content = Content::new(self.file.clone()?, context.encoding).ok()?;
        let is_deleted = content.file.metadata().ok()?.nlink() == 0;
        let is_intact =
            content.stamp == self.mark.tag.stamp && content.is_compressed() || self.mark.is_in(&mut content).ok()?;
        is_intact.then_some((content.stamp, is_deleted))
    }

    /// Reads all that a deleted file has left.
    pub fn drain(&mut self, context: &Context, stamp: Stamp) {
        let mut most = stamp.size + READ_BYTES as u64;
        while let Ok(count @ 1..) = self.read(context, stamp, READ_BYTES) {
            most = most.saturating_sub(count as u64);
            if most == 0 || (context.run.is_stopping)() {
                return;
            }
        }
    }

    /// Looks at the file, and reads once if there is reason to. Says whether that brought bytes.
    ///
    /// The longer the file is quiet the later its next turn is, by at most `longest_wait`.
    pub fn take_turn(&mut self, context: &Context, now: Instant, longest_wait: Duration) -> bool {
        let outcome = self.look(context, now);
        self.next_look = now + (self.quiet(now) / 16).min(longest_wait);
        match outcome {
            Ok(count) => return count > 0,
            Err(error) if error.kind() == REPLACED => self.place = Place::Unknown,
            Err(error) => self.fail(context, &error, now),
        }
        false
    }

    fn look(&mut self, context: &Context, now: Instant) -> io::Result<usize> {
        let metadata = match &self.file {
            Some(file) if self.place == Place::Detached => file.metadata(),
            _ => context.paths.path(&self.mark.tag.place).metadata(),
        };
        let (stamp, known) = (Stamp::of(&metadata?), self.mark.tag.stamp);
        // With no record to know it by, a changed file may have been copied and truncated unseen.
        let is_unread = self.is_caught_up || self.reading.is_none() && self.changed < now;
        let is_doubtful = stamp != known && is_unread && self.mark.is_vague() && self.place != Place::Detached;
        if stamp.inode != known.inode || is_doubtful {
            return Err(REPLACED.into());
        }
        if stamp != known {
            (self.changed, self.is_caught_up, self.is_abandoned) = (now, false, false);
        }
        let is_over = self.place != Place::Named && !self.is_abandoned && self.quiet(now) > GRACE;
        if self.is_caught_up && !is_over && (self.quiet(now) > CLOCK_TICK || self.reading.is_none()) {
            return Ok(0);
        }
        // The engine clears as much memory as it is asked to read.
        let unread = self.reading.as_ref().map_or(stamp.size, |(content, _)| stamp.size.abs_diff(content.offset()));
        let is_packed = self.reading.as_ref().is_some_and(|(content, _)| content.is_compressed());
        let most = if is_packed { READ_BYTES } else { unread.clamp(4096, READ_BYTES as u64) as usize };
        let count = self.read(context, stamp, most)?;
        (self.is_caught_up, self.complaint) = (count == 0, None);
        if count > 0 {
            self.changed = now;
        } else if is_over {
            self.close(Ending::Broken);
            (self.file, self.is_abandoned) = (None, true);
        }
        let offset = self.reading.as_ref().filter(|it| !it.0.is_compressed()).map_or(0, |it| it.0.offset());
        self.backlog.take_if(|(_, size)| count == 0 || offset >= stamp.size.min(*size + READ_BYTES as u64));
        Ok(count)
    }

    /// Reads once from a file that has this stamp.
    fn read(&mut self, context: &Context, stamp: Stamp, most: usize) -> io::Result<usize> {
        if self.reading.is_none() && !self.mark.has_finished(stamp) {
            self.start_reading(context)?;
        }
        let Some((content, stream)) = &mut self.reading else {
            self.mark.restamp(stamp);
            self.file.take_if(|_| self.mark.has_finished(stamp) && self.place != Place::Detached);
            return Ok(0);
        };
        let count = at_rest(stream.read_from(content, most))?;
        self.mark.bookmark.clone_from(stream.bookmark());
        self.mark.restamp(stamp);
        if count == 0 && content.is_compressed() {
            self.mark.tag.length = Some(content.offset());
            self.close(Ending::Complete);
            self.save(context);
            self.rest();
        }
        Ok(count)
    }

    fn start_reading(&mut self, context: &Context) -> io::Result<()> {
        let Some(mut content) = Content::growing(self.open(context)?, context.encoding)? else {
            return if self.mark.bookmark.offset == 0 { Ok(()) } else { Err(REPLACED.into()) };
        };
        if !self.mark.enter(&mut content)? {
            return Err(REPLACED.into());
        }
        self.reading = Some((content, self.stream(context)));
        Ok(())
    }

    fn stream(&self, context: &Context) -> Box<dyn Stream> {
        context.feed.clone().stream(&self.mark.tag.name, self.mark.resume())
    }

    fn fail(&mut self, context: &Context, error: &io::Error, now: Instant) {
        let complaint = format!("cannot read {}: {error}", self.mark.tag.place);
        // The engine tells of `InvalidData` itself.
        if error.kind() != ErrorKind::InvalidData && self.complaint.as_ref() != Some(&complaint) {
            (context.run.notice)(&format!("warning: {complaint}"));
        }
        if let Some((_, stream)) = self.reading.take() {
            self.mark.bookmark.clone_from(stream.bookmark());
        }
        // What the system refused it may yet allow, but bad content stays bad until it changes.
        let stamp = self.file.take().and_then(|file| file.metadata().ok()).filter(|_| error.raw_os_error().is_none());
        stamp.iter().for_each(|metadata| self.mark.restamp(Stamp::of(metadata)));
        (self.is_caught_up, self.is_abandoned) = (stamp.is_some(), true);
        (self.backlog, self.next_look, self.complaint) = (None, now + RETRY, Some(complaint));
    }

    /// Moves past the lines that the file has now.
    pub fn skip_to_end(&mut self, context: &Context) {
        // A file that cannot be read is complained of at its turn.
        if self.skip_lines(context).is_ok() {
            self.save(context);
        }
        self.file = None;
    }

    fn skip_lines(&mut self, context: &Context) -> io::Result<()> {
        let mut content = Content::new(self.open(context)?, context.encoding)?;
        let (mut reader, mut first) = (BufReader::with_capacity(READ_BYTES, &mut content), Vec::new());
        reader.by_ref().take(RECORD_BYTES as u64).read_until(b'\n', &mut first)?;
        let (mut lines, mut end, mut offset, mut bytes) = (0, 0, 0, &first[..]);
        while !bytes.is_empty() {
            lines += memchr::memchr_iter(b'\n', bytes).count() as u64;
            end = memchr::memrchr(b'\n', bytes).map_or(end, |at| offset + at as u64 + 1);
            let (length, is_first) = (bytes.len(), offset == 0);
            offset += length as u64;
            reader.consume(if is_first { 0 } else { length });
            bytes = reader.fill_buf()?;
        }
        if first.ends_with(b"\n") && !first.trim_ascii_start().starts_with(b"{") {
            let mut stream = self.stream(context);
            let header = stream.push(&first).and_then(|()| stream.close(Ending::Paused));
            self.mark.bookmark = header.map_err(io::Error::other)?;
        }
        self.mark.bookmark.lines = lines;
        self.mark.jump(&mut content, end)
    }

    /// Lets go of the descriptor, if the file can be opened again and is not in the midst of a backlog.
    pub fn rest(&mut self) {
        if matches!(self.place, Place::Named | Place::Aside) && (self.backlog.is_none() || self.reading.is_none()) {
            let has_unfinished_line = self.reading.as_ref().is_some_and(|it| it.0.offset() > it.1.bookmark().offset);
            // A long line would be begun again at every turn, and never finished.
            if self.is_caught_up || !has_unfinished_line {
                self.close(Ending::Paused);
                self.file = None;
            }
        }
    }

    /// Notes that its file has not been found.
    pub fn lose(&mut self, now: Instant) {
        if self.place == Place::Unknown {
            (self.place, self.file) = (Place::Missing(now), None);
        }
    }

    /// Ends the engine's stream, and says whether there was one.
    pub fn close(&mut self, ending: Ending) -> bool {
        let Some((_, stream)) = self.reading.take() else { return false };
        let before = stream.bookmark().clone();
        self.mark.bookmark = stream.close(ending).unwrap_or(before);
        true
    }

    /// Has the engine keep the mark as it now is.
    pub fn save(&self, context: &Context) {
        if context.run.keeps_state {
            let _ = self.stream(context).close(Ending::Paused);
        }
    }

    pub fn forget(mut self, context: &Context) {
        self.close(Ending::Broken);
        let (tag, offset) = (&self.mark.tag, self.mark.bookmark.offset);
        if self.backlog.is_some() && offset > 0 && offset < tag.stamp.size && tag.length.is_none() {
            (context.run.notice)(&format!("warning: {} went away before it was read to its end", tag.place));
        }
        context.feed.forget(&self.mark.bookmark.id);
    }
}
