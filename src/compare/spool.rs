//! Append-only lists that spill to a temporary file, so they can exceed memory.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The buffer of a list is written to the file once it has this many bytes.
const CHUNK_SIZE: usize = 64 * 1024;

/// The file that any number of [`SpooledList`]s share. A short run never creates it.
#[derive(Default)]
pub(super) struct Spool(Option<File>);

/// Serialized items: the older ones in `chunks` of a [`Spool`], the rest in `buffer`.
pub(super) struct SpooledList<T> {
    chunks: Vec<Range<u64>>,
    buffer: Vec<u8>,
    item_type: PhantomData<T>,
}

impl<T> Default for SpooledList<T> {
    fn default() -> Self {
        SpooledList { chunks: Vec::new(), buffer: Vec::new(), item_type: PhantomData }
    }
}

impl Spool {
    pub(super) fn push_item<T: Serialize>(
        &mut self,
        list: &mut SpooledList<T>,
        item: &T,
    ) -> io::Result<()> {
        postcard::to_extend(item, &mut list.buffer).map_err(io::Error::other)?;
        if list.buffer.len() >= CHUNK_SIZE { self.flush_list(list) } else { Ok(()) }
    }

    /// Moves the items of `other` to the end of `list`.
    pub(super) fn append_list<T>(
        &mut self,
        list: &mut SpooledList<T>,
        other: SpooledList<T>,
    ) -> io::Result<()> {
        self.flush_list(list)?;
        list.chunks.extend(other.chunks);
        list.buffer = other.buffer;
        Ok(())
    }

    fn flush_list<T>(&mut self, list: &mut SpooledList<T>) -> io::Result<()> {
        if !list.buffer.is_empty() {
            let file = match &mut self.0 {
                Some(file) => file,
                none => none.insert(tempfile::tempfile()?),
            };
            let start = file.seek(SeekFrom::End(0))?;
            file.write_all(&list.buffer)?;
            list.chunks.push(start..start + list.buffer.len() as u64);
            list.buffer.clear();
        }
        Ok(())
    }

    /// Reads `list` from its start. Any number of iterators can be in use at once.
    pub(super) fn iter<'a, T: DeserializeOwned>(
        &'a self,
        list: &'a SpooledList<T>,
    ) -> impl Iterator<Item = io::Result<T>> {
        let written =
            list.chunks.iter().filter_map(|chunk| Some(read_chunk(self.0.as_ref()?, chunk)));
        let mut chunks = written.chain([Ok(list.buffer.clone())]);
        let (mut chunk, mut offset) = (Vec::new(), 0);
        let mut read_next = move || {
            while offset == chunk.len() {
                let Some(next) = chunks.next() else { return Ok(None) };
                (chunk, offset) = (next?, 0);
            }
            let (item, rest) =
                postcard::take_from_bytes(&chunk[offset..]).map_err(io::Error::other)?;
            offset = chunk.len() - rest.len();
            Ok(Some(item))
        };
        std::iter::from_fn(move || read_next().transpose())
    }
}

fn read_chunk(mut file: &File, range: &Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.seek(SeekFrom::Start(range.start))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_lists_are_read_in_order_and_buffers_stay_small() {
        let (mut spool, mut lists) = (Spool::default(), <[SpooledList<String>; 2]>::default());
        let format_item = |number: usize| format!("line\n{number} é");
        for number in 0..40_000 {
            spool.push_item(&mut lists[number % 2], &format_item(number)).unwrap();
        }
        assert!(lists.iter().all(|list| list.buffer.len() < CHUNK_SIZE && list.chunks.len() > 1));
        let [mut even, odd] = lists;
        spool.append_list(&mut even, odd).unwrap();
        let expected = (0..40_000).step_by(2).chain((1..40_000).step_by(2)).map(format_item);
        assert!(spool.iter(&even).map(Result::unwrap).eq(expected));
    }
}
