//! Resolving the name of a deliberation cycle to a preset or a file.

use std::path::Path;

use super::Project;
use crate::cycle::Cycle;
use crate::diagnostic::{Diagnostic, Span};
use crate::syntax::FileType;

impl Project {
    /// Loads the preset or `.toml` file `name`. `span` is its location, or `None` for the command
    /// line. On failure, adds an error to the diagnostics and returns `None`.
    pub fn cycle(&mut self, name: &str, span: Option<Span>) -> Option<Cycle> {
        let loader = &mut self.loader;
        if !FileType::Toml.matches_path(Path::new(name)) {
            return Cycle::preset(name).or_else(|| {
                loader.diagnostics.push(build_unknown_preset_error(name, span));
                None
            });
        }
        let path = span.map_or(name.into(), |span| loader.resolve_path(span.file, name, &[]));
        let file = loader.read_file(&path, span)?;
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let mut errors = match Cycle::parse(file, &loader.files.file(file).text, &stem) {
            Ok(cycle) => return Some(cycle),
            Err(errors) => errors,
        };
        // Several agents may reference the same file.
        errors.retain(|error| !loader.diagnostics.contains(error));
        loader.diagnostics.append(&mut errors);
        None
    }
}

fn build_unknown_preset_error(name: &str, span: Option<Span>) -> Diagnostic {
    let names: Vec<&str> = Cycle::presets().iter().map(|preset| preset.name.as_str()).collect();
    let help = format!("use one of `{}`, or a file whose name ends in `.toml`", names.join("`, `"));
    let error = Diagnostic::new_error("unknown-cycle", format!("there is no cycle `{name}`"));
    span.into_iter().fold(error.with_help(help), |error, span| error.with_label(span, ""))
}
