//! An object that a call uses, looked up before the call.
//!
//! By the time that a blocking call returns, another thread may have released the object, and the
//! driver may have given its handle to a new one.

use std::cell::OnceCell;

use crate::call::ActiveCall;
use crate::driver::scope::InCallback;
use crate::driver::{Handle, Live};
use crate::objects::{Cache, Local, Object, Pin, Queue, Table};
use crate::timing::InQueueCall;

pub trait Adoptable: Object + Sized {
    type Kind;

    fn tables(call: &ActiveCall) -> (&Table<Self>, &Cache<Self>);

    #[inline(always)]
    fn known(call: &ActiveCall, handle: Handle) -> Option<Local<Self>> {
        let (table, cache) = Self::tables(call);
        cache.get(table, handle)
    }

    /// Asks the driver about an object that is not in its table.
    fn adopt(call: &ActiveCall, object: Live<Self::Kind>) -> Local<Self>;
}

pub struct Used<T> {
    object: OnceCell<Local<T>>,
    handle: Handle,
    /// Where the object is unknown.
    pin: Option<Pin>,
}

impl ActiveCall {
    #[inline(always)]
    pub fn uses<T: Adoptable>(&self, handle: Handle) -> Used<T> {
        match T::known(self, handle) {
            Some(object) => Used { object: object.into(), handle, pin: None },
            None => Used { object: OnceCell::new(), handle, pin: self.pin(handle) },
        }
    }

    /// For an object that cannot go away meanwhile.
    #[inline(always)]
    pub fn object<T: Adoptable>(&self, object: Live<T::Kind>) -> Local<T> {
        T::known(self, object.handle()).unwrap_or_else(|| T::adopt(self, object))
    }

    /// `None` where we will ask the driver nothing anyway.
    pub fn pin(&self, handle: Handle) -> Option<Pin> {
        handle.non_null().filter(|_| !InCallback::now()).map(|handle| self.objects.pins.pin(handle))
    }
}

impl<T: Adoptable> Used<T> {
    #[inline(always)]
    pub fn known(&self) -> Option<&Local<T>> {
        self.object.get()
    }

    /// # Safety
    /// The driver has accepted the handle as a `T`, in a call that began after this was made.
    #[inline(always)]
    pub unsafe fn accepted(&self, call: &ActiveCall) -> &Local<T> {
        self.object.get_or_init(|| {
            // SAFETY: by this function's contract, and the pin.
            let object = T::adopt(call, unsafe { Live::new(self.handle) });
            if self.pin.as_ref().is_some_and(Pin::has_put_off_a_release) {
                T::tables(call).0.remove(self.handle);
            }
            object
        })
    }
}

impl Used<Queue> {
    /// See [`Queue::enter`].
    #[inline(always)]
    pub fn enter(&self, call: &ActiveCall) -> Option<InQueueCall<'_>> {
        self.known()?.enter(call.thread.journal.thread)
    }
}
