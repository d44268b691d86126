//! Sinks that stall or are down, and clients that are slow, silent or many.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::faults::files_in;
use crate::feeders::Client;
use crate::harness::{Folder, records};
use crate::kills::{Doom, RUN, live};
use crate::process::{Process, eventually};
use crate::workload::assert_same_text;
use crate::{disk, seeded};

const MOST_MIB: u64 = 150;
const LOCAL: &str = "local.jsonl";

/// A folder whose pipeline copies its input to the file [`LOCAL`], and to `other_sink`.
fn relay(other_sink: &str) -> Folder {
    let local = format!("[sinks.local]\ntype = \"file\"\ninput = \"in\"\npath = \"{LOCAL}\"");
    let pipeline = format!("checkpoint_every = \"20ms\"\n[sources.in]\n{}\n{local}\n{other_sink}", Client::SOURCE);
    Folder::with(&[("pipeline.toml", &pipeline)])
}

fn lines(count: usize, bytes_each: usize) -> String {
    let note = "-".repeat(bytes_each);
    (0..count).map(|n| format!("{{\"n\":{n},\"note\":\"{note}\"}}\n")).collect()
}

fn hasty_client(text: &str) -> Client {
    let mut client = Client::new(text);
    client.is_hasty = true;
    client
}

/// Feeds `process` until it has acknowledged nothing more for a while.
fn feed_until_held_up(client: &mut Client, folder: &Folder, process: &Process) {
    let mut latest = (0, Instant::now());
    client.feed_until(folder, process, |client, is_all| {
        assert!(!is_all, "nothing held the client up");
        if client.acknowledged == 0 || client.acknowledged > latest.0 {
            latest = (client.acknowledged, Instant::now());
        }
        latest.1.elapsed() > Duration::from_millis(500)
    });
    assert!(process.peak_mib() < MOST_MIB, "{} MiB", process.peak_mib());
}

/// A server that is down until it is told otherwise.
pub struct Remote {
    /// Bound but not listening, so that it refuses connections and nothing else can take its port.
    socket: socket2::Socket,
    received: Arc<Mutex<BTreeSet<String>>>,
}

impl Remote {
    pub fn down() -> Self {
        let socket = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
        socket.bind(&std::net::SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
        Self { socket, received: Arc::default() }
    }

    pub fn address(&self) -> String {
        self.socket.local_addr().unwrap().as_socket().unwrap().to_string()
    }

    fn sink(&self) -> String {
        format!("[sinks.remote]\ntype = \"tcp\"\ninput = \"in\"\nconnect = \"{}\"\noutbox_mib = 1", self.address())
    }

    pub fn come_up(&self) {
        self.socket.listen(16).unwrap();
        let (listener, received) = (TcpListener::from(self.socket.try_clone().unwrap()), self.received.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                let (mut stream, mut line) = (BufReader::new(stream), String::new());
                // A kill can cut the last line short.
                while stream.read_line(&mut line).is_ok() && line.pop() == Some('\n') {
                    received.lock().unwrap().insert(std::mem::take(&mut line));
                }
            }
        });
    }

    /// Waits until it has had each line of `text` at least once, and asserts that it has had no other.
    #[track_caller]
    pub fn receives(&self, text: &str) {
        let expected: BTreeSet<String> = text.lines().map(Into::into).collect();
        eventually("the remote sink", || (self.received.lock().unwrap().len() >= expected.len()).then_some(()));
        assert!(*self.received.lock().unwrap() == expected);
    }
}

#[test]
fn a_dead_remote_sink_holds_nothing_up_until_its_outbox_is_full_and_misses_nothing() {
    let (remote, text) = (Remote::down(), lines(4000, 8000));
    let (folder, mut client) = (relay(&remote.sink()), hasty_client(&text));
    let outbox =
        || files_in(&folder.path("disk/state/outbox")).iter().map(|it| it.metadata().unwrap().len()).sum::<u64>();
    let process = Process::start(&folder, &mut folder.command(RUN));
    feed_until_held_up(&mut client, &folder, &process);
    process.wait_for("its outbox is full");
    assert!(folder.read(LOCAL).len() > 1_000_000);
    assert!(outbox() < 2 << 20, "{}", outbox());

    drop(process);
    crate::feeders::Feeder::part(&mut client);
    remote.come_up();
    let process = Process::start(&folder, &mut folder.command(RUN));
    client.feed_until(&folder, &process, |_, is_all| is_all);
    remote.receives(&text);
    process.stop().exits(0);
    assert_same_text(LOCAL, &folder.read(LOCAL), &text);
    assert!(outbox() < 5 << 20, "{}", outbox());
}

#[test]
fn a_disk_that_fills_under_an_outbox_loses_nothing() {
    let (remote, text) = (Remote::down(), lines(500, 100));
    let (folder, mut client) = (relay(&remote.sink()), Client::new(&text));
    let mut command = folder.command(RUN);
    disk::simulate(&mut command, &[("DISK_FULL", &"outbox"), ("DISK_ROOM", &20_000)]);
    live(&folder, command, &mut client, Doom::Never, &mut seeded())
        .exits(1)
        .says("outbox/remote")
        .says("No space left");

    remote.come_up();
    let process = Process::start(&folder, &mut folder.command(RUN));
    client.feed_until(&folder, &process, |_, is_all| is_all);
    remote.receives(&text);
}

#[test]
fn an_outbox_whose_cursor_alone_outlasts_a_power_cut_skips_nothing() {
    let (remote, text) = (Remote::down(), lines(20, 10));
    let (folder, mut client) = (relay(&remote.sink()), hasty_client(&text));
    let run = format!("{RUN} --set checkpoint_every=1h");
    let process = Process::start(&folder, &mut folder.command(&run));
    client.feed_until(&folder, &process, |_, is_all| is_all);
    process.wait_for("trying again");
    remote.come_up();
    remote.receives(&text);
    let outbox = folder.path("disk/state/outbox/remote");
    eventually("the cursor", || (outbox.join("cursor").metadata().ok()?.len() > 0).then_some(()));
    drop(process);

    let segments = files_in(&outbox).into_iter().filter(|file| file.extension().is_some());
    segments.for_each(|segment| std::fs::remove_file(segment).unwrap());
    remote.received.lock().unwrap().clear();
    let _process = Process::start(&folder, &mut folder.command(&run));
    remote.receives(&text);
}

#[test]
fn a_stalled_sink_holds_the_client_up_and_then_gets_everything() {
    let (folder, text) = (relay("[sinks.pipe]\ntype = \"file\"\ninput = \"in\"\npath = \"pipe\""), lines(4000, 8000));
    assert!(Command::new("mkfifo").arg(folder.path("pipe")).status().unwrap().success());
    let (process, mut client) = (Process::start(&folder, &mut folder.command(RUN)), hasty_client(&text));
    let mut pipe = File::open(folder.path("pipe")).unwrap();
    feed_until_held_up(&mut client, &folder, &process);

    let reader = std::thread::spawn(move || std::io::read_to_string(&mut pipe).unwrap());
    client.feed_until(&folder, &process, |_, is_all| is_all);
    process.stop().exits(0);
    assert_same_text("pipe", &reader.join().unwrap(), &text);
}

#[test]
fn a_thousand_clients_are_served_beside_slow_and_silent_ones() {
    const CLIENTS: usize = 1000;
    rlimit::increase_nofile_limit(4 * CLIENTS as u64).unwrap();
    let folder = relay("");
    let process = Process::start(&folder, &mut folder.command(RUN));
    let port = eventually("its port", || process.port());
    let connect = |text: &str| {
        let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream.write_all(text.as_bytes()).map(|()| stream).unwrap()
    };
    let expect_one_line_acknowledged = |mut stream: &TcpStream| {
        let mut replies = [0; 12];
        stream.read_exact(&mut replies).unwrap();
        assert_eq!(&replies, b"ACK 0\nACK 1\n");
    };
    let _silent = ["", "HEL", "HELLO mute\n", "HELLO stuck\n{\"n\":"].map(connect);
    let mut slow = connect("HELLO slow\n{\"n\":");
    let clients: Vec<_> = (0..CLIENTS).map(|n| connect(&format!("HELLO c{n}\n{{\"n\":{n}}}\n"))).collect();
    clients.iter().for_each(expect_one_line_acknowledged);
    writeln!(slow, "{CLIENTS}}}").unwrap();
    expect_one_line_acknowledged(&slow);

    assert!(process.peak_mib() < MOST_MIB, "{} MiB", process.peak_mib());
    process.stop().exits(0);
    let mut numbers: Vec<_> = records(&folder.read(LOCAL)).iter().map(|it| it["n"].as_u64().unwrap()).collect();
    numbers.sort_unstable();
    assert!(numbers.into_iter().eq(0..=CLIENTS as u64));
}
