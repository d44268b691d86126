//! Sends a file to a `tcp` source with `ack = true`, so that each line counts once whatever fails on the way.
//!
//! ```sh
//! cargo run --example ack_client -- 127.0.0.1:9000 NAME FILE
//! ```
//!
//! It takes a token, if the source needs one, from the variable `DECIBAN_TOKEN`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Write};
use std::net::{Shutdown, TcpStream};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, thread};

fn main() -> ExitCode {
    let [address, name, path] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        eprintln!("usage: ack_client HOST:PORT NAME FILE");
        return ExitCode::from(2);
    };
    match deliver(address, name, path) {
        Ok(lines) => println!("{lines} lines acknowledged"),
        Err(error) => {
            eprintln!("{path}: {error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

/// Connects as often as it takes for every line to be acknowledged.
fn deliver(address: &str, name: &str, path: &str) -> io::Result<usize> {
    let total = BufReader::new(File::open(path)?).split(b'\n').try_fold(0, |count, line| line.map(|_| count + 1))?;
    let hello = format!("HELLO {name} {}\n", env::var("DECIBAN_TOKEN").unwrap_or_default());
    loop {
        match session(address, &hello, File::open(path)?, total) {
            Ok(()) => return Ok(total),
            Err(error) if error.kind() == ErrorKind::InvalidInput => return Err(error),
            Err(error) => eprintln!("{address}: {error}; trying again"),
        }
        thread::sleep(Duration::from_millis(200));
    }
}

/// Sends the lines that the server lacks, and waits until it has all `total`.
fn session(address: &str, hello: &str, file: File, total: usize) -> io::Result<()> {
    let socket = TcpStream::connect(address)?;
    (&socket).write_all(hello.as_bytes())?;
    let mut answers = BufReader::new(&socket);
    let start = next_ack(&mut answers)?;
    if start > total {
        return Err(io::Error::new(
            ErrorKind::InvalidInput,
            format!("{start} lines were already sent under this name"),
        ));
    }
    thread::scope(|scope| {
        // A failure to send ends the connection, which the reader of answers then finds.
        scope.spawn(|| (send(file, start, &socket), socket.shutdown(Shutdown::Write)));
        let mut outcome = Ok(start);
        while outcome.as_ref().is_ok_and(|&durable| durable < total) {
            outcome = next_ack(&mut answers);
        }
        let _ = socket.shutdown(Shutdown::Both);
        outcome.map(drop)
    })
}

fn send(file: File, start: usize, socket: &TcpStream) -> io::Result<()> {
    let mut writer = BufWriter::with_capacity(64 << 10, socket);
    for (number, line) in BufReader::new(file).split(b'\n').enumerate() {
        let line = line?;
        if number >= start {
            writer.write_all(&line)?;
            writer.write_all(b"\n")?;
        }
    }
    writer.flush()
}

/// The count in the next `ACK`. An `ERROR` is of the kind `InvalidInput`, as trying again would not help.
fn next_ack(answers: &mut impl BufRead) -> io::Result<usize> {
    let mut line = String::new();
    answers.read_line(&mut line)?;
    let line = line.strip_suffix('\n').ok_or_else(|| io::Error::other("the connection was closed"))?;
    let count = line.strip_prefix("ACK ").and_then(|count| count.parse().ok());
    count.ok_or_else(|| io::Error::new(ErrorKind::InvalidInput, line))
}
