//! The headers of all chunks so far, which go at the end of the file.
//!
//! A day's recording has a million chunks, so the older headers can be set aside in a file.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, Write};

use super::ChunkHeader;

const MAX_HELD_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Directory {
    pub older: Option<File>,
    newest: Vec<u8>,
}

impl Directory {
    /// Returns the header as the file has it.
    pub fn add(&mut self, header: &ChunkHeader) -> io::Result<&[u8]> {
        if let Some(older) = &mut self.older
            && self.newest.len() > MAX_HELD_BYTES
        {
            older.write_all(&self.newest)?;
            self.newest.clear();
        }
        let start = self.newest.len();
        header.write(&mut self.newest);
        Ok(&self.newest[start..])
    }

    pub fn into_reader(self) -> io::Result<Box<dyn Read>> {
        let newest = Cursor::new(self.newest);
        let Some(mut older) = self.older else { return Ok(Box::new(newest)) };
        older.rewind()?;
        Ok(Box::new(older.chain(newest)))
    }
}
