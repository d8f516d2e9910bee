//! Parses cave files: `dimensions W H`, then one line per feature or agent.

use super::{CaveCell, CaveFeature, MAX_AGENTS, Wumpus};
use crate::diagnostic::{Diagnostic, FileId, Span, is_white_space};

#[derive(Debug, thiserror::Error)]
enum CaveFileError {
    #[error("a world file starts with `dimensions W H`, where W and H are at least 1")]
    InvalidDimensions,
    #[error("expected `pit X Y`, `wumpus X Y`, `gold X Y`, `chest X Y` or `agent X Y N`")]
    InvalidLine,
    #[error("this cell is outside the {0} by {1} grid, whose coordinates start at 0")]
    OutOfBounds(u32, u32),
    #[error("the number of an agent must be 0 to {}", MAX_AGENTS - 1)]
    InvalidAgentNumber,
}

impl Wumpus {
    /// Parses `text` as a cave file. A file in another format is reported at `parameter_span`, so
    /// that the `world` parameter cannot be used to disclose the text of an arbitrary file.
    pub fn parse_file(
        file: FileId,
        text: &str,
        parameter_span: Span,
    ) -> Result<Wumpus, Diagnostic> {
        let locate_error = |error: CaveFileError, line: &str| {
            let range = text.substr_range(line).unwrap_or_default();
            Diagnostic::new_error("invalid-world", error)
                .with_label(Span::new(file, range.into()), "")
        };
        let lines = text.split(['\n', '\r']).map(|line| line.trim_matches(is_white_space));
        let mut lines = lines.filter(|line| !line.is_empty());
        let first_line = lines.next().unwrap_or(&text[..0]);
        let mut wumpus = match split_line(first_line)
            .as_ref()
            .map(|(word, numbers)| (*word, &numbers[..]))
        {
            Some(("dimensions", &[width @ (1..), height @ (1..)])) => {
                Wumpus::with_size(width, height)
            }
            _ if first_line.starts_with("dimensions") => {
                return Err(locate_error(CaveFileError::InvalidDimensions, first_line));
            }
            _ => {
                let error =
                    Diagnostic::new_error("invalid-world", CaveFileError::InvalidDimensions);
                return Err(error
                    .with_label(parameter_span, "the first line of this file has another format"));
            }
        };
        for line in lines {
            wumpus.parse_line(line).map_err(|error| locate_error(error, line))?;
        }
        Ok(wumpus)
    }

    fn parse_line(&mut self, line: &str) -> Result<(), CaveFileError> {
        let (word, numbers) = split_line(line).ok_or(CaveFileError::InvalidLine)?;
        let (width, height) = self.size;
        let check_bounds = |x: u32, y: u32| -> Result<CaveCell, CaveFileError> {
            (x < width && y < height)
                .then_some((x, y))
                .ok_or(CaveFileError::OutOfBounds(width, height))
        };
        match (CaveFeature::from_name(word), &numbers[..]) {
            (Some(feature), &[x, y]) => _ = self.features.insert((feature, check_bounds(x, y)?)),
            (None, &[x, y, number]) if word == "agent" => {
                *self
                    .start_cells
                    .get_mut(number as usize)
                    .ok_or(CaveFileError::InvalidAgentNumber)? = check_bounds(x, y)?;
            }
            _ => return Err(CaveFileError::InvalidLine),
        }
        Ok(())
    }
}

/// Splits `line` into a keyword and numbers. Returns `None` if a later word is not a number.
fn split_line(line: &str) -> Option<(&str, Vec<u32>)> {
    let mut words = line.split(is_white_space).filter(|word| !word.is_empty());
    Some((words.next()?, words.map(|word| word.parse().ok()).collect::<Option<_>>()?))
}
