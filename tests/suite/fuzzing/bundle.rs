//! Several files in one input. Each follows a line `==> NAME`, and the first is the entry file.

use std::path::Path;

use duapl::program::InMemory;
use duapl::runtime::Project;

const SEPARATOR: &str = "==> ";

/// The name and text of each file. The list is never empty.
#[derive(Clone)]
pub struct Bundle(pub Vec<(String, String)>);

impl Bundle {
    /// Skips files whose names are not safe to create in a temporary directory.
    pub fn from_bytes(input: &[u8]) -> Option<Bundle> {
        let is_safe_name = |name: &str| {
            (1..50).contains(&name.len())
                && !name.starts_with('.')
                && name
                    .chars()
                    .all(|character| character.is_ascii_alphanumeric() || "._-".contains(character))
        };
        let text = String::from_utf8_lossy(input);
        let files = text.split(SEPARATOR).filter_map(|file| file.split_once('\n'));
        let files = files.filter(|(name, _)| is_safe_name(name));
        let files = Vec::from_iter(files.map(|(name, text)| (name.into(), text.into())));
        (!files.is_empty()).then_some(Bundle(files))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        String::from_iter(self.0.iter().map(|(name, text)| format!("{SEPARATOR}{name}\n{text}")))
            .into()
    }

    pub fn get_entry_path(&self) -> &Path {
        self.0[0].0.as_ref()
    }

    pub fn load_project(&self) -> Project {
        Project::load(InMemory::from_iter(self.0.clone()), self.get_entry_path())
    }

    /// Bundles each repository file that has one of `suffixes` with the siblings it references.
    pub fn collect_bundles(root: &Path, suffixes: &[&str]) -> Vec<Bundle> {
        let walk = |directory| walkdir::WalkDir::new(root.join(directory)).sort_by_file_name();
        let paths = ["examples", "templates", "tests/cases"].into_iter().flat_map(walk).flatten();
        let has_suffix =
            |path: &Path| suffixes.iter().any(|suffix| path.to_string_lossy().ends_with(suffix));
        paths
            .filter(|entry| has_suffix(entry.path()))
            .filter_map(|entry| Bundle::from_entry_path(entry.path()))
            .collect()
    }

    fn from_entry_path(entry: &Path) -> Option<Bundle> {
        let read = |path: &Path| {
            Some((path.file_name()?.to_str()?.to_owned(), std::fs::read_to_string(path).ok()?))
        };
        let mut siblings = Vec::from_iter(
            entry.parent()?.read_dir().ok()?.flatten().map(|sibling| sibling.path()),
        );
        siblings.retain(|path| {
            path != entry
                && !["json", "md", "py"]
                    .iter()
                    .any(|extension| path.extension() == Some(extension.as_ref()))
        });
        siblings.sort();
        let mut files = vec![read(entry)?];
        let is_referenced = |path: &Path, files: &[(String, String)]| {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            files.iter().any(|(name, text)| {
                text.contains(&*stem) || name.strip_suffix(".test.toml") == Some(&stem)
            })
        };
        while let Some(index) = siblings.iter().position(|path| is_referenced(path, &files)) {
            files.extend(read(&siblings.remove(index)));
        }
        Some(Bundle(files))
    }
}
