//! `duapl lsp`, with the arguments that the protocol's specification recommends.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpStream};

use clap::Args;

use super::{CommandError, ExitStatus};
use crate::lsp::serve_client;

#[derive(Args)]
pub(super) struct LspArgs {
    /// Use standard input and output, which is the default
    #[arg(long, group = "transport")]
    stdio: bool,
    /// Connect to the editor's socket file
    #[cfg(unix)]
    #[arg(long, value_name = "FILE", group = "transport")]
    pipe: Option<std::path::PathBuf>,
    /// Connect to the editor on this port of 127.0.0.1
    #[arg(long, value_name = "PORT", group = "transport")]
    socket: Option<Option<u16>>,
    /// The port, if `--socket` has none
    #[arg(long, conflicts_with = "stdio")]
    port: Option<u16>,
    /// Exit when the process with this id has exited
    #[arg(long = "clientProcessId", value_name = "PID")]
    client_process_id: Option<u32>,
}

impl LspArgs {
    pub(super) fn run_command(self) -> Result<ExitStatus, CommandError> {
        match self.connect_and_serve_client() {
            Ok(true) => Ok(ExitStatus::Success),
            Ok(false) => Ok(ExitStatus::Negative),
            Err(error) if error.kind() == ErrorKind::InvalidData => Err(CommandError::Usage(
                format!("the input is not the language server protocol: {error}"),
            )),
            Err(error) => {
                Err(CommandError::Usage(format!("cannot communicate with the editor: {error}")))
            }
        }
    }

    fn connect_and_serve_client(self) -> io::Result<bool> {
        #[cfg(unix)]
        if let Some(path) = self.pipe {
            let stream = std::os::unix::net::UnixStream::connect(path)?;
            return serve_client(stream.try_clone()?, stream, self.client_process_id);
        }
        match self.socket.flatten().or(self.port) {
            Some(port) => {
                let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
                stream.set_nodelay(true)?;
                serve_client(stream.try_clone()?, stream, self.client_process_id)
            }
            None if self.socket.is_some() => Err(io::Error::other("`--socket` needs a port")),
            None => serve_client(io::stdin(), io::stdout().lock(), self.client_process_id),
        }
    }
}
