//! The packets of MQTT 5 and 3.1.1 that a client at QoS 1 needs.

use std::borrow::Cow;
use std::io;

use deciban_core::limits::RECORD_BYTES;

/// The longest topic, name or password.
pub(super) const TEXT_BYTES: usize = u16::MAX as usize;
/// The most of a packet that is kept: a record, with room for its topic and properties.
const KEPT_BYTES: usize = RECORD_BYTES + 4 * TEXT_BYTES;

pub(super) const PING: [u8; 2] = [0xc0, 0];
pub(super) const DISCONNECT: [u8; 2] = [0xe0, 0];
/// Reasons from this one up are failures.
pub(super) const FAILURE: u8 = 0x80;

const SESSION_EXPIRY: u8 = 0x11;
const SERVER_KEEP_ALIVE: u8 = 0x13;
const RECEIVE_MAXIMUM: u8 = 0x21;
const MAXIMUM_PACKET_SIZE: u8 = 0x27;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Version {
    V311 = 4,
    V5 = 5,
}

/// Who connects.
pub(super) struct Hello<'a> {
    pub client_id: &'a str,
    /// Whether the broker is to keep subscriptions and messages between connections.
    pub is_persistent: bool,
    pub username: Option<&'a str>,
    pub password: Option<&'a str>,
    pub keep_alive_seconds: u16,
}

/// The broker's answer to [`Hello`].
#[derive(Debug, Default, PartialEq)]
pub(super) struct Welcome {
    pub reason: u8,
    pub has_session: bool,
    pub keep_alive_seconds: Option<usize>,
    pub most_unacknowledged: Option<usize>,
    pub most_packet_bytes: Option<usize>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Message<'a> {
    pub topic: Cow<'a, str>,
    /// What acknowledges it, unless it came at QoS 0.
    pub id: Option<u16>,
    pub is_retained: bool,
    pub payload: &'a [u8],
    /// Whether the payload is past the record limit, and may be only its start.
    pub is_too_long: bool,
}

/// What a broker sends.
#[derive(Debug, PartialEq)]
pub(super) enum Packet<'a> {
    Welcome(Welcome),
    Message(Message<'a>),
    /// A message's id, and the reason.
    Acknowledged(u16, u8),
    /// For each filter, the QoS granted or a failure.
    Subscribed(&'a [u8]),
    Dismissed(u8),
    /// An answer that needs no action.
    Other,
}

fn text(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat()
}

fn packet(first: u8, parts: &[&[u8]]) -> Vec<u8> {
    let mut length: usize = parts.iter().map(|part| part.len()).sum();
    let mut bytes = vec![first];
    while length >= 0x80 {
        bytes.push(length as u8 | 0x80);
        length >>= 7;
    }
    bytes.push(length as u8);
    parts.iter().for_each(|part| bytes.extend_from_slice(part));
    bytes
}

pub(super) fn acknowledgement(id: u16) -> [u8; 4] {
    let [high, low] = id.to_be_bytes();
    [0x40, 2, high, low]
}

impl Version {
    fn properties(self, list: &[u8]) -> Vec<u8> {
        if self == Self::V5 { [&[list.len() as u8], list].concat() } else { Vec::new() }
    }

    pub fn connect(self, hello: &Hello<'_>) -> Vec<u8> {
        let Hello { client_id, is_persistent, username, password, keep_alive_seconds } = *hello;
        let flags =
            u8::from(username.is_some()) << 7 | u8::from(password.is_some()) << 6 | u8::from(!is_persistent) << 1;
        // Brokers drop what overflows their queue, so the most may be in flight while the disk is synced.
        let expiry = if is_persistent { 0xff } else { 0 };
        let properties =
            self.properties(&[RECEIVE_MAXIMUM, 0xff, 0xff, SESSION_EXPIRY, expiry, expiry, expiry, expiry]);
        let names: Vec<u8> = [Some(client_id), username, password].into_iter().flatten().flat_map(text).collect();
        packet(0x10, &[&text("MQTT"), &[self as u8, flags], &keep_alive_seconds.to_be_bytes(), &properties, &names])
    }

    pub fn subscribe(self, filters: &[String], wants_retained: bool) -> Vec<u8> {
        // Version 5 can send retained messages for a new subscription only, or never.
        let retained = if wants_retained { 0x10 } else { 0x20 };
        let options = if self == Self::V5 { 1 | retained } else { 1 };
        let filters: Vec<u8> = filters.iter().flat_map(|filter| text(filter).into_iter().chain([options])).collect();
        packet(0x82, &[&[0, 1], &self.properties(&[]), &filters])
    }

    pub fn unsubscribe(self, filters: &[String]) -> Vec<u8> {
        let filters: Vec<u8> = filters.iter().flat_map(|filter| text(filter)).collect();
        packet(0xa2, &[&[0, 2], &self.properties(&[]), &filters])
    }

    pub fn publish(self, id: u16, topic: &str, payload: &[u8], is_retained: bool) -> Vec<u8> {
        packet(0x32 | u8::from(is_retained), &[&text(topic), &id.to_be_bytes(), &self.properties(&[]), payload])
    }

    fn read(self, first: u8, mut body: Bytes<'_>, is_cut: bool) -> Option<Packet<'_>> {
        Some(match first {
            0x20 => Packet::Welcome(welcome(body)?),
            0x30..=0x33 | 0x38..=0x3b => {
                let topic = String::from_utf8_lossy(body.counted()?);
                let id = if first & 2 == 0 { None } else { Some(body.number(2)? as u16) };
                if self == Self::V5 && body.properties().is_none() && !is_cut {
                    return None;
                }
                let is_too_long = is_cut || body.0.len() > RECORD_BYTES;
                Packet::Message(Message { topic, id, is_retained: first & 1 == 1, payload: body.0, is_too_long })
            }
            0x40 => Packet::Acknowledged(body.number(2)? as u16, body.number(1).unwrap_or(0) as u8),
            0x90 => {
                body.take(2)?;
                if self == Self::V5 {
                    body.properties()?;
                }
                Packet::Subscribed(body.0)
            }
            0xb0 | 0xd0 => Packet::Other,
            0xe0 => Packet::Dismissed(body.number(1).unwrap_or(0) as u8),
            _ => return None,
        })
    }
}

/// A broker may refuse version 5 in the form of 3.1.1, which has no properties.
fn welcome(mut body: Bytes<'_>) -> Option<Welcome> {
    let (has_session, reason) = (body.number(1)? & 1 == 1, body.number(1)? as u8);
    let mut welcome = Welcome { has_session, reason, ..Welcome::default() };
    let mut properties = body.properties().unwrap_or(Bytes(&[]));
    while let Some(name) = properties.number(1) {
        match name as u8 {
            SERVER_KEEP_ALIVE => welcome.keep_alive_seconds = Some(properties.number(2)?),
            RECEIVE_MAXIMUM => welcome.most_unacknowledged = Some(properties.number(2)?),
            MAXIMUM_PACKET_SIZE => welcome.most_packet_bytes = Some(properties.number(4)?),
            // The rest are skipped, by their types: a byte, two, four, a text, or a pair of texts.
            0x24 | 0x25 | 0x28..=0x2a => _ = properties.take(1)?,
            0x22 => _ = properties.take(2)?,
            SESSION_EXPIRY => _ = properties.take(4)?,
            0x12 | 0x15 | 0x16 | 0x1a | 0x1c | 0x1f => _ = properties.counted()?,
            0x26 => _ = (properties.counted()?, properties.counted()?),
            _ => return None,
        }
    }
    Some(welcome)
}

/// What is left to read.
struct Bytes<'a>(&'a [u8]);

impl<'a> Bytes<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn number(&mut self, width: usize) -> Option<usize> {
        Some(self.take(width)?.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    fn counted(&mut self) -> Option<&'a [u8]> {
        self.number(2).and_then(|count| self.take(count))
    }

    /// A number of seven bits a byte, the lowest first.
    fn length(&mut self) -> Option<usize> {
        let width = self.0.iter().take(4).position(|byte| byte & 0x80 == 0)? + 1;
        Some(self.take(width)?.iter().rfold(0, |length, byte| length << 7 | usize::from(byte & 0x7f)))
    }

    fn properties(&mut self) -> Option<Self> {
        self.length().and_then(|length| self.take(length)).map(Self)
    }
}

/// Cuts what a broker sends into packets.
#[derive(Default)]
pub(super) struct Inbound {
    buffer: Vec<u8>,
    start: usize,
    /// How much of the first packet, past [`KEPT_BYTES`], has come and gone.
    dropped: usize,
}

impl Inbound {
    pub fn extend(&mut self, bytes: &[u8]) {
        self.buffer.drain(..std::mem::take(&mut self.start));
        self.buffer.extend_from_slice(bytes);
    }

    /// The next packet, if all of it has come.
    pub fn next(&mut self, version: Version) -> io::Result<Option<Packet<'_>>> {
        let malformed = || io::Error::other("what it sent is not MQTT at QoS 0 or 1; check the port and `tls`");
        let mut rest = Bytes(&self.buffer[self.start..]);
        let (Some(first), Some(length)) = (rest.number(1), rest.length()) else {
            return if rest.0.len() < 4 { Ok(None) } else { Err(malformed()) };
        };
        let (from, kept) = (self.buffer.len() - rest.0.len(), length.min(KEPT_BYTES));
        let Some(beyond) = rest.0.len().checked_sub(kept) else { return Ok(None) };
        if length > kept {
            self.dropped +=
                self.buffer.drain(from + kept..from + kept + beyond.min(length - kept - self.dropped)).len();
            if kept + self.dropped < length {
                return Ok(None);
            }
        }
        (self.start, self.dropped) = (from + kept, 0);
        version.read(first as u8, Bytes(&self.buffer[from..self.start]), length > kept).map(Some).ok_or_else(malformed)
    }
}

/// What a reason of either version means. Those below [`FAILURE`] are the refusals of 3.1.1.
pub(super) fn explain(reason: u8) -> String {
    let meaning = match reason {
        0x01 | 0x84 => "it speaks neither MQTT 5 nor 3.1.1",
        0x02 | 0x85 => "the client id will not do; set `client_id`",
        0x03 | 0x88 | 0x89 => "it is busy or unavailable",
        0x04 | 0x05 | 0x86 | 0x87 => "not authorised; check `username`, `password` and the broker's access rules",
        FAILURE => "it gives no reason; check its access rules",
        0x8b => "it is shutting down",
        0x8d => "it heard nothing for too long",
        0x8e => "another client has the same id; give each its own `client_id`",
        0x8f | 0x90 => "the topic is not valid",
        0x95 => "the message is too large",
        0x96 | 0x97 => "a quota is used up",
        0x99 => "the payload is not valid",
        0x9a => "it retains no messages; unset `retain`",
        0x9b => "it does not offer QoS 1",
        0x9e | 0xa2 => "it does not offer this kind of subscription",
        _ => return format!("reason code {reason:#04x}"),
    };
    meaning.into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The id of each message, and its length unless it is too long.
    fn messages(version: Version, bytes: &[u8], piece: usize) -> io::Result<Vec<(Option<u16>, Option<usize>)>> {
        let (mut inbound, mut found) = (Inbound::default(), Vec::new());
        for piece in bytes.chunks(piece) {
            inbound.extend(piece);
            while let Some(packet) = inbound.next(version)? {
                if let Packet::Message(it) = packet {
                    found.push((it.id, (!it.is_too_long).then_some(it.payload.len())));
                }
            }
            assert!(inbound.buffer.len() <= KEPT_BYTES + 5 + piece.len());
        }
        Ok(found)
    }

    #[test]
    fn a_message_past_the_limit_costs_only_itself_however_it_arrives() {
        let lengths = [0, 127, RECORD_BYTES, RECORD_BYTES + 1, 5, 3 * RECORD_BYTES, 2 * RECORD_BYTES, 20_000];
        let expected = (1..).zip(lengths).map(|(id, length)| (Some(id), (length <= RECORD_BYTES).then_some(length)));
        for (version, piece) in [(Version::V5, 61), (Version::V311, 65_537), (Version::V5, usize::MAX)] {
            let publish = |(id, length)| version.publish(id, "a/b", &vec![0xff; length], false);
            let bytes = (1..).zip(lengths).map(publish).collect::<Vec<_>>().concat();
            assert_eq!(messages(version, &bytes, piece).unwrap(), expected.clone().collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_brokers_limits_are_found_among_its_other_properties() {
        let body = b"\x01\x00\x15\x22\x00\x0a\x26\x00\x01a\x00\x01b\x21\x00\x14\x27\x00\x01\x00\x00\x13\x00\x1e";
        let Welcome { has_session, keep_alive_seconds, most_unacknowledged, most_packet_bytes, .. } =
            welcome(Bytes(body)).unwrap();
        assert!(has_session);
        assert_eq!([keep_alive_seconds, most_unacknowledged, most_packet_bytes], [30, 20, 65_536].map(Some));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_packet_reads_the_same_in_pieces(
            first in prop::sample::select(vec![0x20, 0x30, 0x32, 0x34, 0x40, 0x90, 0xe0]),
            body in prop::collection::vec(prop_oneof![0..4u8, any::<u8>()], 0..20),
        ) {
            for version in [Version::V5, Version::V311] {
                let bytes = packet(first, &[&body]).repeat(2);
                prop_assert_eq!(messages(version, &bytes, 1).ok(), messages(version, &bytes, 99).ok());
            }
        }
    }
}
