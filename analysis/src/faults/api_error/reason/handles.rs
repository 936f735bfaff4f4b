//! Reasons that lie in the handles of a call: invalid ones, mixed contexts, wait lists and programs.

use clscope_format::{Argument, Given, HandleKind, Identity, ObjectId, PassedHandle};

use super::{Check, Reason, Refused, given, matching, reason};
use crate::base::units;
use crate::findings::phrases::list;
use crate::trace::catalog::Object;

pub(super) const CHECKS: &[Check] = &[
    (&["INVALID_DEVICE"], |call| invalid(call, HandleKind::Device)),
    (&["INVALID_CONTEXT"], |call| invalid(call, HandleKind::Context)),
    (&["INVALID_COMMAND_QUEUE"], |call| invalid(call, HandleKind::Queue)),
    (&["INVALID_MEM_OBJECT"], |call| invalid(call, HandleKind::Memory)),
    (&["INVALID_PROGRAM"], |call| invalid(call, HandleKind::Program)),
    (&["INVALID_KERNEL"], |call| invalid(call, HandleKind::Kernel)),
    (&["INVALID_EVENT_WAIT_LIST"], list_disagrees),
    (&["INVALID_VALUE"], |call| if is_wait(call) { list_disagrees(call) } else { None }),
    (&["INVALID_EVENT", "INVALID_EVENT_WAIT_LIST"], |call| invalid(call, HandleKind::Event)),
    (&["INVALID_EVENT", "INVALID_OPERATION", "INVALID_VALUE"], user_event),
    (&["INVALID_CONTEXT"], mixed_contexts),
    (&["INVALID_DEVICE"], device_outside_context),
    (&["INVALID_PROGRAM_EXECUTABLE"], not_built),
    (&["INVALID_BUILD_OPTIONS", "INVALID_COMPILER_OPTIONS", "INVALID_LINKER_OPTIONS"], options),
    (&["INVALID_KERNEL_NAME"], kernel_name),
    (&["INVALID_VALUE"], null_pointer),
];

fn is_wait(call: Refused) -> bool {
    call.function().ends_with("WaitForEvents")
}

fn noun(kind: HandleKind) -> &'static str {
    match kind {
        HandleKind::Device => "device",
        HandleKind::Context => "context",
        HandleKind::Queue => "queue",
        HandleKind::Memory => "memory object",
        HandleKind::Program => "program",
        HandleKind::Kernel => "kernel",
        HandleKind::Event => "event",
    }
}

fn object_phrase(call: Refused, id: ObjectId) -> Option<(HandleKind, String)> {
    Some(match call.process().object(id)? {
        Object::Device(device) => (HandleKind::Device, call.catalog.device_phrase(device)),
        Object::Context(context) => (HandleKind::Context, format!("context {}", context.0)),
        Object::Queue(queue) => (HandleKind::Queue, format!("queue {}", queue.0)),
        Object::Memory(memory) => (HandleKind::Memory, call.catalog.memory_label(memory)),
        Object::Program(program) => (HandleKind::Program, format!("program {}", program.0)),
        Object::Kernel(kernel) => {
            (HandleKind::Kernel, format!("kernel {}", call.catalog.kernel_label(kernel)))
        }
        _ => return None,
    })
}

/// `the queue`, `event 2 of the list`.
fn place(call: Refused, handle: &PassedHandle) -> String {
    match (handle.position, call.kernel()) {
        (Some(index), Some(kernel)) if call.function() == "clSetKernelArg" => {
            format!("the value for {}", call.catalog.argument_phrase(kernel, index as usize))
        }
        (Some(position), _) => format!("{} {position} of the list", noun(handle.kind)),
        (None, _) => format!("the {}", noun(handle.kind)),
    }
}

fn invalid(call: Refused, kind: HandleKind) -> Option<Reason> {
    const RELEASED: &str =
        "Release each object once, after its last use; retain it for each further owner.";
    let mut handles = Vec::from_iter(call.handles().filter(|handle| handle.kind == kind));
    // An unknown handle may be a good one whose making the trace lacks.
    handles.sort_by_key(|handle| handle.identity == Identity::Unknown);
    handles.into_iter().find_map(|handle| {
        let place = place(call, handle);
        let noun = noun(kind);
        match handle.identity {
            Identity::Null => reason(
                format!("{place} is null"),
                "Check the result of the call that should have made it, and that it is made before this.",
            ),
            Identity::Released(id) => {
                reason(format!("{} had been released", object_phrase(call, id)?.1), RELEASED)
            }
            Identity::Held(id) => {
                let (_, phrase) = object_phrase(call, id).filter(|(actual, _)| *actual != kind)?;
                let text = format!("{phrase} was passed in place of the {noun}");
                reason(text, "Check the order of the parameters.")
            }
            Identity::Unknown if !call.process().is_partial() => {
                let text = format!(
                    "{place} is no {noun} that the program holds: it was released already, or \
                     never made"
                );
                reason(text, RELEASED)
            }
            _ => None,
        }
    })
}

fn list_disagrees(call: Refused) -> Option<Reason> {
    let text = match given!(call, &Given::EventList { count, is_null } => (count, is_null))? {
        (0, _) if is_wait(call) => "the count of events is 0".into(),
        (0, false) => "the wait list is not null, though its count is 0".into(),
        (count @ 1.., true) => format!("the list of events is null, though its count is {count}"),
        _ => return None,
    };
    reason(text, "Pass a null list with a count of 0, or that many events; skip a wait for none.")
}

fn user_event(call: Refused) -> Option<Reason> {
    let status = given!(call, &Given::EventStatus(status) => status)?;
    let Identity::Event(event) = call.handles().next()?.identity else { return None };
    match event.as_user().and_then(|id| call.process().object(id)) {
        None if call.is("INVALID_EVENT") => reason(
            "the event belongs to a command, and is no user event".into(),
            "Set only events from clCreateUserEvent.",
        ),
        Some(_) if call.is("INVALID_VALUE") && status > 0 => reason(
            format!("status {status} is neither CL_COMPLETE nor an error code"),
            "Pass CL_COMPLETE, or a negative number to cancel what waits for it.",
        ),
        Some(Object::UserEvent(event)) if call.is("INVALID_OPERATION") => reason(
            format!("user event {} had been set already", event.0),
            "A user event can be set once: make a new one for each use.",
        ),
        _ => None,
    }
}

fn mixed_contexts(call: Refused) -> Option<Reason> {
    let ids = call.process().lenient_ids();
    let named = call.handles().filter_map(|handle| {
        let phrase = match handle.identity {
            Identity::Held(id) => object_phrase(call, id)?.1,
            _ => place(call, handle),
        };
        Some((phrase, ids.context(handle.context?).ok()??))
    });
    let buffers = matching!(call.arguments().into_iter().flatten(), &Argument::Memory(id) => id);
    let bound = buffers.filter_map(|id| {
        let memory = call.memory(id)?;
        Some((call.catalog.memory_label(memory), call.catalog.memories[memory].context?))
    });
    let mut all = named.chain(bound);
    let (first, context) = all.next()?;
    let (second, other) = all.find(|(_, other)| *other != context)?;
    reason(
        format!("{first} belongs to context {}, and {second} to context {}", context.0, other.0),
        "Use queues, buffers, kernels and events of one context together; data crosses contexts only \
         through the host.",
    )
}

fn device_outside_context(call: Refused) -> Option<Reason> {
    let device = matching!(call.objects(), Object::Device(device) => device).next()?;
    let context = call.context()?;
    let members = &call.catalog.contexts[context].devices;
    if call.catalog.ancestry(device).any(|whole| members.contains(&whole)) {
        return None;
    }
    reason(
        format!("{} is not in context {}", call.catalog.device_phrase(device), context.0),
        "Make the context with every device that is to have a queue in it.",
    )
}

fn not_built(call: Refused) -> Option<Reason> {
    const FIX: &str = "Build the program for this device first, and check that result.";
    let Some(program) = matching!(call.objects(), Object::Program(program) => program).next()
    else {
        let kernel = call.catalog.kernel_label(call.kernel()?);
        let device = call.catalog.device_phrase(call.device()?);
        return reason(format!("the program of kernel {kernel} was not built for {device}"), FIX);
    };
    let mut builds = call.catalog.builds.iter().filter(|build| build.program == Some(program));
    match builds.rfind(|build| build.begin_ns <= call.failed.span.start_ns) {
        None => reason(format!("program {} had not been built", program.0), FIX),
        Some(build) if build.result != 0 => {
            reason(format!("the build of program {} had failed", program.0), FIX)
        }
        Some(_) => None,
    }
}

fn options(call: Refused) -> Option<Reason> {
    // The finding quotes the options of any build that the trace has.
    call.catalog.build_at(call.failed.process, call.failed.span.start_ns)?;
    reason(
        "the driver refused an option".to_owned(),
        "Leave out the options that belong to another vendor's driver, and avoid spaces in paths. \
         The kernel still needs every -D and -I.",
    )
}

fn kernel_name(call: Refused) -> Option<Reason> {
    let (name, offered) = given!(call, Given::KernelName { name, offered } => (name, offered))?;
    let mut offered = Vec::from_iter(offered.iter().flatten().take(1000));
    if offered.contains(&name) {
        return None;
    }
    let short = |name: &str| units::shortened(name, 80);
    offered.sort_by_cached_key(|other| {
        strsim::levenshtein(&short(other).to_lowercase(), &short(name).to_lowercase())
    });
    let offered = list(offered.into_iter().map(|other| format!("`{}`", short(other))));
    let offered = if offered.is_empty() { offered } else { format!(", only {offered}") };
    reason(
        format!("the program has no kernel `{}`{offered}", short(name)),
        "Spell the name as the source does, and check that the function is declared `kernel`.",
    )
}

fn null_pointer(call: Refused) -> Option<Reason> {
    let name = given!(call, Given::Null(name) => units::shortened(name, 40))?;
    reason(
        format!("`{name}` is null"),
        "Pass a valid pointer, and check the allocation that gave it.",
    )
}
