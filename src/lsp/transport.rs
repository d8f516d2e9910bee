//! Message framing on a byte stream.
//!
//! `lsp_server::Message::read` is not used: it allocates any length that a header declares, and
//! does not distinguish an invalid body, which is recoverable, from an invalid header.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::sync::mpsc::{Receiver, channel};

/// Spawns a thread that reads `input` and sends each message body to the returned channel.
pub(super) fn spawn_reader(input: impl Read + Send + 'static) -> Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        let mut input = BufReader::new(input);
        while let Some(body) = read_body(&mut input).transpose() {
            let is_error = body.is_err();
            if sender.send(body).is_err() || is_error {
                break;
            }
        }
    });
    receiver
}

fn read_body(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut length = None;
    for line in input.by_ref().lines() {
        match line?.split_once(':') {
            Some((name, value)) if name.eq_ignore_ascii_case("Content-Length") => {
                length = value.trim().parse().ok()
            }
            Some(_) => {}
            None => {
                let Some(length) = length else {
                    let message = "a message has no valid `Content-Length` header";
                    return Err(io::Error::new(ErrorKind::InvalidData, message));
                };
                let mut body = Vec::new();
                let is_complete = input.take(length).read_to_end(&mut body)? as u64 == length;
                return Ok(is_complete.then_some(body));
            }
        }
    }
    Ok(None)
}

pub(super) fn write_body(output: &mut impl Write, body: &str) -> io::Result<()> {
    write!(output, "Content-Length: {}\r\n\r\n{body}", body.len())?;
    output.flush()
}
