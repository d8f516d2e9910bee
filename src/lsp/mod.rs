//! The language server. It translates between the protocol and [`crate::check::Analysis`].

mod documents;
mod handlers;
mod positions;
mod server;
mod transport;

use std::io::{self, Read, Write};
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use server::LanguageServer;

/// How often an idle server checks that the client process is still running.
const CLIENT_POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Serves one client until it sends `exit`, `input` ends or the client process exits. Returns
/// whether the client sent `shutdown` first.
pub fn serve_client(
    input: impl Read + Send + 'static,
    output: impl Write,
    client_process_id: Option<u32>,
) -> io::Result<bool> {
    let (incoming, mut server) =
        (transport::spawn_reader(input), LanguageServer::new(output, client_process_id));
    loop {
        // Documents are analysed only when no message is queued, so fast typing builds no backlog.
        let body = match incoming.try_recv() {
            Ok(body) => body?,
            Err(_) if server.publish_next_diagnostics()? => continue,
            Err(_) => match incoming.recv_timeout(CLIENT_POLL_INTERVAL) {
                Ok(body) => body?,
                Err(RecvTimeoutError::Timeout) if !server.has_client_exited() => continue,
                Err(_) => break,
            },
        };
        if server.handle_message(&body)?.is_break() {
            break;
        }
    }
    Ok(server.is_shut_down())
}
