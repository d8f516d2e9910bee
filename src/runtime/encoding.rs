//! Character encoding detection for source files and streams.

use std::borrow::Cow;
use std::io::{self, BufRead};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// Decodes a file. A byte-order mark selects the encoding, and invalid bytes become U+FFFD.
pub(super) fn decode_file(bytes: &[u8]) -> String {
    find_xml_encoding(bytes).unwrap_or(UTF_8).decode(bytes).0.into_owned()
}

/// Returns the encoding that an XML declaration names, unless `bytes` are valid UTF-8: editors
/// keep the declaration when they convert a file.
fn find_xml_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let declaration = bytes.trim_ascii_start().strip_prefix(b"<?xml")?;
    let declaration = declaration.split(|byte| *byte == b'>').next()?;
    // The quoted values are the version, then the encoding.
    let label = declaration.split(|byte| b"\"'".contains(byte)).nth(3)?;
    let encoding = Encoding::for_label(label)?.output_encoding();
    str::from_utf8(bytes).is_err().then_some(encoding)
}

/// Decodes a stream line by line. It holds no state between lines, so the stream may be seeked.
#[derive(Clone, Copy)]
pub(crate) struct LineDecoder(&'static Encoding);

impl LineDecoder {
    /// Takes the encoding from the byte-order mark at the start of `input`; the default is UTF-8.
    pub(crate) fn new(input: &mut impl BufRead) -> io::Result<LineDecoder> {
        Ok(LineDecoder(Encoding::for_bom(input.fill_buf()?).map_or(UTF_8, |found| found.0)))
    }

    /// Reads the bytes of one line into `buffer`, and returns its text with the line feed.
    /// Both are empty at the end of `input`.
    pub(crate) fn read_line<'a>(
        self,
        input: &mut impl BufRead,
        buffer: &'a mut Vec<u8>,
    ) -> io::Result<Cow<'a, str>> {
        let line_feed: &[u8] = match self.0 {
            encoding if encoding == UTF_16LE => b"\n\0",
            encoding if encoding == UTF_16BE => b"\0\n",
            _ => b"\n",
        };
        buffer.clear();
        while input.read_until(line_feed[line_feed.len() - 1], buffer)? > 0
            && !(buffer.ends_with(line_feed) && buffer.len().is_multiple_of(line_feed.len()))
        {
        }
        Ok(self.0.decode(buffer).0)
    }
}
