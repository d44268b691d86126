use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};

use deciban_connectors::transport::TcpSource;
use deciban_runtime::{Ending, Run, Source};
use serde_json::json;

use crate::support::{TIMEOUT, build, line, send, serve};

fn assert_silent(mut client: &TcpStream) {
    client.set_nonblocking(true).unwrap();
    assert_eq!(client.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
    client.set_nonblocking(false).unwrap();
}

#[test]
fn it_needs_a_state_folder() {
    let source = Box::new(build::<TcpSource>(json!({ "listen": 0, "ack": true })));
    assert!(source.open(&Run::default()).err().unwrap().to_string().contains("--state"));
}

#[test]
fn an_ack_covers_only_what_was_pushed_before_its_barrier() {
    let (run, address, feeding) = serve::<TcpSource>(json!({ "listen": 0, "ack": true }));
    let mut client = send(&address, "HELLO a\r\n");
    assert_eq!(line(&client), "ACK 0");
    let barriers = feeding.hold_barriers();
    client.write_all(b"1\n").unwrap();
    let first = barriers.recv_timeout(TIMEOUT).unwrap();
    client.write_all(b"2\n3\n").unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    feeding.expect("1\n2\n3\n");
    assert_silent(&client);
    first();
    let second = barriers.recv_timeout(TIMEOUT).unwrap();
    let mut early = [0; 6];
    client.set_nonblocking(true).unwrap();
    assert!(client.read(&mut early).is_err() || early == *b"ACK 1\n");
    client.set_nonblocking(false).unwrap();
    second();
    // If the source saw the end of input only after it had asked for `second`, it asks once more.
    std::thread::spawn(move || barriers.into_iter().for_each(|durable| durable()));
    assert_eq!([line(&client), line(&client)], ["ACK 3", ""]);
    run.stop();
    assert_eq!(feeding.join(), [("1\n2\n3\n".into(), Ending::Paused)]);
}

#[test]
fn a_second_connection_replaces_the_first_once_its_lines_are_durable() {
    let (run, address, feeding) = serve::<TcpSource>(json!({ "listen": 0, "ack": true }));
    let mut first = send(&address, "HELLO a\n");
    assert_eq!(line(&first), "ACK 0");
    let barriers = feeding.hold_barriers();
    first.write_all(b"1\n2\ncut").unwrap();
    let held = barriers.recv_timeout(TIMEOUT).unwrap();
    let second = send(&address, "HELLO a\n");
    assert_silent(&second);
    held();
    std::thread::spawn(move || barriers.into_iter().for_each(|durable| durable()));
    assert_eq!([line(&second), line(&first)], ["ACK 2"; 2]);
    assert!(line(&first).starts_with("ERROR a newer connection"));
    run.stop();
    feeding.join();
}

#[test]
fn a_wrong_greeting_is_told_why_and_a_silent_client_holds_up_nobody() {
    let (run, address, feeding) = serve::<TcpSource>(json!({ "listen": 0, "ack": true, "token": "sesame" }));
    let _silent = send(&address, "HEL");
    for (greeting, reason) in [
        ("{\"x\":1}\n".into(), "expected `HELLO name token`"),
        ("HELLO a barley\n1\n".into(), "the token is wrong"),
        (format!("HELLO {} sesame\n", "n".repeat(129)), "at most 128"),
        ("x".repeat(10_000), "expected `HELLO"),
    ] {
        let answer = line(&send(&address, greeting));
        assert!(answer.starts_with("ERROR ") && answer.contains(reason), "{answer}");
    }
    assert_eq!(line(&send(&address, "HELLO a sesame\n")), "ACK 0");
    run.stop();
    assert!(feeding.join().iter().all(|(text, _)| text.is_empty()));
    assert!(!run.unread_notices().concat().contains("sesame"));
}
