//! A script of edits to environments: Prolog facts `at(Round, Environment, Edit).`

use std::path::Path;

use super::Project;
use crate::diagnostic::Diagnostic;
use crate::syntax::{self, Spanned};
use crate::system::ScriptedEdit;
use crate::term::{Operators, Term};

impl Project {
    /// Adds the edits of the script at `path`. Errors are added to the diagnostics.
    pub fn load_edits(&mut self, path: &Path) {
        let Some(file) = self.loader.read_file(path, None) else { return };
        let text = &self.loader.files.file(file).text;
        let parsed = syntax::parse_prolog(file, text, &mut Operators::default());
        self.loader.diagnostics.extend(parsed.diagnostics);
        let mut invalid_spans: Vec<_> =
            parsed.tree.directives.iter().map(|directive| directive.span).collect();
        for syntax::AstClause { term, span, .. } in parsed.tree.clauses {
            match term.parts() {
                Some(("at", [Term::Integer(round @ 1..), Term::Atom(name), edit])) => {
                    let name = Spanned { value: name.to_string(), span };
                    let Some(environment) = self.resolve_environment(&name) else { return };
                    let (round, edit) = (round.unsigned_abs(), edit.clone());
                    self.edits.push(ScriptedEdit { round, environment, edit, span });
                }
                _ => invalid_spans.push(span),
            }
        }
        for span in invalid_spans.into_iter().take(syntax::ERROR_LIMIT) {
            let message = "expected `at(Round, Environment, Edit)`, with a round from 1";
            let help = "for example `at(10, blockworld, add(bomb, 3, 4)).`";
            let error = Diagnostic::new_error("invalid-edit", message).with_label(span, "");
            self.loader.diagnostics.push(error.with_help(help));
        }
    }
}
