use std::io::{self, Write};
use std::net::{Shutdown, TcpStream};

use deciban_connectors::transport::HttpSource;
use deciban_runtime::Ending;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use crate::support::{TIMEOUT, line, send, serve};

const LIMIT: usize = 16 << 20;

fn post(address: &str, headers: &str, body: impl AsRef<[u8]>) -> TcpStream {
    let length = body.as_ref().len();
    let head = format!("POST / HTTP/1.1\r\nConnection: close\r\n{headers}Content-Length: {length}\r\n\r\n");
    send(address, [head.as_bytes(), body.as_ref()].concat())
}

#[track_caller]
fn assert_answers(client: TcpStream, status: u16, words: &str) {
    let answer = io::read_to_string(client).unwrap();
    assert!(answer.starts_with(&format!("HTTP/1.1 {status}")) && answer.contains(words), "{answer}");
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn json_of_any_shape_becomes_lines() {
    let (run, address, feeding) = serve::<HttpSource>(json!({ "listen": 0 }));
    for (body, lines) in [
        ("{\"a\":1}\nbad\n{\"a\":2}", "{\"a\":1}\nbad\n{\"a\":2}"),
        ("[\n{\"a\":\n1.10},7, {\"a\":NaN}]\n", "{\"a\": 1.10}\n7\n{\"a\":NaN}\n"),
        ("{\r\n\"a\":1}\n{\n}\n", "{  \"a\":1}\n{ }\n"),
        ("[INFO] up\n{}\n", "[INFO] up\n{}\n"),
    ] {
        assert_answers(post(&address, "Content-Encoding: gzip\r\n", gzip(body.as_bytes())), 204, "");
        feeding.expect(lines);
    }
    run.stop();
    feeding.join();
}

#[test]
fn success_waits_for_durability() {
    let (run, address, feeding) = serve::<HttpSource>(json!({ "listen": 0, "format": "csv" }));
    let barriers = feeding.hold_barriers();
    let client = post(&address, "Content-Type: text/csv; charset=utf-8\r\n", "a\n1");
    barriers.recv_timeout(TIMEOUT).unwrap()();
    assert_answers(client, 204, "");
    let client = post(&address, "", "a\n2");
    drop(barriers.recv_timeout(TIMEOUT).unwrap());
    assert_answers(client, 503, "retry-after: 1");
    run.stop();
    assert_eq!(feeding.join(), ["a\n1", "a\n2"].map(|body| (body.into(), Ending::Complete)));
}

#[test]
fn nothing_of_a_refused_request_counts() {
    let (run, address, feeding) = serve::<HttpSource>(json!({ "listen": 0 }));
    let (zipped, records) = ("Content-Encoding: gzip\r\n", "{}\n".repeat(100));
    assert_answers(send(&address, "GET / HTTP/1.1\r\n\r\n"), 405, "allow: POST");
    assert_answers(post(&address, "Content-Type: text/csv\r\n", "a\n1\n"), 415, "format = \"csv\"");
    assert_answers(post(&address, "Content-Encoding: br\r\n", "{}"), 415, "gzip");
    assert_answers(post(&address, "Host: example.com\r\n", "{}"), 403, "`hosts`");
    assert_answers(post(&address, "Host: localhost\r\nOrigin: http://example.com\r\n", "{}"), 403, "`Origin`");
    assert_answers(post(&address, "", "[\n{},\n{}\n"), 400, "not valid JSON");
    assert_answers(post(&address, "", vec![b'\n'; LIMIT + 1]), 413, "16 MiB");
    assert_answers(post(&address, zipped, gzip(&vec![b'\n'; 1 << 20]).repeat(17)), 413, "16 MiB");
    assert_answers(post(&address, zipped, gzip(records.as_bytes()).split_last().unwrap().1), 400, "gzip");
    let cut_off = send(&address, format!("POST / HTTP/1.1\r\nContent-Length: 301\r\n\r\n{records}"));
    cut_off.shutdown(Shutdown::Write).unwrap();
    assert_answers(cut_off, 400, "cut off");
    let unfinished = send(&address, "POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 9\r\n\r\n{}\n");
    assert_eq!([&unfinished; 2].map(line), ["HTTP/1.1 100 Continue", ""]);
    feeding.congest();
    assert_answers(post(&address, "", "{}"), 503, "retry-after: 1");
    run.stop();
    assert_answers(unfinished, 503, "stopping");
    assert_eq!(feeding.join(), []);
}

#[test]
fn a_token_or_a_listed_name_lets_a_request_in() {
    for (settings, headers) in [
        (json!({ "listen": 0, "token": "sesame" }), "Host: example.com\r\nAuthorization: bearer sesame\r\n"),
        (json!({ "listen": 0, "hosts": ["example.com"] }), "Host: Example.com:80\r\n"),
        (json!({ "listen": 0 }), "Host: [::1]:80\r\nOrigin: http://[::1]:80\r\n"),
    ] {
        let (run, address, feeding) = serve::<HttpSource>(settings);
        assert_answers(post(&address, headers, "{}"), 204, "");
        run.stop();
        feeding.join();
    }
}
