use std::io::{self, ErrorKind, Read};
use std::net::{Shutdown, TcpStream};
use std::thread;

use deciban_connectors::transport::TcpSink;
use deciban_runtime::Sink;
use serde_json::json;

use crate::support::{TestRun, connect, line, reserved_port};

/// More than the system buffers for a peer that does not read.
const FLOOD: usize = 32 << 20;

fn listening() -> (TestRun, TcpSink, String) {
    let run = TestRun::new(true);
    let mut sink: TcpSink = run.open(json!({ "listen": 0, "drop_after": "300ms" }));
    sink.begin(b"h\n").unwrap();
    let address = run.notice("listening on ");
    (run, sink, address)
}

fn connected(is_live: bool) -> (TcpSink, socket2::Socket, TcpStream) {
    let (server, address) = reserved_port();
    server.listen(8).unwrap();
    let mut sink: TcpSink = TestRun::new(is_live).open(json!({ "connect": address }));
    sink.begin(b"h\n").unwrap();
    let peer = server.accept().unwrap().0.into();
    (sink, server, peer)
}

fn received(peer: impl Read) -> String {
    io::read_to_string(peer).unwrap()
}

#[test]
fn each_client_gets_the_header_and_all_since_it_joined() {
    let (_run, mut sink, address) = listening();
    let first = connect(&address);
    sink.write(b"1\n").unwrap();
    let second = connect(&address);
    second.shutdown(Shutdown::Write).unwrap();
    sink.write(b"2\n").unwrap();
    let third = connect(&address);
    sink.finish().unwrap();
    assert_eq!([first, second, third].map(received), ["h\n1\n2\n", "h\n2\n", "h\n"]);
}

#[test]
fn a_write_waits_for_a_client_that_is_still_there() {
    let (run, mut sink, address) = listening();
    drop(connect(&address));
    let writer = thread::spawn(move || sink.write(b"1\n").unwrap());
    run.notice("waiting for a client");
    assert_eq!(received(connect(&address)), "h\n1\n");
    writer.join().unwrap();
}

#[test]
fn a_stalled_client_is_dropped_for_the_sake_of_another() {
    let (run, mut sink, address) = listening();
    let (stalled, reader) = (connect(&address), connect(&address));
    let reader = thread::spawn(move || received(reader).len());
    sink.write(&vec![b'\n'; FLOOD]).unwrap();
    sink.finish().unwrap();
    assert_eq!(reader.join().unwrap(), FLOOD + 2);
    assert!(run.notice("dropped ").starts_with(&stalled.local_addr().unwrap().to_string()));
}

#[test]
fn a_lone_stalled_client_is_waited_for_until_the_run_stops() {
    let (run, mut sink, address) = listening();
    let _stalled = connect(&address);
    run.stop();
    let error = sink.write(&vec![b'\n'; FLOOD]).unwrap_err().to_string();
    assert!(error.contains("is not reading"), "{error}");
}

#[test]
fn a_stop_ends_the_wait_for_a_client() {
    let (run, mut sink, _) = listening();
    run.stop();
    assert!(sink.write(b"1\n").unwrap_err().to_string().contains("no client is connected"));
}

#[test]
fn a_write_fails_without_its_server() {
    let (_server, address) = reserved_port();
    let error = TestRun::new(false).open::<TcpSink>(json!({ "connect": address })).write(b"1\n").unwrap_err();
    assert!(error.to_string().starts_with(&format!("cannot connect to {address}")));

    let (mut sink, _server, mut peer) = connected(false);
    sink.write(b"0\n").unwrap();
    peer.read_exact(&mut [0; 4]).unwrap();
    drop(peer);
    assert_ne!(sink.write(b"1\n").unwrap_err().kind(), ErrorKind::BrokenPipe);
}

#[test]
fn a_server_that_answers_gets_everything() {
    let (mut sink, _server, peer) = connected(false);
    let echo = thread::spawn(move || io::copy(&mut &peer, &mut &peer).unwrap());
    sink.write(&vec![b'\n'; FLOOD]).unwrap();
    sink.finish().unwrap();
    assert_eq!(echo.join().unwrap(), FLOOD as u64 + 2);
}

#[test]
fn a_live_run_writes_nothing_into_a_closed_connection() {
    let (mut sink, server, mut peer) = connected(true);
    sink.write(b"1\n").unwrap();
    peer.read_exact(&mut [0; 4]).unwrap();
    peer.shutdown(Shutdown::Both).unwrap();
    sink.write(b"2\n").unwrap();
    sink.finish().unwrap();
    assert_eq!(received(server.accept().unwrap().0), "h\n2\n");
}

#[test]
fn a_live_run_may_start_before_its_server() {
    let ((server, address), run) = (reserved_port(), TestRun::new(true));
    let mut sink: TcpSink = run.open(json!({ "connect": address }));
    sink.begin(b"h\n").unwrap();
    assert!(!sink.write_at_once(b"1\n"));
    assert!(sink.write(b"1\n").unwrap_err().to_string().starts_with("cannot connect to"));
    server.listen(8).unwrap();
    sink.write(b"1\n").unwrap();
    sink.finish().unwrap();
    assert_eq!(received(server.accept().unwrap().0), "h\n1\n");
}

#[test]
fn what_a_server_left_unread_is_sent_again() {
    let (mut sink, server, peer) = connected(true);
    sink.write(b"1\n").unwrap();
    assert!(sink.write_at_once(b"2\n"));
    assert_eq!(line(&peer), "h");
    drop(peer);
    sink.write(b"3\n").unwrap();
    sink.finish().unwrap();
    assert_eq!(received(server.accept().unwrap().0), "h\n1\n2\n3\n");
}

#[test]
fn a_write_at_once_that_does_not_fit_is_taken_up_where_it_stopped() {
    let (mut sink, _server, peer) = connected(true);
    sink.write(b"1\n").unwrap();
    let flood = vec![b'\n'; FLOOD];
    assert!(!sink.write_at_once(&flood));
    let reader = thread::spawn(move || received(peer).len());
    sink.write(&flood).unwrap();
    sink.finish().unwrap();
    assert_eq!(reader.join().unwrap(), FLOOD + 4);
}
