//! The I/O layer: files, clocks, threads and child processes.

mod atomic_file;
mod cycles;
mod edit_script;
mod encoding;
pub(crate) mod environments;
mod file_system;
mod process;
mod project;
mod runner;
pub(crate) mod state;
mod thread_pool;
mod thread_tuner;

pub(crate) use atomic_file::AtomicFile;
pub(crate) use encoding::LineDecoder;
pub(crate) use environments::EnvironmentOverrides;
pub use file_system::Disk;
pub(crate) use process::CommandSettings;
pub(crate) use project::AgentGroup;
pub use project::{Project, Setup};
pub(crate) use runner::attach_abort_reason;
pub use runner::{Limits, Stop, drive};
pub(crate) use runner::{LocalExecutor, RoundError, RoundExecutor, Runner};
pub(crate) use state::AgentState;
pub use state::{Prints, State};
pub(crate) use thread_pool::MAX_THREADS;
pub use thread_pool::Threads;
