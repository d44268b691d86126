//! Recognising HTTP, which any web page can make a browser send to a loopback port.

/// A line that still looks like a request after this many bytes is taken for one.
const LONGEST_LINE: usize = 8 << 10;

/// Whether `start` opens with a request line such as `POST /path HTTP/1.1`; `None` if it is too soon to say.
pub(super) fn is_request(start: &[u8]) -> Option<bool> {
    let start = &start[..start.len().min(LONGEST_LINE)];
    let line_end = memchr::memchr2(b'\r', b'\n', start);
    let words: Vec<&[u8]> = start[..line_end.unwrap_or(start.len())].splitn(3, |&byte| byte == b' ').collect();
    let is_token = |byte: &u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(byte);
    if !words[0].iter().all(is_token) {
        return Some(false);
    }
    match words[1..] {
        [_, version] if version.starts_with(b"HTTP/") => Some(true),
        _ if line_end.is_some() => Some(false),
        [_, version] if !b"HTTP/".starts_with(version) => Some(false),
        _ if start.len() < LONGEST_LINE => None,
        [target, ..] => Some(target.starts_with(b"/")),
        [] => Some(false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_of_a_request_passes_for_data() {
        let request = b"POST /in?x=1 HTTP/1.1\r\nHost: localhost\r\n";
        assert!((0..request.len()).all(|end| is_request(&request[..end]) != Some(false)));
        assert_eq!(is_request(request), Some(true));
        assert_eq!(is_request(format!("GET /{}", "a".repeat(LONGEST_LINE)).as_bytes()), Some(true));
    }

    #[test]
    fn records_pass() {
        let long = "x".repeat(LONGEST_LINE);
        for data in ["{", "\n", "12\n", "a,b", "GET /index,200\n", "web1,GET / HTTP/1.1\n", "cpu.load 0.5 17", &long] {
            assert_eq!(is_request(data.as_bytes()), Some(false), "{data}");
        }
    }
}
