//! The client of the remote write row. It reaches only loopback, and reports its figure on standard error.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

const USAGE: &str = "usage: remote_write prepare EVENTS >REQUESTS | remote_write send REQUESTS PORT";
/// Like Prometheus, it deals series among shards, each of which has one request under way.
const SHARDS: usize = 8;
const SAMPLES_A_REQUEST: usize = 2000;

#[derive(Deserialize)]
struct Event {
    ts: u64,
    key: String,
    value: f64,
}

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["prepare", events] => prepare(BufReader::new(File::open(events)?)),
        ["send", requests, port] => send(&fs::read(requests)?, port.parse()?),
        _ => bail!(USAGE),
    }
}

/// Writes each request after its shard, in one byte, and its length, in four.
fn prepare(events: impl BufRead) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let mut write = |shard: usize, samples: Vec<Vec<u8>>| -> Result<()> {
        let body = snap::raw::Encoder::new().compress_vec(&samples.concat())?;
        let head = format!(
            "POST /api/v1/write HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-protobuf\r\n\
             Content-Encoding: snappy\r\nX-Prometheus-Remote-Write-Version: 0.1.0\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        let length = u32::try_from(head.len() + body.len())?.to_le_bytes();
        Ok(out.write_all(&[&[shard as u8][..], &length, head.as_bytes(), &body].concat())?)
    };
    let mut shards = vec![Vec::new(); SHARDS];
    for line in events.lines() {
        let event: Event = serde_json::from_str(&line?)?;
        let number: usize = event.key.trim_start_matches(|it: char| !it.is_ascii_digit()).parse()?;
        let shard = number % SHARDS;
        shards[shard].push(series(&event, number));
        if shards[shard].len() == SAMPLES_A_REQUEST {
            write(shard, std::mem::take(&mut shards[shard]))?;
        }
    }
    shards.into_iter().enumerate().try_for_each(|(shard, samples)| write(shard, samples))?;
    Ok(out.flush()?)
}

/// One sample with labels of the usual kind, as a member of a `WriteRequest`.
fn series(event: &Event, number: usize) -> Vec<u8> {
    let host = number / 20;
    let labels = [
        ("__name__", "node_hwmon_temp_celsius"),
        ("cluster", &format!("production-{}", host % 3)),
        ("instance", &format!("10.0.{}.{}:9100", host / 250, host % 250)),
        ("job", "node-exporter"),
        ("key", &event.key),
    ];
    let labels =
        labels.map(|(name, value)| field(1, &[field(1, name.as_bytes()), field(2, value.as_bytes())].concat()));
    let sample = [&[0x09][..], &event.value.to_le_bytes(), &[0x10], &varint(event.ts)].concat();
    field(1, &[labels.concat(), field(2, &sample)].concat())
}

fn field(number: u8, bytes: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2], &*varint(bytes.len() as u64), bytes].concat()
}

fn varint(number: u64) -> Vec<u8> {
    let groups = number.max(1).ilog2() / 7;
    (0..=groups).map(|group| (number >> (7 * group)) as u8 & 0x7f | u8::from(group < groups) << 7).collect()
}

/// Times all requests, up to the last answer.
fn send(mut file: &[u8], port: u16) -> Result<()> {
    let mut shards = vec![Vec::new(); SHARDS];
    while let Some(&[shard, a, b, c, d]) = file.split_off(..5) {
        let request = file.split_off(..u32::from_le_bytes([a, b, c, d]) as usize);
        shards[usize::from(shard)].push(request.context("the file is cut short")?);
    }
    let start = Instant::now();
    thread::scope(|scope| {
        let senders: Vec<_> = shards.iter().map(|requests| scope.spawn(move || send_in_turn(requests, port))).collect();
        senders.into_iter().try_for_each(|sender| sender.join().expect("a sender does not panic"))
    })?;
    eprintln!("figure seconds {}", start.elapsed().as_secs_f64());
    Ok(())
}

fn send_in_turn(requests: &[&[u8]], port: u16) -> Result<()> {
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    server.set_nodelay(true)?;
    let mut answers = BufReader::new(server.try_clone()?).lines();
    for request in requests {
        server.write_all(request)?;
        let head = answers.by_ref().map_while(Result::ok).take_while(|line| !line.is_empty()).collect::<Vec<_>>();
        ensure!(head.first().is_some_and(|status| status.starts_with("HTTP/1.1 204")), "the answer was {head:?}");
    }
    Ok(())
}
