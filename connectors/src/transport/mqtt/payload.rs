//! From a message's payload to a line of JSON.

use deciban_core::limits::RECORD_BYTES;
use deciban_core::value::write_json_text;
use jiter::{Jiter, JiterError};

use super::packet::Message;

/// Writes the event of `payload`, with the `fields` of its topic, and says whether there is one.
pub(super) fn write_event(fields: &[(&str, &str)], payload: &[u8], line: &mut Vec<u8>) -> bool {
    let Ok(text) = simdutf8::basic::from_utf8(payload) else { return false };
    // Firmware in C may send a text's terminator too.
    let text = text.trim_matches(|character: char| character.is_ascii_whitespace() || "\0\u{feff}".contains(character));
    let (start, mut json) = (line.len(), Jiter::new(text.as_bytes()).with_allow_inf_nan());
    for (index, (name, value)) in fields.iter().enumerate() {
        write_name(if index == 0 { b'{' } else { b',' }, name, line);
        write_json_text(value, line);
    }
    if !text.starts_with('{') {
        write_name(b',', "value", line);
        match json.next_skip().and_then(|()| json.finish()) {
            Ok(()) => write_on_one_line(text.as_bytes(), line),
            Err(_) => write_json_text(text, line),
        }
    } else if write_members(&mut json, fields, line).is_err() {
        line.truncate(start);
        return false;
    }
    line.extend(b"}\n");
    true
}

fn write_name(lead: u8, name: &str, line: &mut Vec<u8>) {
    line.push(lead);
    write_json_text(name, line);
    line.push(b':');
}

/// The topic's `fields` hide their namesakes, as a broker can vouch only for the topic.
fn write_members(json: &mut Jiter<'_>, fields: &[(&str, &str)], line: &mut Vec<u8>) -> Result<(), JiterError> {
    let mut member = json.next_object()?;
    while let Some(name) = member {
        let (start, is_hidden) = (line.len(), fields.iter().any(|(field, _)| *field == name));
        write_name(b',', name, line);
        let (first, from) = (json.peek()?, json.current_index());
        json.known_skip(first)?;
        if is_hidden {
            line.truncate(start)
        } else {
            write_on_one_line(json.slice_to_current(from), line)
        }
        member = json.next_key()?;
    }
    json.finish()
}

/// Valid JSON has line ends only between its tokens.
fn write_on_one_line(json: &[u8], line: &mut Vec<u8>) {
    json.split(|byte| matches!(byte, b'\n' | b'\r')).for_each(|piece| line.extend(piece.trim_ascii_start()));
}

/// A message that gave no event, as one line with the same flaw, which the engine then rejects and explains.
pub(super) fn flawed_line(message: &Message<'_>) -> Vec<u8> {
    // Like a line end, a tab may stand between JSON's tokens but not within its texts.
    let flatten = |&byte: &u8| if matches!(byte, b'\n' | b'\r') { b'\t' } else { byte };
    let mut line: Vec<u8> = message.payload.iter().map(flatten).collect();
    if message.is_too_long {
        line.resize(RECORD_BYTES + 1, b' ');
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_or_json_is_one_event() {
        for (payload, members) in [
            (&b" 21.5\r\n"[..], Some(r#","value":21.5"#)),
            (b"21.5\0", Some(r#","value":21.5"#)),
            (b"007", Some(r#","value":"007""#)),
            (b"ON\n\"1", Some(r#","value":"ON\n\"1""#)),
            (b"[1,\n 2]", Some(r#","value":[1,2]"#)),
            (b"1,\"d\":2", Some(r#","value":"1,\"d\":2""#)),
            (b"{}", Some("")),
            (b"{\r\n \"\\u0064\": 1,\n \"t\": {\n  \"d\": \" x\"\n }\n}", Some(r#","t":{"d": " x"}"#)),
            (b"{\"t\":1}\n{\"t\":2}", None),
            (b"{\"t\":\"a\nb\"}", None),
            (b"\xff", None),
        ] {
            let mut line = Vec::new();
            assert_eq!(write_event(&[("d", "a\"")], payload, &mut line), members.is_some());
            let expected = members.map(|members| format!("{{\"d\":\"a\\\"\"{members}}}\n"));
            assert_eq!(String::from_utf8(line).unwrap(), expected.unwrap_or_default());
        }
    }
}
