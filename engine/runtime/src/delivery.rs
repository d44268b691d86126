//! What sources hand to the intake, and the work that turns their chunks into it.

use deciban_core::intake::Piece;
use deciban_core::plan::SourcePlan;
use deciban_core::time::{Duration, Time};

use crate::cutter::Cutting;

/// A chunk that awaits decoding.
pub(crate) struct Raw {
    pub source: usize,
    pub cutting: Cutting,
    pub arrival: Time,
    /// Set on the first records of a stream, whose fields the intake wants to know.
    pub fields: Option<Fields>,
}

/// What is known of the names of a stream's fields.
pub(crate) struct Fields {
    /// The names in its header. Without one, those of its first record are taken.
    pub header: Option<Vec<String>>,
    /// Whether the source has no other stream.
    pub is_only_stream: bool,
}

/// One entry in the intake's input.
pub(crate) enum Delivery {
    /// A source's piece, its field names and whether it can have no others, or both.
    Events {
        source: usize,
        piece: Option<Box<Piece>>,
        names: Option<(Vec<String>, bool)>,
    },
    /// How long each idle live source has been so, and how long all have.
    Tick(Vec<(usize, Duration)>, Duration),
    /// Time to warn of fields that live sources have not shown.
    Review,
    End(usize),
}

impl Raw {
    pub fn decode(self, plan: &SourcePlan) -> Delivery {
        let Self { source, cutting: Cutting { chunk, decoder }, arrival, fields } = self;
        let decoder = match decoder {
            Ok(decoder) => decoder,
            Err(reason) => {
                return Delivery::Events {
                    source,
                    piece: Some(Piece::refusal(plan, chunk, reason).into()),
                    names: None,
                };
            }
        };
        let decoded = decoder.decode(&chunk.bytes);
        let piece = Piece::new(plan, chunk, decoded, arrival);
        let names = fields.map(|fields| match fields.header {
            Some(header) => (header, fields.is_only_stream),
            None => (piece.first_record().map(|record| decoder.field_names(record)).unwrap_or_default(), false),
        });
        Delivery::Events { source, piece: Some(piece.into()), names }
    }
}
