//! Keeps an object alive across a call, without a word to the driver.
//!
//! We learn about an unknown handle only once the driver has accepted it, since a query on a bad one
//! may crash where the program's call would merely fail. But while a call blocks, another thread or
//! a callback may release the object. So a release of a pinned handle is put off until the pin goes.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use rustc_hash::FxHashMap;

use crate::base::lock::Lock;
use crate::driver::{Function, Handle, Permit, Route};

#[derive(Default)]
struct Pinned {
    pins: u32,
    /// The program's releases, and the way that each was to go.
    owed: Vec<(&'static Route, Function)>,
}

#[derive(Default)]
pub struct Pins {
    /// Nearly always 0, which spares each release the lock.
    count: AtomicUsize,
    handles: Lock<FxHashMap<Handle, Pinned>>,
}

pub struct Pin {
    pins: &'static Pins,
    handle: Handle,
}

impl Pins {
    /// Not for use inside a callback, where the releases could not be made up for.
    #[cold]
    pub fn pin(&'static self, handle: Handle) -> Pin {
        self.count.fetch_add(1, SeqCst);
        self.handles.lock().entry(handle).or_default().pins += 1;
        Pin { pins: self, handle }
    }

    #[inline(always)]
    pub fn are_none(&self) -> bool {
        self.count.load(SeqCst) == 0
    }

    /// Takes over the program's release, if the handle is pinned.
    ///
    /// # Safety
    /// The program has called `release` on `handle` through `route`, and the caller will not
    /// forward that if this returns true.
    pub unsafe fn put_off(&self, route: &'static Route, release: Function, handle: Handle) -> bool {
        let owe = |pinned: &mut Pinned| pinned.owed.push((route, release));
        !self.are_none() && self.handles.lock().get_mut(&handle).map(owe).is_some()
    }
}

impl Pin {
    pub fn has_put_off_a_release(&self) -> bool {
        self.pins.handles.lock().get(&self.handle).is_some_and(|pinned| !pinned.owed.is_empty())
    }
}

impl Drop for Pin {
    #[cold]
    fn drop(&mut self) {
        let mut handles = self.pins.handles.lock();
        let is_last = handles.get_mut(&self.handle).is_some_and(|pinned| {
            pinned.pins -= 1;
            pinned.pins == 0
        });
        let unpinned = is_last.then(|| handles.remove(&self.handle)).flatten();
        drop(handles);
        self.pins.count.fetch_sub(1, SeqCst);
        for (route, release) in unpinned.into_iter().flat_map(|pinned| pinned.owed) {
            // SAFETY: this is the program's own release.
            Permit::take().inspect(|permit| unsafe { permit.release(route, release, self.handle) });
        }
    }
}
