//! The engine's end of a live source.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::cutter::{CHUNK_BYTES, Cutter};
use crate::delivery::{Fields, Raw};
use crate::pool::Pool;
use crate::{Ending, Inlet, Reader, Stream};

/// The inlet of one live source.
pub(crate) struct LiveInlet {
    pub pool: Arc<Pool>,
    pub source: usize,
    pub format: Arc<dyn Reader>,
    pub has_named_fields: AtomicBool,
}

impl Inlet for LiveInlet {
    fn stream(self: Arc<Self>, name: &str) -> Box<dyn Stream> {
        Box::new(LiveStream { cutter: Cutter::new(name, self.format.clone().framer(true)), inlet: self })
    }
}

struct LiveStream {
    inlet: Arc<LiveInlet>,
    cutter: Cutter,
}

impl LiveStream {
    fn pass_on(&mut self, ending: Ending) -> Result<(), String> {
        let LiveInlet { pool, source, has_named_fields, .. } = &*self.inlet;
        let tell = |reason: &String| pool.notice(*source, reason);
        while let Some(cutting) = self.cutter.cut(ending).inspect_err(tell)? {
            let is_first = cutting.decoder.is_ok() && !has_named_fields.swap(true, Ordering::Relaxed);
            let fields = is_first.then(|| Fields { header: self.cutter.header(), is_only_stream: false });
            pool.submit(Raw { source: *source, cutting, arrival: crate::pool::now(), fields })?;
        }
        Ok(())
    }
}

impl Stream for LiveStream {
    fn push(&mut self, bytes: &[u8]) -> Result<(), String> {
        for mut piece in bytes.chunks(CHUNK_BYTES) {
            let length = piece.len();
            self.cutter.fill(&mut piece, length).map_err(|error| error.to_string())?;
            self.pass_on(Ending::Open)?;
        }
        if bytes.len() < CHUNK_BYTES / 2 {
            self.cutter.rest();
        }
        Ok(())
    }

    fn close(mut self: Box<Self>, ending: Ending) {
        // The user has been told of any error, and the stream is over either way.
        let _ = self.pass_on(ending);
    }
}
