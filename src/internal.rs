//! Items that the binary, the test suite and the fuzzers need beyond the public API.
//! They can change in any release.

#[cfg(feature = "cli")]
pub use crate::cli::main;

pub mod beliefs {
    pub use crate::beliefs::{EngineChoice, QueryAbort};
}

pub mod debug {
    pub use crate::debug::explain::{TerminationReport, summarize_system};
    pub use crate::debug::playback::Playback;
}

pub mod diagnostic {
    pub use crate::diagnostic::source::FileId;
}

#[cfg(feature = "nats")]
pub mod distributed {
    pub use crate::distributed::{
        Gateway, Node, NodeFault, NodeFrame, NodeLink, OutputOptions, OutputSink, Placement,
    };
}

pub mod environments {
    pub use crate::environments::Blockworld;
}

#[cfg(feature = "inspector")]
pub mod inspector {
    pub use crate::inspector::render_archive;
}

pub mod program {
    pub use crate::program::loader::Loader;
}

#[cfg(feature = "cli")]
pub mod repl {
    pub use crate::repl::{Repl, ReplOptions, ReplOutput, SolutionRequest, is_input_complete};
}

pub mod runtime {
    pub use crate::runtime::environments::EnvironmentOverrides;
    pub use crate::runtime::state::AgentState;
}

pub mod syntax {
    pub use crate::syntax::{
        AstBeliefUpdate, AstEffect, AstGoal, AstQuery, AstStep, AstStepKind, AstTestPart, Language,
        parse_program,
    };
}

pub mod system {
    pub use crate::system::agent_template::AgentTemplate;
    pub use crate::system::environment::EnvironmentId;
}

pub mod term {
    pub use crate::term::operators::Operators;
    pub use crate::term::random::RandomStream;
}

#[cfg(feature = "cli")]
pub mod testing {
    pub use crate::testing::{
        Coverage, TEST_FILE_SUFFIX, TestSession, TestSuite, TestVerdict, find_test_files,
    };
}

pub mod trace {
    pub use crate::trace::entry::Entry;
    pub use crate::trace::log::EventLog;
}
