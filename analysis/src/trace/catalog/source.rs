//! Reads the evidence of one process, once the catalog has the things that it names.

use std::cell::RefCell;

use clscope_format::{EventId, Evidence, EvidenceRecord, ReadError, Reader};

use super::{Catalog, Resolver};
use crate::base::span::Span;
use crate::base::table::{ProcessIndex, ThreadIndex};

pub(super) struct Source<'a> {
    pub catalog: &'a Catalog,
    pub process: ProcessIndex,
    /// Lenient: a record that names something which the trace does not hold is left out.
    pub ids: Resolver<'a>,
    file: &'a Reader,
    number_in_file: u32,
    /// False once a record has failed its checksum, and an error once the file cannot be read.
    is_intact: RefCell<Result<bool, ReadError>>,
}

impl<'a> Source<'a> {
    pub fn new(
        catalog: &'a Catalog,
        process: ProcessIndex,
        file: &'a Reader,
        number_in_file: u32,
    ) -> Self {
        let ids = catalog.processes[process].lenient_ids();
        Self { catalog, process, ids, file, number_in_file, is_intact: Ok(true).into() }
    }

    /// The records of one kind that can be read. [`Self::finish`] says whether any could not.
    pub fn records<E: Evidence>(&self) -> impl Iterator<Item = EvidenceRecord<E>> {
        let results = self.file.evidence(self.number_in_file, ..);
        results.take_while(|_| self.is_intact.borrow().is_ok()).filter_map(|result| {
            match result {
                Ok(record) => return Some(record),
                Err(ReadError::Damaged(_)) => *self.is_intact.borrow_mut() = Ok(false),
                Err(cause) => *self.is_intact.borrow_mut() = Err(cause),
            }
            None
        })
    }

    /// What the records of one kind say, without their threads and times.
    pub fn evidence<E: Evidence>(&self) -> impl Iterator<Item = E> {
        self.records().map(|record| record.evidence)
    }

    /// The records that were written by a thread that made a call.
    pub fn by_threads<E: Evidence>(&self) -> impl Iterator<Item = (ThreadIndex, Span, E)> {
        self.records().filter_map(|record| {
            Some((self.ids.thread(record.thread)?, self.span(&record), record.evidence))
        })
    }

    pub fn span<E>(&self, record: &EvidenceRecord<E>) -> Span {
        Span::new(self.ids.time(record.begin_ns), self.ids.time(record.end_ns))
    }

    pub fn command_id(&self, event: EventId) -> Option<u64> {
        self.catalog.id_of_command(self.ids.process, event)
    }

    /// False where a record failed its checksum.
    pub fn finish(self) -> Result<bool, ReadError> {
        self.is_intact.into_inner()
    }
}
