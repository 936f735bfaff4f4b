//! Writes a span of a trace as a small trace of its own, to go with a bug report.
//!
//! It keeps each call that touches the span, each command that was pending at its start, and the
//! objects that those name. Ids stay as they are, since evidence of any kind may name them.

mod privacy;

use std::collections::BTreeSet;
use std::io::Write;

use clscope_format::privacy::Key;
use clscope_format::{
    Annotation, Argument, Call, ChunkHeader, ChunkKind, Detail, EncodedEvidence, EventId, Evidence,
    Exported, Fact, Fingerprint, FoldedCalls, HostRows, HostSample, KeptRange, ObjectId, OwnWork,
    Polls, ReadError, RecordedPart, SampledFingerprint, Slept, ThreadId, Writer, codec,
};
use rustc_hash::FxHashSet;

use super::blocks::Block;
use super::load::Stages;
use super::{DAMAGED, File, OpenError, Trace};
use crate::base::span::Span;
use crate::base::table::ProcessIndex;

/// Evidence of these kinds is only about the time of its record. Earlier evidence of another kind may still hold.
const MOMENTARY: [u16; 9] = [
    Annotation::TAG,
    Fingerprint::TAG,
    FoldedCalls::TAG,
    HostRows::TAG,
    HostSample::TAG,
    OwnWork::TAG,
    Polls::TAG,
    SampledFingerprint::TAG,
    Slept::TAG,
];

#[derive(Debug, thiserror::Error)]
pub enum CutError {
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Write(#[from] std::io::Error),
    #[error("the program made no OpenCL call in that range; choose a wider one")]
    Empty,
}

/// The part of one process that is kept.
struct Cut<'a, W: Write> {
    writer: &'a mut Writer<W>,
    file: &'a File,
    /// The process's number in the new file.
    number: u32,
    /// On the process's clock.
    span: Span,
    /// `span`, widened to the calls that were copied. `None` until there is one.
    kept: Option<Span>,
    /// The objects that those calls name.
    named: FxHashSet<ObjectId>,
    /// Hides its arguments. `None` where the user asked to keep them.
    key: Option<Key>,
    /// A chunk failed its checksum, and was left out.
    is_damaged: bool,
}

impl Trace {
    /// The part that is whole: all of it, unless it was cut out of a longer trace.
    pub fn kept_span(&self) -> Span {
        self.catalog.kept_span().map_or(self.span(), |kept| kept.clip(self.span()))
    }

    pub fn write_span(&self, span: Span, out: impl Write) -> Result<(), CutError> {
        let start = self.load_run(Span::new(span.start_ns, span.start_ns + 1), Stages::Without)?;
        let pending: BTreeSet<_> =
            start.commands.indexes().map(|command| start.id(command)).collect();
        let reaches_end = span.end_ns >= self.duration_ns;
        let mut writer = Writer::new(out)?;
        let key = Key::random();
        let mut written = 0;
        let mut losses = self.losses.clone();
        for blocks in self.blocks.chunk_by(|a, b| a.process == b.process) {
            let process = &self.catalog.processes[blocks[0].process];
            let mut cut = Cut {
                writer: &mut writer,
                file: &self.files[blocks[0].file],
                number: written,
                span: Span::new(span.start_ns - process.shift_ns, span.end_ns - process.shift_ns),
                kept: None,
                named: FxHashSet::default(),
                key: if process.keeps_arguments { None } else { Some(key) },
                is_damaged: false,
            };
            for block in blocks {
                let first_id =
                    self.catalog.threads[process.threads[&block.thread]].first_command_id;
                cut.copy_calls(block, |ordinal| pending.contains(&(first_id + ordinal)))?;
            }
            if cut.kept.is_some() {
                cut.copy_facts_and_evidence(blocks[0].calls[0].process, reaches_end)?;
                self.mark_as_part(&mut cut, blocks[0].process, span)?;
                written += 1;
            }
            if cut.is_damaged {
                losses.insert(DAMAGED.into());
            }
        }
        if written == 0 {
            return Err(CutError::Empty);
        }
        writer.evidence(0, ThreadId::default(), 0, 0, &Exported)?;
        for loss in losses {
            writer.fact(0, &Fact::Loss(loss))?;
        }
        if reaches_end {
            for &exit in &self.catalog.exits {
                writer.fact(0, &Fact::Exit(exit))?;
            }
        }
        writer.finish()?;
        Ok(())
    }

    fn mark_as_part(
        &self,
        cut: &mut Cut<impl Write>,
        process: ProcessIndex,
        span: Span,
    ) -> std::io::Result<()> {
        if span == self.span() {
            return Ok(());
        }
        let earlier_ns =
            self.catalog.processes[process].pacing.part.map_or(0, |part| part.delay_ns);
        let delay_ns = earlier_ns.saturating_add(span.start_ns as u64);
        let part = RecordedPart { delay_ns, duration_ns: Some(span.duration_ns() as u64) };
        let [from_ns, until_ns] = [cut.span.start_ns, cut.span.end_ns].map(|ns| ns.max(0) as u64);
        cut.writer.evidence(cut.number, ThreadId::default(), from_ns, until_ns, &part)?;
        cut.writer.evidence(cut.number, ThreadId::default(), from_ns, until_ns, &KeptRange)
    }
}

fn on_host(begin_ns: u64, end_ns: u64) -> Span {
    Span::new(begin_ns as i64, end_ns as i64)
}

impl<W: Write> Cut<'_, W> {
    fn copy_calls(
        &mut self,
        block: &Block,
        is_pending: impl Fn(u64) -> bool,
    ) -> Result<(), CutError> {
        let chunks = block.calls.iter().filter(|chunk| {
            let ordinals = chunk.first_command..chunk.first_command + u64::from(chunk.commands);
            on_host(chunk.first_ns, chunk.last_ns).touches(self.span)
                || ((chunk.last_ns as i64) < self.span.start_ns
                    && ordinals.into_iter().any(&is_pending))
        });
        let chunks: Vec<&ChunkHeader> = chunks.collect();
        if chunks.is_empty() {
            return Ok(());
        }
        let completions = block.read_completions(self.file)?;
        self.is_damaged |= completions.damaged;
        let mut next_written = None;
        for chunk in chunks {
            let Some(mut table) = self.file.salvage(self.file.reader.calls(chunk))? else {
                self.is_damaged = true;
                continue;
            };
            if let Some(key) = self.key {
                for arguments in &mut table.arguments {
                    privacy::conceal_arguments(key, arguments);
                }
            }
            let mut next_ordinal = chunk.first_command;
            for row in &table.rows {
                let site = &table.sites[row.site as usize];
                let span = on_host(row.begin_ns, row.end_ns);
                let enqueues = matches!(site.detail, Detail::Enqueue(_));
                let ordinal = next_ordinal;
                next_ordinal += u64::from(enqueues);
                if !(span.touches(self.span) || (enqueues && is_pending(ordinal))) {
                    continue;
                }
                if next_written != Some(ordinal) {
                    self.writer.skip_to(self.number, block.thread, ordinal)?;
                }
                let arguments = &table.arguments[row.arguments as usize];
                let encoded =
                    if arguments.is_empty() { Vec::new() } else { codec::encode(arguments) };
                let call = Call {
                    function: site.function,
                    result: site.result,
                    stack: site.stack,
                    begin_ns: row.begin_ns,
                    end_ns: row.end_ns,
                    detail: &codec::encode(&site.detail),
                    arguments: &encoded,
                    events: table.events_of(row),
                };
                self.writer.call(self.number, block.thread, &call)?;
                if enqueues && let Some(completion) = completions.of(ordinal) {
                    self.writer.completion(self.number, completion)?;
                }
                self.note_objects(&site.detail, arguments, call.events);
                self.kept = Some(self.kept.unwrap_or(self.span).hull(span));
                next_written = Some(next_ordinal);
            }
        }
        Ok(())
    }

    fn note_objects(&mut self, detail: &Detail, arguments: &[Argument], events: &[EventId]) {
        match detail {
            Detail::Enqueue(command) => {
                self.named.extend(command.accesses.iter().map(|access| access.memory));
                self.named.extend(command.launch.map(|launch| launch.kernel));
            }
            Detail::Create(object) => _ = self.named.insert(*object),
            _ => {}
        }
        self.named.extend(events.iter().filter_map(|event| event.as_user()));
        self.named.extend(arguments.iter().filter_map(|argument| match argument {
            Argument::Memory(memory) | Argument::Pointer { memory, .. } => Some(*memory),
            _ => None,
        }));
    }

    /// Copies the facts and the evidence of the process with this number in its file.
    fn copy_facts_and_evidence(
        &mut self,
        old_number: u32,
        reaches_end: bool,
    ) -> Result<(), CutError> {
        let reader = &self.file.reader;
        let kept = self.kept.unwrap_or(self.span);
        let chunks = reader.chunks().iter().filter(|chunk| chunk.process == old_number);
        let mut facts = Vec::new();
        for chunk in chunks.clone().filter(|chunk| chunk.kind == ChunkKind::FACTS) {
            facts.extend(self.file.salvage(reader.facts(chunk))?.into_iter().flatten());
        }
        for mut fact in self.facts_to_keep(facts, reaches_end) {
            if let Some(key) = self.key {
                privacy::conceal_fact(key, &mut fact);
            }
            self.writer.fact(self.number, &fact)?;
        }
        for chunk in chunks {
            let Some(tag) = chunk.kind.evidence_tag() else { continue };
            let during = match tag {
                KeptRange::TAG | Exported::TAG => continue,
                _ if MOMENTARY.contains(&tag) => kept,
                _ => Span::new(0, if reaches_end { i64::MAX } else { kept.end_ns }),
            };
            if !on_host(chunk.first_ns, chunk.last_ns).touches(during) {
                continue;
            }
            if self.file.salvage(reader.verified_bytes(chunk))?.is_none() {
                self.is_damaged = true;
            } else {
                reader.each_encoded_evidence(chunk, |record| -> Result<(), CutError> {
                    if on_host(record.begin_ns, record.end_ns).touches(during) {
                        let concealed =
                            self.key.and_then(|key| privacy::concealed_evidence(key, record));
                        let bytes = concealed.as_deref().unwrap_or(record.bytes);
                        let record = EncodedEvidence { bytes, ..*record };
                        self.writer.encoded_evidence(self.number, chunk.thread, &record)?;
                    }
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// Loops make memory, kernels and user events in any number, so only those that are named stay.
    fn facts_to_keep(&mut self, mut facts: Vec<Fact>, reaches_end: bool) -> Vec<Fact> {
        for fact in facts.iter().rev() {
            match fact {
                Fact::Memory(memory) if self.named.contains(&memory.id) => {
                    self.named.extend(memory.parent.map(|(parent, _)| parent))
                }
                Fact::CommandBuffer(buffer) => {
                    for command in &buffer.commands {
                        self.note_objects(&Detail::Enqueue(command.clone()), &[], &[]);
                    }
                }
                Fact::Queue(queue) => _ = self.named.insert(queue.id),
                _ => {}
            }
        }
        let has_happened = |at_ns: u64| reaches_end || at_ns as i64 <= self.span.end_ns;
        facts.retain(|fact| match fact {
            Fact::Memory(memory) => self.named.contains(&memory.id),
            Fact::Kernel(kernel) => self.named.contains(&kernel.id),
            Fact::UserEvent { id, .. } => self.named.contains(id),
            Fact::Released { id, at_ns } => self.named.contains(id) && has_happened(*at_ns),
            Fact::Build(build) => has_happened(build.begin_ns),
            Fact::StuckCall { .. } => reaches_end,
            Fact::Loss(_) | Fact::Exit(_) => false,
            _ => true,
        });
        facts
    }
}
