//! Connecting to the server, with the credentials and certificates that NATS tools use.
//!
//! Invariant: no part of a password is used as an address or printed, even in an ambiguous URL.

use std::env::VarError;
use std::time::{Duration, Instant};

use async_nats::{Client, ConnectErrorKind, ConnectOptions, Event, ServerAddr};
use percent_encoding::percent_decode_str;

use super::JoinError;

/// The timeout for connection retries, since the server may start at the same time as the nodes.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_DELAY: Duration = Duration::from_millis(100);

/// Returns the client, and a name for the server that is safe to show.
pub(super) async fn connect_to_server(
    urls: &str,
    warn: fn(&str),
) -> Result<(Client, String), JoinError> {
    let servers = parse_servers(urls).ok_or(JoinError::Url)?;
    let name =
        Vec::from_iter(servers.iter().map(|server| format!("{}:{}", server.host(), server.port())));
    let (name, deadline) = (name.join(", "), Instant::now() + CONNECT_TIMEOUT);
    loop {
        let options = build_options(&servers)?
            .reconnect_delay_callback(|count| if count > 1 { RETRY_DELAY } else { Duration::ZERO })
            .event_callback(move |event| async move {
                match event {
                    Event::ServerError(error) => warn(&format!("the NATS server reports: {error}")),
                    Event::SlowConsumer(_) => {
                        warn("the NATS subscription buffer is full; messages are dropped")
                    }
                    _ => {}
                }
            });
        match options.connect(&servers[..]).await {
            Ok(client) => return Ok((client, name)),
            Err(error) if error.kind() == ConnectErrorKind::Io && Instant::now() < deadline => {
                tokio::time::sleep(RETRY_DELAY).await
            }
            Err(error) => {
                let reason = crate::system::sanitize_line(&error.to_string());
                return Err(JoinError::Unreachable { server: name, reason });
            }
        }
    }
}

/// Rejects ambiguous URLs. With an unescaped `/`, `?`, `#` or `,`, the start of a password parses
/// as a host or port, and the rest as a path, query, fragment or second URL with other credentials.
fn parse_servers(urls: &str) -> Option<Vec<ServerAddr>> {
    let servers: Vec<ServerAddr> =
        urls.split(',').map(|url| url.trim().parse().ok()).collect::<Option<_>>()?;
    let is_unambiguous = |(text, server): (&str, &ServerAddr)| {
        let (url, credentials) = (server.clone().into_inner(), get_credentials(server));
        matches!((url.path(), url.query(), url.fragment()), ("" | "/", None, None))
            && !server.host().is_empty()
            && (!text.contains('@')
                || credentials != (None, None) && credentials == get_credentials(&servers[0]))
    };
    urls.split(',').zip(&servers).all(is_unambiguous).then_some(servers)
}

/// Returns the user and the password in the URL.
fn get_credentials(server: &ServerAddr) -> (Option<String>, Option<String>) {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    (server.username().map(decode), server.password().map(decode))
}

fn read_variable(name: &'static str) -> Result<Option<String>, JoinError> {
    match std::env::var(name) {
        Err(VarError::NotUnicode(_)) => Err(JoinError::NotUnicode(name)),
        value => Ok(value.ok().filter(|value| !value.is_empty())),
    }
}

fn build_options(servers: &[ServerAddr]) -> Result<ConnectOptions, JoinError> {
    let (url_user, url_password) = get_credentials(&servers[0]);
    let default_user = read_variable("NATS_USER")?;
    let user = url_user.or_else(|| default_user.clone());
    // The password of `NATS_USER` is not sent for another user.
    let default_password =
        read_variable("NATS_PASSWORD")?.filter(|_| default_user.is_none() || default_user == user);
    let mut options = match (user, url_password.or(default_password), read_variable("NATS_TOKEN")?)
    {
        (Some(user), Some(password), _) => ConnectOptions::with_user_and_password(user, password),
        (Some(token), None, _) | (None, _, Some(token)) => ConnectOptions::with_token(token),
        (None, _, None) => ConnectOptions::new(),
    };
    // The error omits the value, which may be the secret itself instead of a path.
    let to_error = |name| move |error: std::io::Error| JoinError::Setting(name, error.kind());
    let read_file = |name| {
        read_variable(name)?.map(std::fs::read_to_string).transpose().map_err(to_error(name))
    };
    if let Some(credentials) = read_file("NATS_CREDS")? {
        options = options.credentials(&credentials).map_err(to_error("NATS_CREDS"))?;
    }
    if let Some(seed) = read_file("NATS_NKEY")? {
        options = options.nkey(seed.trim().into());
    }
    options = options.require_tls(servers.iter().any(ServerAddr::tls_required));
    if let Some(path) = read_variable("NATS_CA")? {
        options = options.add_root_certificates(path.into()).require_tls(true);
    }
    match (read_variable("NATS_CERT")?, read_variable("NATS_KEY")?) {
        (Some(certificate), Some(key)) => {
            options =
                options.add_client_certificate(certificate.into(), key.into()).require_tls(true)
        }
        (None, None) => {}
        _ => return Err(JoinError::IncompleteCertificate),
    }
    Ok(options.name("duapl"))
}
