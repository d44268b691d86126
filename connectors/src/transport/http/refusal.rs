//! Answers other than success.

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{ALLOW, CONNECTION, CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use hyper::{Response, StatusCode};

/// Why a request was not taken.
#[derive(Debug)]
pub(super) struct Refusal(pub StatusCode, pub String);

impl Refusal {
    pub fn bad(reason: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, reason.into())
    }

    pub fn unsupported(reason: impl Into<String>) -> Self {
        Self(StatusCode::UNSUPPORTED_MEDIA_TYPE, reason.into())
    }

    pub fn for_now(reason: &str) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, format!("{reason}; send it again later"))
    }

    pub fn stopping() -> Self {
        Self::for_now("the pipeline is stopping")
    }

    pub fn response(self) -> Response<Full<Bytes>> {
        let Self(status, reason) = self;
        let mut response = Response::new(Full::from(reason + "\n"));
        *response.status_mut() = status;
        let particular = match status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
            StatusCode::METHOD_NOT_ALLOWED => Some((ALLOW, "POST")),
            StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, "1")),
            _ => None,
        };
        // The body may be unread, and a client without the token must not keep its place.
        let general = [(CONTENT_TYPE, "text/plain; charset=utf-8"), (CONNECTION, "close")];
        let headers = general.into_iter().chain(particular);
        response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
