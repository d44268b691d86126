//! Following files as they grow and are rotated.
//!
//! Each stream is a [`Track`], which reads for as long as its file is where and what it was. When that
//! ends, or a folder changes, a survey pairs streams and files anew, just as after a restart.

#[cfg(test)]
mod model;
mod survey;
mod track;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use deciban_runtime::{Bookmark, Ending, Feed, Resume, Run};

use super::content::Stamp;
use super::mark::{Ids, Mark};
use super::names::Paths;
use super::source::Start;
use crate::transport::text::TextEncoding;
use track::{Place, Track};

/// The pause between polls is a quarter of the time since the last read, within these.
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);

/// The time allowed for each look at a quiet file or a folder, so that many of them cost little.
const LOOK_SPACING: Duration = Duration::from_micros(500);

/// The longest between two surveys of a few files, in case a folder's change does not show.
const SURVEY_PERIOD: Duration = Duration::from_secs(1);

/// How long a rotation may take: a file is waited for, a rotated one's last line, and a copy's truncation.
const GRACE: Duration = Duration::from_secs(5);

/// How long a file that has vanished is known again, as when its volume is mounted once more.
const REMEMBERED: Duration = Duration::from_secs(7 * 24 * 3600);

/// The most vanished files that are remembered past [`GRACE`].
const MOST_REMEMBERED: usize = 1000;

/// The most files that stay open between their turns.
const MOST_OPEN: usize = 128;

/// The id of a bookmark that only says that the first run has been.
const BEGUN: &str = "begun";

/// What every track needs.
struct Context {
    paths: Paths,
    encoding: TextEncoding,
    feed: Feed,
    run: Run,
}

pub(super) struct Follower {
    context: Context,
    ids: Ids,
    /// Those with a backlog are in the order in which to read it.
    tracks: Vec<Track>,
    /// The new files that look like a rotation's copy, each as last seen, and since when it has been so.
    copies: HashMap<String, (Stamp, Instant)>,
    /// The folders that files may appear in, as of the last survey.
    folders: Vec<(PathBuf, Option<Stamp>)>,
    /// What the last survey could not read. Each is told once.
    complaints: HashSet<String>,
    surveyed: Instant,
    next_folder_look: Instant,
    /// How many more surveys are due. A change takes two, as a second may hide in the same clock tick.
    surveys_due: u8,
}

impl Follower {
    pub fn new(paths: Paths, encoding: TextEncoding, start: Start, feed: Feed, mut run: Run, now: Instant) -> Self {
        let bookmarks = std::mem::take(&mut run.bookmarks);
        let mut follower = Self {
            context: Context { paths, encoding, feed, run },
            ids: Ids::after(&bookmarks),
            tracks: Mark::all(&bookmarks).into_iter().map(|mark| Track::new(mark, now)).collect(),
            copies: HashMap::new(),
            folders: Vec::new(),
            complaints: HashSet::new(),
            surveyed: now,
            next_folder_look: now,
            surveys_due: 1,
        };
        follower.survey(now);
        let Self { context, tracks, .. } = &mut follower;
        if bookmarks.is_empty() {
            tracks.iter_mut().filter(|_| start == Start::End).for_each(|track| track.skip_to_end(context));
            let begun = Resume { bookmark: Bookmark::start(BEGUN.into(), Vec::new()), can_reread: false };
            let _ = context.feed.clone().stream(BEGUN, Some(begun)).close(Ending::Paused);
        }
        for pattern in context.paths.patterns.iter().filter(|it| context.paths.expand(it).is_ok_and(|it| it.is_empty()))
        {
            (context.run.notice)(&format!("{} yet; waiting for one", context.paths.absence(pattern)));
        }
        follower
    }

    /// Polls until the run stops.
    pub fn run(mut self) {
        let mut last_read = Instant::now();
        while !(self.context.run.is_stopping)() {
            if self.poll(Instant::now()) {
                last_read = Instant::now();
            } else {
                std::thread::sleep((last_read.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
            }
        }
        self.stop();
    }

    /// Gives a turn to the oldest backlog and to each file that has none. Says whether any brought bytes.
    fn poll(&mut self, now: Instant) -> bool {
        if self.is_survey_due(now) {
            self.survey(now);
        }
        let (context, count) = (&self.context, self.tracks.len());
        let mut open = self.tracks.iter().filter(|track| track.is_open()).count();
        let (mut has_read, mut is_backlog_busy) = (false, false);
        for track in &mut self.tracks {
            if track.is_due(now) && !(is_backlog_busy && track.backlog.is_some()) {
                open -= usize::from(track.is_open());
                has_read |= track.take_turn(context, now, LOOK_SPACING * count as u32);
                if open >= MOST_OPEN || count > MOST_OPEN && track.quiet(now) > GRACE {
                    track.rest();
                }
                open += usize::from(track.is_open());
            }
            is_backlog_busy |= track.backlog.is_some() && !matches!(track.place, Place::Missing(_));
        }
        let mut absences: Vec<Duration> = self.tracks.iter().filter_map(|track| track.absence(now)).collect();
        let patience = match absences.len() > MOST_REMEMBERED {
            true => GRACE.max(*absences.select_nth_unstable(MOST_REMEMBERED).1),
            false => REMEMBERED,
        };
        self.tracks.extract_if(.., |track| track.is_gone(now, patience)).for_each(|track| track.forget(context));
        has_read
    }

    fn is_survey_due(&mut self, now: Instant) -> bool {
        if now >= self.next_folder_look {
            self.next_folder_look = now + LOOK_SPACING * self.folders.len() as u32;
            if self.folders.iter().any(|(folder, stamp)| survey::stamp_of(folder) != *stamp) {
                self.surveys_due = 2;
            }
        }
        // A survey looks at every file.
        let (since, cost) = (now - self.surveyed, LOOK_SPACING * self.tracks.len() as u32);
        let is_wanted = self.surveys_due > 0 || !self.copies.is_empty();
        since >= SURVEY_PERIOD + 10 * cost
            || is_wanted && since >= LONGEST_PAUSE.max(cost / 4)
            || since >= cost / 16 && self.tracks.iter().any(|track| track.place == Place::Unknown)
    }

    fn stop(mut self) {
        let ending = if self.context.run.keeps_state { Ending::Paused } else { Ending::Broken };
        for track in &mut self.tracks {
            if track.close(ending) {
                track.save(&self.context);
            }
        }
    }
}
