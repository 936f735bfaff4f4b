//! Recognises a process that an earlier file holds too, as a copy of a trace does.

use std::collections::BTreeMap;

use clscope_format::{Process, ReadError};

use super::blocks::Block;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Identity {
    host: String,
    boot_id: String,
    pid: u32,
    wall_ns: u64,
}

/// How much of a process a file holds.
#[derive(PartialEq)]
struct Extent {
    calls: u64,
    first_ns: Option<u64>,
    last_ns: Option<u64>,
}

struct Holder {
    file: usize,
    extent: Extent,
}

#[derive(Default)]
pub(super) struct SeenProcesses(BTreeMap<Identity, Holder>);

impl SeenProcesses {
    /// Whether an earlier file holds the same calls. It is an error if one holds others of the process.
    pub fn is_copy(&mut self, info: &Process, blocks: &[Block]) -> Result<bool, ReadError> {
        let chunks = blocks.iter().flat_map(|block| &block.calls);
        let extent = Extent {
            calls: chunks.clone().map(|chunk| u64::from(chunk.rows)).sum(),
            first_ns: chunks.clone().map(|chunk| chunk.first_ns).min(),
            last_ns: chunks.map(|chunk| chunk.last_ns).max(),
        };
        let identity = Identity {
            host: info.host.clone(),
            boot_id: info.boot_id.clone(),
            pid: info.pid,
            wall_ns: info.wall_ns,
        };
        let file = blocks[0].file;
        match self.0.get(&identity).filter(|holder| holder.file != file) {
            Some(holder) if holder.extent == extent => Ok(true),
            // Without a boot id, as where the process's facts are lost, the identity proves nothing.
            Some(_) if !info.boot_id.is_empty() => Err(ReadError::SameProcess),
            _ => {
                self.0.insert(identity, Holder { file, extent });
                Ok(false)
            }
        }
    }
}
