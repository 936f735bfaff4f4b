//! Evidence that lets a report speak in the program's own terms.

use serde::{Deserialize, Serialize};

use crate::{ObjectId, StackId};

/// A range or a mark that the program made through NVTX. The thread that ended it wrote the record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Annotation {
    pub name: String,
    /// Empty for the default domain.
    pub domain: String,
    pub kind: AnnotationKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AnnotationKind {
    Mark,
    /// A range that began and ended on one thread.
    ThreadRange,
    /// A range that one thread began and another ended.
    ProcessRange,
}

/// The first kernel parameter that a memory object was bound to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FirstBinding {
    pub memory: ObjectId,
    pub kernel: ObjectId,
    pub parameter: u32,
}

/// Where the program made an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CreatedAt {
    pub object: ObjectId,
    pub stack: StackId,
}

/// What a kernel needs of one device, as the driver told when the kernel was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelResources {
    pub kernel: ObjectId,
    pub device: ObjectId,
    pub max_group_size: Option<u64>,
    /// What the kernel declares; `local` arguments come on top.
    pub local_bytes: Option<u64>,
    /// Of each work item.
    pub private_bytes: Option<u64>,
}
