//! Edits the stored state of the tests. A checkpoint that fails its checksums is refused; with the
//! checksums made right, key records, manifest and journal are read or refused, and never changed.
#![no_main]

use std::fs;
use std::path::{Path, PathBuf};

use deciban::{Pipelines, Registry, StoredState};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/state-format-1/state");
const HEADER_BYTES: usize = 28;

/// The label and the body of each block, in turn.
fn parts_of(file: &[u8]) -> Vec<Vec<u8>> {
    let (mut rest, mut parts) = (&file[HEADER_BYTES..], Vec::new());
    while let Some(head) = rest.split_off(..16) {
        let lengths = head.as_chunks().0[..2].iter().map(|length| u32::from_le_bytes(*length) as usize);
        parts.extend(lengths.map(|length| rest.split_off(..length).unwrap().to_vec()));
    }
    parts
}

fn sealed(original: &[u8], parts: &[Vec<u8>]) -> Vec<u8> {
    let mut file = [&original[..12], &[0; 8]].concat();
    file.extend(xxh3_64(&file).to_le_bytes());
    for [label, body] in parts.as_chunks().0 {
        file.extend([label, body].iter().flat_map(|part| (part.len() as u32).to_le_bytes()));
        file.extend(xxh3_64_with_seed(body, xxh3_64_with_seed(label, body.len() as u64)).to_le_bytes());
        file.extend(label.iter().chain(body));
    }
    file
}

/// Each edit is a part, a place in it, how many bytes to remove there, and a byte to put in up to nine times.
fn edit(parts: &mut [Vec<u8>], edits: &[u8]) {
    for &[part, place, counts, byte] in edits.as_chunks().0.iter().take(3) {
        let part = &mut parts[usize::from(part) % parts.len()];
        let start = (usize::from(place) + usize::from(counts >> 6) * 256) % (part.len() + 1);
        let end = part.len().min(start + usize::from(counts & 3));
        part.splice(start..end, vec![byte; usize::from(counts >> 2 & 15) % 10]);
    }
}

fn read(path: &Path) -> Option<usize> {
    let state = StoredState::read(path, &Pipelines::of_types(Registry::default())).ok()?;
    Some(state.plan().nodes().iter().flat_map(|node| state.estimates(&node.name)).flatten().count())
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [mode, edits @ ..] = data else { return };
    let (stored, folder) = (Path::new(STORED), tempfile::tempdir().unwrap());
    let original = fs::read(stored.join("checkpoint")).unwrap();
    let mut path: PathBuf = folder.path().join("checkpoint");
    let mut written = original.clone();
    match mode % 4 {
        0 => edit(std::slice::from_mut(&mut written), edits),
        1 => {
            fs::write(&path, &original).unwrap();
            fs::create_dir(folder.path().join("journal")).unwrap();
            let segment = stored.join("journal").read_dir().unwrap().map(|it| it.unwrap().path()).min().unwrap();
            path = folder.path().join(segment.strip_prefix(stored).unwrap());
            let journal = fs::read(segment).unwrap();
            let mut parts = parts_of(&journal);
            edit(&mut parts, edits);
            written = sealed(&journal, &parts);
        }
        _ => {
            // The manifest starts with the pipeline, which names files and addresses, so that stays as it is.
            let mut parts = parts_of(&original);
            let manifest = parts.pop().unwrap();
            let mut rest = &manifest[..];
            deciban_core::stored::decode::<(u64, &str)>(&mut rest).unwrap();
            parts.push(rest.into());
            edit(&mut parts, edits);
            parts.last_mut().unwrap().splice(..0, manifest[..manifest.len() - rest.len()].iter().copied());
            written = sealed(&original, &parts);
        }
    }
    fs::write(&path, &written).unwrap();
    let keys = read(if mode % 4 == 1 { folder.path() } else { &path });
    assert!(edits.len() >= 4 || keys > Some(0), "sound state was refused");
    assert!(mode % 4 != 0 || keys.is_none() || written.starts_with(&original), "damage went unnoticed");
    assert_eq!(fs::read(path).unwrap(), written);
});
