use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use deciban_connectors::transport::Webhook;
use deciban_runtime::Sink;
use serde_json::{Value, json};

use crate::support::{TestRun, line, reserved_port};

const DECISION: &str = r#"{"id":"9f2c41d07be35a18","key":{"host":"a\"b"},"count":3}"#;

/// The outcome of a write, and the request that it made.
type Called = (io::Result<()>, String);

fn answer(mut socket: TcpStream, status: &str) -> String {
    let head: Vec<String> = std::iter::repeat_with(|| line(&socket)).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap().parse().unwrap();
    let body = io::read_to_string((&socket).take(length)).unwrap();
    write!(socket, "HTTP/1.1 {status}\r\nContent-Length: 0\r\n\r\n").unwrap();
    format!("{}\n\n{body}", head.join("\n"))
}

/// The sink, and a way to have one write answered with a status.
fn webhook(run: &TestRun, mut settings: Value) -> (Webhook, impl Fn(&mut Webhook, &str, &str) -> Called) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    settings["url"] = format!("http://me:sesame@{}/sesame?sesame", server.local_addr().unwrap()).into();
    let call = move |sink: &mut Webhook, record: &str, status: &str| {
        thread::scope(|scope| {
            let request = scope.spawn(|| answer(server.accept().unwrap().0, status));
            (sink.write(format!("{record}\n").as_bytes()), request.join().unwrap())
        })
    };
    (run.open(settings), call)
}

#[test]
fn a_record_is_one_request_with_its_id_as_key() {
    let run = TestRun::new(true);
    let (mut sink, call) = webhook(&run, json!({}));
    assert_eq!(sink.portion(b"{}\n{}\n"), 3);
    let (outcome, request) = call(&mut sink, DECISION, "200 OK");
    outcome.unwrap();
    assert!(request.starts_with("POST /sesame?sesame ") && request.ends_with(DECISION), "{request}");
    assert!(request.contains("idempotency-key: 9f2c41d07be35a18") && request.contains("authorization: Basic"));
    let (outcome, request) = call(&mut sink, r#"{"id":"boiler"}"#, "200 OK");
    assert!(outcome.is_ok() && !request.contains("idempotency-key"));
}

#[test]
fn a_template_shapes_the_body_and_tells_of_a_missing_field_once() {
    let run = TestRun::new(true);
    let (mut sink, call) =
        webhook(&run, json!({ "method": "put", "body": r#"{"text":"{key.host}{cuont}","n":{count}}"# }));
    for _ in 0..2 {
        let request = call(&mut sink, DECISION, "204 No Content").1;
        assert!(request.starts_with("PUT ") && request.ends_with(r#"{"text":"a\"b","n":3}"#), "{request}");
    }
    assert!(matches!(&run.unread_notices()[..], [notice] if notice.contains("{cuont}")));
}

#[test]
fn only_a_refusal_of_the_record_itself_is_for_good() {
    let run = TestRun::new(true);
    let (mut sink, call) = webhook(&run, json!({}));
    for status in [301, 400, 401, 403, 404, 408, 413, 422, 429, 500, 503] {
        let error = call(&mut sink, "{}", &format!("{status} No\r\nLocation: /other")).0.unwrap_err();
        assert_eq!(error.kind() == ErrorKind::InvalidData, [400, 413, 422].contains(&status), "{error}");
        assert!(error.to_string().contains(&format!("answered {status}")) && !error.to_string().contains("sesame"));
    }
}

#[test]
fn a_server_that_asks_for_a_pause_is_left_alone() {
    let run = TestRun::new(true);
    let (mut sink, call) = webhook(&run, json!({}));
    call(&mut sink, "{}", "429 Later\r\nRetry-After: 30").0.unwrap_err();
    run.stop();
    assert!(sink.write(b"{}\n").unwrap_err().to_string().contains("asked for a pause"));
}

#[test]
fn a_server_that_is_down_or_silent_is_named_without_the_secret() {
    let (server, address) = reserved_port();
    let mut sink: Webhook =
        TestRun::new(true).open(json!({ "url": format!("http://{address}/sesame"), "timeout": "50ms" }));
    let refused = sink.write(b"{}\n").unwrap_err().to_string();
    assert!(refused.starts_with(&format!("cannot send to http://{address}: ")) && !refused.contains("sesame"));
    server.listen(8).unwrap();
    assert!(sink.write(b"{}\n").unwrap_err().to_string().contains("`timeout`"));
}
