//! The names under which objects appear, the same in every output. All are printable.

use clscope_format::MemoryKind;
use itertools::Itertools;

use super::Catalog;
use crate::base::table::{DeviceIndex, KernelIndex, MemoryIndex, StackIndex, ThreadIndex};
use crate::base::units;

const MAX_NAME_CHARS: usize = 80;
const MAX_PARAMETER_CHARS: usize = 40;

impl Catalog {
    /// Numbers the devices that share a name.
    pub(super) fn label_devices(&mut self) {
        let names = self.devices.map(|device| match device.info.name.trim() {
            "" => "unnamed device".to_owned(),
            name => units::shortened(name, MAX_NAME_CHARS),
        });
        let counts = names.iter().counts();
        for (index, name) in names.entries() {
            let shared = counts[name] > 1;
            self.devices[index].label =
                if shared { format!("{name} #{}", index.0) } else { name.clone() };
        }
    }

    /// `device 1 (NVIDIA H100)`: for sentences.
    pub(crate) fn device_phrase(&self, device: DeviceIndex) -> String {
        let name = units::shortened(self.devices[device].info.name.trim(), 24);
        format!("device {} ({name})", device.0)
    }

    /// `positions (48.0 MiB, sim.py:31)`, by the kernel parameter that it was bound to and where it
    /// was made; `buffer 3` or `image 0` where neither is known.
    pub fn memory_label(&self, index: MemoryIndex) -> String {
        let memory = &self.memories[index];
        let noun = match memory.kind {
            MemoryKind::Buffer if !self.owns_storage(index) => "sub-buffer",
            MemoryKind::Buffer => "buffer",
            MemoryKind::Image { .. } => "image",
            MemoryKind::Pipe => "pipe",
            MemoryKind::Svm => "SVM block",
            MemoryKind::UsmHost | MemoryKind::UsmDevice | MemoryKind::UsmShared => "USM block",
        };
        let numbered = format!("{noun} {}", index.0);
        let size = units::bytes(memory.size_bytes);
        let line = self.memory_stack(index).and_then(|stack| self.source_line(stack));
        let name = self.memory_name(index).map(|name| units::shortened(name, MAX_PARAMETER_CHARS));
        let (name, number) = match name {
            Some(name) if self.memory_has_twin(index) => (name, Some(numbered)),
            Some(name) => (name, None),
            None if line.is_some() => (numbered, None),
            None => return numbered,
        };
        format!("{name} ({})", [number, Some(size), line].into_iter().flatten().join(", "))
    }

    /// `clFinish (solver.c:52)`: for sentences.
    pub(crate) fn call_phrase(&self, function: &str, stack: Option<StackIndex>) -> String {
        let line = stack.and_then(|stack| self.source_line(stack)).map(|line| format!(" ({line})"));
        units::shortened(function, MAX_NAME_CHARS) + &line.unwrap_or_default()
    }

    pub(crate) fn kernel_label(&self, kernel: KernelIndex) -> String {
        self.kernel_name_label(&self.kernels[kernel].name)
    }

    /// `thread 1 (worker)`, with its process where there are several: for sentences.
    pub(crate) fn thread_phrase(&self, index: ThreadIndex) -> String {
        let name = units::shortened(&self.threads[index].name, 24);
        let name = if name.is_empty() { name } else { format!(" ({name})") };
        match self.processes.len() {
            1 => format!("thread {}{name}", index.0),
            _ => format!("thread {}{name} of process {}", index.0, self.process_of(index).info.pid),
        }
    }

    /// ``argument 2 (`out`)``: for sentences.
    pub(crate) fn argument_phrase(&self, kernel: KernelIndex, index: usize) -> String {
        match self.kernels[kernel].parameters.get(index).map(|parameter| &*parameter.name) {
            None | Some("") => format!("argument {index}"),
            Some(name) => {
                format!("argument {index} (`{}`)", units::shortened(name, MAX_PARAMETER_CHARS))
            }
        }
    }
}
