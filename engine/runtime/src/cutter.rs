//! Cuts one stream of bytes into chunks of whole records.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::Arc;

use deciban_core::batch::Chunk;
use deciban_core::limits::RECORD_BYTES;

use crate::{Cut, Decoder, Ending, Framer};

/// The most bytes taken in at once. A chunk and its columns then fit in a core's own cache.
pub(crate) const CHUNK_BYTES: usize = 256 << 10;

/// How much of a record past the limit is kept for its rejection.
const SAMPLE_BYTES: usize = 1024;

/// The most large buffers that a stream keeps track of, to use again.
const LENT_BUFFERS: usize = 64;

/// A chunk, and what to make of it.
pub(crate) struct Cutting {
    pub chunk: Arc<Chunk>,
    /// Its decoder, or why it is unusable.
    pub decoder: Result<Arc<dyn Decoder>, String>,
}

/// One stream: its framer, and the bytes that are not yet a whole record.
pub(crate) struct Cutter {
    name: Arc<str>,
    framer: Box<dyn Framer>,
    /// `buffer[start..end]` awaits cutting. What follows is spare, and already initialised.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    line: u64,
    /// Whether a line end has arrived since the framer last had to wait.
    may_cut: bool,
    /// Whether the rest of a line past the limit is being dropped.
    is_skipping: bool,
    /// Large chunks handed out. Fresh memory costs a page fault every 4 KiB.
    lent: VecDeque<Arc<Chunk>>,
}

impl Cutter {
    pub fn new(name: &str, framer: Box<dyn Framer>) -> Self {
        let (buffer, lent) = Default::default();
        Self { name: name.into(), framer, buffer, start: 0, end: 0, line: 1, may_cut: false, is_skipping: false, lent }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn header(&self) -> Option<Vec<String>> {
        self.framer.header()
    }

    /// Reads once, at most `most` bytes, and gives how many came.
    pub fn fill(&mut self, reader: &mut dyn Read, most: usize) -> io::Result<usize> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        if self.buffer.len() < self.end + most {
            self.buffer.resize(self.end + most, 0);
        }
        let fresh = &mut self.buffer[self.end..self.end + most];
        let count = loop {
            match reader.read(fresh) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => break result?,
            }
        };
        self.may_cut |= memchr::memrchr2(b'\n', b'\r', &fresh[..count]).is_some();
        self.end += count;
        Ok(count)
    }

    /// The next chunk in the bytes so far. An error means that the stream cannot be read on.
    pub fn cut(&mut self, ending: Ending) -> Result<Option<Cutting>, String> {
        loop {
            let bytes = &self.buffer[self.start..self.end];
            if self.is_skipping {
                let line_end = memchr::memchr(b'\n', bytes);
                self.is_skipping = line_end.is_none();
                self.skip(line_end.map_or(bytes.len(), |at| at + 1));
                if self.is_skipping {
                    return Ok(None);
                }
                continue;
            }
            if bytes.get(..=RECORD_BYTES).is_some_and(|head| memchr::memchr2(b'\n', b'\r', head).is_none()) {
                self.is_skipping = true;
                let reason = format!("the record is longer than the limit of {} MiB", RECORD_BYTES >> 20);
                return Ok(Some(Cutting { chunk: self.take(SAMPLE_BYTES), decoder: Err(reason) }));
            }
            if bytes.is_empty() || ending == Ending::Open && !self.may_cut && bytes.len() <= 2 * RECORD_BYTES {
                return Ok(None);
            }
            let cut = self.framer.cut(bytes, ending).map_err(|reason| format!("{}: {reason}", self.name))?;
            let (length, decoder) = match cut {
                Cut::Wait if ending == Ending::Open && bytes.len() <= 4 * RECORD_BYTES => {
                    self.may_cut = false;
                    return Ok(None);
                }
                Cut::Wait => (bytes.len(), Err("the record never ends".into())),
                Cut::Skip(length) => {
                    self.skip(length.clamp(1, bytes.len()));
                    continue;
                }
                Cut::Records(length, decoder) => (length, Ok(decoder)),
                Cut::Refuse(length, reason) => (length, Err(reason)),
            };
            let chunk = self.take(length.clamp(1, bytes.len()));
            self.may_cut = memchr::memrchr2(b'\n', b'\r', &self.buffer[self.start..self.end]).is_some();
            return Ok(Some(Cutting { chunk, decoder }));
        }
    }

    fn skip(&mut self, length: usize) {
        self.line += memchr::memchr_iter(b'\n', &self.buffer[self.start..][..length]).count() as u64;
        self.start += length;
    }

    fn take(&mut self, length: usize) -> Arc<Chunk> {
        let (first_line, from) = (self.line, self.start);
        self.skip(length);
        if from > 0 || length < CHUNK_BYTES / 2 {
            return Arc::new(Chunk::new(self.name.clone(), first_line, self.buffer[from..][..length].to_vec()));
        }
        // Hand over the buffer itself, and carry its unfinished tail to another.
        let (mut next, tail) = (self.spare_buffer(), &self.buffer[self.start..self.end]);
        next.resize(next.len().max(tail.len()), 0);
        next[..tail.len()].copy_from_slice(tail);
        (self.start, self.end) = (0, tail.len());
        let mut bytes = std::mem::replace(&mut self.buffer, next);
        bytes.truncate(length);
        let chunk = Arc::new(Chunk::new(self.name.clone(), first_line, bytes));
        self.lent.truncate(LENT_BUFFERS);
        self.lent.push_front(chunk.clone());
        chunk
    }

    /// The buffer of the latest chunk that nothing needs any more, or else a new one.
    fn spare_buffer(&mut self) -> Vec<u8> {
        let returned =
            self.lent.iter().position(|chunk| Arc::strong_count(chunk) == 1).and_then(|at| self.lent.remove(at));
        returned.and_then(Arc::into_inner).map_or_else(|| Vec::with_capacity(CHUNK_BYTES + 4096), |chunk| chunk.bytes)
    }

    /// Gives back spare memory, for a stream that may now be quiet for long.
    pub fn rest(&mut self) {
        self.lent.clear();
        if self.buffer.capacity() > 4 * (self.end - self.start + 1024) {
            self.buffer = self.buffer[self.start..self.end].to_vec();
            (self.start, self.end) = (0, self.buffer.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use deciban_core::request::Decoded;

    use super::*;

    struct Lines;

    impl Framer for Lines {
        fn cut(&mut self, bytes: &[u8], ending: Ending) -> Result<Cut, String> {
            let end =
                if ending == Ending::Open { memchr::memrchr(b'\n', bytes).map(|at| at + 1) } else { Some(bytes.len()) };
            Ok(end.map_or(Cut::Wait, |end| Cut::Records(end, Arc::new(Lines))))
        }
    }

    impl Decoder for Lines {
        fn decode(&self, _: &[u8]) -> Decoded {
            Decoded::default()
        }

        fn field_names(&self, _: &[u8]) -> Vec<String> {
            Vec::new()
        }
    }

    /// Each line's number and length, or `None` for the length of a refused one.
    fn lines_of(mut input: &[u8], piece: usize) -> Vec<(u64, Option<usize>)> {
        let (mut cutter, mut lines) = (Cutter::new("test", Box::new(Lines)), Vec::new());
        loop {
            let ending = if cutter.fill(&mut input, piece).unwrap() == 0 { Ending::Complete } else { Ending::Open };
            while let Some(Cutting { chunk, decoder }) = cutter.cut(ending).unwrap() {
                let lengths = chunk.bytes.trim_ascii_end().split(|&byte| byte == b'\n').map(<[u8]>::len);
                lines.extend((chunk.first_line..).zip(lengths.map(|length| decoder.is_ok().then_some(length))));
            }
            if ending == Ending::Complete {
                return lines;
            }
        }
    }

    #[test]
    fn a_line_past_the_limit_costs_only_itself_however_it_arrives() {
        let lengths = [3, RECORD_BYTES, 200_000, RECORD_BYTES + 1, 5, 3 * RECORD_BYTES, 7];
        let input = lengths.map(|length| "x".repeat(length)).join("\n");
        let expected: Vec<_> = (1..).zip(lengths.map(|length| (length <= RECORD_BYTES).then_some(length))).collect();
        for piece in [CHUNK_BYTES, 65_537, 4096] {
            assert_eq!(lines_of(input.as_bytes(), piece), expected);
        }
    }
}
