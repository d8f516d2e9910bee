//! Detecting that a file has changed between two reads of the same bytes.

use std::hash::BuildHasher;
use std::io::{self, BufRead, Read, Seek, SeekFrom};

use rustc_hash::FxBuildHasher;

const BLOCK_SIZE: u64 = 16 * 1024;

/// A buffered reader that fails if a block has changed since it was first read. Bytes that are
/// appended to a block after its first read are ignored.
pub(crate) struct ChecksumReader<R> {
    input: R,
    position: u64,
    block: Vec<u8>,
    /// The index of `block`, or `None` if no block is loaded.
    block_index: Option<u64>,
    /// The length and hash of each block that has been read.
    checksums: Vec<(u64, u64)>,
}

impl<R: Read + Seek> ChecksumReader<R> {
    pub(crate) fn new(input: R) -> ChecksumReader<R> {
        let (block, checksums) = Default::default();
        ChecksumReader { input, position: 0, block, block_index: None, checksums }
    }

    fn load_block(&mut self, index: u64) -> io::Result<()> {
        let expected = self.checksums.get(index as usize).copied();
        self.block.clear();
        self.input.seek(SeekFrom::Start(index * BLOCK_SIZE))?;
        let length = expected.map_or(BLOCK_SIZE, |(length, _)| length);
        self.input.by_ref().take(length).read_to_end(&mut self.block)?;
        let checksum = (self.block.len() as u64, FxBuildHasher.hash_one(&self.block));
        match expected {
            None => self.checksums.push(checksum),
            Some(expected) if expected == checksum => {}
            Some(_) => {
                return Err(io::Error::other("the file was truncated or overwritten while open"));
            }
        }
        Ok(())
    }
}

impl<R: Read + Seek> BufRead for ChecksumReader<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let index = self.position / BLOCK_SIZE;
        if self.block_index.take() != Some(index) {
            self.load_block(index)?;
        }
        self.block_index = Some(index);
        Ok(self.block.get((self.position % BLOCK_SIZE) as usize..).unwrap_or_default())
    }

    fn consume(&mut self, byte_count: usize) {
        self.position += byte_count as u64;
    }
}

impl<R: Read + Seek> Read for ChecksumReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.fill_buf()?.read(buffer)?;
        self.consume(byte_count);
        Ok(byte_count)
    }
}

/// Supports only `SeekFrom::Start`, with a position that has already been reached.
impl<R> Seek for ChecksumReader<R> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let SeekFrom::Start(position) = target else {
            return Err(io::ErrorKind::Unsupported.into());
        };
        (self.position, self.block_index) = (position, None);
        Ok(position)
    }
}
