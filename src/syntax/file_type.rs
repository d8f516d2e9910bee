//! The types of input file, and the extensions that identify them.

use std::path::Path;

use super::Language::{self, ThreeApl, TwoApl};

/// A type of input file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileType {
    /// A multi-agent system.
    Mas,
    /// An agent program.
    Program(Language),
    /// Prolog text.
    Prolog,
    /// A test file or a cycle file.
    Toml,
}

impl FileType {
    /// The agent programs. The first is the default for a name without an extension.
    pub const PROGRAMS: &[FileType] = &[Self::Program(TwoApl), Self::Program(ThreeApl)];
    /// The types that a project can be loaded from.
    pub const LOADABLE: &[FileType] =
        &[Self::Mas, Self::Program(TwoApl), Self::Program(ThreeApl), Self::Prolog];

    /// Whether a file of this type declares or defines agents.
    pub fn has_agents(self) -> bool {
        matches!(self, Self::Mas | Self::Program(_))
    }

    /// Returns the extension, without the dot.
    pub fn get_extension(self) -> &'static str {
        match self {
            Self::Mas => "mas",
            Self::Program(TwoApl) => "2apl",
            Self::Program(ThreeApl) => "3apl",
            Self::Prolog => "pl",
            Self::Toml => "toml",
        }
    }

    /// Returns the type that the extension of `path` identifies.
    pub fn from_path(path: &Path) -> Option<FileType> {
        Self::LOADABLE
            .iter()
            .copied()
            .chain([Self::Toml])
            .find(|file_type| file_type.matches_path(path))
    }

    /// Whether `path` has the extension of this type, in any letter case.
    pub fn matches_path(self, path: &Path) -> bool {
        path.extension().is_some_and(|actual| actual.eq_ignore_ascii_case(self.get_extension()))
    }

    /// Whether `path` has the extension of one of `file_types`.
    pub fn matches_any_type(file_types: &[FileType], path: &Path) -> bool {
        file_types.iter().any(|file_type| file_type.matches_path(path))
    }
}

impl Language {
    /// Returns the types that a program can include. The first is the default.
    pub fn get_include_types(self) -> &'static [FileType] {
        match self {
            TwoApl => &[FileType::Program(TwoApl), FileType::Prolog],
            ThreeApl => &[FileType::Prolog],
        }
    }
}
