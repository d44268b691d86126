//! Watching a daemon: the admin listener, systemd's notices and the log.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::time::Duration;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::harness::{Daemon, Folder, LIVE_PIPELINE, Outcome, records, send_readings};

const SECRET: &str = "hunter2-hunter2";

/// The status and body of the answer to `request`, a method and a path.
fn ask(port: u16, request: &str, headers: &str) -> (u16, String) {
    let (mut socket, mut answer) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    socket.write_all(format!("{request} HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes()).unwrap();
    socket.read_to_string(&mut answer).unwrap();
    (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.into())
}

fn get(port: u16, path: &str) -> (u16, String) {
    ask(port, &format!("GET {path}"), "Host: localhost")
}

#[test]
fn serves_metrics_health_and_estimates() {
    let folder = Folder::with(&[("p.toml", LIVE_PIPELINE)]);
    let daemon = folder.spawn("run p.toml --admin 0");
    let port = daemon.port();
    let _silent = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let mut client = daemon.connect();
    send_readings(&mut client, &[("a & b", 70), ("a & b", 90)]);
    daemon.decides("a & b", "firing");
    folder.write("p.toml", LIVE_PIPELINE.replace("operators.stats", r#"operators.'a\"b'"#));
    daemon.signal("HUP");
    daemon.wait_for("reloaded the pipeline");
    while get(port, "/readyz").0 != 200 {}

    assert_eq!(get(port, "/healthz"), (200, "ok\n".into()));
    assert_eq!(records(&get(port, "/estimates/hot?host=a+%26%20b").1)[0]["status"], "firing");
    let statuses = ["/estimates/a%5C%22b?host=c", "/estimates/hot", "/estimates/stats?host=a", "/other"];
    assert_eq!(statuses.map(|path| get(port, path).0), [404, 400, 400, 404]);
    let metrics = get(port, "/metrics").1;
    for series in [
        "deciban_events_total{node=\"in\",role=\"source\",type=\"tcp\"} 2\n",
        "deciban_keys{node=\"hot\",role=\"operator\",type=\"threshold\"} 1\n",
        r#"deciban_keys{node="a\\\"b","#,
        "deciban_checkpoint_age_seconds ",
        "deciban_ready 1\n",
    ] {
        assert!(metrics.contains(series), "{series} in {metrics}");
    }
    assert!(!metrics.contains("stats"), "{metrics}");

    assert_eq!(ask(port, "GET /metrics", "Host: other.example").0, 403);
    assert_eq!(ask(port, "GET /metrics", "Host: localhost\r\nOrigin: http://other.example").0, 403);
    assert_eq!(ask(port, "POST /metrics", "Host: localhost").0, 405);
}

#[test]
fn answers_before_the_pipeline_is_ready() {
    let folder = Folder::with(&[("p.toml", LIVE_PIPELINE)]);
    // Reading a checkpoint that is a silent pipe holds recovery up.
    folder.write("p.state/lock", "");
    assert!(Command::new("mkfifo").arg(folder.path("p.state/checkpoint")).status().unwrap().success());
    let daemon = folder.spawn("run p.toml --admin 0");
    let port = daemon.port();
    assert_eq!(get(port, "/readyz"), (503, "starting\n".into()));
    assert_eq!(["/healthz", "/metrics", "/estimates/hot?host=a"].map(|path| get(port, path).0), [200, 200, 503]);
}

#[test]
fn beyond_loopback_it_needs_a_token() {
    let folder = Folder::with(&[("p.toml", LIVE_PIPELINE), ("token", &format!("{SECRET}\n"))]);
    folder.run("run p.toml --admin 0.0.0.0:0").exits(2).says("DECIBAN_ADMIN_TOKEN");
    Outcome::of(folder.command("run p.toml --admin 0").env("DECIBAN_ADMIN_TOKEN", "")).exits(2).says("empty");
    let daemon = folder.spawn("run p.toml --admin 0 --admin-token-file token");
    let port = daemon.port();
    let with = |token| ask(port, "GET /healthz", &format!("Host: other.example\r\nAuthorization: Bearer {token}")).0;
    assert_eq!([get(port, "/healthz").0, with("wrong"), with(SECRET)], [401, 401, 200]);
}

#[test]
fn it_serves_tls_and_can_demand_client_certificates() {
    let (folder, mut params) = (Folder::with(&[("p.toml", LIVE_PIPELINE)]), CertificateParams::default());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "authority");
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let (key, subject) = (KeyPair::generate().unwrap(), CertificateParams::new(["127.0.0.1".into()]).unwrap());
    folder.write("ca", authority.pem());
    folder.write("key", key.serialize_pem());
    folder.write("cert", subject.signed_by(&key, &authority).unwrap().pem());
    folder.write("stranger", subject.self_signed(&key).unwrap().pem());
    let health = |port: u16, identity: &str| {
        let mut curl = Command::new("curl");
        curl.args(["-q", "--silent", "--noproxy", "*", "--cacert", "ca"]).args(identity.split_whitespace());
        Outcome::of(curl.arg(format!("https://127.0.0.1:{port}/healthz")).current_dir(folder.path(""))).stdout
    };

    let line = "run p.toml --no-state --admin 0 --admin-tls-cert cert";
    folder.run(line).exits(2).says("--admin-tls-key");
    folder.run(&format!("{line} --admin-tls-key ca")).exits(2).says("--admin-tls-key: the file holds no");
    folder.run("run p.toml --admin 0 --admin-client-ca ca").exits(2).says("--admin-tls-cert");
    let open = folder.spawn(&format!("{line} --admin-tls-key key"));
    assert_eq!(health(open.port(), ""), "ok\n");
    let strict = folder.spawn(&format!("{line} --admin-tls-key key --admin-client-ca ca"));
    let (port, identities) = (strict.port(), ["", "--cert stranger --key key", "--cert cert --key key"]);
    assert_eq!(identities.map(|identity| health(port, identity)), ["", "", "ok\n"]);
    strict.wait_for("admin: refused");
}

#[test]
fn tells_systemd_of_each_phase() {
    let folder = Folder::with(&[("p.toml", LIVE_PIPELINE)]);
    let path = folder.path("notify").display().to_string();
    let mut managers = vec![(path.clone(), UnixDatagram::bind(&path).unwrap())];
    #[cfg(target_os = "linux")]
    {
        use std::os::linux::net::SocketAddrExt;
        let address = std::os::unix::net::SocketAddr::from_abstract_name(&path).unwrap();
        managers.push((format!("@{path}"), UnixDatagram::bind_addr(&address).unwrap()));
    }
    for (name, manager) in managers {
        manager.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        let hears = |start: &str| {
            let mut buffer = [0; 256];
            while !manager.recv(&mut buffer).map(|length| buffer[..length].starts_with(start.as_bytes())).unwrap() {}
        };
        let daemon = Daemon::of(folder.command("run p.toml").env("NOTIFY_SOCKET", name).env("WATCHDOG_USEC", "400000"));
        hears("READY=1\n");
        hears("WATCHDOG=1\n");
        daemon.signal("HUP");
        hears("RELOADING=1\nMONOTONIC_USEC=");
        hears("READY=1\n");
        daemon.signal("TERM");
        hears("STOPPING=1\n");
    }
}

#[test]
fn a_json_log_has_one_object_a_line() {
    let folder = Folder::with(&[("p.toml", &format!("{LIVE_PIPELINE}valeu = 1"))]);
    let log =
        records(&folder.pipe("apply moments --value t --log-format json", "{\"t\":1}\nnot json\n").exits(3).stderr);
    assert!(log.iter().all(|entry| entry["time"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok()));
    assert!(log[0]["level"] == "warning" && log[0]["line"] == 2 && log[0]["text"] == "not json", "{log:?}");
    assert!(log[1]["message"] == "finished" && log[1]["rejected"] == 1, "{log:?}");
    let log = records(&folder.run("run p.toml --log-format json").exits(2).stderr);
    assert!(log[0]["level"] == "error" && log[0]["file"] == "p.toml" && log[0]["line"] == 19, "{log:?}");
}

#[test]
fn no_fault_shows_a_secret() {
    let folder = Folder::with(&[("p.toml", LIVE_PIPELINE)]);
    let daemon = folder.spawn("run p.toml");
    daemon.port();
    let webhook = "[sinks.w]\ntype = 'http'\ninput = 'in'\n";
    for fault in [
        "[sources.b]\ntype = 'tcp'\nlisten = 0\ntoken = 'SECRET x'".into(),
        "[sources.b]\ntype = 'tcp'\nlisten = 0\ntoken = \"SECRET".into(),
        "[sources.b]\ntype = 'tcp'\nlisten = 0\ntokn = 'SECRET'".into(),
        "[sources.b]\ntype = 'tcp'\nlisten = 0\ntls = { kye = 'SECRET' }".into(),
        "[sources]\nb = { type = 'tcp', listen = 'nowhere', token = 'SECRET' }".into(),
        "[sinks.b]\ntype = 'tcp'\ninput = 'in'\nconnect = 'https://localhost/SECRET'".into(),
        "token = 'SECRET'".into(),
        format!("{webhook}url = 'localhost/SECRET'"),
        format!("{webhook}url = 'http://localhost'\nheaders = {{ 'a b' = 'SECRET' }}"),
        format!("{webhook}url = 'http://localhost'\nheaders = ['SECRET']"),
    ] as [String; 10]
    {
        folder.write("p.toml", format!("{LIVE_PIPELINE}{}", fault.replace("SECRET", SECRET)));
        daemon.signal("HUP");
        let at_rest = ["check p.toml", "run p.toml"].map(|line| folder.run(line).exits(2).stderr);
        for said in at_rest.into_iter().chain([daemon.wait_for("not reloaded")]) {
            assert!(said.contains("p.toml:") && !said.contains("hunter2"), "{said}");
        }
    }
}
