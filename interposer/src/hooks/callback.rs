//! The program's callbacks. They are its code, on whichever thread and in whichever call.

use clscope_format::{Call, Detail, StackId, codec};
use opencl_sys::{CL_COMPLETE, CL_SUCCESS, cl_int};

use super::Opaque;
use crate::api::EVENT_CALLBACK;
use crate::driver::Handle;
use crate::entry::Scope;
use crate::objects::Event;
use crate::session::{guarded, now_ns};
use crate::thread::Thread;

type OnEvent = unsafe extern "C-unwind" fn(Handle, cl_int, Opaque);
type OnDestroy = unsafe extern "C-unwind" fn(Handle, Opaque);

/// What the driver gets in place of the program's own data. It calls each callback once.
struct Wrapped<F> {
    callback: F,
    data: Opaque,
    /// The event, where the callback waits for its end.
    ending: Option<Event>,
}

impl<F> Wrapped<F> {
    fn register(self, real: impl FnOnce(Opaque) -> cl_int) -> cl_int {
        let wrapped = Box::into_raw(Box::new(self));
        let status = real(wrapped as Opaque);
        if status != CL_SUCCESS {
            // SAFETY: the driver refused the box, so it is still ours.
            drop(unsafe { Box::from_raw(wrapped) });
        }
        status
    }
}

hook!(
    clSetEventCallback(
        event: Handle, when: cl_int, callback: Option<OnEvent>, data: Opaque
    ) -> cl_int,
    |call, real| {
        let Some(callback) = callback else { return call.plain(|| real(event, when, None, data)) };
        let ending = call.objects.events.get(event).filter(|_| when == CL_COMPLETE);
        let wrapped = Wrapped { callback, data, ending };
        wrapped.register(|data| call.plain(|| real(event, when, Some(on_event), data)))
    }
);

hook!(
    clSetMemObjectDestructorCallback(
        memory: Handle, callback: Option<OnDestroy>, data: Opaque
    ) -> cl_int,
    |call, real| {
        let Some(callback) = callback else { return call.plain(|| real(memory, None, data)) };
        let wrapped = Wrapped { callback, data, ending: None };
        wrapped.register(|data| call.plain(|| real(memory, Some(on_destroy), data)))
    }
);

unsafe extern "C-unwind" fn on_event(handle: Handle, status: cl_int, wrapped: Opaque) {
    // SAFETY: `register` made this box, and the driver passes it back once.
    let Wrapped { callback, data, ending } =
        *unsafe { Box::from_raw(wrapped as *mut Wrapped<OnEvent>) };
    let _outer = Scope::Recorder.enter();
    let (thread, begin_ns) = (Thread::current(), now_ns());
    let was_in_callback = thread.in_callback.replace(true);
    if let Some(event) = &ending {
        // The callback may tell the program to exit, so the times go to the journal first.
        guarded(|| event.collect(thread, (status == CL_COMPLETE).then_some(begin_ns)));
    }
    Scope::Program.set();
    // SAFETY: this is the call that the program asked the driver for.
    unsafe { callback(handle, status, data) };
    thread.in_callback.set(was_in_callback);
    if let Some(event) = ending {
        let (function, stack, end_ns) = (EVENT_CALLBACK, StackId::default(), now_ns());
        let (detail, events) = (&codec::encode(&Detail::Callback), &[event.id]);
        let call =
            Call { function, result: 0, stack, begin_ns, end_ns, detail, arguments: &[], events };
        guarded(|| thread.call(&call));
    }
}

unsafe extern "C-unwind" fn on_destroy(memory: Handle, wrapped: Opaque) {
    let _outer = Scope::Program.enter();
    // SAFETY: `register` made this box, and the driver passes it back once. The call is the one
    // that the program asked the driver for.
    unsafe {
        let Wrapped { callback, data, .. } = *Box::from_raw(wrapped as *mut Wrapped<OnDestroy>);
        callback(memory, data);
    }
}
