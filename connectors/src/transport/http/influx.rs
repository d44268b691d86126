//! What clients of InfluxDB expect of a server, beside taking their lines.

use std::borrow::Cow;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{CONNECTION, CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode, Uri};
use serde_json::json;

use super::refusal::Refusal;
use crate::decode::dialect_of_unit;

const JSON: HeaderValue = HeaderValue::from_static("application/json");

/// Whether `uri` is one to which only a client of InfluxDB would write.
pub(super) fn is_write(uri: &Uri) -> bool {
    uri.path() == "/api/v2/write" || uri.path() == "/write" && parameter(query_of(uri), "db").is_some()
}

/// The dialect of a body, if its request has a `precision`.
pub(super) fn dialect(uri: &Uri) -> Result<Option<[u8; 8]>, Refusal> {
    let nanos = match parameter(query_of(uri), "precision").as_deref() {
        None | Some("") => return Ok(None),
        Some("n" | "ns") => 1,
        Some("u" | "us" | "µ" | "µs") => 1000,
        Some("ms") => 1_000_000,
        Some("s") => 1_000_000_000,
        Some("m") => 60_000_000_000,
        Some("h") => 3_600_000_000_000,
        Some(_) => return Err(Refusal::bad("`precision` must be ns, us, ms, s, m or h")),
    };
    Ok(Some(dialect_of_unit(nanos)))
}

/// The answer to `/ping`. Its client needs no token, and so must not keep its place.
pub(super) fn pong() -> Response<Full<Bytes>> {
    let mut response = Response::default();
    *response.status_mut() = StatusCode::NO_CONTENT;
    response.headers_mut().insert("x-influxdb-version", HeaderValue::from_static("deciban"));
    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    response
}

/// The answer to `/query`, where Telegraf creates its database before it writes.
pub(super) fn answer_query(uri: &Uri, form: &[u8]) -> Result<Response<Full<Bytes>>, Refusal> {
    let query = parameter(form, "q").or_else(|| parameter(query_of(uri), "q")).unwrap_or_default();
    if !query.to_ascii_uppercase().starts_with("CREATE DATABASE") {
        return Err(Refusal::bad("this source only takes writes, and answers no query"));
    }
    let mut response = Response::new(Full::from(r#"{"results":[{"statement_id":0}]}"#));
    response.headers_mut().insert(CONTENT_TYPE, JSON);
    Ok(response)
}

/// A refusal as InfluxDB words it. Clients of version 1 read `error`, and later ones `message`.
pub(super) fn refuse(Refusal(status, reason): Refusal) -> Response<Full<Bytes>> {
    let code = match status {
        StatusCode::UNAUTHORIZED => "unauthorized",
        StatusCode::PAYLOAD_TOO_LARGE => "request too large",
        StatusCode::SERVICE_UNAVAILABLE => "unavailable",
        _ => "invalid",
    };
    let body = json!({ "code": code, "message": reason, "error": reason });
    let mut response = Refusal(status, body.to_string()).response();
    response.headers_mut().insert(CONTENT_TYPE, JSON);
    response
}

fn query_of(uri: &Uri) -> &[u8] {
    uri.query().unwrap_or_default().as_bytes()
}

fn parameter<'a>(form: &'a [u8], name: &str) -> Option<Cow<'a, str>> {
    url::form_urlencoded::parse(form).find_map(|(key, value)| (key == name).then_some(value))
}
