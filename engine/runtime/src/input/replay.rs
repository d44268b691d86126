//! Feeding the journal back to a pool.

use std::sync::Arc;

use deciban_core::batch::Chunk;
use deciban_core::plan::Role;
use deciban_core::time::Duration;

use super::cutter::Cutting;
use super::{Delivery, Raw};
use crate::pool::Pool;
use crate::store::{Entry, JournalReader, JournalledChunk};
use crate::{Bookmark, Error, Reader, Resume, Source};

/// A source that is only there to read again, and its format.
pub(crate) type Unopened = (Box<dyn Source>, Arc<dyn Reader>);

/// Delivers every entry of `journal` as it was first delivered.
pub(crate) fn replay(journal: &mut JournalReader, pool: &Pool, sources: &mut [Unopened]) -> Result<(), Error> {
    let (mut dialect, mut lost) = (Arc::<[u8]>::default(), Vec::<(String, usize, String)>::new());
    let node = |node: usize, role: Role| match pool.plan.nodes().get(node) {
        Some(found) if found.role == role => Ok(node),
        _ => Err(Error::Failed("the journal does not belong to the checkpoint beside it".into())),
    };
    let source = |source: usize| node(source, Role::Source);
    while let Some((entry, body)) = journal.next_entry()? {
        let delivery = match entry {
            Entry::Chunk(JournalledChunk { source: index, name, first_line, length, arrival, refusal, bookmark }) => {
                let (transport, format) = &mut sources[source(index)?];
                let bookmark = bookmark.map(|bookmark| Bookmark { dialect: dialect.clone(), ..bookmark });
                let bytes = match &bookmark {
                    Some(bookmark) if body.len() < length => transport.reread(bookmark, length),
                    _ => Ok(body),
                };
                let bytes = match (bytes, lost.last_mut()) {
                    (Ok(bytes), _) => bytes,
                    (Err(_), Some((last, total, _))) if *last == name => {
                        *total += length;
                        continue;
                    }
                    (Err(error), _) => {
                        lost.push((name.into(), length, error.to_string()));
                        continue;
                    }
                };
                let decoder = match refusal {
                    Some(reason) => Err(reason.into()),
                    None => {
                        Ok(format.clone().decoder(&dialect).map_err(|cause| Error::at(&pool.plan, index, cause))?)
                    }
                };
                let chunk = Arc::new(Chunk::new(name.into(), first_line, dialect.clone(), bytes));
                let resume = bookmark.map(|bookmark| Resume { bookmark, can_reread: false });
                let cutting = Cutting { chunk, decoder, resume };
                if pool.submit(Raw { source: index, cutting, arrival, fields: None, losses: None }).is_err() {
                    break;
                }
                continue;
            }
            Entry::Dialect | Entry::Sealed | Entry::Abandoned => {
                dialect = body.into();
                continue;
            }
            Entry::Bookmark(index, bookmark) => Delivery::Bookmark(source(index)?, bookmark.into_owned().into()),
            Entry::Forget(index, id) => Delivery::Forget(source(index)?, id.into()),
            Entry::Tick(idle, all, wall) => {
                let idle = idle.into_iter().map(|(index, idle)| Ok((source(index)?, Duration(idle))));
                Delivery::Tick(idle.collect::<Result<_, Error>>()?, Duration(all), wall)
            }
            Entry::End(index, is_final) => Delivery::End(source(index)?, is_final),
            Entry::Refusal(sink, reason, text) => {
                Delivery::Refusal(node(sink, Role::Sink)?, reason.into(), text.into())
            }
            Entry::Close(is_final) => Delivery::Close(is_final),
        };
        pool.deliver(delivery);
    }
    let lost = lost
        .into_iter()
        .map(|(name, bytes, cause)| format!("{bytes} bytes of {name}, read before the crash, are lost: {cause}"));
    lost.chain(journal.warning.take()).for_each(|warning| pool.observer.notice(&format!("warning: {warning}")));
    Ok(())
}
