use std::fs;
use std::io::Read;
use std::path::Path;

use deciban_connectors::transport::{FileSink, FileSource};
use deciban_runtime::{Input, Sink, Source, Supply};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::{TestRun, build_in, problem};

fn inputs(folder: &Path, settings: Value) -> impl Iterator<Item = Input> {
    let source = Box::new(build_in::<FileSource>(folder, settings).unwrap());
    let Supply::Finite(inputs) = source.open(&TestRun::new(false).run).unwrap() else { panic!("not finite") };
    inputs.map(Result::unwrap)
}

fn contents(mut input: Input) -> Vec<u8> {
    let mut bytes = Vec::new();
    input.reader.read_to_end(&mut bytes).unwrap();
    bytes
}

fn started(path: &Path, is_live: bool) -> FileSink {
    let mut sink: FileSink = TestRun::new(is_live).open(json!({ "path": path }));
    sink.begin(b"a,b\n").unwrap();
    sink
}

fn replace(path: &Path) {
    let mut sink = started(path, false);
    sink.write(b"1,2\n").unwrap();
    sink.finish().unwrap();
}

#[test]
fn globs_lists_and_literal_names() {
    let root = tempdir().unwrap();
    let folder = root.path().join("run[1]");
    fs::create_dir_all(folder.join("folder.csv")).unwrap();
    for name in ["b.csv", "a.csv", ".hidden.csv", "x[1].txt", "x1.txt"] {
        fs::write(folder.join(name), name).unwrap();
    }
    let read =
        inputs(&folder, json!({ "path": ["x[1].txt", "*.csv"] })).map(|input| (input.name.clone(), contents(input)));
    assert_eq!(read.collect::<Vec<_>>(), ["x[1].txt", "a.csv", "b.csv"].map(|name| (name.into(), name.into())));
    for (path, words) in [("c.csv", "there is no file"), ("folder.csv", "is a folder"), ("*.json", "no file matches")] {
        assert!(problem::<FileSource>(&folder, json!({ "path": path })).contains(words), "{path}");
    }
    assert!(problem::<FileSource>(&folder, json!({ "path": "a.csv", "encoding": "morse" })).starts_with("encoding: "));
}

#[test]
fn text_arrives_as_utf8_without_its_mark() {
    let folder = tempdir().unwrap();
    let cases: [(&[u8], Option<&str>, &[u8]); 7] = [
        (b"\xEF\xBB\xBFa\xFF\n", None, b"a\xFF\n"),
        (b"a\xFF\n", Some("UTF-8"), b"a\xFF\n"),
        (b"\xFF\xFE\xE9\0\n\0", None, "é\n".as_bytes()),
        (b"\xFE\xFF\0\xE9\0\n", None, "é\n".as_bytes()),
        (b"\xE9\n", Some("latin1"), "é\n".as_bytes()),
        ("\u{FEFF}é\n".as_bytes(), Some("latin1"), "é\n".as_bytes()),
        (b"", None, b""),
    ];
    for (bytes, encoding, expected) in cases {
        fs::write(folder.path().join("in"), bytes).unwrap();
        let input = inputs(folder.path(), json!({ "path": "in", "encoding": encoding })).next().unwrap();
        assert_eq!(contents(input), expected, "{bytes:?}");
    }
}

#[test]
fn reads_stay_large() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("in"), vec![b'x'; 2 << 20]).unwrap();
    let (mut input, mut buffer) = (inputs(folder.path(), json!({ "path": "in" })).next().unwrap(), vec![0; 1 << 20]);
    assert_eq!(input.reader.read(&mut buffer).unwrap(), 1 << 20);
}

#[test]
fn a_finite_run_replaces_only_on_success() {
    let folder = tempdir().unwrap();
    let (old, new) = (folder.path().join("old.csv"), folder.path().join("new/er/out.csv"));
    fs::write(&old, "old").unwrap();
    for path in [&old, &new] {
        started(path, false).write(b"1,2\n").unwrap();
    }
    assert_eq!((fs::read_to_string(&old).unwrap().as_str(), fs::read_dir(&folder).unwrap().count()), ("old", 1));
    for path in [&old, &new] {
        replace(path);
        assert_eq!(fs::read_to_string(path).unwrap(), "a,b\n1,2\n");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

#[test]
fn a_live_run_appends_under_one_header() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("new/out.csv");
    started(&path, true).finish().unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"");
    for (before, after) in [("", "a,b\n"), ("a,", "a,b\n"), ("a,b\n1,2\n", "a,b\n1,2\n"), ("a,b\n1,", "a,b\n1,\n")] {
        fs::write(&path, before).unwrap();
        let mut sink = started(&path, true);
        sink.write(b"3,4\n").unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), format!("{after}3,4\n"));
    }
    fs::write(&path, "a,b,c\n").unwrap();
    let mut sink = started(&path, true);
    sink.write(b"3,4\n").unwrap();
    sink.begin(b"c\n").and_then(|()| sink.write(b"5\n")).unwrap();
    let texts =
        ["out.1.csv", "out.2.csv", "out.csv"].map(|name| fs::read_to_string(path.with_file_name(name)).unwrap());
    assert_eq!(texts, ["a,b,c\n", "a,b\n3,4\n", "c\n5\n"]);
}

#[test]
fn a_live_sink_follows_the_rotation_of_its_file() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("out.csv");
    let mut sink = started(&path, true);
    let rotations: [fn(&Path) -> std::io::Result<()>; 3] =
        [|it| fs::rename(it, it.with_extension("1")), |it| fs::remove_file(it), |it| fs::write(it, "")];
    for rotate in rotations {
        sink.write(b"1,2\n").unwrap();
        rotate(&path).and_then(|()| sink.write(b"3,4\n")).unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "a,b\n3,4\n");
    }
}

/// Writes `records` in a run with state. Gives its receipt and its notices.
fn continued(path: &Path, receipt: Option<&[u8]>, records: &[&str]) -> (Vec<u8>, String) {
    let mut run = TestRun::new(false);
    (run.run.keeps_state, run.run.receipt) = (true, receipt.map(Vec::from));
    let mut sink: FileSink = run.open(json!({ "path": path }));
    sink.begin(b"a,b\n").unwrap();
    records.iter().for_each(|record| sink.write(record.as_bytes()).unwrap());
    let receipt = sink.receipt().unwrap().unwrap();
    (receipt.sync)().unwrap();
    (receipt.bytes, run.unread_notices().concat())
}

#[test]
fn a_replay_completes_a_file_torn_anywhere_even_in_a_copy() {
    let (folder, records) = (tempdir().unwrap(), ["1,2\n", "3,\"x\ny\"\n4,4\n", "5,6\n"]);
    let whole = format!("a,b\n{}", records.concat());
    for saved in 0..records.len() {
        let [path, copy] = ["new/out", "copy"].map(|name| folder.path().join(format!("{name}{saved}")));
        let (receipt, _) = continued(&path, None, &records[..saved]);
        for length in path.metadata().unwrap().len() as usize..=whole.len() {
            fs::write(&copy, &whole[..length]).unwrap();
            let (midway, first) = continued(&copy, Some(&receipt), &records[saved..=saved]);
            let (_, second) = continued(&copy, Some(&midway), &records[saved + 1..]);
            assert_eq!((fs::read_to_string(&copy).unwrap(), first + &second), (whole.clone(), String::new()));
        }
    }
}

#[test]
fn a_file_that_differs_from_the_replay_is_appended_to_with_a_warning() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("out.csv");
    let (receipt, _) = continued(&path, None, &["1,2\n"]);
    for (held, added) in [
        ("a,b\n1,2\n3,4\n5,\"x\n\0\0", "\n5,\"x\ny\"\n"),
        ("a,b\n1,2\n9,9\n", "3,4\n5,\"x\ny\"\n"),
        ("a,b\n1", "\n3,4\n5,\"x\ny\"\n"),
        ("", "a,b\n3,4\n5,\"x\ny\"\n"),
    ] {
        fs::write(&path, held).unwrap();
        assert!(continued(&path, Some(&receipt), &["3,4\n5,\"x\ny\"\n"]).1.starts_with("warning: "), "{held:?}");
        assert_eq!(fs::read_to_string(&path).unwrap(), format!("{held}{added}"));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_named() {
    let mut sink: FileSink = TestRun::new(true).open(json!({ "path": "/dev/full" }));
    assert!(sink.write(b"1\n").unwrap_err().to_string().starts_with("cannot write /dev/full, as its disk is full"));
}

#[test]
fn archives_are_read_whole_or_are_errors() {
    let folder = tempdir().unwrap();
    let gzip = |text: &[u8]| {
        let mut bytes = Vec::new();
        flate2::read::GzEncoder::new(text, Default::default()).read_to_end(&mut bytes).map(|_| bytes).unwrap()
    };
    for pack in [gzip, |text: &[u8]| zstd::encode_all(text, 1).unwrap()] {
        let first = pack("\u{FEFF}a\n".as_bytes());
        let archive = [first.clone(), pack(b"b\n")].concat();
        for length in 4..=archive.len() {
            fs::write(folder.path().join("in"), &archive[..length]).unwrap();
            let (mut input, mut text) = (inputs(folder.path(), json!({ "path": "in" })).next().unwrap(), String::new());
            match input.reader.read_to_string(&mut text) {
                Ok(_) => assert!([(first.len(), "a\n"), (archive.len(), "a\nb\n")].contains(&(length, &text))),
                Err(error) => assert!(length < archive.len() && error.to_string().contains("cut short"), "{error}"),
            }
        }
    }
}

#[cfg(unix)]
mod unix {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn replacing_keeps_permissions_and_links() {
        let folder = tempdir().unwrap();
        let [plain, new, private, link] = ["plain", "new", "private", "link"].map(|name| folder.path().join(name));
        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        fs::write(&plain, "").unwrap();
        fs::write(&private, "").unwrap();
        fs::set_permissions(&private, PermissionsExt::from_mode(0o640)).unwrap();
        symlink("private", &link).unwrap();
        replace(&new);
        replace(&link);
        assert_eq!((mode(&new), mode(&private), link.is_symlink()), (mode(&plain), 0o640, true));
        assert_eq!(fs::read_to_string(&private).unwrap(), "a,b\n1,2\n");
    }

    #[test]
    fn a_descriptor_is_written_in_place() {
        let folder = tempdir().unwrap();
        let path = folder.path().join("log");
        fs::write(&path, "earlier\n").unwrap();
        let log = fs::OpenOptions::new().append(true).open(&path).unwrap();
        replace(Path::new(&format!("/dev/fd/{}", log.as_raw_fd())));
        assert_eq!(fs::read_to_string(&path).unwrap(), "earlier\na,b\n1,2\n");
    }

    #[test]
    fn a_named_pipe_joins_a_sink_to_a_source() {
        let folder = tempdir().unwrap();
        let pipe = folder.path().join("pipe");
        assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
        let read = std::thread::scope(|scope| {
            scope.spawn(|| replace(&pipe));
            contents(inputs(folder.path(), json!({ "path": "pipe" })).next().unwrap())
        });
        assert_eq!(read, b"a,b\n1,2\n");
    }
}
