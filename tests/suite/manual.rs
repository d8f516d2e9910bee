//! Consistency tests of the manual: its index, its links and its command-line options.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{ROOT, run_duapl};

/// Returns the repository-relative path and the text of each page.
pub fn read_pages() -> Vec<(PathBuf, String)> {
    let directories =
        ["docs", "examples"].map(|name| walkdir::WalkDir::new(Path::new(ROOT).join(name)));
    let paths = directories.into_iter().flatten().map(|entry| entry.unwrap().into_path());
    let paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let paths = paths.chain(["README.md", "CHANGELOG.md"].map(|name| Path::new(ROOT).join(name)));
    let read_page = |path: PathBuf| {
        (path.strip_prefix(ROOT).unwrap().to_owned(), fs::read_to_string(&path).unwrap())
    };
    paths.map(read_page).collect()
}

#[test]
fn the_readme_lists_every_page() {
    let readme = fs::read_to_string(Path::new(ROOT).join("README.md")).unwrap();
    for (page, _) in read_pages().iter().filter(|(page, _)| page.starts_with("docs")) {
        let name = page.file_name().unwrap().display();
        assert!(readme.contains(&format!("](docs/{name}) |")), "{name}");
    }
}

#[test]
fn links_resolve_to_files_and_headings() {
    let mut broken = Vec::new();
    for (page, text) in read_pages() {
        let page = Path::new(ROOT).join(page);
        let prose: String = text.split('`').step_by(2).collect();
        for link in prose.split("](").skip(1).filter_map(|rest| rest.split(')').next()) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_found = target.exists() && (anchor.is_empty() || has_heading(&target, anchor));
            if !is_found && !link.starts_with("http") {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

fn has_heading(page: &Path, anchor: &str) -> bool {
    let text = fs::read_to_string(page).unwrap();
    text.lines().filter(|line| line.starts_with('#')).any(|heading| {
        let words = heading.replace(
            |character: char| !character.is_alphanumeric() && !" -_".contains(character),
            "",
        );
        words.trim().to_lowercase().replace(' ', "-") == anchor
    })
}

#[test]
fn every_option_is_in_the_manual() {
    let manual: String = read_pages().into_iter().map(|(_, text)| text).collect();
    let extract_options = |text: &str| -> Vec<String> {
        let words =
            text.split(|character: char| !character.is_ascii_alphanumeric() && character != '-');
        words.filter(|word| word.starts_with("--")).map(str::to_owned).collect()
    };
    let (documented, mut missing) = (extract_options(&manual), Vec::new());
    let overview = run_duapl(Path::new(ROOT), &["--help"]).stdout;
    let commands = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands = commands.take_while(|line| !line.is_empty());
    let names = commands.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names = Vec::from_iter(names.filter(|name| !name.is_empty()));
    assert!(names.contains(&"run"), "{overview}");
    for name in names {
        let help = run_duapl(Path::new(ROOT), &["help", name]).stdout;
        let unknown =
            extract_options(&help).into_iter().filter(|option| !documented.contains(option));
        missing.extend(
            unknown.filter(|option| option != "--help").map(|option| format!("{name} {option}")),
        );
    }
    assert!(missing.is_empty(), "{missing:#?}");
}

/// zsh rejects a glob that matches no file, and at a prompt treats `#` as an ordinary word.
fn has_unquoted_zsh_syntax(command: &str) -> bool {
    let mut open_quote = None;
    // `*` is not checked: the manual uses it only to match files.
    command.chars().any(|character| match (open_quote, character) {
        (None, '\'' | '"') => open_quote.replace(character).is_some(),
        (Some(quote), _) if quote == character => open_quote.take().is_none(),
        (Some('"'), _) => character == '!',
        (Some(_), _) => false,
        (None, _) => "[]?(){}#!".contains(character),
    })
}

#[test]
fn documented_commands_can_be_pasted_into_zsh() {
    assert!(has_unquoted_zsh_syntax("duapl run --param a=[[0,0]]"));
    assert!(!has_unquoted_zsh_syntax("duapl query f 'a(\"b\"), !' \"[c]\""));
    let mut rejected = Vec::new();
    for (page, text) in read_pages() {
        let mut commands = Vec::new();
        for (index, part) in text.split("```").enumerate() {
            if index % 2 == 0 {
                let code_spans = part.split('`').skip(1).step_by(2);
                commands.extend(code_spans.filter(|code| {
                    code.starts_with("duapl ") || code.starts_with("--") && code.contains(' ')
                }));
            } else if part.starts_with("sh\n") {
                commands.extend(part.lines());
            } else {
                commands.extend(part.lines().filter_map(|line| line.strip_prefix("$ ")));
            }
        }
        commands.retain(|command| has_unquoted_zsh_syntax(command));
        rejected.extend(commands.iter().map(|command| format!("{}: {command}", page.display())));
    }
    assert!(rejected.is_empty(), "{rejected:#?}");
}
