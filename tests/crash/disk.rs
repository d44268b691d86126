//! The disk that `disk.c` simulates, and what a power cut leaves of it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rand::RngExt;

use crate::Random;
use crate::harness::Folder;

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("disk.so");
    let draft = library.with_extension(std::process::id().to_string());
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/crash/disk.c");
    assert!(Command::new("cc").args(["-shared", "-fPIC", source, "-o"]).arg(&draft).status().unwrap().success());
    fs::rename(draft, &library).unwrap();
    library
});

/// Has `command` use the simulated disk, with the `settings` that `disk.c` lists.
pub fn simulate(command: &mut Command, settings: &[(&str, &dyn ToString)]) {
    command.env("LD_PRELOAD", &*LIBRARY).envs(settings.iter().map(|(name, value)| (name, value.to_string())));
}

/// The folder `disk` of a test, with a record of what has been synced there.
pub struct Volatile {
    root: PathBuf,
    shadow: PathBuf,
}

type Entries = BTreeMap<String, u64>;

impl Volatile {
    pub fn new(folder: &Folder) -> Self {
        let disk = Self { root: folder.path("disk"), shadow: folder.path("shadow") };
        fs::create_dir_all(&disk.root).unwrap();
        disk.sync_all();
        disk
    }

    pub fn watch(&self, command: &mut Command) {
        simulate(command, &[("DISK_SHADOW", &self.shadow.display())]);
    }

    /// Takes each file and each folder entry back to its last sync, or to some point since.
    pub fn cut_power(&self, random: &mut Random) {
        let chance_of_loss = [1.0, 0.5][random.random_range(0..2)];
        self.roll_back(&self.root, chance_of_loss, random);
        self.sync_all();
    }

    fn record(&self, inode: u64) -> PathBuf {
        self.shadow.join(inode.to_string())
    }

    fn roll_back(&self, folder: &Path, chance_of_loss: f64, random: &mut Random) {
        let listing = fs::read_to_string(self.record(folder.metadata().unwrap().ino())).unwrap_or_default();
        let entry = |line: &str| line.split_once(' ').map(|(inode, name)| (name.into(), inode.parse().unwrap()));
        let (synced, present): (Entries, _) = (listing.lines().filter_map(entry).collect(), entries(folder));
        for name in synced.keys().chain(present.keys()).collect::<BTreeSet<_>>() {
            let path = folder.join(name);
            let inode = if random.random_bool(chance_of_loss) { synced.get(name) } else { present.get(name) };
            match inode {
                None if path.is_dir() => fs::remove_dir_all(path).unwrap(),
                None => _ = fs::remove_file(path),
                Some(_) if path.is_dir() => self.roll_back(&path, chance_of_loss, random),
                Some(&inode) => {
                    let is_present = present.get(name) == Some(&inode);
                    let kept = self.record(inode).with_extension("kept");
                    // A file can be deleted while its folder is being synced.
                    let Ok(written) = fs::read(if is_present { &path } else { &kept }) else { continue };
                    let mut bytes = fs::read(self.record(inode)).unwrap_or_default();
                    if !random.random_bool(chance_of_loss) {
                        let length = random.random_range(bytes.len().min(written.len())..=written.len());
                        // A disk writes a sector whole or not at all.
                        let whole = if length < written.len() { length / 512 * 512 } else { length };
                        bytes = written[..whole.max(bytes.len().min(written.len()))].into();
                    }
                    if !is_present {
                        _ = fs::remove_file(&path);
                    }
                    fs::write(path, bytes).unwrap();
                }
            }
        }
    }

    fn sync_all(&self) {
        _ = fs::remove_dir_all(&self.shadow);
        fs::create_dir(&self.shadow).unwrap();
        self.sync(&self.root);
    }

    fn sync(&self, path: &Path) {
        let record = self.record(path.metadata().unwrap().ino());
        if path.is_dir() {
            let entries = entries(path);
            entries.keys().for_each(|name| self.sync(&path.join(name)));
            let listing: String = entries.iter().map(|(name, inode)| format!("{inode} {name}\n")).collect();
            fs::write(record, listing).unwrap();
        } else {
            fs::copy(path, &record).unwrap();
            fs::hard_link(path, record.with_extension("kept")).unwrap();
        }
    }
}

fn entries(folder: &Path) -> Entries {
    let entry = |entry: fs::DirEntry| (entry.file_name().into_string().unwrap(), entry.metadata().unwrap().ino());
    folder.read_dir().unwrap().map(Result::unwrap).map(entry).collect()
}
