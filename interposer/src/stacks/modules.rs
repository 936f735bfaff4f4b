//! Turns addresses in the process into addresses within named files.

use std::ffi::OsStr;
use std::fs;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;

use clscope_format::{Frame, text_from_bytes};

use crate::base::module::{self, Module};

struct Named {
    addresses: Range<usize>,
    bias: usize,
    path: Rc<str>,
    is_own: bool,
}

impl Named {
    fn containing(address: usize) -> Option<Self> {
        let Module { path, bias, addresses } = Module::containing(address)?;
        let path = if path.is_empty() { c"/proc/self/exe" } else { &path };
        let path = fs::canonicalize(OsStr::from_bytes(path.to_bytes())).ok()?;
        let path = text_from_bytes(path.as_os_str().as_bytes()).into();
        Some(Self { is_own: addresses == Module::own_addresses(), addresses, bias, path })
    }

    /// A call that arrives through the layer has the loader's frames on top.
    fn is_on_the_way_in(&self) -> bool {
        self.is_own || file_name(&self.path).starts_with("libOpenCL")
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The modules that one thread's stacks have named so far.
#[derive(Default)]
pub struct ModuleNames {
    known: Vec<Named>,
    generation: u64,
}

impl ModuleNames {
    /// Leaves out our own frames, the loader's, and those of code that is in no file.
    pub fn frames(&mut self, addresses: impl Iterator<Item = usize>) -> Vec<Frame> {
        self.forget_if_changed();
        let mut frames = Vec::new();
        for address in addresses {
            let is_wanted =
                |own: &&Named| !(own.is_own || frames.is_empty() && own.is_on_the_way_in());
            if let Some(module) = self.find(address).filter(is_wanted) {
                let address = address.wrapping_sub(module.bias) as u64;
                frames.push(Frame { module: module.path.to_string(), address, ..Frame::default() });
            }
        }
        frames
    }

    fn forget_if_changed(&mut self) {
        let generation = module::while_none_is_unloaded(|generation| generation).unwrap_or(0);
        if std::mem::replace(&mut self.generation, generation) != generation {
            self.known.clear();
        }
    }

    fn find(&mut self, address: usize) -> Option<&Named> {
        let position = self.known.iter().position(|own| own.addresses.contains(&address));
        if position.is_none() {
            self.known.push(Named::containing(address)?);
        }
        self.known.get(position.unwrap_or(self.known.len() - 1))
    }
}
