//! Runs the real binary in a folder of its own.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

/// How long a test waits for a line before it fails.
const PATIENCE: Duration = Duration::from_secs(60);

/// A temporary working directory.
pub struct Folder(TempDir);

impl Folder {
    /// A folder that holds `files`, each a name and its text.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `deciban` with the words of `line`. Single quotes keep spaces within a word.
    pub fn command(&self, line: &str) -> Command {
        let pieces = line.split('\'').enumerate();
        let words = pieces.flat_map(|(at, it)| if at % 2 == 1 { vec![it] } else { it.split_whitespace().collect() });
        let mut command = Command::new(env!("CARGO_BIN_EXE_deciban"));
        command.args(words).current_dir(self.0.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs `deciban` to its end.
    pub fn run(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.command(line))
    }

    /// Runs `deciban` to its end, with `input` piped to it.
    pub fn pipe(&self, line: &str, input: impl AsRef<[u8]>) -> Outcome {
        let mut child = self.command(line).stdin(Stdio::piped()).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        child.wait_with_output().unwrap().into()
    }

    /// Starts `deciban`, and leaves it running with its standard input open.
    pub fn spawn(&self, line: &str) -> Daemon {
        Daemon::of(&mut self.command(line))
    }
}

/// How a process ended. The assertions chain.
#[derive(Debug)]
pub struct Outcome {
    /// `None` if a signal killed it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Outcome {
    fn from(output: std::process::Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code(), stdout, stderr }
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "standard error:\n{}", self.stderr);
        self
    }

    /// Asserts that standard error holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?} in:\n{}", self.stderr);
        self
    }

    /// The JSON Lines on standard output.
    pub fn records(&self) -> Vec<Value> {
        records(&self.stdout)
    }

    /// The value at a JSON pointer, such as `/key/host`, in each record, as one list.
    pub fn column(&self, pointer: &str) -> Value {
        self.records().iter().map(|record| record.pointer(pointer).cloned().unwrap_or_default()).collect()
    }
}

/// Parses JSON Lines.
pub fn records(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"))).collect()
}

/// A running process, which is killed when dropped.
pub struct Daemon {
    child: Child,
    stdout: Receiver<String>,
    stderr: Receiver<String>,
}

impl Daemon {
    pub fn of(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        let (stdout, stderr) = (lines_of(child.stdout.take().unwrap()), lines_of(child.stderr.take().unwrap()));
        Self { child, stdout, stderr }
    }

    /// Asserts that the next record is a decision with this status about this host.
    #[track_caller]
    pub fn decides(&self, host: &str, status: &str) {
        let record = self.record();
        assert!(record["key"]["host"] == host && record["status"] == status, "{record}");
    }

    /// Skips to the next line of standard error that holds `text`.
    pub fn wait_for(&self, text: &str) -> String {
        let mut skipped = String::new();
        loop {
            match self.stderr.recv_timeout(PATIENCE) {
                Ok(line) if line.contains(text) => return line,
                Ok(line) => skipped += &line,
                Err(error) => panic!("{error} while waiting for {text:?} after:\n{skipped}"),
            }
        }
    }

    /// The port of the next listener that it announces.
    pub fn port(&self) -> u16 {
        self.wait_for("listening on").rsplit(':').next().unwrap().trim().parse().unwrap()
    }

    /// A connection to the next listener that it announces.
    pub fn connect(&self) -> TcpStream {
        TcpStream::connect(("127.0.0.1", self.port())).unwrap()
    }

    /// Writes to its standard input.
    pub fn send(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    /// The next record on its standard output.
    pub fn record(&self) -> Value {
        records(&self.stdout.recv_timeout(PATIENCE).expect("a record")).remove(0)
    }

    /// Sends a signal, such as `"TERM"`.
    pub fn signal(&self, name: &str) {
        let sent = Command::new("sh").args(["-c", "kill -s $0 $1", name, &self.child.id().to_string()]).status();
        assert!(sent.unwrap().success());
    }

    /// Sends SIGTERM and waits for the end. The outcome has the lines not yet taken.
    pub fn terminate(self) -> Outcome {
        self.signal("TERM");
        self.ended()
    }

    /// Waits for it to end by itself, with its standard input still open.
    pub fn ended(mut self) -> Outcome {
        let rest = |lines: &Receiver<String>| std::iter::from_fn(|| lines.recv_timeout(PATIENCE).ok()).collect();
        let (stdout, stderr) = (rest(&self.stdout), rest(&self.stderr));
        Outcome { status: self.child.wait().unwrap().code(), stdout, stderr }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn lines_of(stream: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    std::thread::spawn(move || lines.into_iter().try_for_each(|line| sender.send(line + "\n")));
    receiver
}

/// A live pipeline that alerts on `t` by `host`. Further lines set more of the operator `stats`.
pub const LIVE_PIPELINE: &str = r#"[sources.in]
type = "tcp"
listen = 0
key = "host"

[sinks.out]
type = "stdout"
input = "hot.decisions"

[operators.hot]
type = "threshold"
input = "in"
when = "t > 80"

[operators.stats]
type = "moments"
input = "in"
value = "t"
"#;

/// Sends each host's reading as a line of JSON.
pub fn send_readings(client: &mut TcpStream, readings: &[(&str, i32)]) {
    let line = |(host, t): &(&str, i32)| format!("{}\n", serde_json::json!({ "host": host, "t": t }));
    client.write_all(readings.iter().map(line).collect::<String>().as_bytes()).unwrap();
}
