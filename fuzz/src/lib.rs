//! Drives an input format as the runtime does, for the targets of the formats.

use std::path::Path;
use std::sync::Arc;

use deciban_core::batch::{Column, Kind, Span};
use deciban_core::output::Cell;
use deciban_core::request::{Decoded, Request, Wanted};
use deciban_runtime::{Component, Cut, Ending, InputFormat, Setup};
use serde_json::Value;

/// A row of a column as JSON, or its fault.
pub type Shown = Result<String, String>;

/// Shows one row, which must be valid JSON.
pub fn shown(column: &Column, kind: Kind, row: usize) -> Shown {
    let mut json = Vec::new();
    Cell::of(column, kind, row).write_json(&mut json);
    let json = String::from_utf8(json).unwrap();
    serde_json::from_str::<serde::de::IgnoredAny>(&json).expect(&json);
    column.fault(row).map_or(Ok(json), |fault| Err(fault.into()))
}

/// All that a stream gave.
#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    /// Each event's fields, and then the whole event if that was asked for.
    pub events: Vec<Vec<Shown>>,
    /// Each refused record, and why.
    pub refused: Vec<(String, String)>,
    /// Why the stream could not be read.
    pub error: Option<String>,
}

/// One way to read a stream.
pub struct Reading<'a> {
    /// The format's settings.
    pub settings: Value,
    /// The fields to read.
    pub fields: &'a [(&'a str, Kind)],
    /// Its bits say whether whole events are read, whether the stream is live, and whether it breaks off.
    pub mode: u8,
}

impl Reading<'_> {
    /// Reads `bytes` at once, by lines and in pieces of `size`, which must all agree.
    pub fn however_cut<F: Component + InputFormat>(&self, bytes: &[u8], size: u8) -> Outcome {
        let outcome = self.read::<F>([bytes], false);
        assert_eq!(outcome, self.read::<F>(bytes.split_inclusive(|&byte| byte == b'\n'), true));
        assert_eq!(outcome, self.read::<F>(bytes.chunks(usize::from(size) + 1), size % 2 == 1));
        outcome
    }

    /// With `resumes`, only the stored dialect passes from one cut to the next.
    fn read<'a, F: Component + InputFormat>(
        &self,
        pieces: impl IntoIterator<Item = &'a [u8]>,
        resumes: bool,
    ) -> Outcome {
        let [whole, is_live, is_broken] = [1, 2, 4].map(|bit| self.mode & bit != 0);
        let fields = self.fields.iter().map(|&(field, kind)| Wanted { field: field.into(), kind }).collect();
        let setup = Setup { name: "in", folder: Path::new(""), is_stored: false };
        let format = F::build(serde_json::from_value(self.settings.clone()).unwrap(), &setup).unwrap();
        let reader = format.reader(Arc::new(Request { fields, whole, ..Request::default() }));
        let mut framer = reader.clone().framer(is_live, &[]).unwrap();
        let (mut held, mut outcome) = (Vec::new(), Outcome::default());
        let end = (&[][..], if is_broken { Ending::Broken } else { Ending::Complete });
        for (piece, ending) in pieces.into_iter().map(|piece| (piece, Ending::Open)).chain([end]) {
            held.extend_from_slice(piece);
            while !held.is_empty() && (ending != Ending::Open || piece.contains(&b'\n')) {
                let length = match framer.cut(&held, ending) {
                    Err(error) => return Outcome { error: Some(error), ..outcome },
                    Ok(Cut::Wait) => break,
                    Ok(Cut::Skip(length)) => length,
                    Ok(Cut::Records(length, own)) => {
                        let decoder = if resumes { reader.clone().decoder(&framer.dialect()).unwrap() } else { own };
                        self.note(decoder.decode(&held[..length]), &held, &mut outcome);
                        length
                    }
                    Ok(Cut::Refuse(length, reason)) => {
                        outcome.refused.push((held[..length].escape_ascii().to_string(), reason));
                        length
                    }
                };
                assert_ne!(held.drain(..length).len(), 0, "a cut took nothing");
                if resumes {
                    framer = reader.clone().framer(is_live, &framer.dialect()).unwrap();
                }
            }
        }
        assert!(held.is_empty(), "the framer waits after the end");
        outcome
    }

    fn note(&self, decoded: Decoded, bytes: &[u8], outcome: &mut Outcome) {
        let kinds = self.fields.iter().map(|field| field.1).chain([Kind::Json]);
        let columns: Vec<_> = decoded.columns.iter().chain(&decoded.whole).zip(kinds).collect();
        assert!(columns.iter().all(|(column, _)| column.len() == decoded.spans.len()));
        let event = |row| columns.iter().map(|&(column, kind)| shown(column, kind, row)).collect();
        outcome.events.extend((0..decoded.spans.len()).map(event));
        let text = |span: Span| bytes[span.start as usize..span.end as usize].escape_ascii().to_string();
        outcome.refused.extend(decoded.refused.into_iter().map(|(span, reason)| (text(span), reason)));
    }
}
