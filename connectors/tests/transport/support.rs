//! A stand-in for the runtime.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use deciban_core::config;
use deciban_core::problem::Problems;
use deciban_runtime::{Bookmark, Component, Durable, Ending, Inlet, Resume, Run, Setup, Sink, Source, Stream, Supply};
use serde_json::Value;

/// How long a test waits for what should happen at once.
pub const TIMEOUT: Duration = Duration::from_secs(20);

pub fn build_in<C: Component>(folder: &Path, settings: Value) -> Result<C, Problems> {
    let config = config::read(settings.as_object().unwrap(), &schemars::schema_for!(C::Config))?;
    C::build(config, &Setup { name: "it", folder, is_stored: false })
}

pub fn build<C: Component>(settings: Value) -> C {
    build_in(Path::new(""), settings).unwrap()
}

pub fn problem<C: Component>(folder: &Path, settings: Value) -> String {
    build_in::<C>(folder, settings).err().expect("a problem").to_string()
}

pub fn connect(address: &str) -> TcpStream {
    let socket = TcpStream::connect(address).unwrap();
    socket.set_read_timeout(Some(TIMEOUT)).unwrap();
    socket
}

pub fn send(address: &str, bytes: impl AsRef<[u8]>) -> TcpStream {
    let mut client = connect(address);
    client.write_all(bytes.as_ref()).unwrap();
    client
}

/// The next line, without reading past it.
pub fn line(socket: &TcpStream) -> String {
    BufReader::with_capacity(1, socket).lines().next().map(Result::unwrap).unwrap_or_default()
}

/// Starts a source that listens, in a run that keeps state, and gives its address.
pub fn serve<S: Component + Source>(settings: Value) -> (TestRun, String, Feeding) {
    let mut run = TestRun::new(true);
    run.run.keeps_state = true;
    let feeding = run.open_live::<S>(settings)();
    let address = run.notice("listening on ");
    (run, address, feeding)
}

/// A loopback port that is ours, and refuses connections until it is told to listen.
pub fn reserved_port() -> (socket2::Socket, String) {
    let socket = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    socket.bind(&std::net::SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    socket.set_read_timeout(Some(TIMEOUT)).unwrap();
    let address = socket.local_addr().unwrap().as_socket().unwrap().to_string();
    (socket, address)
}

pub struct TestRun {
    pub run: Run,
    notices: Receiver<String>,
    is_stopping: Arc<AtomicBool>,
}

impl TestRun {
    pub fn new(is_live: bool) -> Self {
        let (sender, notices) = channel();
        let is_stopping = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_stopping);
        let notice = Arc::new(move |notice: &str| drop(sender.send(notice.to_string())));
        Self {
            run: Run { is_live, notice, is_stopping: Arc::new(move || flag.load(Ordering::SeqCst)), ..Run::default() },
            notices,
            is_stopping,
        }
    }

    pub fn stop(&self) {
        self.is_stopping.store(true, Ordering::SeqCst);
    }

    /// Waits for a notice that holds `words`, and gives what follows them.
    pub fn notice(&self, words: &str) -> String {
        loop {
            if let Some((_, rest)) = self.notices.recv_timeout(TIMEOUT).expect(words).split_once(words) {
                return rest.into();
            }
        }
    }

    pub fn unread_notices(&self) -> Vec<String> {
        self.notices.try_iter().collect()
    }

    pub fn open<S: Component + Sink>(&self, settings: Value) -> S {
        let mut sink: S = build(settings);
        sink.open(&self.run).unwrap();
        sink
    }

    /// Opens a live source, and gives what starts its thread.
    pub fn open_live<S: Component + Source>(&self, settings: Value) -> impl FnOnce() -> Feeding + use<S> {
        let Supply::Live(supply) = Box::new(build::<S>(settings)).open(&self.run).unwrap() else { panic!("not live") };
        move || {
            let (sender, arrivals) = channel();
            let inlet = Arc::new(MockInlet { sender, barriers: Mutex::default(), is_congested: false.into() });
            Feeding { arrivals, inlet: inlet.clone(), thread: thread::spawn(move || supply(inlet).unwrap()) }
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Arrival {
    Bytes(String),
    /// A stream's end, with all that it carried.
    Closed(String, Ending),
}

pub struct Feeding {
    arrivals: Receiver<Arrival>,
    inlet: Arc<MockInlet>,
    thread: JoinHandle<()>,
}

impl Feeding {
    /// From now on, input is durable only when the test calls what this gives it.
    pub fn hold_barriers(&self) -> Receiver<Durable> {
        let (sender, barriers) = channel();
        *self.inlet.barriers.lock().unwrap() = Some(sender);
        barriers
    }

    pub fn congest(&self) {
        self.inlet.is_congested.store(true, Ordering::SeqCst);
    }

    /// Waits for exactly `text` to be pushed, in any pieces.
    pub fn expect(&self, text: &str) {
        let mut arrived = String::new();
        while arrived.len() < text.len() {
            if let Arrival::Bytes(bytes) = self.arrivals.recv_timeout(TIMEOUT).unwrap() {
                arrived += &bytes;
            }
        }
        assert_eq!(arrived, text);
    }

    /// Waits for the source to end, and gives the streams that have closed since the last `expect`.
    pub fn join(self) -> Vec<(String, Ending)> {
        self.thread.join().unwrap();
        let closed = |arrival| if let Arrival::Closed(text, ending) = arrival { Some((text, ending)) } else { None };
        self.arrivals.try_iter().filter_map(closed).collect()
    }
}

struct MockInlet {
    sender: Sender<Arrival>,
    barriers: Mutex<Option<Sender<Durable>>>,
    is_congested: AtomicBool,
}

impl Inlet for MockInlet {
    fn stream(self: Arc<Self>, _: &str, resume: Option<Resume>) -> Box<dyn Stream> {
        Box::new(MockStream {
            sender: self.sender.clone(),
            text: String::new(),
            bookmark: resume.map(|resume| resume.bookmark).unwrap_or_default(),
        })
    }

    fn when_durable(&self, durable: Durable) {
        match &*self.barriers.lock().unwrap() {
            Some(barriers) => drop(barriers.send(durable)),
            None => durable(),
        }
    }

    fn forget(&self, _: &str) {}

    fn is_congested(&self) -> bool {
        self.is_congested.load(Ordering::SeqCst)
    }
}

struct MockStream {
    bookmark: Bookmark,
    sender: Sender<Arrival>,
    text: String,
}

impl Stream for MockStream {
    fn read_from(&mut self, reader: &mut dyn std::io::Read, most: usize) -> std::io::Result<usize> {
        let mut bytes = vec![0; most];
        let count = reader.read(&mut bytes)?;
        self.push(&bytes[..count]).map(|()| count).map_err(std::io::Error::other)
    }

    fn bookmark(&self) -> &Bookmark {
        &self.bookmark
    }

    fn push(&mut self, bytes: &[u8]) -> Result<(), String> {
        let text = str::from_utf8(bytes).map_err(|error| error.to_string())?;
        self.text += text;
        self.bookmark.offset += text.len() as u64;
        self.bookmark.lines += text.matches('\n').count() as u64;
        self.sender.send(Arrival::Bytes(text.into())).map_err(|error| error.to_string())
    }

    fn close(self: Box<Self>, ending: Ending) -> Result<Bookmark, String> {
        let _ = self.sender.send(Arrival::Closed(self.text, ending));
        Ok(self.bookmark)
    }
}
