//! Reading a finite source, a chunk at a time.

use std::io::{self, Read};
use std::sync::Arc;

use deciban_core::batch::Kind;
use deciban_core::request::{Request, Wanted};
use deciban_core::time::Time;

use crate::cutter::{CHUNK_BYTES, Cutter};
use crate::delivery::{Delivery, Fields, Raw};
use crate::{Ending, Input, InputFormat, Reader};

/// The streams of a finite source, read one after another.
pub(crate) struct FiniteReader {
    source: usize,
    inputs: Box<dyn Iterator<Item = io::Result<Input>> + Send>,
    format: Arc<dyn Reader>,
    is_only_stream: bool,
    chunk_bytes: usize,
    current: Option<Current>,
    pub bytes_read: u64,
}

struct Current {
    reader: Box<dyn Read + Send>,
    cutter: Cutter,
    ending: Ending,
    has_named_fields: bool,
}

/// What one read brought.
pub(crate) enum Fetched {
    Chunk(Raw),
    Ready(Delivery),
}

impl FiniteReader {
    pub fn new(
        source: usize,
        inputs: Box<dyn Iterator<Item = io::Result<Input>> + Send>,
        format: Arc<dyn Reader>,
        is_only_stream: bool,
        chunk_bytes: usize,
    ) -> Self {
        Self { source, inputs, format, is_only_stream, chunk_bytes, current: None, bytes_read: 0 }
    }

    pub fn fetch(&mut self) -> Result<Fetched, String> {
        let (source, is_only_stream) = (self.source, self.is_only_stream);
        loop {
            let Some(current) = &mut self.current else {
                let Some(input) = self.inputs.next() else { return Ok(Fetched::Ready(Delivery::End(source))) };
                let Input { name, reader } = input.map_err(|error| error.to_string())?;
                let cutter = Cutter::new(&name, self.format.clone().framer(false));
                self.current = Some(Current { reader, cutter, ending: Ending::Open, has_named_fields: false });
                continue;
            };
            if let Some(cutting) = current.cutter.cut(current.ending)? {
                let is_first = cutting.decoder.is_ok() && !std::mem::replace(&mut current.has_named_fields, true);
                let fields = is_first.then(|| Fields { header: current.cutter.header(), is_only_stream });
                return Ok(Fetched::Chunk(Raw { source, cutting, arrival: Time::NONE, fields }));
            }
            if current.ending == Ending::Open {
                let count = current.cutter.fill(&mut current.reader, self.chunk_bytes);
                let count = count.map_err(|error| format!("{}: {error}", current.cutter.name()))?;
                current.ending = if count == 0 { Ending::Complete } else { Ending::Open };
                self.bytes_read += count as u64;
            } else if let Some(header) =
                self.current.take().filter(|it| !it.has_named_fields).and_then(|it| it.cutter.header())
            {
                return Ok(Fetched::Ready(Delivery::Events {
                    source,
                    piece: None,
                    names: Some((header, is_only_stream)),
                }));
            }
        }
    }
}

/// The name and text of each field in the first event of `input`; nothing if that cannot be read.
///
/// It lets a command say which field a setting should name before anything runs.
pub fn first_fields(input: Input, format: &dyn InputFormat) -> Vec<(String, Option<String>)> {
    let mut head = Vec::new();
    let _ = input.reader.take(CHUNK_BYTES as u64).read_to_end(&mut head);
    let first_chunk = |fields: Vec<Wanted>| {
        let reader = format.reader(Arc::new(Request { fields, ..Request::default() }));
        let mut cutter = Cutter::new(&input.name, reader.framer(false));
        cutter.fill(&mut &head[..], head.len()).ok()?;
        let mut cuttings = std::iter::from_fn(|| cutter.cut(Ending::Complete).ok().flatten());
        let (decoder, chunk) = cuttings.find_map(|cutting| Some((cutting.decoder.ok()?, cutting.chunk)))?;
        let decoded = decoder.decode(&chunk.bytes);
        let span = decoded.spans.first()?;
        let names = cutter
            .header()
            .unwrap_or_else(|| decoder.field_names(&chunk.bytes[span.start as usize..span.end as usize]));
        Some((names, decoded.columns))
    };
    let names = first_chunk(Vec::new()).unwrap_or_default().0;
    let wanted = names.iter().map(|name| Wanted { field: name.clone(), kind: Kind::Text }).collect();
    let columns = first_chunk(wanted).unwrap_or_default().1;
    let text = |index: usize| columns.get(index)?.text(0).map(String::from);
    names.into_iter().enumerate().map(|(index, name)| (name, text(index))).collect()
}
