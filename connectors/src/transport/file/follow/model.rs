//! The follower on real files, with a clock that the test advances and a stand-in for the engine.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use deciban_runtime::{Durable, Fingerprint, Inlet, Stream};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::*;

/// Takes lines, of which each stream's first is a header.
#[derive(Default)]
struct Engine {
    lines: Mutex<Vec<String>>,
    bookmarks: Mutex<BTreeMap<String, Bookmark>>,
    notices: Mutex<Vec<String>>,
}

struct Lines {
    engine: Arc<Engine>,
    bookmark: Bookmark,
    unfinished: Vec<u8>,
}

impl Inlet for Engine {
    fn stream(self: Arc<Self>, _: &str, resume: Option<Resume>) -> Box<dyn Stream> {
        Box::new(Lines { engine: self, bookmark: resume.unwrap().bookmark, unfinished: Vec::new() })
    }

    fn when_durable(&self, _: Durable) {}

    fn forget(&self, id: &str) {
        self.bookmarks.lock().unwrap().remove(id);
    }

    fn is_congested(&self) -> bool {
        false
    }
}

impl Lines {
    fn pass(&mut self, length: usize) {
        let bytes: Vec<u8> = self.unfinished.drain(..length).collect();
        let lines: Vec<String> = String::from_utf8_lossy(&bytes).lines().map(String::from).collect();
        let mut fields = json!(self.bookmark);
        if self.bookmark.offset == 0 {
            fields["head"] = json!(Fingerprint::of(&bytes[..length.min(1024)]));
        }
        if length > 0 {
            fields["tail"] = json!(Fingerprint::of(&bytes[length.saturating_sub(256)..]));
        }
        fields["lines"] = json!(self.bookmark.lines + lines.len() as u64);
        fields["offset"] = json!(self.bookmark.offset + length as u64);
        self.engine.lines.lock().unwrap().extend(lines.into_iter().skip(usize::from(self.bookmark.offset == 0)));
        self.bookmark = serde_json::from_value(fields).unwrap();
        self.engine.bookmarks.lock().unwrap().insert(self.bookmark.id.clone(), self.bookmark.clone());
    }
}

impl Stream for Lines {
    fn read_from(&mut self, reader: &mut dyn Read, most: usize) -> io::Result<usize> {
        // Short reads make a backlog of a small file.
        let mut bytes = vec![0; most.min(200)];
        let count = reader.read(&mut bytes)?;
        self.unfinished.extend(&bytes[..count]);
        self.pass(memchr::memrchr(b'\n', &self.unfinished).map_or(0, |at| at + 1));
        Ok(count)
    }

    fn bookmark(&self) -> &Bookmark {
        &self.bookmark
    }

    fn close(mut self: Box<Self>, ending: Ending) -> Result<Bookmark, String> {
        self.pass(if ending == Ending::Paused { 0 } else { self.unfinished.len() });
        Ok(self.bookmark)
    }
}

struct World {
    folder: tempfile::TempDir,
    pattern: &'static str,
    start: Start,
    engine: Arc<Engine>,
    follower: Option<Follower>,
    now: Instant,
    /// The files' own clock, which moves at every write.
    written: SystemTime,
}

impl World {
    fn new(pattern: &'static str) -> Self {
        let (folder, start, now) = (tempfile::tempdir().unwrap(), Start::Beginning, Instant::now());
        Self { folder, pattern, start, engine: Arc::default(), follower: None, now, written: SystemTime::UNIX_EPOCH }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn append(&mut self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        let mut file = File::options().append(true).create(true).open(self.path(name)).unwrap();
        self.written += Duration::from_secs(1);
        file.write_all(bytes.as_ref()).and_then(|()| file.set_modified(self.written)).unwrap();
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    fn copy(&mut self, from: &str, to: &str) {
        self.append(to, fs::read(self.path(from)).unwrap());
    }

    fn truncate(&mut self, name: &str) {
        fs::write(self.path(name), "").unwrap();
        self.append(name, "");
    }

    /// As `gzip` does, but that the follower may look in the midst of it.
    fn compress(&mut self, name: &str, polls: u32) {
        let (mut encoder, archive) =
            (flate2::write::GzEncoder::new(Vec::new(), Default::default()), format!("{name}.gz"));
        encoder.write_all(&fs::read(self.path(name)).unwrap()).unwrap();
        let bytes = encoder.finish().unwrap();
        for part in bytes.chunks(bytes.len() / 2 + 1) {
            self.append(&archive, part);
            self.poll(polls);
        }
        let modified = self.path(name).metadata().unwrap().modified().unwrap();
        File::open(self.path(&archive)).unwrap().set_modified(modified).unwrap();
        fs::remove_file(self.path(name)).unwrap();
    }

    fn start(&mut self) {
        let (engine, paths) =
            (self.engine.clone(), Paths { folder: self.path(""), patterns: vec![self.pattern.into()] });
        let bookmarks = engine.bookmarks.lock().unwrap().values().cloned().collect();
        let notice = Arc::new(move |notice: &str| engine.notices.lock().unwrap().push(notice.into()));
        let run = Run { keeps_state: true, bookmarks, notice, ..Run::default() };
        let encoding = TextEncoding::new(None).unwrap();
        self.follower = Some(Follower::new(paths, encoding, self.start, self.engine.clone(), run, self.now));
    }

    fn stop(&mut self) {
        self.follower.take().into_iter().for_each(Follower::stop);
    }

    fn poll(&mut self, count: u32) {
        for _ in 0..count {
            self.now += LONGEST_PAUSE;
            self.follower.iter_mut().for_each(|follower| _ = follower.poll(self.now));
        }
    }

    /// Lets `time` pass, and gives the lines that have come since it was last asked.
    fn after(&mut self, time: Duration) -> Vec<String> {
        for _ in 0..4 {
            self.now += time / 4;
            self.poll(3);
            while self.follower.as_mut().is_some_and(|follower| follower.poll(self.now)) {}
        }
        std::mem::take(&mut self.engine.lines.lock().unwrap())
    }

    fn soon(&mut self) -> Vec<String> {
        self.after(SURVEY_PERIOD * 2)
    }
}

/// Writes numbered lines to a log, and rotates it as `logrotate` does, with restarts at any moment.
fn simulate(seed: u64) {
    let mut random = StdRng::seed_from_u64(seed);
    let mut world = World::new(["app.log", "app.log*"][seed as usize % 2]);
    let (mut text, mut count, mut rotations, mut lines) = (Vec::from(b"header\n"), 0, 0, Vec::new());
    world.append("app.log", "");
    world.start();
    for _ in 0..40 {
        match random.random_range(0..10) {
            0..4 => {
                for _ in 0..random.random_range(1..30) {
                    count += 1;
                    writeln!(text, "line {count:04}").unwrap();
                }
                let whole_or_torn = text.len() - random.random_range(0..2) * random.random_range(0..9);
                world.append("app.log", text.drain(..whole_or_torn).as_slice());
            }
            4 | 5 => {
                world.append("app.log", std::mem::replace(&mut text, b"header\n".into()));
                for (number, ending) in (1..=rotations).rev().flat_map(|it| [(it, ""), (it, ".gz")]) {
                    let [from, to] = [number, number + 1].map(|it| world.path(&format!("app.log.{it}{ending}")));
                    if fs::rename(from, to).is_ok() {
                        world.poll(random.random_range(0..2));
                    }
                }
                rotations += 1;
                if random.random() {
                    world.rename("app.log", "app.log.1");
                } else {
                    world.copy("app.log", "app.log.1");
                }
                world.poll(random.random_range(0..3));
                world.truncate("app.log");
                if random.random_bool(0.4) {
                    world.compress("app.log.1", random.random_range(0..3));
                }
            }
            6 if world.follower.is_none() => world.start(),
            6 if random.random() => world.stop(),
            6 => world.follower = None,
            7 => lines.extend(world.after(GRACE * random.random_range(0..3))),
            _ => world.poll(random.random_range(1..6)),
        }
    }
    world.append("app.log", text);
    if world.follower.is_none() {
        world.start();
    }
    lines.extend(world.after(GRACE * 4));
    let numbers: Vec<u32> =
        lines.iter().map(|it| it.strip_prefix("line ").map_or(0, |it| it.parse().unwrap())).collect();
    let runs: Vec<_> = numbers.chunk_by(|one, next| one + 1 == *next).map(|run| (run[0], run[run.len() - 1])).collect();
    assert!(numbers.into_iter().eq(1..=count), "seed {seed}: {count} lines, but {runs:?}");
    let files = fs::read_dir(world.path("")).unwrap().count();
    assert!(world.engine.bookmarks.lock().unwrap().len() <= files + 1, "seed {seed}");
}

#[test]
fn every_line_arrives_once_and_in_order_through_rotations_and_restarts() {
    (0..100).for_each(simulate);
}

#[test]
fn a_rotated_file_is_watched_for_late_lines_and_then_abandoned() {
    let mut world = World::new("new/app.log");
    world.start();
    world.append("new/app.log", "h\n1\n2");
    assert_eq!(world.soon(), ["1"]);
    assert!(world.after(GRACE * 3).is_empty());
    world.rename("new/app.log", "elsewhere");
    world.append("new/app.log", "h\na\n");
    assert_eq!(world.soon(), ["a"]);
    world.append("elsewhere", "2\n3");
    assert_eq!(world.soon(), ["22"]);
    assert_eq!(world.after(GRACE * 2), ["3"]);
    assert_eq!(world.engine.bookmarks.lock().unwrap().len(), 2);
}

#[test]
fn lines_read_after_the_copy_was_made_do_not_make_it_new() {
    for (pattern, width) in [("app.log*", 1), ("app.log*", 2000), ("app.log", 1)] {
        let mut world = World::new(pattern);
        world.append("app.log", format!("{}\n1\n", "h".repeat(width)));
        world.start();
        world.copy("app.log", "app.log.1");
        world.append("app.log", "2\n");
        assert_eq!(world.soon(), ["1", "2"]);
        world.truncate("app.log");
        world.append("app.log", "h\n3\n");
        assert_eq!(world.after(GRACE * 3), ["3"], "{pattern} {width}");
    }
}

#[test]
fn replaced_files_start_again() {
    let mut world = World::new("app.log");
    world.append("app.log", "h\n1\n");
    world.start();
    assert_eq!(world.soon(), ["1"]);
    world.truncate("app.log");
    world.append("app.log", "h\n2\n3\n");
    assert_eq!(world.soon(), ["2", "3"]);
    assert!(world.engine.notices.lock().unwrap().concat().contains("truncated"));
    world.append("app.log", "4\n");
    fs::remove_file(world.path("app.log")).unwrap();
    world.append("app.log", "h\n5\n6\n7\n8\n");
    assert_eq!(world.soon(), ["4", "5", "6", "7", "8"]);
}

#[test]
fn a_file_that_is_away_for_an_hour_is_not_read_again() {
    let mut world = World::new("volume/app.log");
    world.append("volume/app.log", "h\n1\n2\n");
    world.start();
    assert_eq!(world.soon(), ["1", "2"]);
    world.stop();
    world.rename("volume", "unmounted");
    world.start();
    world.now += Duration::from_secs(3600);
    assert!(world.after(GRACE * 2).is_empty());
    world.append("unmounted/app.log", "3\n");
    world.rename("unmounted", "volume");
    assert_eq!(world.after(GRACE), ["3"]);
}

#[test]
fn a_link_is_followed_to_each_new_target() {
    let mut world = World::new("current");
    for (target, is_down) in [("logs/a", false), ("logs/b", false), ("logs/c", true)] {
        if is_down {
            world.stop();
        }
        let has_old = world.path("current").exists();
        has_old.then(|| world.append("current", "old\n"));
        world.append(target, format!("h\n{target}\n"));
        std::os::unix::fs::symlink(target, world.path("link")).unwrap();
        world.rename("link", "current");
        if world.follower.is_none() {
            world.start();
        }
        assert_eq!(world.soon(), ["old", target][usize::from(!has_old)..]);
    }
}

#[test]
fn only_the_first_run_starts_at_the_end() {
    let mut world = World { start: Start::End, ..World::new("*.csv") };
    world.append("a.csv", "h\n1\n2\n3");
    world.start();
    world.stop();
    world.append("a.csv", "3\n");
    world.append("b.csv", "h\n4\n");
    world.start();
    assert_eq!(world.soon(), ["33", "4"]);
}

#[test]
fn many_files_are_read_oldest_first_with_few_descriptors_and_past_a_bad_one() {
    let mut world = World::new("*");
    world.append("bad", b"\x1F\x8Bnot an archive");
    let names: Vec<String> = (0..2 * MOST_OPEN).rev().map(|number| format!("file{number}")).collect();
    for round in ["h\n", ""] {
        names.iter().for_each(|name| world.append(name, format!("{round}{name}\n")));
        if world.follower.is_none() {
            world.start();
        }
        let lines = world.soon();
        assert!(lines.len() == names.len() && (round.is_empty() || lines == names));
        assert!(world.follower.iter().flat_map(|it| &it.tracks).filter(|it| it.is_open()).count() <= MOST_OPEN);
    }
    let notices = world.engine.notices.lock().unwrap();
    assert!(notices.len() == 1 && notices[0].contains("cannot read bad: its gzip data"), "{notices:?}");
}

#[test]
fn a_character_may_arrive_in_halves() {
    let mut world = World::new("in");
    world.start();
    let lines = b"\xFF\xFEh\0\n\0\xE9\0\n\0\xE8\0\n\0".iter().flat_map(|&byte| {
        world.append("in", [byte]);
        world.soon()
    });
    assert_eq!(lines.collect::<Vec<_>>(), ["é", "è"]);
}
