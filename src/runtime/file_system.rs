//! Source text from the file system.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use super::encoding::decode_file;
use crate::program::{LoadedSource, ReadError, SourceProvider};

/// The maximum size of a source file, in bytes.
pub const FILE_SIZE_LIMIT: u64 = 256 << 20;

/// Reads source files from the file system, optionally confined to one directory.
#[derive(Clone, Debug, Default)]
pub struct Disk {
    root: Option<PathBuf>,
}

impl Disk {
    /// Rejects files outside the directory `root`, after resolving symbolic links.
    pub fn with_root(root: &Path) -> io::Result<Disk> {
        Ok(Disk { root: Some(root.canonicalize()?) })
    }

    /// Returns `path` if it exists, or else its unique case-insensitive match.
    pub(crate) fn find_path(path: &Path) -> Option<PathBuf> {
        if path.exists() { Some(path.into()) } else { find_path_ignoring_case(path) }
    }

    fn read_file(&self, requested_path: &Path) -> Result<LoadedSource, FileError> {
        let path = Disk::find_path(requested_path).unwrap_or(requested_path.into());
        let identity = path.canonicalize()?;
        if let Some(root) = self.root.as_ref().filter(|root| !identity.starts_with(root)) {
            return Err(FileError::Outside(root.clone()));
        }
        let metadata = identity.metadata()?;
        if !metadata.is_file() {
            return Err(FileError::NotAFile);
        }
        if metadata.len() > FILE_SIZE_LIMIT {
            return Err(FileError::TooLarge);
        }
        Ok(LoadedSource { text: decode_file(&std::fs::read(&identity)?), path, identity })
    }
}

impl SourceProvider for Disk {
    fn read_source(&self, path: &Path) -> Result<LoadedSource, ReadError> {
        self.read_file(path).map_err(|error| ReadError { reason: error.to_string() })
    }
}

#[derive(Debug, thiserror::Error)]
enum FileError {
    #[error("there is no such file")]
    Missing,
    #[error("the file is outside `{}`", .0.display())]
    Outside(PathBuf),
    #[error("the path is not a regular file")]
    NotAFile,
    #[error("the file is larger than {} MB", FILE_SIZE_LIMIT >> 20)]
    TooLarge,
    #[error(transparent)]
    Other(io::Error),
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> FileError {
        match error.kind() {
            ErrorKind::NotFound => FileError::Missing,
            _ => FileError::Other(error),
        }
    }
}

/// Returns the unique case-insensitive match of `path`. Programs written on Windows often need it.
fn find_path_ignoring_case(path: &Path) -> Option<PathBuf> {
    let mut found = PathBuf::new();
    for component in path.components() {
        if !matches!(component, Component::Normal(_)) || found.join(component).exists() {
            found.push(component);
            continue;
        }
        let expected = component.as_os_str().to_str()?.to_lowercase();
        let names =
            Path::new(".").join(&found).read_dir().ok()?.flatten().map(|entry| entry.file_name());
        let candidates: Vec<_> =
            names.filter(|name| name.to_string_lossy().to_lowercase() == expected).collect();
        let [name] = &candidates[..] else { return None };
        found.push(name);
    }
    Some(found)
}
