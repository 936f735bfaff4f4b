//! Where calls go on to. A process may hold several loaders, and each gets a route.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::stubs::{self, STUBS_PER_ROUTE};
use crate::api::{CommandBufferAbi, Function};
use crate::session::Session;

/// Number 0 stands for the exported symbols, whose route depends on the caller.
pub const MAX_ROUTES: usize = 32;

static ROUTES: [OnceLock<Route>; MAX_ROUTES] = [const { OnceLock::new() }; MAX_ROUTES];

/// What tells routes apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// A library, known by the address of its `clGetPlatformIDs`.
    Library(usize),
    /// The dispatch table below our layer, by address.
    Layer(usize),
    /// The extension functions of one platform, found through another route.
    Extensions { route: usize, platform: usize },
}

pub struct Route {
    pub number: usize,
    source: Source,
    pub command_buffer_abi: CommandBufferAbi,
    targets: [AtomicPtr<c_void>; Function::COUNT],
    /// The number of the route of our layer in this loader, once a call has come down to it.
    layer: AtomicUsize,
}

impl Route {
    pub fn numbered(number: usize) -> Option<&'static Self> {
        ROUTES.get(number)?.get()
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        ROUTES.iter().filter_map(OnceLock::get)
    }

    pub fn find(source: Source) -> Option<&'static Self> {
        Self::all().find(|route| route.source == source)
    }

    /// Adds the route, unless another thread has just done so.
    pub fn add(
        source: Source,
        command_buffer_abi: CommandBufferAbi,
        target: impl Fn(Function) -> *const c_void,
    ) -> Option<&'static Self> {
        // `target` takes the dynamic linker's lock, so it must not run while a slot is held.
        let targets: [_; Function::COUNT] = std::array::from_fn(|index| {
            Function::from_index(index).map_or(std::ptr::null(), &target).cast_mut()
        });
        let added = ROUTES.iter().enumerate().skip(1).find_map(|(number, slot)| {
            let targets = targets.map(AtomicPtr::new);
            let route = slot.get_or_init(|| Self {
                number,
                source,
                command_buffer_abi,
                targets,
                layer: AtomicUsize::new(0),
            });
            (route.source == source).then_some(route)
        });
        if added.is_none() {
            Session::report_loss("the process uses more OpenCL libraries than can be followed");
        }
        added
    }

    pub fn is_layer(&self) -> bool {
        matches!(self.source, Source::Layer(_))
    }

    pub fn is_library(&self) -> bool {
        matches!(self.source, Source::Library(_))
    }

    pub(super) fn note_leads_to(&self, layer: &Self) {
        self.layer.store(layer.number, Relaxed);
    }

    /// Reaches the same drivers, without coming through our own layer again.
    pub fn shortest(&self) -> &Self {
        Self::numbered(self.layer.load(Relaxed)).unwrap_or(self)
    }

    /// The real function, or null.
    pub fn target(&self, function: Function) -> *const c_void {
        self.targets[function as usize].load(Acquire)
    }

    /// What to give the program in place of `target`.
    pub fn wrap(&self, function: Function, target: *const c_void) -> *const c_void {
        self.targets[function as usize].store(target.cast_mut(), Release);
        stubs::address(self.number * STUBS_PER_ROUTE + function as usize)
    }
}
