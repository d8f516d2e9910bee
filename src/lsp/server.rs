//! The lifecycle and message dispatch of one language server session.

use std::io::{self, Write};
use std::ops::ControlFlow;

use gen_lsp_types::{
    DidChangeTextDocumentParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams, Position,
    PublishDiagnosticsParams, ReferenceContext, Uri,
};
use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use serde::{Deserialize, Serialize};
use serde_json::{Value, from_value, json};
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::documents::{OpenDocument, OpenDocuments};
use super::handlers::{ClientCapabilities, RequestHandler};
use super::transport;

#[derive(Clone, Copy, PartialEq)]
enum ServerPhase {
    New,
    Running,
    ShutDown,
}

#[derive(Debug, thiserror::Error)]
enum LspError {
    #[error("the first request must be `initialize`")]
    NotInitialized,
    #[error("the server has been initialized already")]
    Initialized,
    #[error("the server has been shut down")]
    ShutDown,
    #[error("there is no method `{0}`")]
    UnknownMethod(String),
    #[error("invalid parameters for the method: {0}")]
    Parameters(#[from] serde_json::Error),
    #[error(transparent)]
    Output(#[from] io::Error),
}

pub(super) struct LanguageServer<Output> {
    output: Output,
    phase: ServerPhase,
    client: ClientCapabilities,
    client_process_id: Option<u32>,
    documents: OpenDocuments,
}

impl<Output: Write> LanguageServer<Output> {
    pub fn new(output: Output, client_process_id: Option<u32>) -> LanguageServer<Output> {
        let (client, documents) = Default::default();
        LanguageServer { output, phase: ServerPhase::New, client, client_process_id, documents }
    }

    pub fn is_shut_down(&self) -> bool {
        self.phase == ServerPhase::ShutDown
    }

    pub fn has_client_exited(&self) -> bool {
        self.client_process_id.is_some_and(|id| !is_process_running(id))
    }

    /// Handles the body of one message, and breaks on `exit`.
    pub fn handle_message(&mut self, body: &[u8]) -> io::Result<ControlFlow<()>> {
        match serde_json::from_slice::<Value>(body) {
            Ok(message) if message["method"] == "exit" => return Ok(ControlFlow::Break(())),
            Ok(message) => self.dispatch_message(message)?,
            Err(error) => {
                self.send_error(&Value::Null, ErrorCode::ParseError, &error.to_string())?
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn dispatch_message(&mut self, message: Value) -> io::Result<()> {
        let (id, is_object) = (message.get("id").cloned(), message.is_object());
        match from_value(message) {
            Ok(Message::Request(request)) if is_object => self.handle_request(request),
            Ok(Message::Notification(notification)) if is_object && id.is_none() => {
                match self.handle_notification(notification) {
                    Err(LspError::Output(error)) => Err(error),
                    // A notification has no response, so the error goes to the client's log.
                    Err(error) => self.send_notification(
                        "window/logMessage",
                        json!({"type": 1, "message": error.to_string()}),
                    ),
                    Ok(()) => Ok(()),
                }
            }
            Ok(Message::Response(_)) => Ok(()),
            _ => {
                let id = id.filter(|id| id.is_number() || id.is_string()).unwrap_or_default();
                self.send_error(&id, ErrorCode::InvalidRequest, "this is not a JSON-RPC request")
            }
        }
    }

    fn handle_request(&mut self, Request { id, method, params }: Request) -> io::Result<()> {
        let response = match self.execute_request(method, params) {
            Ok(result) => Response::new_ok(id, result),
            Err(error) => {
                let code = match error {
                    LspError::NotInitialized => ErrorCode::ServerNotInitialized,
                    LspError::Initialized | LspError::ShutDown => ErrorCode::InvalidRequest,
                    LspError::UnknownMethod(_) => ErrorCode::MethodNotFound,
                    LspError::Parameters(_) => ErrorCode::InvalidParams,
                    LspError::Output(error) => return Err(error),
                };
                Response::new_err(id, code as i32, error.to_string())
            }
        };
        Message::from(response).write(&mut self.output)
    }

    fn execute_request(&mut self, method: String, parameters: Value) -> Result<Value, LspError> {
        let parse_position = || Position::deserialize(&parameters["position"]);
        match (self.phase, method.as_str()) {
            (ServerPhase::New, "initialize") => {
                (self.phase, self.client) =
                    (ServerPhase::Running, ClientCapabilities::new(&parameters["capabilities"]));
                // The process of a client in another container or on another host is not visible.
                let process_id = from_value(parameters["processId"].clone()).ok();
                let process_id = process_id.filter(|id| is_process_running(*id));
                self.client_process_id = self.client_process_id.or(process_id);
                Ok(self.describe_capabilities())
            }
            (ServerPhase::New, _) => Err(LspError::NotInitialized),
            (ServerPhase::ShutDown, _) => Err(LspError::ShutDown),
            (_, "initialize") => Err(LspError::Initialized),
            (_, "shutdown") => {
                while self.publish_next_diagnostics()? {}
                self.phase = ServerPhase::ShutDown;
                Ok(Value::Null)
            }
            (_, "textDocument/definition") => self.query_document(&parameters, |handler| {
                Ok(handler.find_definitions(parse_position()?))
            }),
            (_, "textDocument/references") => self.query_document(&parameters, |handler| {
                let context = ReferenceContext::deserialize(&parameters["context"])?;
                Ok(handler.find_references(parse_position()?, context.include_declaration))
            }),
            (_, "textDocument/hover") => self
                .query_document(&parameters, |handler| Ok(handler.build_hover(parse_position()?))),
            (_, "textDocument/completion") => self.query_document(&parameters, |handler| {
                Ok(handler.list_completions(parse_position()?))
            }),
            (_, "textDocument/documentSymbol") => {
                self.query_document(&parameters, |handler| Ok(handler.list_symbols()))
            }
            _ => Err(LspError::UnknownMethod(method)),
        }
    }

    fn describe_capabilities(&self) -> Value {
        json!({
            "serverInfo": {"name": "duapl", "version": env!("CARGO_PKG_VERSION")},
            "capabilities": {
                "positionEncoding": self.client.encoding.name,
                "textDocumentSync": {"openClose": true, "change": 1, "save": true},
                "definitionProvider": true,
                "referencesProvider": true,
                "hoverProvider": true,
                "completionProvider": {"triggerCharacters": ["@"]},
                "documentSymbolProvider": true,
            },
        })
    }

    /// Runs `query` on the document that `parameters` names. The result is null if it is not open.
    fn query_document<T: Serialize>(
        &mut self,
        parameters: &Value,
        query: impl FnOnce(&RequestHandler<'_>) -> serde_json::Result<T>,
    ) -> Result<Value, LspError> {
        let uri = Uri::deserialize(&parameters["textDocument"]["uri"])?;
        let Some(index) = self.documents.find_index(&uri) else { return Ok(Value::Null) };
        self.refresh_document(index)?;
        let handler = RequestHandler::new(&self.documents, index, self.client);
        Ok(json!(handler.as_ref().map(query).transpose()?))
    }

    fn handle_notification(
        &mut self,
        Notification { method, params }: Notification,
    ) -> Result<(), LspError> {
        match method.as_str() {
            _ if self.phase != ServerPhase::Running => {}
            "initialized" if self.client.supports_file_watching => self.watch_files()?,
            "textDocument/didOpen" => {
                let DidOpenTextDocumentParams { text_document } = from_value(params)?;
                self.documents.remove_document(&text_document.uri);
                self.documents.invalidate_analyses();
                self.documents.0.push(OpenDocument::new(text_document));
                self.publish_next_diagnostics()?;
            }
            "textDocument/didChange" => {
                let DidChangeTextDocumentParams { text_document, content_changes } =
                    from_value(params)?;
                let uri = &text_document.text_document_identifier.uri;
                if let Some(mut document) = self.documents.remove_document(uri) {
                    document.version = text_document.version;
                    for change in content_changes {
                        document.apply_change(change, self.client.encoding);
                    }
                    self.documents.0.push(document);
                    self.documents.invalidate_analyses();
                }
            }
            "textDocument/didClose" => {
                let DidCloseTextDocumentParams { text_document } = from_value(params)?;
                self.documents.remove_document(&text_document.uri);
                self.documents.invalidate_analyses();
                self.publish_diagnostics(text_document.uri, None, Vec::new())?;
            }
            "textDocument/didSave" | "workspace/didChangeWatchedFiles" => {
                self.documents.invalidate_analyses()
            }
            _ => {}
        }
        Ok(())
    }

    /// Registers for file change notifications, which may affect the diagnostics of open documents.
    fn watch_files(&mut self) -> io::Result<()> {
        let registration = json!({
            "id": "files",
            "method": "workspace/didChangeWatchedFiles",
            "registerOptions": {"watchers": [{"globPattern": "**/*.{2apl,3apl,mas,pl,toml}"}]},
        });
        let parameters = json!({"registrations": [registration]});
        let request = Request::new(0.into(), "client/registerCapability".into(), parameters);
        Message::from(request).write(&mut self.output)
    }

    /// Publishes diagnostics for the last edited stale document. Returns whether there was one.
    pub fn publish_next_diagnostics(&mut self) -> io::Result<bool> {
        let stale = self.documents.0.iter().rposition(|document| document.analysis.is_none());
        stale.map_or(Ok(false), |index| self.refresh_document(index).map(|()| true))
    }

    fn refresh_document(&mut self, index: usize) -> io::Result<()> {
        let document = &self.documents.0[index];
        if document.analysis.is_some() {
            return Ok(());
        }
        self.documents.0[index].analysis = Some(self.documents.analyze_document(document));
        let diagnostics = RequestHandler::new(&self.documents, index, self.client)
            .map(|handler| handler.collect_diagnostics())
            .unwrap_or_default();
        let document = &mut self.documents.0[index];
        if document.published.as_ref() == Some(&diagnostics) {
            return Ok(());
        }
        document.published = Some(diagnostics.clone());
        let (uri, version) = (document.uri.clone(), document.version);
        self.publish_diagnostics(uri, Some(version), diagnostics)
    }

    fn publish_diagnostics(
        &mut self,
        uri: Uri,
        version: Option<i32>,
        diagnostics: Vec<gen_lsp_types::Diagnostic>,
    ) -> io::Result<()> {
        let parameters = PublishDiagnosticsParams { uri, version, diagnostics };
        self.send_notification("textDocument/publishDiagnostics", parameters)
    }

    /// Responds to an invalid message. `id` may be null, which `lsp_server` cannot serialize.
    fn send_error(&mut self, id: &Value, code: ErrorCode, message: &str) -> io::Result<()> {
        let error = json!({"code": code as i32, "message": message});
        transport::write_body(
            &mut self.output,
            &json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string(),
        )
    }

    fn send_notification(&mut self, method: &str, parameters: impl Serialize) -> io::Result<()> {
        Message::from(Notification::new(method.into(), parameters)).write(&mut self.output)
    }
}

fn is_process_running(process_id: u32) -> bool {
    // On a platform that `sysinfo` does not support, only the end of the input ends the session.
    let Ok(mut system) = System::new() else { return true };
    let pid = Pid::from_u32(process_id);
    let processes = ProcessesToUpdate::Some(&[pid]);
    system.refresh_processes_specifics(processes, true, ProcessRefreshKind::nothing());
    system.process(pid).is_some_and(|process| process.status() != ProcessStatus::Zombie)
}
