//! Modules import only from lower layers of the table in `docs/architecture.md`.

use std::fs;
use std::path::Path;

use crate::support::ROOT;

/// Returns the directories of `src`, from the top layer down.
fn read_layers() -> Vec<String> {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.contains(" of `src` |"));
    let rows = table.take_while(|line| line.starts_with('|')).skip(2);
    let cells = rows.map(|row| row.split('|').nth(1).unwrap());
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(str::to_owned).collect()
}

#[test]
fn modules_import_only_from_lower_layers() {
    let (layers, source) = (read_layers(), Path::new(ROOT).join("src"));
    let get_depth = |name: &str| layers.iter().position(|layer| layer == name);
    let mut violations = Vec::new();
    for entry in walkdir::WalkDir::new(&source).min_depth(2) {
        let path = entry.unwrap().into_path();
        let file = path.strip_prefix(&source).unwrap();
        let directory = file.iter().next().unwrap().to_str().unwrap();
        let own_depth =
            get_depth(directory).unwrap_or_else(|| panic!("`{directory}` is not in the table"));
        // A test may load programs to test a lower layer.
        let is_test = file.iter().any(|part| part == "tests" || part == "tests.rs");
        if is_test || file.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        for rest in code.flat_map(|line| line.split("crate::").skip(1)) {
            let name = rest
                .split(|character: char| !character.is_alphanumeric() && character != '_')
                .next()
                .unwrap();
            if get_depth(name).is_none_or(|other| other < own_depth) {
                violations.push(format!("{}: crate::{rest}", file.display()));
            }
        }
    }
    assert!(violations.is_empty(), "{violations:#?}");
}
