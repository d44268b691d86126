//! From the body of a request to the bytes that the source's format reads.

use std::io::Read;

use deciban_core::time::TimeUnit;
use deciban_runtime::Component;
use flate2::read::MultiGzDecoder;
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE};
use hyper::{HeaderMap, StatusCode, Uri};
use jiter::{Jiter, JiterError};

use super::refusal::Refusal;
use super::{influx, media_type, remote_write};
use crate::decode::{Influx, Prometheus, dialect_of_unit};

pub(super) const INFLUX: &str = Influx::ABOUT.name;
pub(super) const PROMETHEUS: &str = Prometheus::ABOUT.name;

/// The largest body, as sent and once decompressed.
pub(super) const BODY_BYTES: usize = 16 << 20;

pub(super) fn too_large() -> Refusal {
    let reason = format!("the body is over the limit of {} MiB, as sent or decompressed; split it", BODY_BYTES >> 20);
    Refusal(StatusCode::PAYLOAD_TOO_LARGE, reason)
}

/// How a body is packed.
#[derive(Clone, Copy)]
pub(super) struct Packing {
    is_gzip: bool,
    content: Content,
}

#[derive(Clone, Copy)]
enum Content {
    Json,
    RemoteWrite,
    /// What the format reads as it is, with the dialect that the request declares.
    Records(Option<[u8; 8]>),
}

impl Packing {
    /// Tools label a body by default as a form or as plain text, so only a label that contradicts `format` is refused.
    pub fn of(uri: &Uri, headers: &HeaderMap, format: &str) -> Result<Self, Refusal> {
        let [label, encoding] = [CONTENT_TYPE, CONTENT_ENCODING]
            .map(|name| headers.get(name).map(|it| media_type(it.as_bytes())).unwrap_or_default());
        let is_remote_write = label == "application/x-protobuf" || encoding == "snappy";
        let sent = match label.as_str() {
            _ if is_remote_write => PROMETHEUS,
            _ if influx::is_write(uri) => INFLUX,
            "text/csv" | "text/tab-separated-values" => "csv",
            label if label.contains("json") => "jsonl",
            label if label.starts_with("multipart/") => {
                return Err(Refusal::unsupported("send the records as the body itself, not as a form"));
            }
            _ => format,
        };
        if sent != format {
            let remedy = format!("send that, or set `format = \"{sent}\"` on the source");
            return Err(Refusal::unsupported(format!("this source reads {format}, unlike the request; {remedy}")));
        }
        if is_remote_write {
            remote_write::check_version(headers, &encoding)?;
            return Ok(Self { is_gzip: false, content: Content::RemoteWrite });
        }
        let is_gzip = match encoding.as_str() {
            "" | "identity" => false,
            "gzip" | "x-gzip" => true,
            _ => return Err(Refusal::unsupported("the only `Content-Encoding` taken is gzip")),
        };
        let content = match format {
            "jsonl" => Content::Json,
            INFLUX => Content::Records(influx::dialect(uri)?),
            _ => Content::Records(None),
        };
        Ok(Self { is_gzip, content })
    }

    /// What the request says of its records, whatever the source's settings do.
    pub fn dialect(self) -> Option<[u8; 8]> {
        match self.content {
            Content::Json => None,
            Content::RemoteWrite => Some(dialect_of_unit(TimeUnit::Milliseconds.nanos())),
            Content::Records(dialect) => dialect,
        }
    }

    pub fn unpack(self, body: Vec<u8>) -> Result<Vec<u8>, Refusal> {
        let body = if self.is_gzip { decompress(&body)? } else { body };
        match self.content {
            Content::Json => Ok(json_lines(&body)?.unwrap_or(body)),
            Content::RemoteWrite => remote_write::unpack(&body),
            Content::Records(_) => Ok(body),
        }
    }
}

fn decompress(body: &[u8]) -> Result<Vec<u8>, Refusal> {
    let mut plain = Vec::new();
    match MultiGzDecoder::new(body).take(BODY_BYTES as u64 + 1).read_to_end(&mut plain) {
        Ok(length) if length > BODY_BYTES => Err(too_large()),
        Ok(_) => Ok(plain),
        Err(error) => Err(Refusal::bad(format!("the body is not whole gzip: {error}"))),
    }
}

/// An array, or objects that span lines, as one record a line. `None` for what is to be read as it is.
fn json_lines(body: &[u8]) -> Result<Option<Vec<u8>>, Refusal> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let (mut json, mut lines) = (Jiter::new(body).with_allow_inf_nan(), Vec::new());
    let mut first = json.clone();
    let inside = body.trim_ascii_start().strip_prefix(b"[").map(<[u8]>::trim_ascii_start);
    if let Some(inside) = inside {
        return match elements(&mut json, &mut lines) {
            Ok(()) => Ok(Some(lines)),
            // Where the elements of a broken array end is anyone's guess.
            Err(error) if inside.starts_with(b"{") => {
                Err(Refusal::bad(format!("the array is not valid JSON: {}", error.description(&json))))
            }
            Err(_) => Ok(None),
        };
    }
    if first.next_skip().is_err() || !body[..first.current_index()].trim_ascii().contains(&b'\n') {
        return Ok(None);
    }
    while json.peek().is_ok() {
        let start = json.current_index();
        if copy_value(&mut json, &mut lines).is_err() {
            lines.extend(&body[start..]);
            break;
        }
    }
    Ok(Some(lines))
}

fn elements(json: &mut Jiter<'_>, lines: &mut Vec<u8>) -> Result<(), JiterError> {
    let mut next = json.next_array()?;
    while next.is_some() {
        copy_value(json, lines)?;
        next = json.array_step()?;
    }
    json.finish()
}

/// Valid JSON has line ends only between its tokens.
fn copy_value(json: &mut Jiter<'_>, lines: &mut Vec<u8>) -> Result<(), JiterError> {
    let start = json.current_index();
    json.next_skip()?;
    lines.extend(
        json.slice_to_current(start).iter().map(|&byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }),
    );
    lines.push(b'\n');
    Ok(())
}
