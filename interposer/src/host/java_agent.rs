//! Starts a thread of the Java virtual machine's that Java code cannot list.

use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};

use crate::base::helper_thread;
use crate::stacks::jvm::{Interface, JNI_VERSION_1_6, Jvm, invoke};

// Of the virtual machine.
const DETACH_CURRENT_THREAD: usize = 6;
const ATTACH_CURRENT_THREAD_AS_DAEMON: usize = 8;
// Of JNI.
const FIND_CLASS: usize = 7;
const EXCEPTION_CLEAR: usize = 18;
const NEW_OBJECT_A: usize = 31;
const GET_METHOD_ID: usize = 34;
const NEW_STRING_UTF: usize = 168;
// Of the tool interface.
const RUN_AGENT_THREAD: usize = 12;
const GET_TOP_THREAD_GROUPS: usize = 13;
const DEALLOCATE: usize = 47;
const NORMAL_PRIORITY: i32 = 5;

pub type Agent = extern "C" fn(tools: Interface, jni: Interface, unused: *const c_void);

#[repr(C)]
struct AttachArguments {
    version: i32,
    name: *const c_char,
    group: usize,
}

/// The calling thread may be in a critical region, where it must neither make an object nor wait for
/// a thread that does. So a short-lived thread does the work, and calls `on_failure` if it cannot.
pub fn start(jvm: Jvm, agent: Agent, on_failure: fn()) {
    let start_attached = move || {
        let name = c"clscope".as_ptr();
        let arguments = AttachArguments { version: JNI_VERSION_1_6, name, group: 0 };
        let mut jni = Interface::default();
        // SAFETY: the types are those of the specification, and JNI is used only while attached.
        let has_started = unsafe {
            invoke!(
                jvm.machine, ATTACH_CURRENT_THREAD_AS_DAEMON, &mut jni => *mut Interface,
                &arguments => *const AttachArguments
            ) && {
                let has_started = run_agent_thread(jvm.tools, jni, agent).is_some();
                invoke!(jni, EXCEPTION_CLEAR; ());
                let _ = invoke!(jvm.machine, DETACH_CURRENT_THREAD);
                has_started
            }
        };
        if !has_started {
            on_failure();
        }
    };
    if !helper_thread::spawn(start_attached) {
        on_failure();
    }
}

/// The thread joins the system's group, so `Thread.activeCount` leaves it out too.
///
/// # Safety
/// `jni` is this thread's.
unsafe fn run_agent_thread(tools: Interface, jni: Interface, agent: Agent) -> Option<()> {
    type Text = *const c_char;
    let made = |reference: usize| (reference != 0).then_some(reference);
    // SAFETY: the types are those of the specification, and the list is read before it is freed.
    unsafe {
        let (mut count, mut groups) = (0, null_mut());
        if !invoke!(tools, GET_TOP_THREAD_GROUPS, &mut count => *mut i32, &mut groups => *mut *mut usize)
            || count == 0
        {
            return None;
        }
        let group = *groups;
        let _ = invoke!(tools, DEALLOCATE, groups => *mut usize);
        let class = made(invoke!(jni, FIND_CLASS, c"java/lang/Thread".as_ptr() => Text; usize))?;
        let constructor = made(invoke!(
            jni, GET_METHOD_ID, class => usize, c"<init>".as_ptr() => Text,
            c"(Ljava/lang/ThreadGroup;Ljava/lang/String;)V".as_ptr() => Text; usize
        ))?;
        let name = made(invoke!(jni, NEW_STRING_UTF, c"clscope".as_ptr() => Text; usize))?;
        let thread = made(invoke!(
            jni, NEW_OBJECT_A, class => usize, constructor => usize,
            &[group, name] => *const [usize; 2]; usize
        ))?;
        invoke!(
            tools, RUN_AGENT_THREAD, thread => usize, agent => Agent, null() => *const c_void,
            NORMAL_PRIORITY => i32
        )
        .then_some(())
    }
}
