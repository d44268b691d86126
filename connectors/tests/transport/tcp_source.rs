use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;

use deciban_connectors::transport::TcpSource;
use deciban_runtime::Ending;
use serde_json::{Value, json};

use crate::support::{Feeding, TestRun, build_in, connect, problem, reserved_port, send};

fn listening(settings: Value) -> (TestRun, String, impl FnOnce() -> Feeding) {
    let run = TestRun::new(true);
    let start = run.open_live::<TcpSource>(settings);
    let address = run.notice("listening on ");
    assert!(address.starts_with("127.0.0.1:"));
    (run, address, start)
}

fn assert_closed(mut client: TcpStream) {
    let outcome = client.read(&mut [0]).map_err(|error| error.kind());
    assert!(matches!(outcome, Ok(0) | Err(std::io::ErrorKind::ConnectionReset)), "{outcome:?}");
}

#[test]
fn settings_are_checked_without_a_socket() {
    for (settings, words) in [
        (json!({}), "`listen` or `connect` is required"),
        (json!({ "listen": 1, "connect": 2 }), "not both"),
        (json!({ "listen": "0.0.0.0:9000" }), "`allow_anonymous = true`"),
        (json!({ "listen": "[::]:9000" }), "`allow_anonymous = true`"),
        (json!({ "listen": 70000 }), "listen: expected a port"),
        (json!({ "listen": ":9000" }), "HOST:PORT"),
        (json!({ "connect": "tcp://localhost:1" }), "HOST:PORT"),
        (json!({ "listen": 0, "max_connections": 0 }), "at least 1"),
    ] {
        let message = problem::<TcpSource>(Path::new(""), settings);
        assert!(message.contains(words), "{message}");
    }
    for (listen, allowed) in [("9000", false), ("localhost:1", false), ("[::1]:1", false), ("0.0.0.0:1", true)] {
        build_in::<TcpSource>(Path::new(""), json!({ "listen": listen, "allow_anonymous": allowed })).unwrap();
    }
}

#[test]
fn each_client_is_a_stream_of_its_own() {
    let (run, address, start) = listening(json!({ "listen": 0 }));
    let feeding = start();
    let text = |number| format!("{number},").repeat(2000);
    let mut clients: Vec<_> = (100..200).map(|number| send(&address, text(number))).collect();
    clients.iter_mut().for_each(|client| client.write_all(b"end").unwrap());
    clients.truncate(50);
    run.stop();
    let mut streams = feeding.join();
    streams.sort_by(|a, b| a.0.cmp(&b.0));
    assert!(streams.into_iter().eq((100..200).map(|number| (text(number) + "end", Ending::Broken))));
}

#[test]
fn a_stop_takes_clients_that_were_never_accepted() {
    let (run, address, start) = listening(json!({ "listen": "0" }));
    let _clients = [send(&address, "12"), send(&address, "12")];
    run.stop();
    assert_eq!(start().join(), vec![("12".to_string(), Ending::Broken); 2]);
}

#[test]
fn a_client_that_never_pauses_starves_neither_another_nor_a_stop() {
    let (run, address, start) = listening(json!({ "listen": 0 }));
    let feeding = start();
    let mut busy = send(&address, "0,\n");
    feeding.expect("0,\n");
    let flood = std::thread::spawn(move || while busy.write_all(b"0,0,0,0\n").is_ok() {});
    // The mock refuses what is not UTF-8, and the source then closes that connection.
    assert_closed(send(&address, b"\xFF\n"));
    run.stop();
    assert_eq!(feeding.join().len(), 2);
    flood.join().unwrap();
}

#[test]
fn clients_past_the_limit_are_closed_with_one_notice() {
    let (run, address, start) = listening(json!({ "listen": 0, "max_connections": 1 }));
    let feeding = start();
    let first = send(&address, "1\n");
    feeding.expect("1\n");
    (0..3).for_each(|_| assert_closed(connect(&address)));
    assert!(matches!(&run.unread_notices()[..], [notice] if notice.contains("`max_connections` (1)")));
    first.shutdown(std::net::Shutdown::Both).unwrap();
    send(&address, "2\n");
    feeding.expect("2\n");
    run.stop();
    feeding.join();
}

#[test]
fn http_is_dropped_unread() {
    let (run, address, start) = listening(json!({ "listen": 0 }));
    let feeding = start();
    let mut browser = send(&address, "POST /in HT");
    let _sensor = send(&address, "1\n");
    feeding.expect("1\n");
    browser.write_all(b"TP/1.1\r\nHost: localhost\r\n\r\n{\"x\":1}\n").unwrap();
    assert_closed(browser);
    run.notice("it sent HTTP");
    run.stop();
    assert_eq!(feeding.join(), [("1\n".into(), Ending::Broken)]);
}

#[test]
fn connect_waits_for_its_server_and_comes_back() {
    let ((server, address), run) = (reserved_port(), TestRun::new(true));
    let feeding = run.open_live::<TcpSource>(json!({ "connect": address }))();
    run.notice("cannot connect to");
    server.listen(8).unwrap();
    for line in ["1\n", "2\n"] {
        server.accept().unwrap().0.write_all(line.as_bytes()).unwrap();
        feeding.expect(line);
    }
    run.stop();
    feeding.join();
}
