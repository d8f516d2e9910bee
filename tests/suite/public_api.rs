//! The public modules export exactly the items that `docs/rust-api.md` lists.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::support::ROOT;

fn read_repository_file(path: &str) -> String {
    fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

/// Returns the names that `source` defines or re-exports with `pub`, submodules included.
fn list_exports(source: &str) -> Vec<String> {
    let is_separator = |character: char| !character.is_alphanumeric() && character != '_';
    let mut names = Vec::new();
    for declaration in source.split("\npub ").skip(1) {
        match declaration.strip_prefix("use ") {
            Some(import) => {
                let items = import.split(';').next().unwrap().rsplit("::").next().unwrap();
                names.extend(items.split(is_separator).filter(|name| !name.is_empty()));
            }
            None => names.extend(declaration.split(is_separator).nth(1)),
        }
    }
    names.into_iter().map(str::to_owned).collect()
}

#[test]
fn exported_items_match_the_manual() {
    let (mut documented_paths, mut root_items) = (BTreeSet::new(), BTreeSet::new());
    for row in read_repository_file("docs/rust-api.md").lines() {
        let Some(row) = row.strip_prefix("| `duapl") else { continue };
        let cells = Vec::from_iter(row.split('|'));
        let module = cells[0].trim_matches([':', '`', ' ']);
        for name in cells[1].split('`').skip(1).step_by(2) {
            documented_paths.insert((module.to_owned(), name.to_owned()));
            root_items.extend(module.is_empty().then(|| name.to_owned()));
        }
    }
    let mut exported_paths = BTreeSet::new();
    for name in list_exports(&read_repository_file("src/lib.rs")) {
        if name.starts_with(char::is_uppercase) {
            exported_paths.insert((String::new(), name));
        } else if name != "internal" {
            // A module also exports the items that the crate root re-exports from it.
            let items = list_exports(&read_repository_file(&format!("src/{name}/mod.rs")));
            let items = items.into_iter().filter(|item| !root_items.contains(item));
            exported_paths.extend(items.map(|item| (name.clone(), item)));
        }
    }
    let mismatches = Vec::from_iter(exported_paths.symmetric_difference(&documented_paths));
    assert!(mismatches.is_empty(), "{mismatches:?}");
}
