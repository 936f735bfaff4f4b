//! The command buffers of `cl_khr_command_buffer`.

use clscope_format::{self as format, Access, Command, Fact, ObjectId};
use rustc_hash::FxHashSet;

use super::Life;
use super::table::object;
use crate::call::ActiveCall;
use crate::driver::Handle;
use crate::lock::Lock;

pub struct CommandBuffer {
    pub life: Life,
    /// Where it runs unless the program names another.
    pub queue: Handle,
    fact: Lock<format::CommandBuffer>,
    /// What its commands touch, each range once. Filled when it is finalised.
    accesses: Lock<Vec<Access>>,
}
object!(CommandBuffer);

impl CommandBuffer {
    pub fn push(&self, command: Command) {
        self.fact.lock().commands.push(command);
    }

    pub fn finalize(&self) -> Fact {
        let fact = self.fact.lock().clone();
        let mut seen = FxHashSet::default();
        let all = fact.commands.iter().flat_map(|command| command.accesses.iter().copied());
        *self.accesses.lock() = all.filter(|&access| seen.insert(access)).collect();
        Fact::CommandBuffer(fact)
    }

    pub fn accesses(&self) -> Vec<Access> {
        self.accesses.lock().clone()
    }
}

impl ActiveCall {
    pub fn add_command_buffer(&self, handle: Handle, queue: Handle) -> ObjectId {
        let id = self.objects.next_id();
        let fact = format::CommandBuffer { id, commands: Vec::new(), created_ns: self.end_ns() };
        self.thread.fact(Fact::CommandBuffer(fact.clone()));
        let (life, fact, accesses) = (Life::created(id), Lock::new(fact), Lock::default());
        self.objects.command_buffers.insert(handle, CommandBuffer { life, queue, fact, accesses });
        id
    }
}
