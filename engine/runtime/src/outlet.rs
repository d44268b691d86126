//! The way out: encoding, which any thread does in any order, and writing, which is done in order.

use std::io;
use std::sync::{Arc, OnceLock};

use deciban_core::frame::Frame;
use deciban_core::plan::Plan;

use crate::{Encoder, Error, Sink};

/// A finished frame, and the bytes of as many sinks as have encoded it.
pub(crate) struct Encoded {
    pub frame: Frame,
    /// In the order of [`Encoders::order`].
    bytes: Vec<Vec<u8>>,
}

impl From<Frame> for Encoded {
    fn from(frame: Frame) -> Self {
        Self { frame, bytes: Vec::new() }
    }
}

/// The encoder of each sink.
pub(crate) struct Encoders {
    plan: Arc<Plan>,
    encoders: Vec<Box<dyn Encoder>>,
    /// Each sink's header, once its first record has fixed it.
    headers: Vec<OnceLock<Vec<u8>>>,
    /// The sinks, with the readers of `rejected` after those that may add to it.
    order: Vec<usize>,
}

impl Encoders {
    pub fn new(plan: Arc<Plan>, encoders: Vec<Box<dyn Encoder>>) -> Self {
        let mut order: Vec<usize> = (0..encoders.len()).collect();
        order.sort_by_key(|&sink| plan.sinks()[sink].reads_rejected());
        Self { headers: vec![OnceLock::new(); encoders.len()], plan, encoders, order }
    }

    /// Encodes the frame for the remaining sinks. Only the oldest frame can hold a sink's first
    /// record for certain, so any other stops at a sink that has had none.
    pub fn encode(&self, encoded: &mut Encoded, is_oldest: bool) {
        for &sink in &self.order[encoded.bytes.len()..] {
            let (plan, mut bytes) = (&self.plan.sinks()[sink], Vec::new());
            let rows = self.plan.rows_for(plan, &mut encoded.frame);
            if let Some(first) = rows.iter().next() {
                if !is_oldest && self.headers[sink].get().is_none() {
                    return;
                }
                self.headers[sink].get_or_init(|| self.encoders[sink].begin(Some(first)));
                let unwritable = self.encoders[sink].encode(&rows, &mut bytes);
                plan.account(&mut encoded.frame, &rows, &unwritable);
            }
            encoded.bytes.push(bytes);
        }
    }
}

/// The sinks themselves.
pub(crate) struct Outlets {
    outlets: Vec<Outlet>,
    is_live: bool,
}

struct Outlet {
    sink: Box<dyn Sink>,
    has_begun: bool,
    /// Whether its reader has gone, as `head` does.
    is_closed: bool,
}

impl Outlets {
    pub fn new(sinks: Vec<Box<dyn Sink>>, is_live: bool) -> Self {
        Self {
            outlets: sinks.into_iter().map(|sink| Outlet { sink, has_begun: false, is_closed: false }).collect(),
            is_live,
        }
    }

    /// Writes the oldest frame.
    pub fn write(&mut self, encoders: &Encoders, encoded: &mut Encoded) -> Result<(), Error> {
        encoders.encode(encoded, true);
        for (&sink, bytes) in encoders.order.iter().zip(encoded.bytes.drain(..)).filter(|(_, bytes)| !bytes.is_empty())
        {
            self.send(encoders, sink, bytes, false)?;
        }
        Ok(())
    }

    /// Whether nobody reads any of the output.
    pub fn are_closed(&self) -> bool {
        self.outlets.iter().all(|outlet| outlet.is_closed)
    }

    /// Writes what the encoders held back and, if the run `is_complete`, lets the sinks commit.
    pub fn finish(mut self, encoders: &Encoders, is_complete: bool) -> Result<(), Error> {
        for sink in 0..self.outlets.len() {
            // A live sink may yet be appended to, under a header that only a record could fix.
            if self.outlets[sink].has_begun || !self.is_live {
                self.send(encoders, sink, Vec::new(), true)?;
            }
        }
        let open = self.outlets.iter_mut().enumerate().filter(|(_, outlet)| is_complete && !outlet.is_closed);
        open.into_iter()
            .try_for_each(|(sink, outlet)| outlet.sink.finish().map_err(|error| failure(encoders, sink, &error)))
    }

    fn send(&mut self, encoders: &Encoders, sink: usize, bytes: Vec<u8>, is_last: bool) -> Result<(), Error> {
        let (outlet, encoder) = (&mut self.outlets[sink], &encoders.encoders[sink]);
        let send = || {
            if !std::mem::replace(&mut outlet.has_begun, true) {
                outlet.sink.begin(encoders.headers[sink].get_or_init(|| encoder.begin(None)))?;
            }
            let bytes = encoder.arrange(bytes, is_last);
            if bytes.is_empty() { Ok(()) } else { outlet.sink.write(&bytes) }
        };
        match (!outlet.is_closed).then(send) {
            Some(Err(error)) if error.kind() == io::ErrorKind::BrokenPipe && !self.is_live => outlet.is_closed = true,
            Some(Err(error)) => return Err(failure(encoders, sink, &error)),
            _ => {}
        }
        Ok(())
    }
}

fn failure(encoders: &Encoders, sink: usize, error: &io::Error) -> Error {
    Error::at(&encoders.plan, encoders.plan.sinks()[sink].node, error)
}
