//! The way into a Java virtual machine: its tables of functions.

use std::sync::OnceLock;

use super::exported;
use crate::journal::Journal;

pub const JNI_VERSION_1_6: i32 = 0x0001_0006;
const JVMTI_VERSION_1_0: i32 = 0x3001_0000;
/// `can_get_source_file_name` and `can_get_line_numbers`.
const CAPABILITIES: [u32; 4] = [1 << 11 | 1 << 12, 0, 0, 0];
const NO_TOOL_INTERFACE: &str =
    "Stacks have no Java frames, since this virtual machine does not offer its tool interface.";

// Functions go by their positions in their tables, from 1 as in the tool interface's specification.
const GET_ENV: usize = 7;
const ADD_CAPABILITIES: usize = 142;

/// The address of a pointer to a table of functions: a `JavaVM*`, a `JNIEnv*` or a `jvmtiEnv*`.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Interface(pub usize);

/// Calls a function of an [`Interface`]. Without a type for its result, it says whether it succeeded.
macro_rules! invoke {
    ($interface:expr, $position:expr $(, $argument:expr => $type:ty)*; $result:ty) => {{
        let table = *($interface.0 as *const *const *const std::ffi::c_void);
        let function: unsafe extern "C" fn($crate::stacks::jvm::Interface $(, $type)*) -> $result =
            std::mem::transmute(*table.add($position - 1));
        function($interface $(, $argument)*)
    }};
    ($interface:expr, $position:expr $(, $argument:expr => $type:ty)*) => {
        $crate::stacks::jvm::invoke!($interface, $position $(, $argument => $type)*; i32) == 0
    };
}
pub(crate) use invoke;

#[derive(Clone, Copy)]
pub struct Jvm {
    pub machine: Interface,
    /// The JVM Tool Interface.
    pub tools: Interface,
}

impl Jvm {
    /// `None` unless this is one of a virtual machine's threads.
    pub fn of_this_thread(journal: &Journal) -> Option<Self> {
        static TOOLS: OnceLock<Option<Interface>> = OnceLock::new();
        let machine = machine_of_this_thread()?;
        // SAFETY: the types are those of the specification, and this thread is attached.
        let open = || unsafe {
            let mut tools = Interface::default();
            if !invoke!(machine, GET_ENV, &mut tools => *mut Interface, JVMTI_VERSION_1_0 => i32) {
                journal.limitation(NO_TOOL_INTERFACE);
                return None;
            }
            // Without these, frames still have their methods.
            let _ = invoke!(tools, ADD_CAPABILITIES, &CAPABILITIES => *const [u32; 4]);
            Some(tools)
        };
        Some(Self { machine, tools: (*TOOLS.get_or_init(open))? })
    }
}

fn machine_of_this_thread() -> Option<Interface> {
    type ListMachines = unsafe extern "C" fn(*mut Interface, i32, *mut i32) -> i32;
    static LIST: OnceLock<Option<ListMachines>> = OnceLock::new();
    let (mut machine, mut count, mut unused) = (Interface::default(), 0, Interface::default());
    // SAFETY: the types are those of the JNI specification, and the pointers are to locals.
    unsafe {
        let list = (*LIST.get_or_init(|| exported(c"JNI_GetCreatedJavaVMs")))?;
        let is_attached = list(&mut machine, 1, &mut count) == 0
            && count > 0
            && invoke!(machine, GET_ENV, &mut unused => *mut Interface, JNI_VERSION_1_6 => i32);
        is_attached.then_some(machine)
    }
}
