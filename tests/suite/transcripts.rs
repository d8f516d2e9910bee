//! Checks the transcripts in Markdown files against real output. `DUAPL_UPDATE=1` rewrites them.
//!
//! In a block fenced as `console`, each line `$ duapl ...` is run, with the lines after a REPL
//! prompt as its input. A block with `title="path"` must equal that file of the repository; if
//! there is no such file, the block is written to a temporary file for the transcripts after it.

use std::fs;
use std::io::{Read, Write};
use std::path::Path;
use std::process::Stdio;

use crate::support::{ROOT, TempProject, build_command, run_duapl};

/// Which output streams the transcripts of a page include.
#[derive(Clone, Copy)]
enum CaptureMode {
    /// Standard output. The page's commands run from the root of the repository.
    Stdout,
    /// Standard output and standard error. The commands run in the page's directory.
    Combined,
}

macro_rules! define_page_tests {
    ($($name:ident: $mode:ident $page:literal,)*) => {$(
        #[test]
        fn $name() {
            check_page($page, CaptureMode::$mode);
        }
    )*
        const PAGES: &[&str] = &[$($page),*];
    };
}

define_page_tests! {
    commands_transcripts_match: Stdout "docs/commands.md",
    cycles_transcripts_match: Stdout "docs/cycles.md",
    environments_transcripts_match: Stdout "docs/environments.md",
    examples_transcripts_match: Stdout "examples/README.md",
    extensions_transcripts_match: Stdout "docs/extensions.md",
    language_transcripts_match: Stdout "docs/language.md",
    mistakes_transcripts_match: Combined "examples/mistakes/README.md",
    other_systems_transcripts_match: Stdout "docs/other-systems.md",
    prolog_transcripts_match: Stdout "docs/prolog.md",
    python_transcripts_match: Stdout "docs/python.md",
    readme_transcripts_match: Stdout "README.md",
    repl_transcripts_match: Combined "docs/repl.md",
    repl_causes_transcripts_match: Combined "tests/transcripts/causes.md",
    repl_commands_transcripts_match: Combined "tests/transcripts/commands.md",
    repl_explanations_transcripts_match: Combined "tests/transcripts/explanations.md",
    repl_extensions_transcripts_match: Combined "tests/transcripts/extensions.md",
    testing_transcripts_match: Stdout "docs/testing.md",
    textbook_transcripts_match: Stdout "examples/textbook/README.md",
    three_apl_transcripts_match: Stdout "docs/3apl.md",
    trace_transcripts_match: Stdout "docs/trace.md",
    tutorial_transcripts_match: Combined "docs/tutorial.md",
    two_orders_transcripts_match: Stdout "docs/two-orders.md",
}

#[test]
fn every_page_with_a_transcript_is_checked() {
    for (page, text) in crate::manual::read_pages() {
        let is_checked = PAGES.iter().any(|checked| page == Path::new(checked));
        assert!(is_checked || !text.contains("\n$ duapl "), "{}", page.display());
    }
}

fn check_page(page: &str, mode: CaptureMode) {
    let (root, temporary) = (Path::new(ROOT), TempProject::with_files(&[]));
    let read = |path| fs::read_to_string(root.join(path)).unwrap().replace("\r\n", "\n");
    let (path, expected, mut checked_count) = (root.join(page), read(page), 0);
    let mut directory = match mode {
        CaptureMode::Stdout => root,
        CaptureMode::Combined => path.parent().unwrap(),
    };
    let blocks = expected.split("```").enumerate().map(|(index, block)| {
        let Some((info, body)) = block.split_once('\n').filter(|_| index % 2 == 1) else {
            return block.to_owned();
        };
        match info.split('"').nth(1) {
            Some(file) if root.join(file).exists() => {
                checked_count += 1;
                return format!("{info}\n{}", read(file));
            }
            Some(file) => {
                directory = temporary.get_path();
                fs::write(directory.join(file), body).unwrap();
            }
            None if body.starts_with("$ duapl ") => {
                checked_count += 1;
                let runs = body["$ duapl ".len()..].split("\n$ duapl ");
                return runs.fold(format!("{info}\n"), |text, transcript| {
                    text + &run_transcript(transcript, directory, mode)
                });
            }
            None => {}
        }
        block.to_owned()
    });
    let actual = Vec::from_iter(blocks).join("```");
    assert!(checked_count > 0, "{page} has no transcript or titled block");
    if std::env::var_os("DUAPL_UPDATE").is_some() {
        return fs::write(root.join(page), actual).unwrap();
    }
    for (expected, actual) in expected.split("```").zip(actual.split("```")) {
        assert!(expected == actual, "{page} has:{expected}\nbut the command prints:{actual}");
    }
}

/// Runs the command of `transcript` with its recorded input, and returns the actual transcript.
fn run_transcript(transcript: &str, directory: &Path, mode: CaptureMode) -> String {
    let line = transcript.lines().next().unwrap();
    let words = shlex::split(line).unwrap();
    let mut arguments = Vec::from_iter(words.iter().map(String::as_str));
    arguments.extend((arguments[0] == "repl").then_some("--echo"));
    let input_lines = transcript.lines().filter_map(|line| {
        let (prompt, input) = line.split_once("> ")?;
        (prompt.contains('@') && !prompt.contains(' ')).then(|| format!("{input}\n"))
    });
    let output = match mode {
        CaptureMode::Combined => {
            run_with_input(directory, &arguments, input_lines.collect::<String>().as_bytes())
        }
        CaptureMode::Stdout => {
            let result = run_duapl(directory, &arguments);
            assert!(matches!(result.status, 0 | 1), "duapl {line}\n{}", result.stderr);
            result.stdout
        }
    };
    format!("$ duapl {line}\n{output}")
}

/// Runs duapl with `input`, and returns its interleaved standard output and standard error.
pub fn run_with_input(directory: &Path, arguments: &[&str], input: &[u8]) -> String {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut child = build_command(directory, arguments)
        .stdin(Stdio::piped())
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .spawn()
        .unwrap();
    // The command may end without reading.
    child.stdin.take().unwrap().write_all(input).ok();
    let mut output = String::new();
    reader.read_to_string(&mut output).unwrap();
    assert!(matches!(child.wait().unwrap().code(), Some(0..=2)), "{output}");
    output.lines().map(|line| format!("{}\n", line.trim_end())).collect()
}
