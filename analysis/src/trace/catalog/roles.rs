//! What kernels' sources declare of their parameters, where the driver did not tell.

use clscope_format::{
    AccessMode, CallTable, Command, CommandBuffer, Declarations, DeclaredRoles, ObjectId, Role,
};
use rustc_hash::FxHashMap;

use super::source::Source;
use super::{Catalog, Resolver};
use crate::base::folded::Interned;
use crate::base::table::KernelIndex;

pub(super) type RolesByKernel = Interned<KernelIndex, Vec<Role>>;

pub(super) fn read(source: &Source) -> RolesByKernel {
    let by_kernel =
        |DeclaredRoles { kernel, roles }| Some((source.ids.kernel(kernel).ok()??, roles));
    source.evidence().filter_map(by_kernel).collect()
}

/// The commands of those command buffers that roles may say more of.
#[derive(Debug, Default)]
pub(super) struct CommandBuffers(FxHashMap<ObjectId, Vec<Command>>);

impl CommandBuffers {
    pub fn note(&mut self, buffer: &CommandBuffer) {
        let mut accesses = buffer.commands.iter().flat_map(|command| &command.accesses);
        if accesses.any(|access| access.mode == AccessMode::Unknown) {
            self.0.insert(buffer.id, buffer.commands.clone());
        }
    }
}

impl Declarations for Resolver<'_> {
    fn roles(&self, kernel: ObjectId) -> Option<&[Role]> {
        self.process.conduct.roles.get(self.kernel(kernel).ok()??).map(Vec::as_slice)
    }

    fn commands(&self, command_buffer: ObjectId) -> Option<&[Command]> {
        self.process.command_buffers.0.get(&command_buffer).map(Vec::as_slice)
    }
}

impl Resolver<'_> {
    pub(crate) fn complete_launches(&self, table: &mut CallTable) {
        if !self.process.conduct.roles.is_empty() {
            table.apply_roles(self);
        }
    }
}

impl Catalog {
    pub(crate) fn declared_role(&self, kernel: KernelIndex, index: usize) -> Option<Role> {
        let roles = self.processes.iter().find_map(|process| process.conduct.roles.get(kernel));
        roles?.get(index).copied()
    }
}
