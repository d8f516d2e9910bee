//! Finds the programs on disk that may load a given file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::program::SourceProvider;
use crate::syntax::FileType;
use crate::term::is_word_character;

/// Bounds the search for programs that load a file.
pub const MAX_PROGRAMS_PER_DIRECTORY: usize = 500;

/// Returns the programs and `.mas` files in the directory of `path` and in its ancestors.
pub fn find_neighbours(path: &Path) -> Vec<PathBuf> {
    list_ancestors(path).iter().flat_map(|directory| list_programs(directory)).collect()
}

/// Finds the neighbours of many files, reading each directory only once.
pub struct DirectoryIndex<S> {
    sources: S,
    directories: FxHashMap<PathBuf, IndexedDirectory>,
}

struct IndexedDirectory {
    programs: Vec<PathBuf>,
    /// For each lowercase word, the indexes of the `programs` that contain it.
    words: FxHashMap<String, Vec<usize>>,
}

impl<S: SourceProvider> DirectoryIndex<S> {
    pub fn new(sources: S) -> DirectoryIndex<S> {
        DirectoryIndex { sources, directories: FxHashMap::default() }
    }

    /// Returns the neighbours of `path` that contain its name, directly or transitively.
    pub fn find_referrers(&mut self, path: &Path) -> Vec<PathBuf> {
        if FileType::Mas.matches_path(path) {
            return Vec::new();
        }
        let ancestors = list_ancestors(path);
        for directory in &ancestors {
            let read = || IndexedDirectory::read_programs(directory, &self.sources);
            self.directories.entry(directory.clone()).or_insert_with(read);
        }
        let directories =
            Vec::from_iter(ancestors.iter().map(|directory| &self.directories[directory]));
        let (mut found, mut pending) = (BTreeSet::new(), vec![path]);
        while let Some(target) = pending.pop() {
            for (level, directory) in directories.iter().enumerate() {
                for index in directory.find_referrers(target) {
                    let program = directory.programs[index].as_path();
                    let is_new = program != path && found.insert((level, index));
                    pending.extend(
                        (is_new && !FileType::Mas.matches_path(program)).then_some(program),
                    );
                }
            }
        }
        found.into_iter().map(|(level, index)| directories[level].programs[index].clone()).collect()
    }
}

impl IndexedDirectory {
    fn read_programs(directory: &Path, sources: &impl SourceProvider) -> IndexedDirectory {
        let programs = list_programs(directory);
        let mut words: FxHashMap<String, Vec<usize>> = FxHashMap::default();
        for (index, program) in programs.iter().enumerate() {
            let text = sources
                .read_source(program)
                .map(|source| source.text.to_lowercase())
                .unwrap_or_default();
            for word in split_words(&text) {
                match words.get_mut(word) {
                    Some(indexes) if indexes.last() == Some(&index) => {}
                    Some(indexes) => indexes.push(index),
                    None => _ = words.insert(word.into(), vec![index]),
                }
            }
        }
        IndexedDirectory { programs, words }
    }

    /// Returns the indexes of the programs that contain the rarest word in the stem of `file`.
    fn find_referrers(&self, file: &Path) -> Vec<usize> {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        let postings =
            split_words(&stem).map(|word| self.words.get(word).map_or(&[][..], Vec::as_slice));
        let shortest = postings.min_by_key(|indexes| indexes.len());
        shortest.map_or_else(|| (0..self.programs.len()).collect(), <[usize]>::to_vec)
    }
}

fn split_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character| !is_word_character(character)).filter(|word| !word.is_empty())
}

/// Returns the ancestor directories of `path`, innermost first. They are relative if `path` is.
fn list_ancestors(path: &Path) -> Vec<PathBuf> {
    let depth = std::path::absolute(path).map_or(1, |absolute| absolute.iter().count() - 1);
    let directories = std::iter::successors(Some(path.with_file_name("")), |child| {
        Some(if child.file_name().is_some() { child.with_file_name("") } else { child.join("..") })
    });
    directories.take(depth).collect()
}

fn list_programs(directory: &Path) -> Vec<PathBuf> {
    let entries = Path::new(".").join(directory).read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries
        .map(|entry| directory.join(entry.file_name()))
        .filter(|path| is_program(path))
        .collect();
    paths.sort_by_cached_key(|path| (!FileType::Mas.matches_path(path), path.clone()));
    paths.truncate(MAX_PROGRAMS_PER_DIRECTORY);
    paths
}

/// Whether `path` names a program or `.mas` file. Hidden files such as `._a.2apl` are excluded.
pub fn is_program(path: &Path) -> bool {
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    !is_hidden && FileType::from_path(path).is_some_and(FileType::has_agents)
}
