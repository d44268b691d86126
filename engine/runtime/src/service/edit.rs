//! Moving from one pipeline to another, at a restart or a reload.

use std::sync::atomic::Ordering;

use deciban_core::keyed::{Keys, SavedKey};
use deciban_core::plan::Loss;
use deciban_core::problem::Problems;

use super::Service;
use super::life::{Life, Purpose};
use crate::input::Delivery;
use crate::store::{Block, Checkpoint};
use crate::{Assembly, Error, Phase};

impl Service<'_> {
    /// Makes `checkpoint` fit for `edited`, or says why it cannot be and leaves it as it was.
    ///
    /// State whose model has changed is reset only for the operators in `may_reset`.
    pub(super) fn adopt(
        &mut self,
        checkpoint: &mut Checkpoint,
        edited: &Assembly,
        may_reset: &[String],
    ) -> Result<(), Error> {
        let is_edited = checkpoint.manifest.pipeline != edited.text;
        let old = is_edited.then(|| self.loader.stored(&checkpoint.manifest.pipeline)).transpose()?;
        let losses = old.as_ref().map(|old| old.plan.losses(&edited.plan, &|name| checkpoint.blocks_of(name)));
        let losses = losses.transpose().map_err(Error::Failed)?.unwrap_or_default();
        let name_of =
            |loss: &Loss| old.as_ref().map(|old| old.plan.nodes()[loss.node].name.clone()).unwrap_or_default();

        let mut problems = Problems::default();
        for (loss, name) in
            losses.iter().map(|loss| (loss, name_of(loss))).filter(|(_, name)| !may_reset.contains(name))
        {
            let Some(changed) = &loss.changed else { continue };
            let message = format!(
                "`{}` changed, so the stored state of {} no longer describes its model; undo the change, or start with \
                 `--reset {name}` to set that state aside",
                changed.join("`, `"),
                keys(loss.count)
            );
            problems.adopt(&["operators", &name], Problems::of("", message));
        }
        problems.check()?;
        for name in may_reset.iter().filter(|name| losses.iter().all(|loss| name_of(loss) != **name)) {
            let remedy = "`deciban state reset` resets it regardless";
            self.options
                .observer
                .notice(&format!("operator {name}: its model has not changed, so it keeps its state; {remedy}"));
        }

        let Some(old) = old else { return Ok(()) };
        let reads_alike = |&source: &usize| {
            let namesake = edited
                .plan
                .nodes()
                .iter()
                .zip(&edited.sources)
                .find(|(node, _)| node.name == old.plan.nodes()[source].name);
            namesake.is_some_and(|(_, new)| new.format_id == old.sources[source].format_id)
        };
        let released: Vec<usize> = (0..old.sources.len()).filter(|source| !reads_alike(source)).collect();
        if !losses.is_empty() || !released.is_empty() {
            let resets = losses.into_iter().map(|loss| (loss.node, loss.keys)).collect();
            *checkpoint = self.reset(old, checkpoint, &released, resets)?.0;
        }
        Ok(())
    }

    /// Under the checkpoint's own pipeline, releases what the sources in `released` hold, and resets
    /// some keys of some operators. Gives the checkpoint that results, and how many keys were reset.
    pub(super) fn reset(
        &mut self,
        assembly: Assembly,
        checkpoint: &Checkpoint,
        released: &[usize],
        resets: Vec<(usize, Keys)>,
    ) -> Result<(Checkpoint, usize), Error> {
        let mut total = 0;
        for (node, chosen) in &resets {
            let name = &assembly.plan.nodes()[*node].name;
            let (mut blocks, mut count) = (Vec::new(), 0);
            for block in checkpoint.blocks_of(name) {
                let records =
                    SavedKey::all_in(block).flatten().filter(|record| record.is_among(chosen)).inspect(|_| count += 1);
                blocks.push(Block {
                    label: name.clone().into(),
                    body: records.map(|record| record.bytes).collect::<Vec<_>>().concat(),
                });
            }
            let aside = Checkpoint { manifest: checkpoint.manifest.clone(), blocks };
            let path =
                self.store.as_ref().filter(|_| count > 0).map(|store| store.set_aside(name, &aside)).transpose()?;
            let kept = path.map(|path| format!("; it is kept in {}", path.display())).unwrap_or_default();
            self.options.observer.notice(&format!("operator {name}: reset the state of {}{kept}", keys(count)));
            total += count;
        }
        let life = Life::begin(self, assembly, Some(checkpoint), Purpose::Reset)?;
        released.iter().for_each(|&source| life.push(Delivery::End(source, true)));
        resets.into_iter().for_each(|(node, keys)| life.push(Delivery::Reset(node, keys)));
        Ok((life.hand_over(self)?, total))
    }

    /// The life of the pipeline as it now stands or, if that will not do, of the one that was running.
    pub(super) fn reload(&mut self, life: Life) -> Result<Life, Error> {
        self.enter(Phase::Reloading);
        let observer = self.options.observer.clone();
        let refuse = |error: &Error| {
            observer.notice(&format!("warning: not reloaded, so the pipeline runs on as it was: {error}"))
        };
        let Ok(edited) = self.loader.reloaded().inspect_err(refuse) else { return Ok(life) };
        if !edited.plan.is_live() {
            refuse(&Error::Failed("it would have no live source".into()));
            return Ok(life);
        }

        life.is_ending.store(true, Ordering::Relaxed);
        self.crew.retire_sources(&edited);
        self.crew.detach();
        let mut checkpoint = life.hand_over(self)?;
        let begun = self
            .adopt(&mut checkpoint, &edited, &[])
            .and_then(|()| Life::begin(self, edited, Some(&checkpoint), Purpose::Serve));
        if let Ok(life) = begun.inspect_err(refuse) {
            observer.notice("reloaded the pipeline");
            return Ok(life);
        }
        let former = self.loader.stored(&checkpoint.manifest.pipeline)?;
        self.crew.retire_sources(&former);
        Life::begin(self, former, Some(&checkpoint), Purpose::Serve)
    }
}

fn keys(count: usize) -> String {
    format!("{count} key{}", if count == 1 { "" } else { "s" })
}
