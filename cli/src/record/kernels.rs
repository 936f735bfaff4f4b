//! Completes each new kernel with what its program's source says of it.

use std::io::{self, Write};
use std::panic::catch_unwind;

use clscope_format::journal::{Folder, SourceText, Sources};
use clscope_format::{
    DeclaredRoles, EncodedEvidence, Fact, GroupDependence, NewKernel, ParameterUses, SideEffects,
    ThreadId, Writer, codec,
};
use rustc_hash::FxHashMap;

use super::declaration::Source;

/// Any other is read from the journal again.
const MAX_CACHED_SOURCES: usize = 64;

pub struct Kernels {
    sources: Sources,
    /// `None` for one that could not be read.
    cached: FxHashMap<u64, Option<Source>>,
}

impl Kernels {
    pub fn new(folder: &Folder) -> Self {
        Self { sources: Sources::of(folder), cached: FxHashMap::default() }
    }

    /// Writes the fact and the evidence that take the place of a [`NewKernel`].
    pub fn write(
        &mut self,
        writer: &mut Writer<impl Write>,
        process: u32,
        thread: ThreadId,
        record: &EncodedEvidence,
    ) -> io::Result<()> {
        let Ok(NewKernel { mut fact, source, parameter_count, is_built_alike }) =
            codec::decode(record.bytes)
        else {
            return Ok(());
        };
        let Some(source) = source.and_then(|number| self.source(number)) else {
            return writer.fact(process, &Fact::Kernel(fact));
        };
        let (kernel, EncodedEvidence { begin_ns, end_ns, .. }) = (fact.id, *record);
        // A count other than the driver's shows that we misread the source.
        let fits = |count: usize| parameter_count == Some(count as u32);
        if let Some(declared) = source.parameters(&fact.name)
            && fits(declared.len())
            && fact.parameters.len() != declared.len()
        {
            let roles = declared.iter().map(|declared| declared.role).collect();
            writer.evidence(process, thread, begin_ns, end_ns, &DeclaredRoles { kernel, roles })?;
            fact.parameters = declared.iter().map(|declared| declared.parameter.clone()).collect();
        }
        if let Some(uses) = source.uses(&fact.name).filter(|uses| fits(uses.len())) {
            let uses = ParameterUses { kernel, uses: uses.to_vec() };
            writer.evidence(process, thread, begin_ns, end_ns, &uses)?;
        }
        if is_built_alike && let Some(depends) = source.depends_on_group(&fact.name) {
            writer.evidence(
                process,
                thread,
                begin_ns,
                end_ns,
                &GroupDependence { kernel, depends },
            )?;
        }
        if source.side_effects != SideEffects::default() {
            let side_effects = SideEffects { kernel, ..source.side_effects };
            writer.evidence(process, thread, begin_ns, end_ns, &side_effects)?;
        }
        writer.fact(process, &Fact::Kernel(fact))
    }

    /// Leaves no source in the journal. A process that still runs may yet name one of them.
    pub fn finish(&mut self) {
        for number in self.sources.unread() {
            self.read(number);
        }
        self.sources.delete_sources();
    }

    fn source(&mut self, number: u64) -> Option<&Source> {
        if !self.cached.contains_key(&number) {
            if self.cached.len() >= MAX_CACHED_SOURCES {
                self.cached.clear();
            }
            self.cached.insert(number, self.read(number));
        }
        self.cached[&number].as_ref()
    }

    fn read(&self, number: u64) -> Option<Source> {
        let Some(SourceText { options, text }) = self.sources.source(number) else {
            return codec::decode(&self.sources.learned(number)?).ok()?;
        };
        // A bug in reading one source must not cost the recording.
        let source = catch_unwind(|| Source::read(&text, &options)).ok();
        self.sources.replace(number, &codec::encode(&source));
        source
    }
}
