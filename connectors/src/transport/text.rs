//! Bytes in the user's encoding, read as UTF-8.

use std::io::{self, Read};

use deciban_core::problem::{Problems, quote};
use deciban_runtime::Input;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{READ_BYTES, failed};

/// The encoding of input that has no byte order mark, if it is not UTF-8.
#[derive(Clone, Copy, Debug)]
pub(super) struct TextEncoding(Option<&'static Encoding>);

impl TextEncoding {
    /// Reads the `encoding` setting.
    pub fn new(label: Option<&str>) -> Result<Self, Problems> {
        let Some(label) = label else { return Ok(Self(None)) };
        let encoding = Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            let examples = r#""utf-8", "latin1", "windows-1251", "utf-16le" or "shift_jis""#;
            Problems::of("encoding", format!("unknown encoding {}; expected one such as {examples}", quote(label)))
        })?;
        Ok(Self((encoding != UTF_8).then_some(encoding)))
    }

    /// The stream `name`. UTF-8 is not repaired, so that a format can reject just the broken record.
    pub fn input(self, name: String, bytes: impl Read + Send + 'static) -> io::Result<Input> {
        let reader = DecodeReaderBytesBuilder::new()
            .encoding(self.0)
            .utf8_passthru(self.0.is_none())
            .bom_override(true)
            .strip_bom(true)
            .build_with_buffer(Named { name: name.clone(), bytes }, vec![0; READ_BYTES])?;
        Ok(Input { name, reader: Box::new(reader), resume: None })
    }
}

/// A reader whose errors name it.
struct Named<R> {
    name: String,
    bytes: R,
}

impl<R: Read> Read for Named<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.bytes.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result.map_err(|error| failed(format_args!("cannot read {}", self.name), error)),
            }
        }
    }
}
