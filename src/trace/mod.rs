//! Recording, reading and replaying traces, and the event log.
//!
//! A [`Recorder`] writes a trace, a [`Reader`] validates it and returns its rounds, and a
//! [`Replay`] rebuilds the state from those rounds. `docs/trace.md` describes the format.

mod checksum_reader;
pub(crate) mod convert;
mod display;
pub(crate) mod entry;
mod header;
mod line_writer;
#[allow(missing_docs, reason = "public only through `internal`")]
pub(crate) mod log;
mod module_state;
mod patch;
mod reader;
mod recorder;
mod replay;

pub(crate) use checksum_reader::ChecksumReader;
pub(crate) use display::describe_event;
pub(crate) use entry::Entry;
pub(crate) use header::{TraceHeader, TracePredicate};
pub(crate) use log::EventLog;
pub(crate) use module_state::ModuleState;
pub(crate) use reader::{Bookmark, Round, TraceLine};
pub use reader::{Reader, TraceError};
pub use recorder::Recorder;
pub(crate) use recorder::{TraceChunk, TraceShard};
pub use replay::Replay;
pub(crate) use replay::ReplayAgent;

/// Whether the module with the full name `name` is `ancestor` or one of its descendants.
fn is_in_subtree(name: &str, ancestor: &str) -> bool {
    name.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}
