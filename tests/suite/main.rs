//! Integration tests of the command and the library, in one binary because linking is slow.

mod check;
mod commands;
mod compare;
mod compatibility;
mod conformance;
mod cycles;
mod debugger;
mod division;
mod embedding;
mod environments;
mod explanations;
mod extensions;
mod fuzzing;
mod generator;
mod inspector;
mod layers;
mod limits;
mod lsp;
mod manual;
#[cfg(target_os = "linux")]
mod memory;
mod nodes;
mod oracle;
mod output_files;
#[cfg(unix)]
mod processes;
mod prolog;
mod public_api;
mod python;
mod repl;
mod saved_files;
mod semantics;
#[cfg(unix)]
mod signals;
mod sleeping;
mod support;
mod templates;
mod testing;
mod threads;
mod three_apl;
mod trace;
mod transcripts;
