//! A process that can be watched without waiting for it.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use crate::harness::{Folder, Outcome};

const PATIENCE: Duration = Duration::from_secs(60);
const SIGKILL: i32 = 9;
const SIGTERM: i32 = 15;

/// Asks every millisecond until there is an answer.
#[track_caller]
pub fn eventually<T>(what: &str, mut ask: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// A running command, which is killed when dropped.
pub struct Process {
    pub child: Child,
    log: PathBuf,
}

impl Process {
    pub fn start(folder: &Folder, command: &mut Command) -> Self {
        let log = folder.path("stderr");
        Self { child: command.stderr(File::create(&log).unwrap()).spawn().unwrap(), log }
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// The port of its source, once it has announced that.
    pub fn port(&self) -> Option<u16> {
        let stderr = self.stderr();
        stderr.split_once("listening on 127.0.0.1:")?.1.split_once('\n')?.0.parse().ok()
    }

    pub fn is_running(&self) -> bool {
        self.status("State:") != "Z"
    }

    /// Whether it has started far enough to stop in good order.
    pub fn heeds_termination(&self) -> bool {
        u64::from_str_radix(&self.status("SigCgt:"), 16).unwrap() >> (SIGTERM - 1) & 1 == 1
    }

    pub fn terminate(&self) {
        let sent = Command::new("sh").args(["-c", "kill $0", &self.child.id().to_string()]).status();
        assert!(sent.unwrap().success());
    }

    /// How it ended, if it has. No signal but SIGKILL may have done that.
    pub fn outcome(&mut self) -> Option<Outcome> {
        let status = self.child.try_wait().unwrap()?;
        assert!(status.signal().is_none_or(|signal| signal == SIGKILL), "{status}");
        Some(Outcome { status: status.code(), stdout: String::new(), stderr: self.stderr() })
    }

    /// Waits for it to say `text`.
    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        eventually(text, || self.stderr().contains(text).then_some(()));
    }

    /// Asks it to stop, and waits until it has.
    pub fn stop(mut self) -> Outcome {
        self.terminate();
        eventually("the process to stop", || self.outcome())
    }

    /// The most memory that it has held, in MiB.
    pub fn peak_mib(&self) -> u64 {
        self.status("VmHWM:").parse::<u64>().unwrap() / 1024
    }

    fn status(&self, field: &str) -> String {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        status.split_once(field).unwrap().1.split_whitespace().next().unwrap().into()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            eprintln!("its standard error:\n{}", fs::read_to_string(&self.log).unwrap_or_default());
        }
    }
}
