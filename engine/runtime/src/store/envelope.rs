//! The envelope of every stored file: a versioned header, then checksummed blocks.

use std::io::{self, IoSlice, Read, Write};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// The format of everything in a state folder. Any change to what is stored makes a new one.
pub const FORMAT: u32 = 1;

pub(super) const HEADER_BYTES: usize = 28;
pub(super) const BLOCK_HEAD_BYTES: usize = 16;
const MAGIC: &[u8; 8] = b"DECIBAN\n";

/// A header which vouches that the first `synced` bytes of its file have reached the disk.
pub(super) fn header(synced: u64) -> Vec<u8> {
    let mut header = [&MAGIC[..], &FORMAT.to_le_bytes(), &synced.to_le_bytes()].concat();
    header.extend(xxh3_64(&header).to_le_bytes());
    header
}

/// How many bytes a header vouches for.
pub(super) fn read_header(header: &[u8; HEADER_BYTES]) -> Result<u64, String> {
    if !header.starts_with(MAGIC) || number(&header[20..]) != xxh3_64(&header[..20]) {
        return Err("its header is damaged".into());
    }
    match number(&header[8..12]) {
        format if format == u64::from(FORMAT) => Ok(number(&header[12..20])),
        format => Err(format!("it has format {format}, and this version of Deciban reads format {FORMAT}")),
    }
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn checksum(label: &[u8], body: &[u8]) -> u64 {
    xxh3_64_with_seed(body, xxh3_64_with_seed(label, body.len() as u64))
}

/// Writes a block of two parts, in one call where the system allows, and gives its length.
pub(super) fn write_block(out: &mut impl Write, label: &[u8], body: &[u8]) -> io::Result<u64> {
    let length = |part: &[u8]| u32::try_from(part.len()).map(u32::to_le_bytes).map_err(io::Error::other);
    let head = [&length(label)?[..], &length(body)?, &checksum(label, body).to_le_bytes()].concat();
    let mut parts = &mut [IoSlice::new(&head), IoSlice::new(label), IoSlice::new(body)][..];
    while !parts.is_empty() {
        match out.write_vectored(parts) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => IoSlice::advance_slices(&mut parts, count),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok((head.len() + label.len() + body.len()) as u64)
}

/// A block that has passed its checksum.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub label: Vec<u8>,
    pub body: Vec<u8>,
}

impl Block {
    pub(super) fn length(&self) -> u64 {
        (BLOCK_HEAD_BYTES + self.label.len() + self.body.len()) as u64
    }
}

/// The block at the start of the `remaining` bytes of `input`; `None` if it is not whole and sound.
pub(super) fn read_block(input: &mut impl Read, remaining: u64) -> io::Result<Option<Block>> {
    let Some(remaining) = remaining.checked_sub(BLOCK_HEAD_BYTES as u64) else { return Ok(None) };
    let mut head = [0; BLOCK_HEAD_BYTES];
    input.read_exact(&mut head)?;
    let lengths = [number(&head[..4]), number(&head[4..8])];
    if lengths[0] + lengths[1] > remaining {
        return Ok(None);
    }
    let [mut label, mut body] = lengths.map(|length| vec![0; length as usize]);
    input.read_exact(&mut label)?;
    input.read_exact(&mut body)?;
    Ok((checksum(&label, &body) == number(&head[8..])).then_some(Block { label, body }))
}
