//! Turns a thread's calls into the tokens in which loops are sought.
//!
//! A token is a command or a wait. Its *kind* leaves out all that changes from step to step in a
//! real loop: the queue, the buffers, the sizes and the arguments. Those go into its *variant*.

use std::hash::BuildHasher;
use std::ops::Range;

use clscope_format::CommandKind;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::base::table::*;
use crate::trace::catalog::Catalog;
use crate::trace::run::{Class, Operation, Outcome, Role, Run};

/// Its number depends on how the trace is cut into windows, so nothing may be ordered by it.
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Timing {
    Measured,
    /// The recorder chose not to time it.
    Skipped,
    Unknown,
    /// It occupies no device.
    NotNeeded,
}

/// When a token happened.
#[derive(Clone, Copy)]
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
}

/// The kinds that a trace has shown so far.
pub(super) struct Alphabet {
    pub traits: Vec<Traits>,
    /// Kernels of one name have one number.
    name_numbers: Table<KernelIndex, usize>,
    programs: Table<KernelIndex, u8>,
    kinds: FxHashMap<(Option<usize>, CommandKind, bool, Option<DeviceIndex>), Kind>,
}

impl Alphabet {
    pub fn new(catalog: &Catalog) -> Self {
        let mut numbers = FxHashMap::default();
        let name_numbers = catalog.kernels.iter().map(|kernel| {
            let next = numbers.len();
            *numbers.entry(&kernel.name).or_insert(next)
        });
        let programs =
            catalog.kernels.map(|kernel| kernel.program.map_or(0, |index| index.0 as u8));
        Self {
            programs,
            traits: vec![Traits { waits: true, ..Traits::default() }, Traits::default()],
            name_numbers: name_numbers.collect(),
            kinds: FxHashMap::default(),
        }
    }

    fn kind_of(&mut self, operation: &Operation) -> Kind {
        let name = operation.launch.map(|launch| self.name_numbers[launch.kernel]);
        let key = (name, operation.kind, operation.blocking, operation.device);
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

/// Reads the tokens of one window.
pub(super) struct Reader<'a> {
    run: &'a Run,
    operations: Table<OperationIndex, (Kind, u16, u8)>,
    argument_variants: Vec<u16>,
}

fn variant_of(value: impl std::hash::Hash) -> u16 {
    (FxBuildHasher.hash_one(value).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as u16
}

impl<'a> Reader<'a> {
    pub fn new(run: &'a Run, alphabet: &mut Alphabet) -> Self {
        let operations = run.operations.iter().map(|own| {
            let shape = variant_of(own.launch.map(|own| (own.offset, own.global)));
            let program = own.launch.map_or(0, |own| alphabet.programs[own.kernel]);
            (alphabet.kind_of(own), shape, program)
        });
        let argument_variants = run.argument_lists.iter().map(variant_of).collect();
        Self { run, operations: operations.collect(), argument_variants }
    }

    /// The positions of a thread's calls that returned in this window and in no other.
    pub fn new_calls(&self, thread: ThreadIndex) -> Range<usize> {
        let (run, own) = (self.run, self.run.calls_of(thread));
        let calls = &(*run.calls)[own.clone()];
        let first = calls.partition_point(|call| call.end_ns < run.span.start_ns);
        let end = first + calls[first..].partition_point(|call| run.owns(call.end_ns));
        own.start + first..own.start + end
    }

    /// Hands `take` each token of some consecutive calls.
    #[inline(always)]
    pub fn read(&self, calls: Range<usize>, mut take: impl FnMut(Kind, Moment)) {
        let run = self.run;
        let first = run.commands.partition_point(|command| command.call.position() < calls.start);
        let mut commands = (*run.commands)[first..].iter().peekable();
        for index in calls.map(CallIndex::new) {
            let call = &run.calls[index];
            let mut moment = Moment {
                begin_ns: call.begin_ns,
                end_ns: call.end_ns,
                kernel_ns: 0.0,
                variant: 0,
                program: 0,
                timing: Timing::NotNeeded,
            };
            let Some(command) = commands.next_if(|command| command.call == index) else {
                if matches!(run.sites[call.site].role, Role::Finish(_) | Role::Wait | Role::SawEnd)
                {
                    take(WAIT, moment);
                }
                continue;
            };
            let (kind, variant, program) = self.operations[command.operation];
            moment.program = program;
            moment.variant = variant ^ self.argument_variants[command.arguments as usize];
            moment.timing = match command.outcome {
                _ if command.class == Class::Ordering => Timing::NotNeeded,
                Outcome::Timed => {
                    moment.end_ns = moment.end_ns.max(command.end_ns);
                    if command.class == Class::Kernel {
                        moment.kernel_ns = (command.end_ns - command.start_ns) as f32;
                    }
                    Timing::Measured
                }
                _ if run.operations[command.operation].is_left_untimed() => Timing::Skipped,
                _ => Timing::Unknown,
            };
            take(kind, moment);
        }
    }
}
