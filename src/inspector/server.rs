//! Serves the inspector over HTTP, on loopback only.
//!
//! The static assets contain no program data. Every other request needs the key in the URL, which
//! denies access to other users of the machine.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use axum::extract::{self, Json, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use tokio::sync::oneshot;

use super::protocol::{PageRequest, ViewModel};
use super::{Inspector, page};

/// How often the shutdown flags are polled.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A bound port, and the key that authorizes requests to it.
pub struct InspectorServer {
    listener: TcpListener,
    key: String,
}

struct ServerState {
    /// The value that the `Authorization` header must have.
    authorization: String,
    request_sender: mpsc::Sender<(PageRequest, oneshot::Sender<ViewModel>)>,
    interrupt: Arc<AtomicBool>,
}

impl InspectorServer {
    /// Listens on `port` of 127.0.0.1, or on any free port if `port` is 0.
    pub fn bind_port(port: u16) -> io::Result<InspectorServer> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let mut key = [0; 16];
        getrandom::fill(&mut key).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(InspectorServer { listener, key: format!("{:032x}", u128::from_le_bytes(key)) })
    }

    /// Returns the URL of the page, with the key as its fragment.
    pub fn get_url(&self) -> io::Result<String> {
        Ok(format!("http://{}/#{}", self.listener.local_addr()?, self.key))
    }

    /// Serves until `quit` is set. `interrupt` is the flag in the settings of a live run.
    /// Commands execute on the calling thread, which owns the run's Prolog machine.
    pub fn serve_requests(
        self,
        inspector: &mut Inspector,
        interrupt: Arc<AtomicBool>,
        quit: &AtomicBool,
        before_command: impl Fn(),
    ) -> io::Result<()> {
        let (request_sender, request_receiver) = mpsc::channel();
        let authorization = format!("Bearer {}", self.key);
        let state = ServerState { authorization, request_sender, interrupt };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let has_ended = AtomicBool::new(false);
        let should_stop = || quit.load(Ordering::Relaxed) || has_ended.load(Ordering::Relaxed);
        std::thread::scope(|scope| {
            let http_thread = scope.spawn(move || {
                runtime.block_on(run_http_server(self.listener, Arc::new(state), should_stop))
            });
            // Stops the HTTP thread if a command panics; otherwise the scope would never end.
            let _end_guard = SetOnDrop(&has_ended);
            for (request, reply) in request_receiver.iter().take_while(|_| !should_stop()) {
                before_command();
                // The page may have closed the connection.
                reply.send(inspector.handle_request(request)).ok();
            }
            http_thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

/// Sets a flag when it is dropped.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

async fn run_http_server(
    listener: TcpListener,
    state: Arc<ServerState>,
    should_stop: impl Fn() -> bool,
) -> io::Result<()> {
    let _interrupt_guard = SetOnDrop(&state.interrupt);
    let router = axum::Router::new()
        .route("/command", post(handle_command))
        .route("/interrupt", post(handle_interrupt))
        .fallback(get(handle_asset))
        .layer(from_fn_with_state(state.clone(), authorize_request))
        .with_state(state.clone());
    let listener =
        tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| _ = stream.set_nodelay(true));
    let shutdown = async {
        while !should_stop() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    };
    tokio::select! {
        result = axum::serve(listener, router).into_future() => result,
        () = shutdown => Ok(()),
    }
}

async fn authorize_request(
    State(state): State<Arc<ServerState>>,
    request: extract::Request,
    next: Next,
) -> Response {
    let headers = request.headers();
    let has_key =
        headers.get(header::AUTHORIZATION).is_some_and(|value| *value == state.authorization);
    let mut response = if !is_same_origin(headers) {
        (StatusCode::FORBIDDEN, "`Host` must be loopback, and match any `Origin`.").into_response()
    } else if request.method() == Method::POST && !has_key {
        let message = "Open the address that `duapl inspect` printed, with the key after its #.";
        (StatusCode::FORBIDDEN, message).into_response()
    } else {
        next.run(request).await
    };
    let headers = response.headers_mut();
    headers.extend(
        page::build_security_policy().parse().map(|value| (header::CONTENT_SECURITY_POLICY, value)),
    );
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

/// Accepts any port, since it may be forwarded. Rejects other names that resolve to loopback.
fn is_same_origin(headers: &HeaderMap) -> bool {
    let Some(host) = headers.get(header::HOST).and_then(|value| value.to_str().ok()) else {
        return false;
    };
    let host_and_port = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    matches!(host_and_port.map_or(host, |parts| parts.0), "127.0.0.1" | "localhost" | "[::1]")
        && headers.get(header::ORIGIN).is_none_or(|origin| *origin == format!("http://{host}"))
}

async fn handle_asset(uri: Uri) -> Response {
    match page::get_asset(uri.path().trim_start_matches('/')) {
        Some((media_type, text)) => ([(header::CONTENT_TYPE, media_type)], text).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

async fn handle_command(
    State(state): State<Arc<ServerState>>,
    Json(request): Json<PageRequest>,
) -> Result<Json<ViewModel>, StatusCode> {
    let (reply, response) = oneshot::channel();
    state.request_sender.send((request, reply)).map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
    response.await.map(Json).map_err(|_| StatusCode::SERVICE_UNAVAILABLE)
}

async fn handle_interrupt(State(state): State<Arc<ServerState>>) -> StatusCode {
    state.interrupt.store(true, Ordering::Relaxed);
    StatusCode::NO_CONTENT
}
