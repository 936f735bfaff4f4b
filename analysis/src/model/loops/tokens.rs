//! Turns a thread's calls into the tokens in which loops are sought.
//!
//! A token is a command or a wait. Its *kind* leaves out all that changes from step to step in a
//! real loop: the queue, the buffers, the sizes and the arguments. Those go into its *variant*.

use std::hash::BuildHasher;
use std::ops::Range;

use clscope_format::CommandKind;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::base::folded::Folded;
use crate::base::span::Span;
use crate::base::table::{
    CallIndex, CommandIndex, DeviceIndex, KernelIndex, OperationIndex, Table, TableIndex,
    ThreadIndex,
};
use crate::trace::catalog::Catalog;
use crate::trace::run::{Class, Operation, Outcome, Role, Run};

/// A kind's number depends on how the trace is cut into windows, so nothing may be ordered by it.
pub(super) type Kind = u32;

/// `clFinish`, `clWaitForEvents`, or a query that saw a command's end.
pub(super) const WAIT: Kind = 0;
/// Where the program says that a step begins.
pub(super) const CUT: Kind = 1;

#[derive(Clone, Copy, Default)]
pub(super) struct Traits {
    pub is_command: bool,
    pub is_kernel: bool,
    pub uploads: bool,
    pub reads_back: bool,
    pub waits: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Timing {
    /// It was measured, or occupies no device.
    #[default]
    Known,
    /// The recorder chose not to time it.
    Skipped,
    Unknown,
}

/// When a token happened.
#[derive(Clone, Copy, Default)]
pub(super) struct Moment {
    pub begin_ns: i64,
    /// Of the call, or of the command where that is measured and later.
    pub end_ns: i64,
    /// A kernel's measured time.
    pub kernel_ns: f32,
    pub variant: u16,
    /// A hash of the program that a kernel was made from.
    pub program: u8,
    pub timing: Timing,
    /// The low bits of a command's queue, or of the one that `clFinish` waits for.
    pub queue: Option<u8>,
    /// The low bits of a command's id, or of the last of those whose events are waited for.
    pub command: u32,
    /// It waits for the thread's latest command. A wait for older work keeps a pipeline full.
    pub drains: bool,
}

impl Moment {
    /// For a token that is no command.
    pub fn on_host(span: Span) -> Self {
        Self { begin_ns: span.start_ns, end_ns: span.end_ns, ..Self::default() }
    }

    /// Whether this wait is for that command.
    pub fn awaits(&self, command: &Self) -> bool {
        if self.queue.is_some() {
            self.queue == command.queue
        } else {
            self.command == command.command
        }
    }
}

/// The kinds that a trace has shown so far.
pub(super) struct Alphabet {
    pub traits: Vec<Traits>,
    /// Kernels of one name have one number.
    name_numbers: Folded<KernelIndex, usize>,
    programs: Folded<KernelIndex, u8>,
    kinds: FxHashMap<KindKey, Kind>,
}

#[derive(PartialEq, Eq, Hash)]
struct KindKey {
    name_number: Option<usize>,
    kind: CommandKind,
    blocking: bool,
    device: Option<DeviceIndex>,
}

impl Alphabet {
    pub fn new(catalog: &Catalog) -> Self {
        let mut numbers = FxHashMap::default();
        let name_numbers = catalog.kernels.map_distinct(|_, kernel| {
            let next = numbers.len();
            *numbers.entry(&kernel.name).or_insert(next)
        });
        let programs = catalog
            .kernels
            .map_distinct(|_, kernel| kernel.program.map_or(0, |index| index.0 as u8));
        Self {
            programs,
            traits: vec![Traits { waits: true, ..Traits::default() }, Traits::default()],
            name_numbers,
            kinds: FxHashMap::default(),
        }
    }

    fn kind_of(&mut self, operation: &Operation) -> Kind {
        let key = KindKey {
            name_number: operation.launch.map(|launch| self.name_numbers[launch.kernel]),
            kind: operation.kind,
            blocking: operation.blocking,
            device: operation.device,
        };
        *self.kinds.entry(key).or_insert_with(|| {
            self.traits.push(Traits {
                is_command: true,
                is_kernel: operation.class(None) == Class::Kernel,
                uploads: operation.kind == CommandKind::Write,
                reads_back: matches!(operation.kind, CommandKind::Read | CommandKind::Map),
                waits: operation.blocking,
            });
            self.traits.len() as Kind - 1
        })
    }
}

/// What the tokens of one operation have in common.
#[derive(Clone, Copy)]
struct Template {
    kind: Kind,
    /// Of its sizes, without its arguments.
    variant: u16,
    program: u8,
    queue: u8,
    blocking: bool,
}

/// Reads the tokens of one window.
pub(super) struct Reader<'a> {
    run: &'a Run,
    operations: Table<OperationIndex, Template>,
    argument_variants: Vec<u16>,
}

fn variant_of(value: impl std::hash::Hash) -> u16 {
    (FxBuildHasher.hash_one(value).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as u16
}

impl<'a> Reader<'a> {
    pub fn new(run: &'a Run, alphabet: &mut Alphabet) -> Self {
        let operations = run.operations.map(|operation| Template {
            kind: alphabet.kind_of(operation),
            variant: variant_of(operation.launch.map(|launch| (launch.offset, launch.global))),
            program: operation.launch.map_or(0, |launch| alphabet.programs[launch.kernel]),
            queue: operation.queue.0 as u8,
            blocking: operation.blocking,
        });
        let argument_variants = run.argument_lists.iter().map(variant_of).collect();
        Self { run, operations, argument_variants }
    }

    /// The positions of a thread's calls that returned in this window and in no other.
    pub fn new_calls(&self, thread: ThreadIndex) -> Range<usize> {
        let run = self.run;
        let all = run.calls_of(thread);
        let calls = &(*run.calls)[all.clone()];
        let first = calls.partition_point(|call| call.end_ns < run.span.start_ns);
        let end = first + calls[first..].partition_point(|call| run.owns(call.end_ns));
        all.start + first..all.start + end
    }

    /// Hands `take` each token of some consecutive calls.
    #[inline(always)]
    pub fn read(&self, calls: Range<usize>, mut take: impl FnMut(Kind, Moment)) {
        let run = self.run;
        let first = run.commands.partition_point(|command| command.call.position() < calls.start);
        let mut commands = (first..).zip(&(*run.commands)[first..]).peekable();
        for index in calls.map(CallIndex::new) {
            let call = &run.calls[index];
            let mut moment = Moment::on_host(call.span());
            let Some((position, command)) = commands.next_if(|(_, next)| next.call == index) else {
                match run.sites[call.site].role {
                    Role::Finish(queue) => moment.queue = Some(queue.0 as u8),
                    Role::Wait | Role::SawEnd => {
                        let ids = run.events(index).iter().filter_map(|event| event.command_id());
                        moment.command = ids.max().unwrap_or(u64::MAX) as u32;
                    }
                    _ => continue,
                }
                take(WAIT, moment);
                continue;
            };
            let Template { kind, variant, program, queue, blocking } =
                self.operations[command.operation];
            moment.program = program;
            moment.queue = Some(queue);
            moment.command = run.id(CommandIndex::new(position)) as u32;
            moment.drains = blocking;
            moment.variant = variant ^ self.argument_variants[command.arguments as usize];
            if command.class == Class::Ordering {
                moment.timing = Timing::Known;
            } else if command.outcome == Outcome::Timed {
                moment.end_ns = moment.end_ns.max(command.end_ns);
                if command.class == Class::Kernel {
                    moment.kernel_ns = (command.end_ns - command.start_ns) as f32;
                }
            } else if run.operations[command.operation].is_left_untimed() {
                moment.timing = Timing::Skipped;
            } else {
                moment.timing = Timing::Unknown;
            }
            take(kind, moment);
        }
    }
}
