//! Turns the rows of one block into calls and commands on the trace's clock.

use clscope_format::{self as format, CallTable, ChunkHeader, Completion, EventId, Malformed};

use super::blocks::Completions;
use crate::base::span::Span;
use crate::base::table::*;
use crate::trace::catalog::{Catalog, Device, Resolver};
use crate::trace::clock::{NoTime, RawTimes};
use crate::trace::error_name::true_result;
use crate::trace::run::{Call, Command, Event, Operation, Outcome, Role, Run, Site, UNKNOWN_NS};

/// How far past the host's sighting of its end a command may be aligned and still be believed.
pub(super) const END_TOLERANCE_NS: i64 = 1_000_000;
/// PoCL times a command buffer as a marker after its commands, which lasts less than this.
const END_ONLY_NS: i64 = 3_000;

pub(super) struct BlockLoader<'a> {
    pub catalog: &'a Catalog,
    pub ids: Resolver<'a>,
    pub thread: ThreadIndex,
    pub completions: Completions,
    pub run: Run,
}

impl BlockLoader<'_> {
    pub fn add(
        &mut self,
        chunk: &ChunkHeader,
        first_call_id: u64,
        mut table: CallTable,
    ) -> Result<(), Malformed> {
        let first_site = self.run.sites.len() as u32;
        for site in &table.sites {
            let site = self.resolve_site(site)?;
            self.run.sites.push(site);
        }
        let first_arguments = self.run.argument_lists.len() as u32;
        self.run.argument_lists.extend(table.arguments.drain(..).map(Vec::into_boxed_slice));
        self.run.calls.items.reserve(table.rows.len());
        self.run.commands.items.reserve(chunk.commands as usize);

        let shift_ns = self.ids.process.shift_ns;
        let first_id = self.catalog.threads[self.thread].first_command_id;
        let mut next_ordinal = chunk.first_command;
        for (row, call_id) in table.rows.iter().zip(first_call_id..) {
            let call = Call {
                begin_ns: row.begin_ns as i64 + shift_ns,
                end_ns: row.end_ns as i64 + shift_ns,
                site: SiteIndex(first_site + row.site),
                first_event: self.run.events.len() as u32,
            };
            let ordinal = next_ordinal;
            let enqueues =
                matches!(table.sites[row.site as usize].detail, format::Detail::Enqueue(_));
            next_ordinal += u64::from(enqueues);
            let command = match self.run.sites[call.site].role {
                Role::Enqueue(operation) => {
                    Some(self.command(&call, operation, ordinal, first_arguments + row.arguments))
                }
                _ => None,
            };
            let last_ns = command.as_ref().map_or(call.end_ns, |(c, _)| c.end_ns.max(call.end_ns));
            if !Span::new(call.begin_ns, last_ns).touches(self.run.span) {
                continue;
            }
            for &event in table.events_of(row) {
                let event = self.resolve_event(event)?;
                self.run.events.push(event);
            }
            self.run.push_call(call_id, call);
            if let Some((command, stages_ns)) = command {
                self.run.stages_ns.push(stages_ns);
                self.run.push_command(first_id + ordinal, command);
            }
        }
        Ok(())
    }

    fn resolve_site(&mut self, site: &format::CallSite) -> Result<Site, Malformed> {
        use format::Detail;
        let ids = self.ids;
        let role = match &site.detail {
            Detail::Enqueue(command) => Operation::resolve(command, ids, self.catalog)?
                .map(|operation| Role::Enqueue(self.run.operations.push(operation))),
            Detail::Plain => None,
            Detail::Create(id) => ids.process.objects.get(id).copied().map(Role::Create),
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
        let resolved = match (event.as_command(), event.as_user()) {
            (Some((thread, ordinal)), _) => {
                let thread =
                    self.ids.process.threads.get(&thread).map(|&at| &self.catalog.threads[at]);
                match thread.filter(|thread| ordinal < thread.commands) {
                    Some(thread) => Some(Event::command(thread.first_command_id + ordinal)),
                    None => self.ids.dangling()?,
                }
            }
            (_, Some(object)) => self.ids.user_event(object)?.map(Event::user),
            _ => None,
        };
        Ok(resolved.unwrap_or(Event::UNKNOWN))
    }

    fn command(
        &self,
        call: &Call,
        operation: OperationIndex,
        ordinal: u64,
        arguments: u32,
    ) -> (Command, [i64; 2]) {
        let mut stages_ns = [UNKNOWN_NS; 2];
        let mut command = Command {
            class: self.run.operations[operation].class(None),
            start_ns: UNKNOWN_NS,
            end_ns: UNKNOWN_NS,
            call: CallIndex::new(self.run.calls.len()),
            operation,
            arguments,
            status: 0,
            outcome: Outcome::Unfinished,
        };
        let Some(completion) = self.completions.of(ordinal) else { return (command, stages_ns) };
        command.status = completion.status.clamp(i16::MIN.into(), i16::MAX.into()) as i16;
        let device = self.run.operations[operation].device.map(|at| &self.catalog.devices[at]);
        let is_batch = self.run.operations[operation].kind == format::CommandKind::CommandBuffer;
        command.outcome = match self.align(call, completion, device) {
            Ok([.., start_ns, end_ns]) if is_batch && end_ns - start_ns < END_ONLY_NS => {
                Outcome::Untimed(NoTime::EndOnly)
            }
            Ok(_) | Err(NoTime::Impossible) if self.completions.repeats_stamps(ordinal) => {
                Outcome::Untimed(NoTime::Repeated)
            }
            Ok(times) => {
                [stages_ns[0], stages_ns[1], command.start_ns, command.end_ns] = times;
                Outcome::Timed
            }
            Err(reason) => Outcome::Untimed(reason),
        };
        command.class = self.run.operations[operation].class(command.span());
        (command, stages_ns)
    }

    fn align(
        &self,
        call: &Call,
        completion: &Completion,
        device: Option<&Device>,
    ) -> Result<[i64; 4], NoTime> {
        let raw = RawTimes::of(completion)?;
        let clock = match device {
            Some(Device { clock: Some(clock), .. }) => clock,
            Some(device) if device.constant_stamps => return Err(NoTime::Constant),
            Some(_) => return Err(NoTime::Impossible),
            None => return Err(NoTime::Refused),
        };
        let shift_ns = self.ids.process.shift_ns;
        let aligned = |stamp| clock.host_ns(stamp) + shift_ns;
        let (start_ns, end_ns) = (aligned(raw.start), aligned(raw.end));
        let seen_ns = completion.observed_ns as i64 + shift_ns;
        let latest_ns = (seen_ns + END_TOLERANCE_NS).saturating_add(clock.error_ns);
        if start_ns < call.begin_ns || end_ns > latest_ns.min(self.run.trace_duration_ns) {
            return Err(NoTime::Impossible);
        }
        let stage = |stamp: Option<i64>| {
            stamp.map(aligned).filter(|&ns| ns >= call.begin_ns).unwrap_or(UNKNOWN_NS)
        };
        Ok([stage(raw.queued), stage(raw.submit), start_ns, end_ns])
    }
}
