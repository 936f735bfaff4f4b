//! Completes launches with what their kernels' sources declare.
//!
//! Where the driver does not describe a kernel's parameters, the source is read only after the
//! launch was recorded. Such a launch has [`crate::AccessMode::Unknown`] wherever a buffer's flags did not
//! decide, takes a null buffer for local memory, and a number that equals a handle for a buffer.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{CallSite, CallTable};
use crate::{Access, Argument, Command, Detail, ObjectId, Role};

/// What a trace says of its objects.
pub trait Declarations {
    /// From the kernel's [`crate::DeclaredRoles`].
    fn roles(&self, kernel: ObjectId) -> Option<&[Role]>;
    fn commands(&self, command_buffer: ObjectId) -> Option<&[Command]>;
}

impl CallTable {
    pub fn apply_roles(&mut self, declarations: &impl Declarations) {
        // Nearly always a site says enough, and the rows need no look.
        let mut needs_arguments = Vec::with_capacity(self.sites.len());
        for site in &mut self.sites {
            let Detail::Enqueue(command) = &mut site.detail else {
                needs_arguments.push(None);
                continue;
            };
            if let Some(commands) = command.command_buffer.and_then(|id| declarations.commands(id))
            {
                command.accesses = accesses_of_all(commands, declarations);
            }
            needs_arguments.push(apply_in_order(command, declarations));
        }
        if needs_arguments.iter().any(Option::is_some) {
            self.apply_by_arguments(&needs_arguments);
        }
    }

    /// `roles` has an entry for each site.
    fn apply_by_arguments(&mut self, roles: &[Option<&[Role]>]) {
        let (mut completed, mut new_sites) = (FxHashMap::default(), FxHashMap::default());
        for row in &mut self.rows {
            let Some(roles) = roles[row.site as usize] else { continue };
            let complete = || {
                let mut site: CallSite = self.sites[row.site as usize].clone();
                let arguments = &self.arguments[row.arguments as usize];
                if let Detail::Enqueue(command) = &mut site.detail {
                    apply_to_arguments(&mut command.accesses, arguments, roles);
                }
                let site = *new_sites.entry(site).or_insert_with_key(|site| {
                    self.sites.push(site.clone());
                    self.sites.len() as u32 - 1
                });
                let Some(arguments) = with_null_buffers(arguments, roles) else {
                    return (site, row.arguments);
                };
                self.arguments.push(arguments);
                (site, self.arguments.len() as u32 - 1)
            };
            (row.site, row.arguments) =
                *completed.entry((row.site, row.arguments)).or_insert_with(complete);
        }
    }
}

/// Gives the roles back unless the launch has one access for each parameter that may take memory.
fn apply_in_order<'a>(
    command: &mut Command,
    declarations: &'a impl Declarations,
) -> Option<&'a [Role]> {
    let roles = declarations.roles(command.launch?.kernel)?;
    let of_memory = || roles.iter().filter(|&&role| role != Role::Value);
    if of_memory().count() != command.accesses.len() {
        return Some(roles);
    }
    for (access, role) in command.accesses.iter_mut().zip(of_memory()) {
        access.mode = role.limit(access.mode);
    }
    None
}

fn apply_to_arguments(accesses: &mut Vec<Access>, arguments: &[Argument], roles: &[Role]) {
    let has_access =
        |argument: &Argument| matches!(argument, Argument::Memory(_) | Argument::Pointer { .. });
    let mut bound = arguments.iter().zip(roles).filter(|(argument, _)| has_access(argument));
    accesses.retain_mut(|access| {
        let Some((argument, &role)) = bound.next() else { return true };
        access.mode = role.limit(access.mode);
        role != Role::Value || !matches!(argument, Argument::Memory(_))
    });
}

/// `None` where it has none.
fn with_null_buffers(arguments: &[Argument], roles: &[Role]) -> Option<Vec<Argument>> {
    let mut completed = None;
    for (position, pair) in arguments.iter().zip(roles).enumerate() {
        if let (Argument::Local { .. }, Role::Memory(_)) = pair {
            completed.get_or_insert_with(|| arguments.to_vec())[position] =
                Argument::Value(vec![0; size_of::<u64>()]);
        }
    }
    completed
}

/// What the commands of a command buffer touch, each range once.
fn accesses_of_all(commands: &[Command], declarations: &impl Declarations) -> Vec<Access> {
    let mut seen = FxHashSet::default();
    let completed = commands.iter().cloned().flat_map(|mut command| {
        apply_in_order(&mut command, declarations);
        command.accesses
    });
    completed.filter(|&access| seen.insert(access)).collect()
}
