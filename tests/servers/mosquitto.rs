//! Mosquitto, and its own clients.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::thread;

use crate::harness::Outcome;
use crate::server::Server;

pub struct Mosquitto(pub Server);

impl Mosquitto {
    /// A broker, not yet started, with these further `settings` and the `files` that they name.
    pub fn with(settings: &str, files: &[(&str, &str)]) -> Self {
        // Started by root, it would otherwise become a user who cannot read its folder.
        let settings =
            format!("user root\npersistence true\nlistener PORT 127.0.0.1\nallow_anonymous true\n{settings}\n");
        Self(Server::new("mosquitto -c settings", &[&[("settings", settings.as_str())], files].concat()))
    }

    pub fn started(mut self) -> Self {
        self.0.start();
        self
    }

    pub fn start() -> Self {
        Self::with("", &[]).started()
    }

    fn client(&self, program: &str, words: &str) -> Command {
        let mut command = Command::new(program);
        command.args(["-h", "127.0.0.1", "-p", &self.0.port.to_string(), "-q", "1"]).args(words.split_whitespace());
        command
    }

    /// Runs `mosquitto_pub` with these `words` and this input.
    pub fn publish_with(&self, words: &str, input: impl AsRef<[u8]>) {
        self.0.folder.write("input", input);
        Outcome::of(self.client("mosquitto_pub", words).stdin(File::open(self.0.folder.path("input")).unwrap()))
            .exits(0);
    }

    pub fn publish(&self, topic: &str, payload: impl AsRef<[u8]>) {
        self.publish_with(&format!("-t {topic} -s"), payload);
    }

    /// Has the broker keep all that is published from now on, for [`Mosquitto::watched`].
    pub fn watch(&self) {
        Outcome::of(&mut self.client("mosquitto_sub", "-c -i watcher -t # -E")).exits(0);
    }

    pub fn watched(&self, count: usize) -> Vec<String> {
        self.subscribe("-c -i watcher -t #", count)
    }

    /// The first `count` messages that `mosquitto_sub` gets, each as its topic, a space and its payload.
    pub fn subscribe(&self, words: &str, count: usize) -> Vec<String> {
        let words = format!("{words} -v -W 60 -C {count}");
        Outcome::of(&mut self.client("mosquitto_sub", &words)).exits(0).stdout.lines().map(String::from).collect()
    }

    /// A port at which it seems to speak only 3.1.1: any other version gets `refusal`, and is cut off.
    pub fn as_older(&self, refusal: &'static [u8]) -> u16 {
        let (listener, broker) = (TcpListener::bind("127.0.0.1:0").unwrap(), ("127.0.0.1", self.0.port));
        let relay = |from: &TcpStream, to: &TcpStream| {
            let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
            thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write)));
        };
        let port = listener.local_addr().unwrap().port();
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let mut greeting = [0; 128];
                let length = client.read(&mut greeting).unwrap();
                if &greeting[4..9] != b"MQTT\x04" {
                    client.write_all(refusal).unwrap();
                    continue;
                }
                let mut broker = TcpStream::connect(broker).unwrap();
                broker.write_all(&greeting[..length]).unwrap();
                relay(&client, &broker);
                relay(&broker, &client);
            }
        });
        port
    }
}
