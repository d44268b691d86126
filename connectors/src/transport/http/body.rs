//! From the body of a request to the bytes that the source's format reads.

use std::io::Read;

use flate2::read::MultiGzDecoder;
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE};
use hyper::{HeaderMap, StatusCode};
use jiter::{Jiter, JiterError};

use super::media_type;
use super::refusal::Refusal;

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
    is_json: bool,
}

impl Packing {
    /// Tools label a body by default as a form or as plain text, so only a label that contradicts `format` is refused.
    pub fn of(headers: &HeaderMap, format: &str) -> Result<Self, Refusal> {
        let [label, encoding] =
            [CONTENT_TYPE, CONTENT_ENCODING].map(|name| headers.get(name).map(|it| media_type(it.as_bytes())));
        let labelled = match label.as_deref().unwrap_or_default() {
            "text/csv" | "text/tab-separated-values" => "csv",
            label if label.contains("json") => "jsonl",
            label if label.starts_with("multipart/") => {
                return Err(Refusal::unsupported("send the records as the body itself, not as a form"));
            }
            _ => format,
        };
        if labelled != format {
            let remedy = format!("send that, or set `format = \"{labelled}\"` on the source");
            return Err(Refusal::unsupported(format!(
                "this source reads {format}, unlike the `Content-Type`; {remedy}"
            )));
        }
        let is_gzip = match encoding.as_deref() {
            None | Some("" | "identity") => false,
            Some("gzip" | "x-gzip") => true,
            Some(_) => return Err(Refusal::unsupported("the only `Content-Encoding` taken is gzip")),
        };
        Ok(Self { is_gzip, is_json: format == "jsonl" })
    }

    pub fn unpack(self, body: Vec<u8>) -> Result<Vec<u8>, Refusal> {
        let body = if self.is_gzip { decompress(&body)? } else { body };
        Ok(if self.is_json { json_lines(&body)?.unwrap_or(body) } else { body })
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
