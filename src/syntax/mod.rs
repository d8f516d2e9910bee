//! Parsers for agent programs, Prolog text and `.mas` files, and the printer for syntax trees.
//!
//! The grammars are specified in `lang/*.ebnf`.

mod ast;
mod built_in;
mod file_type;
mod keywords;
mod lexer;
mod literal;
mod parser;
mod printer;
mod section;
#[cfg(test)]
mod tests;
mod tokens;
mod visit;

pub use ast::*;
pub use built_in::BuiltInProcedure;
pub use file_type::FileType;
pub use parser::{
    UserQuery, parse_mas, parse_plan, parse_program, parse_prolog, parse_term, parse_user_query,
};
pub use printer::Printer;
pub use tokens::{
    CompletionContext, find_completion_context, find_name_ranges, iter_variable_names,
    list_header_keywords,
};

/// The maximum nesting depth. Each bracket, branch, prefix operator and left-nested operator
/// (`1+1+1`) adds a level. Lists, conjunctions, clause bodies and plans may have any length.
pub const NESTING_LIMIT: usize = 1000;

/// The maximum number of errors reported for one file.
pub const ERROR_LIMIT: usize = 30;

/// The maximum number of agents that a `.mas` file may declare.
pub const AGENT_LIMIT: u32 = 10_000_000;
