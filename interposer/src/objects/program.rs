//! Programs and their builds.

use std::collections::BTreeMap;
use std::hash::Hasher;
use std::sync::Arc;

use clscope_format::{KernelResources, NewKernel, ProgramOrigin, Role};
use rustc_hash::{FxHashMap, FxHasher};

use super::device::{Context, Device};
use super::headers::{Includes, includes};
use super::table::{Life, object};
use crate::base::lock::Lock;

pub struct Program {
    pub life: Life,
    pub context: Option<Arc<Context>>,
    pub content: Content,
    pub build: Lock<LastBuild>,
    /// The specialisation constants that have been set, by id.
    pub constants: Lock<BTreeMap<u32, Vec<u8>>>,
}
object!(Program);

#[derive(Default)]
pub struct LastBuild {
    pub options: Vec<u8>,
    pub devices: Vec<Arc<Device>>,
    /// Another device may still have an earlier build, with other options.
    pub is_partial: bool,
    /// Its number among the journal's sources, from when the first kernel needs it.
    pub source: Option<u64>,
    /// By name. Some programs make a kernel for each launch, and to learn this takes far longer.
    pub kernels: FxHashMap<Box<[u8]>, Arc<KernelTraits>>,
}

/// What all kernels of one name and one build have in common.
pub struct KernelTraits {
    /// It gets each new kernel's id and time.
    pub record: Lock<NewKernel>,
    /// Empty where the driver does not describe them.
    pub roles: Arc<[Role]>,
    /// For each device. Their kernel is left to fill in.
    pub resources: Vec<KernelResources>,
}

/// What a program was made from.
#[derive(Default)]
pub struct Content {
    pub origin: ProgramOrigin,
    pub hash: u64,
    pub bytes: u64,
    pub includes: Includes,
}

impl Content {
    pub fn of<'a>(origin: ProgramOrigin, parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let (mut hasher, mut bytes, mut source) = (FxHasher::default(), 0, Vec::new());
        for part in parts {
            hasher.write(part);
            bytes += part.len() as u64;
            if origin == ProgramOrigin::Source {
                source.extend_from_slice(part);
            }
        }
        let hash = if bytes == 0 { 0 } else { hasher.finish() };
        Self { origin, hash, bytes, includes: includes(&source) }
    }
}

impl Program {
    pub fn new(life: Life, context: Option<Arc<Context>>, content: Content) -> Self {
        Self { life, context, content, build: Lock::default(), constants: Lock::default() }
    }

    pub fn built_devices(&self) -> Vec<Arc<Device>> {
        self.build.lock().devices.clone()
    }

    /// Whether each device has the queries of OpenCL 1.2.
    pub fn is_at_least_1_2(&self) -> bool {
        self.context.as_ref().is_some_and(|c| c.devices.iter().all(|device| device.is_at_least_1_2))
    }

    pub fn is_forwarded(&self) -> bool {
        self.context.as_ref().is_some_and(|context| context.devices.iter().any(|d| d.forwards))
    }
}
