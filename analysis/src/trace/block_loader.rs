//! Turns the rows of one block into calls and commands on the trace's clock.

use clscope_format::{
    self as format, CallTable, ChunkHeader, CommandKind, Completion, Detail, EventId, Malformed,
};

use super::blocks::Completions;
use crate::base::span::Span;
use crate::base::table::{CallIndex, OperationIndex, SiteIndex, TableIndex, ThreadIndex};
use crate::trace::catalog::{Catalog, Resolver};
use crate::trace::clock::{ClockFit, NoTime, RawTimes};
use crate::trace::error_name::true_result;
use crate::trace::run::{
    Call, Command, Event, Operation, Outcome, Role, Run, Site, Stages, UNKNOWN_NS,
};

/// How far past the host's sighting of its end a command may be aligned and still be believed.
pub(super) const END_TOLERANCE_NS: i64 = 1_000_000;
/// PoCL times a command buffer as a marker after its commands, which lasts less than this.
const END_ONLY_NS: i64 = 3_000;

pub(super) struct BlockLoader<'a> {
    pub catalog: &'a Catalog,
    pub ids: Resolver<'a>,
    pub thread: ThreadIndex,
    pub completions: Completions,
    pub stages: Stages,
    pub run: Run,
}

impl BlockLoader<'_> {
    /// Adds the calls of one chunk that touch the run's span.
    pub fn add(
        &mut self,
        chunk: &ChunkHeader,
        first_call_id: u64,
        mut table: CallTable,
    ) -> Result<(), Malformed> {
        self.ids.complete_launches(&mut table);
        let first_site = self.run.sites.len() as u32;
        for site in &table.sites {
            let site = self.resolve_site(site)?;
            self.run.sites.push(site);
        }
        let first_arguments = self.run.argument_lists.len() as u32;
        self.run.argument_lists.extend(table.arguments.drain(..).map(Vec::into_boxed_slice));
        self.run.calls.items.reserve(table.rows.len());
        self.run.commands.items.reserve(chunk.commands as usize);
        self.run.events.reserve(table.events.len());

        let shift_ns = self.ids.process.shift_ns;
        let first_command_id = self.catalog.threads[self.thread].first_command_id;
        let mut next_ordinal = chunk.first_command;
        for (row, call_id) in table.rows.iter().zip(first_call_id..) {
            let call = Call {
                begin_ns: row.begin_ns as i64 + shift_ns,
                end_ns: row.end_ns as i64 + shift_ns,
                site: SiteIndex(first_site + row.site),
                first_event: self.run.events.len() as u32,
            };
            let ordinal = next_ordinal;
            // A call on a queue that was lost has no command, but takes an ordinal.
            if matches!(table.sites[row.site as usize].detail, Detail::Enqueue(_)) {
                next_ordinal += 1;
            }
            if let Role::Enqueue(operation) = self.run.sites[call.site].role {
                let arguments = first_arguments + row.arguments;
                let command = self.command(&call, operation, ordinal, arguments);
                let last_ns = self.pending_until_ns(&command, ordinal).max(call.end_ns);
                if !Span::new(call.begin_ns, last_ns).touches(self.run.span) {
                    continue;
                }
                if self.stages == Stages::With {
                    let stages_ns = self.stages_ns(&call, &command, ordinal);
                    self.run.stages_ns.push(stages_ns.unwrap_or([UNKNOWN_NS; 2]));
                }
                self.run.push_command(first_command_id + ordinal, command);
            } else if !call.span().touches(self.run.span) {
                continue;
            }
            for &event in table.events_of(row) {
                let event = self.resolve_event(event)?;
                self.run.events.push(event);
            }
            self.run.push_call(call_id, call);
        }
        Ok(())
    }

    fn resolve_site(&mut self, site: &format::CallSite) -> Result<Site, Malformed> {
        let ids = self.ids;
        let role = match &site.detail {
            Detail::Enqueue(command) => Operation::resolve(command, ids, self.catalog)?
                .map(|operation| Role::Enqueue(self.run.operations.push(operation))),
            Detail::Plain => None,
            Detail::Create(id) => ids.process.object(*id).map(Role::Create),
            Detail::Build(id) => Some(Role::Build(ids.program(*id)?)),
            Detail::Flush(id) => ids.queue(*id)?.map(Role::Flush),
            Detail::Finish(id) => ids.queue(*id)?.map(Role::Finish),
            Detail::Wait => Some(Role::Wait),
            Detail::SawEnd => Some(Role::SawEnd),
            Detail::SetUserEvent { status } => Some(Role::SetUserEvent { status: *status }),
            Detail::Callback => Some(Role::Callback),
        };
        let function = ids.function(site.function);
        Ok(Site {
            thread: self.thread,
            result: true_result(&function, site.result),
            function,
            stack: ids.process.stacks.get(&site.stack).copied(),
            role: role.unwrap_or(Role::Plain),
        })
    }

    fn resolve_event(&self, event: EventId) -> Result<Event, Malformed> {
        let resolved = if let Some(id) = self.catalog.id_of_command(self.ids.process, event) {
            Some(Event::command(id))
        } else if event.as_command().is_some() {
            self.ids.dangling()?
        } else if let Some(object) = event.as_user() {
            self.ids.user_event(object)?.map(Event::user)
        } else {
            None
        };
        Ok(resolved.unwrap_or(Event::UNKNOWN))
    }

    #[inline]
    fn command(
        &self,
        call: &Call,
        operation_index: OperationIndex,
        ordinal: u64,
        arguments: u32,
    ) -> Command {
        let operation = &self.run.operations[operation_index];
        let mut command = Command {
            class: operation.class(None),
            start_ns: UNKNOWN_NS,
            end_ns: UNKNOWN_NS,
            call: CallIndex::new(self.run.calls.len()),
            operation: operation_index,
            arguments,
            status: 0,
            outcome: Outcome::Unfinished,
        };
        let Some(completion) = self.completions.of(ordinal) else { return command };
        command.status = completion.status.clamp(i16::MIN.into(), i16::MAX.into()) as i16;
        let is_batch = operation.kind == CommandKind::CommandBuffer;
        command.outcome = match self.align(call, completion, operation) {
            Ok(ran) if is_batch && ran.duration_ns() < END_ONLY_NS => {
                Outcome::Untimed(NoTime::EndOnly)
            }
            Ok(_) | Err(NoTime::Impossible) if self.completions.repeats_stamps(ordinal) => {
                Outcome::Untimed(NoTime::Repeated)
            }
            Ok(ran) => {
                command.start_ns = ran.start_ns;
                command.end_ns = ran.end_ns;
                command.class = operation.class(Some(ran));
                Outcome::Timed
            }
            Err(reason) => Outcome::Untimed(reason),
        };
        command
    }

    /// A command without a device time may have held others back until the host saw it end.
    #[inline]
    fn pending_until_ns(&self, command: &Command, ordinal: u64) -> i64 {
        let Outcome::Untimed(_) = command.outcome else { return command.end_ns };
        let seen_ns = |seen: &Completion| seen.observed_ns as i64 + self.ids.process.shift_ns;
        self.completions.of(ordinal).map_or(UNKNOWN_NS, seen_ns)
    }

    /// When a command ran, on the trace's clock.
    #[inline]
    fn align(
        &self,
        call: &Call,
        completion: &Completion,
        operation: &Operation,
    ) -> Result<Span, NoTime> {
        let raw = RawTimes::of(completion)?;
        let clock = self.clock(operation)?;
        let shift_ns = self.ids.process.shift_ns;
        let ran = Span::new(clock.host_ns(raw.start) + shift_ns, clock.host_ns(raw.end) + shift_ns);
        let seen_ns = completion.observed_ns as i64 + shift_ns;
        let latest_ns = (seen_ns + END_TOLERANCE_NS).saturating_add(clock.error_ns);
        if ran.start_ns < call.begin_ns || ran.end_ns > latest_ns.min(self.run.trace_duration_ns) {
            return Err(NoTime::Impossible);
        }
        Ok(ran)
    }

    #[inline]
    fn clock(&self, operation: &Operation) -> Result<&ClockFit, NoTime> {
        let device = &self.catalog.devices[operation.device.ok_or(NoTime::Refused)?];
        match &device.clock {
            Some(clock) => Ok(clock),
            None if device.constant_stamps => Err(NoTime::Constant),
            None => Err(NoTime::Impossible),
        }
    }

    /// The QUEUED and SUBMIT of a measured command.
    fn stages_ns(&self, call: &Call, command: &Command, ordinal: u64) -> Option<[i64; 2]> {
        command.measured_span()?;
        let raw = RawTimes::of(self.completions.of(ordinal)?).ok()?;
        let clock = self.clock(&self.run.operations[command.operation]).ok()?;
        Some([raw.queued, raw.submit].map(|stamp| {
            let aligned_ns = stamp.map(|stamp| clock.host_ns(stamp) + self.ids.process.shift_ns);
            aligned_ns.filter(|&ns| ns >= call.begin_ns).unwrap_or(UNKNOWN_NS)
        }))
    }
}
