//! Finding out which file each stream is in, and which files are new.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::Path;
use std::time::Instant;

use deciban_runtime::{Ending, Fingerprint};

use super::track::{Place, Track};
use super::{Context, Follower, GRACE, MOST_OPEN};
use crate::transport::file::content::{Content, SAMPLE_BYTES, Stamp};
use crate::transport::file::mark::Mark;
use crate::transport::file::matching::pair;
use crate::transport::file::names::{Found, before_infix, before_suffix, folder_of, origins, uncompressed};

pub(super) fn stamp_of(path: &Path) -> Option<Stamp> {
    path.metadata().ok().as_ref().map(Stamp::of)
}

impl Follower {
    pub(super) fn survey(&mut self, now: Instant) {
        (self.surveyed, self.surveys_due) = (now, self.surveys_due.saturating_sub(1));
        self.watch_folders();
        let mut files = self.list();
        let mut taken = self.check_places(&files);
        files.retain(|file| taken.insert(file.identity()));

        if files.is_empty() && !self.tracks.iter().any(Track::is_astray) {
            return self.copies.clear();
        }
        let marks = self.tracks.iter().filter(|track| track.is_astray()).map(|track| &track.mark);
        let folders: BTreeSet<&Path> =
            marks.flat_map(Mark::folders).chain(files.iter().map(|it| folder_of(&it.name))).collect();
        let beside = folders.into_iter().flat_map(|folder| self.context.paths.files_in(folder));
        let beside: Vec<Found> = beside.filter(|file| taken.insert(file.identity())).collect();
        files.extend(beside);

        let history = History::of(&self.tracks);
        let new = self.rejoin(files, now);
        self.admit(new, history, now);
        self.tracks.sort_by(|one, other| one.backlog.cmp(&other.backlog));
        let spare = MOST_OPEN.saturating_sub(self.tracks.iter().filter(|track| track.is_open()).count());
        let waiting = self.tracks.iter_mut().filter(|it| it.backlog.is_some() && it.is_due(now) && !it.is_open());
        waiting.take(spare).for_each(|track| _ = track.open(&self.context));
    }

    fn watch_folders(&mut self) {
        let paths = &self.context.paths;
        let folders: BTreeSet<&Path> =
            self.tracks.iter().flat_map(|it| it.mark.folders()).chain(paths.roots()).collect();
        self.folders = folders.into_iter().map(|it| (paths.path(it), stamp_of(&paths.path(it)))).collect();
    }

    /// The regular files that the paths name.
    fn list(&mut self) -> Vec<Found> {
        let (paths, mut files, mut complaints) = (&self.context.paths, Vec::new(), HashSet::new());
        for name in paths.patterns.iter().flat_map(|it| paths.expand(it).unwrap_or_else(|error| vec![Err(error)])) {
            match name {
                Ok(name) => files.extend(paths.find(name, true).ok().flatten()),
                Err(complaint) => _ = complaints.insert(complaint),
            }
        }
        complaints.difference(&self.complaints).for_each(|it| (self.context.run.notice)(&format!("warning: {it}")));
        self.complaints = complaints;
        files
    }

    /// Finds the tracks that are no longer in their files, and gives the identities of the others' files.
    fn check_places(&mut self, named: &[Found]) -> HashSet<(u64, u64)> {
        let (context, mut taken) = (&self.context, HashSet::new());
        let by_name: HashMap<&str, &Found> = named.iter().map(|file| (file.name.as_str(), file)).collect();
        let inodes: HashSet<u64> = named.iter().map(|file| file.stamp.inode).collect();
        for track in &mut self.tracks {
            let Mark { tag, .. } = &track.mark;
            let file = match track.place {
                Place::Named => by_name.get(tag.place.as_str()).map(|&file| file.clone()),
                Place::Aside => context.paths.find(tag.place.clone(), false).ok().flatten(),
                Place::Detached if inodes.contains(&tag.stamp.inode) => None,
                Place::Detached | Place::Unknown | Place::Missing(_) => continue,
            };
            let is_intact = |file: &Found| {
                let holds = || Content::open(&file.path, context.encoding).and_then(|mut it| track.mark.is_in(&mut it));
                file.stamp == tag.stamp || !track.mark.is_vague() && holds().unwrap_or(true)
            };
            match file.filter(|file| file.stamp.inode == tag.stamp.inode).filter(is_intact) {
                Some(file) => _ = taken.insert(file.identity()),
                None => track.place = Place::Unknown,
            }
        }
        taken
    }

    /// Settles the stray tracks among `files`, and gives the files that are left.
    fn rejoin(&mut self, files: Vec<Found>, now: Instant) -> Vec<Found> {
        let (context, mut strays) = (&self.context, Vec::new());
        let inodes: HashMap<u64, usize> = files.iter().enumerate().map(|(at, file)| (file.stamp.inode, at)).collect();
        let mut files: Vec<Option<Found>> = files.into_iter().map(Some).collect();
        for track in self.tracks.iter_mut().filter(|track| track.is_astray()) {
            let descriptor = track.descriptor(context);
            if let Some((stamp, false)) = descriptor {
                // An inode that is open cannot have been used again.
                match inodes.get(&stamp.inode).and_then(|&at| files[at].take()) {
                    Some(file) => track.settle(&file, context, now),
                    None => track.detach(stamp, now),
                }
                continue;
            }
            if let Some((stamp, _)) = descriptor.filter(|_| track.mark.is_vague()) {
                track.drain(context, stamp);
            }
            strays.push((track, descriptor));
        }
        let (files, mut left) = (files.into_iter().flatten().collect::<Vec<_>>(), Vec::new());
        let pairs = pair(&strays.iter().map(|(track, _)| &track.mark).collect::<Vec<_>>(), &files, context.encoding);
        for (file, stray) in files.into_iter().zip(pairs) {
            let may_fit = |Mark { tag, .. }: &Mark| {
                tag.stamp.modified == file.stamp.modified || !is_copy(&file, context, |_| true)
            };
            let stray = stray.map(|at| &mut strays[at]).filter(|(it, _)| !it.mark.is_vague() || may_fit(&it.mark));
            let Some((track, descriptor)) = stray else {
                left.push(file);
                continue;
            };
            // A deleted file's archive has all that it had left, but a file that took its place may not.
            if let Some((stamp, _)) = descriptor.filter(|_| uncompressed(&file.name) == file.name) {
                track.drain(context, stamp);
            }
            track.settle(&file, context, now);
        }
        for (track, descriptor) in strays.into_iter().filter(|(track, _)| track.place == Place::Unknown) {
            match descriptor {
                Some((stamp, _)) => track.detach(stamp, now),
                None => track.lose(now),
            }
        }
        left
    }

    /// Starts a track for each of `files` that is new input.
    fn admit(&mut self, mut files: Vec<Found>, history: History, now: Instant) {
        let history = history.with_styles(&self.tracks);
        files.retain(|file| file.is_named || history.missed_origin(file).is_some());
        let is_settled = |track: &&Track| matches!(track.place, Place::Named | Place::Aside);
        let places = self.tracks.iter().filter(is_settled).map(|track| &track.mark.tag.place);
        let present: HashSet<String> = places.chain(files.iter().map(|file| &file.name)).cloned().collect();
        let missing = self.tracks.iter().enumerate().filter(|(_, it)| matches!(it.place, Place::Missing(_)));
        let missing = missing.filter(|(_, track)| track.mark.bookmark.offset > 0);
        let mut missing: HashMap<String, usize> = missing.map(|(at, it)| (it.mark.tag.place.clone(), at)).collect();
        let earlier_copies = std::mem::take(&mut self.copies);
        files.sort_by_key(|file| file.stamp.modified);
        for file in &files {
            let lost = origins(&file.name).find_map(|origin| missing.get_key_value(&origin));
            if let Some((origin, &at)) = lost
                && self.take_short_copy(at, file, now).unwrap_or(false)
            {
                missing.remove(&origin.clone());
                continue;
            }
            if is_copy(file, &self.context, |origin| present.contains(origin)) {
                let seen = earlier_copies.get(&file.name).copied().filter(|(stamp, _)| *stamp == file.stamp);
                let (stamp, since) = seen.unwrap_or((file.stamp, now));
                if !file.is_named || now - since <= GRACE {
                    self.copies.extend(file.is_named.then(|| (file.name.clone(), (stamp, since))));
                    continue;
                }
            }
            if missing.get(&file.name).is_some_and(|&at| self.tracks[at].mark.tag.stamp.inode == file.stamp.inode) {
                (self.context.run.notice)(&format!(
                    "{} was truncated or replaced, so it is read from its start",
                    file.name
                ));
            }
            missing.get(&file.name).into_iter().for_each(|&at| self.tracks[at].is_replaced = true);
            let mut track = Track::new(Mark::start(self.ids.fresh(), file), now);
            if let Some(origin) = history.missed_origin(file).filter(|_| !file.is_named) {
                track.mark.tag.name = origin;
            }
            track.settle(file, &self.context, now);
            self.tracks.push(track);
        }
    }

    /// Settles a missing track at the end of `file`, if that is a copy made before its last lines were read.
    fn take_short_copy(&mut self, at: usize, file: &Found, now: Instant) -> io::Result<bool> {
        let (context, track) = (&self.context, &mut self.tracks[at]);
        let (mut copy, known) = (Content::open(&file.path, context.encoding)?, track.mark.tag.stamp);
        let is_truncated =
            stamp_of(&context.paths.path(&track.mark.tag.place)).is_some_and(|it| it.inode == known.inode);
        let length = if is_truncated { copy.length()? } else { return Ok(false) };
        let is_alike = match length < track.mark.head().length as u64 {
            true => file.is_named && file.stamp.modified <= known.modified,
            false => track.mark.begins(&mut copy)?,
        };
        if !is_alike || length >= track.mark.bookmark.offset {
            return Ok(false);
        }
        track.close(Ending::Broken);
        track.mark.jump(&mut copy, length)?;
        track.settle(file, context, now);
        Ok(true)
    }
}

/// Whether `file` holds only what a file that it is named after begins with, as in the midst of a rotation.
fn is_copy(file: &Found, context: &Context, may_be_origin: impl Fn(&String) -> bool) -> bool {
    let open = |path: &Path| Content::open(path, context.encoding).ok();
    origins(&file.name).filter(may_be_origin).any(|origin| {
        let Some((mut original, mut copy)) = open(&context.paths.path(origin)).zip(open(&file.path)) else {
            return false;
        };
        // An archive cannot be read to its end while it is being written.
        begins_with(&mut original, &mut copy).unwrap_or(copy.is_compressed())
    })
}

fn begins_with(original: &mut Content, copy: &mut Content) -> io::Result<bool> {
    let head = copy.before(SAMPLE_BYTES as u64, SAMPLE_BYTES)?;
    if !original.has(Fingerprint::of(&head), head.len() as u64)? {
        return Ok(false);
    }
    let length = copy.length()?;
    original.has(Fingerprint::of(&copy.before(length, SAMPLE_BYTES)?), length)
}

/// What is known of each name that a stream has had, to find files that had it unseen in between.
struct History {
    /// Whether a file was under the name, and when that or else the last one was written.
    latest: HashMap<String, (bool, (i64, i64))>,
    /// The names whose files are seen to be rotated as `app.1.log`. Otherwise that may be another program's log.
    has_infix: HashSet<String>,
}

impl History {
    fn of(tracks: &[Track]) -> Self {
        let mut latest = HashMap::new();
        for Mark { tag, .. } in tracks.iter().map(|track| &track.mark) {
            let seen = (tag.place == tag.name, tag.stamp.modified);
            latest.entry(tag.name.clone()).and_modify(|it| *it = seen.max(*it)).or_insert(seen);
        }
        Self { latest, has_infix: HashSet::new() }
    }

    fn with_styles(self, tracks: &[Track]) -> Self {
        let aside = tracks.iter().filter(|track| track.place == Place::Aside);
        Self { has_infix: aside.filter_map(|track| before_infix(&track.mark.tag.place)).collect(), ..self }
    }

    /// The followed name that `file` was rotated from, if it was written since that name was last seen.
    fn missed_origin(&self, file: &Found) -> Option<String> {
        let infixed = before_infix(&file.name).filter(|origin| self.has_infix.contains(origin));
        let mut origins = before_suffix(&file.name).map(String::from).into_iter().chain(infixed);
        origins.find(|origin| self.latest.get(origin).is_some_and(|(_, modified)| file.stamp.modified > *modified))
    }
}
