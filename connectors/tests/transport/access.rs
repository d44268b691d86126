//! TLS, tokens and secrets, on every transport that has them.

use std::fs;
use std::path::Path;

use deciban_connectors::transport::{HttpSource, TcpSink, TcpSource, Webhook};
use deciban_runtime::Sink;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{TestRun, build, line, problem, send, serve};

/// An authority, and a certificate from it for `localhost`.
struct Certificates(TempDir);

impl Certificates {
    fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let (key, folder) = (KeyPair::generate().unwrap(), TempDir::new().unwrap());
        let cert = CertificateParams::new(["localhost".into()]).unwrap().signed_by(&key, &authority).unwrap();
        for (name, text) in [("ca", authority.pem()), ("cert", cert.pem()), ("key", key.serialize_pem())] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        Self(folder)
    }

    /// A `tls` table with these settings.
    fn tls(&self, settings: &str) -> Value {
        let file = |setting: &str| json!(self.0.path().join(setting.trim_start_matches("client_")));
        settings.split(' ').map(|setting| (setting, file(setting))).collect()
    }
}

fn by_name(address: &str) -> String {
    address.replace("127.0.0.1", "localhost")
}

fn first_write(settings: Value) -> Result<TcpSink, String> {
    let mut sink: TcpSink = TestRun::new(false).open(settings);
    sink.write(b"1\n").map(|()| sink).map_err(|error| error.to_string())
}

#[test]
fn a_public_listener_needs_a_guard() {
    let (certificates, public) = (Certificates::new(), "0.0.0.0:1");
    build::<HttpSource>(json!({ "listen": public, "token": "sesame" }));
    build::<TcpSink>(json!({ "listen": public, "tls": certificates.tls("cert key client_ca") }));
    for (settings, words) in [
        (json!({ "listen": public, "tls": certificates.tls("cert key") }), "`allow_anonymous = true`"),
        (json!({ "listen": public, "token": "" }), "token: it is empty"),
        (json!({ "listen": 0, "tls": true }), "needs `cert` and `key`"),
        (json!({ "listen": 0, "tls": { "crt": "x" } }), "did you mean `cert`"),
    ] {
        let message = problem::<HttpSource>(Path::new(""), settings);
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn no_message_shows_a_secret() {
    let (here, url) = (Path::new(""), "http://127.0.0.1:1/");
    let messages = [
        problem::<TcpSource>(here, json!({ "listen": 0, "token": 7654321 })),
        problem::<TcpSource>(here, json!({ "listen": 0, "token": "76543 21" })),
        problem::<TcpSource>(here, json!({ "listen": 0, "tls": { "cert": "c", "key": "7654321" } })),
        problem::<Webhook>(here, json!({ "url": "ftp://u:7654321@localhost/7654321" })),
        problem::<Webhook>(here, json!({ "url": url, "headers": "Key: 7654321" })),
        problem::<Webhook>(here, json!({ "url": url, "headers": { "Key": "7654321\n" } })),
        problem::<Webhook>(here, json!({ "url": url, "body": "{\"key\": \"7654321\"" })),
        format!("{:?}", build::<HttpSource>(json!({ "listen": 0, "token": "7654321" }))),
    ];
    assert!(messages.iter().all(|message| !message.contains("76543")), "{messages:?}");
}

#[test]
fn a_tcp_source_admits_only_the_right_certificate_and_token() {
    let (ours, theirs) = (Certificates::new(), Certificates::new());
    let (run, address, feeding) =
        serve::<TcpSource>(json!({ "listen": 0, "token": "sesame", "tls": ours.tls("cert key client_ca") }));
    let (name, tls, mut foreign) = (by_name(&address), ours.tls("ca cert key"), theirs.tls("cert key"));
    foreign["ca"] = tls["ca"].clone();
    for (settings, words) in [
        (json!({ "connect": name, "tls": tls, "token": "barley" }), "the token is wrong"),
        (json!({ "connect": name, "tls": tls }), "expected `AUTH token`"),
        (json!({ "connect": name, "tls": ours.tls("ca") }), "CertificateRequired"),
        (json!({ "connect": name, "tls": foreign, "token": "sesame" }), "alert"),
        (json!({ "connect": name, "tls": theirs.tls("ca"), "token": "sesame" }), "invalid peer certificate"),
        (json!({ "connect": address, "tls": tls, "token": "sesame" }), "not valid for name"),
        (json!({ "connect": address }), "check `tls`"),
    ] {
        let message = first_write(settings).err().expect(words);
        assert!(message.contains(words), "{message}");
    }
    let mut sink = first_write(json!({ "connect": name, "tls": tls, "token": "sesame" })).unwrap();
    let flood = "1234567\n".repeat(1 << 20);
    sink.write(flood.as_bytes()).unwrap();
    sink.finish().unwrap();
    feeding.expect(&format!("1\n{flood}"));
    run.stop();
    feeding.join();
}

#[test]
fn a_token_for_a_source_without_one_is_not_taken_for_a_record() {
    let (run, address, feeding) = serve::<TcpSource>(json!({ "listen": 0 }));
    assert!(first_write(json!({ "connect": address, "token": "sesame" })).is_err());
    run.notice("this source has no `token`");
    run.stop();
    assert_eq!(feeding.join(), []);
}

#[test]
fn a_listening_sink_sends_only_to_clients_that_it_has_admitted() {
    let (certificates, run) = (Certificates::new(), TestRun::new(true));
    let mut plain: TcpSink = run.open(json!({ "listen": 0, "token": "sesame" }));
    let address = run.notice("listening on ");
    let (stranger, friend) = (send(&address, "AUTH barley\n"), send(&address, "AUTH sesame\n"));
    plain.write(b"1\n").unwrap();
    assert_eq!([&stranger, &stranger, &friend, &friend].map(line), ["ERROR the token is wrong", "", "OK", "1"]);

    let mut sink: TcpSink = run.open(json!({ "listen": 0, "token": "sesame", "tls": certificates.tls("cert key") }));
    let mut tls = certificates.tls("ca");
    tls["server_name"] = "localhost".into();
    let feeding =
        run.open_live::<TcpSource>(json!({ "connect": run.notice("listening on "), "token": "sesame", "tls": tls }))();
    sink.write(b"2\n").unwrap();
    feeding.expect("2\n");
    run.stop();
    feeding.join();
}

#[test]
fn a_webhook_reaches_an_http_source_over_mutual_tls() {
    let certificates = Certificates::new();
    let (run, address, feeding) =
        serve::<HttpSource>(json!({ "listen": 0, "token": "sesame", "tls": certificates.tls("cert key client_ca") }));
    let post = |tls, token: &str| {
        let (url, tls) = (format!("https://{}/", by_name(&address)), certificates.tls(tls));
        run.open::<Webhook>(json!({ "url": url, "tls": tls, "headers": { "Authorization": token } })).write(b"{}\n")
    };
    assert!(post("ca", "Bearer sesame").is_err());
    assert!(post("ca cert key", "Bearer barley").unwrap_err().to_string().contains("401"));
    post("ca cert key", "Bearer sesame").unwrap();
    run.stop();
    assert_eq!(feeding.join().len(), 1);
}
