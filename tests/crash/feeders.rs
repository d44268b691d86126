//! The ways for a workload to reach a process that keeps dying.

use std::fs::{self, OpenOptions};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use rand::RngExt;

use crate::Random;
use crate::harness::Folder;
use crate::process::{Process, eventually};
use crate::workload::{Workload, has_read};

/// The most bytes fed at a time. Pieces end anywhere, even within a character.
const PIECE_BYTES: usize = 4000;
const LINES_A_FILE: usize = 200;

pub trait Feeder {
    /// Feeds a little more, without waiting. Says whether all has been read, so that it is time to stop.
    fn feed(&mut self, folder: &Folder, process: &Process, random: &mut Random) -> bool;

    /// Notes that the process has ended.
    fn part(&mut self) {}
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    Finite,
    Followed,
    Acknowledged,
}

impl Transport {
    pub fn set_up(self, workload: &Workload) -> (Folder, Box<dyn Feeder>) {
        let file = |lines: &[String]| workload.header().to_owned() + &lines.concat();
        match self {
            Self::Finite => {
                let folder = workload.folder("type = \"file\"\npath = \"in/*\"");
                // The journal copies small chunks, and leaves large ones to be read again.
                let (small, large) = workload.lines.split_at(workload.lines.len() / 3);
                for (number, lines) in small.chunks(LINES_A_FILE / 4).chain([large]).enumerate() {
                    folder.write(&format!("in/{number:03}"), file(lines));
                }
                (folder, Box::new(Nothing))
            }
            Self::Followed => {
                let folder = workload.folder("type = \"file\"\npath = \"in/log\"\nfollow = true");
                folder.write("in/log", "");
                let files = workload.lines.chunks(LINES_A_FILE).map(file).collect();
                (folder, Box::new(Logger { files, current: 0, written: 0, lines: workload.lines.len() }))
            }
            Self::Acknowledged => (workload.folder(Client::SOURCE), Box::new(Client::new(&file(&workload.lines)))),
        }
    }
}

/// For a process that reads its input by itself, and stops at the end.
pub struct Nothing;

impl Feeder for Nothing {
    fn feed(&mut self, _: &Folder, _: &Process, _: &mut Random) -> bool {
        false
    }
}

fn piece<'a>(rest: &'a [u8], random: &mut Random) -> &'a [u8] {
    &rest[..rest.len().min(random.random_range(1..=PIECE_BYTES))]
}

/// Writes a log, and rotates it by renaming.
struct Logger {
    files: Vec<String>,
    current: usize,
    written: usize,
    lines: usize,
}

impl Feeder for Logger {
    fn feed(&mut self, folder: &Folder, _: &Process, random: &mut Random) -> bool {
        let (log, piece) = (folder.path("in/log"), piece(&self.files[self.current].as_bytes()[self.written..], random));
        if !piece.is_empty() {
            OpenOptions::new().append(true).create(true).open(log).unwrap().write_all(piece).unwrap();
            self.written += piece.len();
        } else if self.current + 1 == self.files.len() {
            return has_read(folder, self.lines);
        } else if has_read(folder, self.current * LINES_A_FILE + 1) {
            // Nothing could find a file that came and went while the process was down.
            fs::rename(log, folder.path(&format!("in/log.{}", self.current))).unwrap();
            (self.current, self.written) = (self.current + 1, 0);
        }
        false
    }
}

/// Sends lines over TCP from wherever the server says, and checks that no acknowledgement is taken back.
pub struct Client {
    text: Vec<u8>,
    /// Where each line starts, and the last ends.
    starts: Vec<usize>,
    pub acknowledged: usize,
    /// Whether it sends all that the socket takes, not a small piece at a time.
    pub is_hasty: bool,
    link: Option<Link>,
}

struct Link {
    socket: BufReader<TcpStream>,
    reply: String,
    /// Known once the server has answered the greeting.
    sent: Option<usize>,
}

impl Client {
    pub const SOURCE: &str = "type = \"tcp\"\nlisten = 0\nack = true";

    pub fn new(text: &str) -> Self {
        let starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { text: text.into(), starts, acknowledged: 0, is_hasty: false, link: None }
    }

    /// Feeds `process` until `is_enough`, which is told whether all has been acknowledged.
    #[track_caller]
    pub fn feed_until(&mut self, folder: &Folder, process: &Process, mut is_enough: impl FnMut(&Self, bool) -> bool) {
        let mut random = crate::seeded();
        eventually("the client", || {
            assert!(process.is_running(), "the process has ended");
            let is_all = self.feed(folder, process, &mut random);
            is_enough(self, is_all).then_some(())
        });
    }

    fn connect(process: &Process) -> Option<Link> {
        let mut socket = TcpStream::connect(("127.0.0.1", process.port()?)).ok()?;
        socket.write_all(b"HELLO client\n").ok()?;
        socket.set_nonblocking(true).and_then(|()| socket.set_nodelay(true)).ok()?;
        Some(Link { socket: BufReader::new(socket), reply: String::new(), sent: None })
    }

    fn read_replies(&mut self) {
        let Some(link) = &mut self.link else { return };
        while link.socket.read_line(&mut link.reply).is_ok() && link.reply.ends_with('\n') {
            let reply = std::mem::take(&mut link.reply);
            let count = reply.strip_prefix("ACK ").expect(&reply).trim().parse().unwrap();
            assert!(count >= self.acknowledged, "{} lines were acknowledged, and now {count}", self.acknowledged);
            self.acknowledged = count;
            link.sent.get_or_insert(self.starts[count]);
        }
    }
}

impl Feeder for Client {
    fn feed(&mut self, _: &Folder, process: &Process, random: &mut Random) -> bool {
        self.link = self.link.take().or_else(|| Self::connect(process));
        self.read_replies();
        let Some(Link { socket, sent: Some(sent), .. }) = &mut self.link else { return false };
        let rest = &self.text[*sent..];
        let piece = if self.is_hasty { rest } else { piece(rest, random) };
        *sent += socket.get_mut().write(piece).unwrap_or(0);
        self.acknowledged + 1 == self.starts.len()
    }

    fn part(&mut self) {
        self.read_replies();
        self.link = None;
    }
}
