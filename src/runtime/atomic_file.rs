//! Atomic file replacement, so that a partial write never overwrites an existing file.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// A file that replaces an existing file only in [`AtomicFile::commit_file`]. Creating it before a
/// run detects an unwritable path early.
pub struct AtomicFile {
    path: PathBuf,
    /// The temporary file is created on the first write, so that a killed run leaves none behind.
    output: Option<OpenFile>,
}

struct OpenFile {
    writer: BufWriter<File>,
    /// The temporary path and its destination; `None` if the destination is written directly.
    temporary: Option<(TempPath, PathBuf)>,
}

impl AtomicFile {
    /// Checks that `path` is writable.
    pub fn new(path: &Path) -> io::Result<AtomicFile> {
        let output =
            Some(OpenFile::open_path(path, false)?).filter(|output| output.temporary.is_none());
        Ok(AtomicFile { path: path.into(), output })
    }

    /// Opens a file whose partial content is kept after a failure. It is written directly to
    /// `path` or, if that exists, to a sibling file whose name ends in `.partial`.
    pub fn with_partial_output(path: &Path) -> io::Result<AtomicFile> {
        Ok(AtomicFile { path: path.into(), output: Some(OpenFile::open_path(path, true)?) })
    }

    /// Flushes the file, and renames it to its destination.
    pub fn commit_file(mut self) -> io::Result<()> {
        self.get_writer()?.flush()?;
        let temporary = self.output.and_then(|OpenFile { writer, temporary }| {
            drop(writer);
            temporary
        });
        temporary.map_or(Ok(()), |(temporary, path)| Ok(temporary.persist(path)?))
    }

    #[inline]
    fn get_writer(&mut self) -> io::Result<&mut BufWriter<File>> {
        match &mut self.output {
            Some(output) => Ok(&mut output.writer),
            none => Ok(&mut none.insert(OpenFile::open_path(&self.path, false)?).writer),
        }
    }
}

impl OpenFile {
    fn open_path(path: &Path, keeps_partial: bool) -> io::Result<OpenFile> {
        let existing = path.metadata().ok();
        #[cfg(unix)]
        if let Some(stream) =
            existing.as_ref().and_then(|existing| open_inherited_stream(path, existing))
        {
            return Ok(OpenFile { writer: BufWriter::new(stream?), temporary: None });
        }
        if existing.as_ref().map_or(keeps_partial, |existing| !existing.is_file()) {
            return Ok(OpenFile { writer: BufWriter::new(File::create(path)?), temporary: None });
        }
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let directory = path.parent().unwrap_or(&path);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let (prefix, suffix) = if keeps_partial {
            (format!("{name:.40}."), ".partial")
        } else {
            (".duapl-".into(), "")
        };
        // `File::create_new` applies the default permissions, unlike `tempfile`'s own constructor.
        let temporary = tempfile::Builder::new()
            .prefix(&prefix)
            .suffix(suffix)
            .disable_cleanup(keeps_partial)
            .make_in(directory, |path| File::create_new(path))?;
        let (file, temporary) = temporary.into_parts();
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        Ok(OpenFile {
            writer: BufWriter::with_capacity(1 << 16, file),
            temporary: Some((temporary, path)),
        })
    }
}

/// Returns the stream for `path` if the shell has opened it, as in `--state /dev/stdout >> log`.
/// Replacing that file would lose its content and all later output.
#[cfg(unix)]
fn open_inherited_stream(path: &Path, file: &std::fs::Metadata) -> Option<io::Result<File>> {
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;

    if !file.is_file() {
        return None;
    }
    let is_same_file = |stream: &File| {
        stream.metadata().is_ok_and(|other| (other.dev(), other.ino()) == (file.dev(), file.ino()))
    };
    let streams =
        [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
    let standard = streams.into_iter().flatten().map(File::from).find(is_same_file).map(Ok);
    standard
        .or_else(|| path.starts_with("/dev/fd").then(|| File::options().append(true).open(path)))
}

impl Write for AtomicFile {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.get_writer()?.write(bytes)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.get_writer()?.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.get_writer()?.flush()
    }
}
