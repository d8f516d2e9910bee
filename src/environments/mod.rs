//! The built-in environments, and their selection by jar file name.

mod basic;
mod blockworld;
mod parameters;
mod wumpus;

use std::borrow::Borrow;

pub use basic::BasicEnvironment;
pub use blockworld::Blockworld;
pub use parameters::EnvironmentParameters;
pub use wumpus::Wumpus;

use crate::diagnostic::{Diagnostic, FileId, compute_edit_distance};
use crate::program::Loader;
use crate::syntax::EnvironmentDeclaration;
use crate::system::{ActionError, Environment};
use crate::term::Term;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuiltInEnvironment {
    Blockworld,
    Wumpus,
    Basic,
}

impl BuiltInEnvironment {
    /// Returns the built-in environment for `declaration`, or `None` if it has a `command`.
    pub fn from_declaration(
        declaration: &EnvironmentDeclaration,
        used_actions: impl Iterator<Item: Borrow<Term>>,
    ) -> Option<BuiltInEnvironment> {
        let file = declaration.file.as_ref().filter(|_| declaration.command.is_none())?;
        BuiltInEnvironment::from_jar(&file.value, used_actions)
    }

    /// Returns the built-in environment for the jar `file`. Many different environments were called
    /// `env.jar`, so that name is resolved by `used_actions`, the actions in the agents' sources.
    pub fn from_jar(
        file: &str,
        used_actions: impl Iterator<Item: Borrow<Term>>,
    ) -> Option<BuiltInEnvironment> {
        match file.rsplit(['/', '\\']).next()?.to_ascii_lowercase().as_str() {
            "blockworld.jar" => Some(BuiltInEnvironment::Blockworld),
            "wumpusenv.jar" => Some(BuiltInEnvironment::Wumpus),
            "basic.jar" => Some(BuiltInEnvironment::Basic),
            "env.jar" => {
                let mut is_square = used_actions
                    .map(|action| BuiltInEnvironment::Basic.has_action(action.borrow()));
                (is_square.next()? && is_square.all(|is_square| is_square))
                    .then_some(BuiltInEnvironment::Basic)
            }
            _ => None,
        }
    }

    /// Returns the name and arity of each action.
    pub fn get_actions(self) -> &'static [(&'static str, usize)] {
        match self {
            BuiltInEnvironment::Blockworld => blockworld::ACTIONS,
            BuiltInEnvironment::Wumpus => wumpus::ACTIONS,
            BuiltInEnvironment::Basic => &[("square", 1)],
        }
    }

    /// Whether this environment has an action with the name and arity of `action`.
    fn has_action(self, action: &Term) -> bool {
        action
            .parts()
            .is_some_and(|(name, arguments)| self.get_actions().contains(&(name, arguments.len())))
    }

    /// Creates the environment. The `world` parameter is a path relative to `declaring_file`.
    pub fn create_environment(
        self,
        parameters: &mut EnvironmentParameters,
        loader: &mut Loader,
        declaring_file: FileId,
    ) -> Option<Box<dyn Environment>> {
        let created: Result<Box<dyn Environment>, Diagnostic> = match self {
            BuiltInEnvironment::Blockworld => {
                Blockworld::from_parameters(parameters).map(|blockworld| Box::new(blockworld) as _)
            }
            BuiltInEnvironment::Basic => Ok(Box::new(BasicEnvironment)),
            BuiltInEnvironment::Wumpus => match parameters.take_value("world") {
                None => Ok(Box::new(Wumpus::create_textbook_cave())),
                Some(name) => {
                    let path = loader.resolve_path(declaring_file, &name.value, &[]);
                    let file = loader.read_file(&path, Some(name.span))?;
                    let text = &loader.files.file(file).text;
                    Wumpus::parse_file(file, text, name.span).map(|wumpus| Box::new(wumpus) as _)
                }
            },
        };
        let created = created.map_err(|error| loader.diagnostics.push(error)).ok()?;
        loader.diagnostics.extend(parameters.report_unknown_keys());
        parameters.report_unknown_keys().all(|diagnostic| !diagnostic.is_error()).then_some(created)
    }

    fn create_unknown_action_error(self, action: &Term) -> ActionError {
        let Some((name, arguments)) = action.parts() else {
            return ActionError::refused(format!("`{action}` is not an action"));
        };
        let message = format!("there is no action `{name}/{}`", arguments.len());
        let nearest = find_similar_name(name, self.get_actions().iter().map(|action| action.0));
        ActionError::Refused(
            match self.get_actions().iter().find(|entry| Some(entry.0) == nearest) {
                Some((name, arity)) => format!("{message}; there is `{name}/{arity}`"),
                None => message,
            },
        )
    }
}

/// Returns the candidate closest to `name`, ignoring case, if the edit distance is at most 2.
fn find_similar_name<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let distance =
        |candidate: &str| compute_edit_distance(&name.to_lowercase(), &candidate.to_lowercase());
    candidates
        .min_by_key(|candidate| distance(candidate))
        .filter(|candidate| distance(candidate) <= 2)
}

/// Refuses the action with `reason` unless `condition` is true.
fn require_condition(condition: bool, reason: &str) -> Result<(), ActionError> {
    if condition { Ok(()) } else { Err(ActionError::refused(reason)) }
}

/// Rounds `number` towards zero. Returns `None` if it is not a finite number.
fn truncate_number(number: &Term) -> Option<Term> {
    match number {
        Term::Float(value) => Some(Term::big(value.trunc().try_into().ok()?)),
        _ => number.is_number().then(|| number.clone()),
    }
}

#[cfg(test)]
mod tests;
