//! Where calls go on to. A process may hold several loaders, and each gets a route.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use super::function::{CORE, CommandBufferAbi, Function};
use crate::base::module::Module;

/// Number 0 stands for the exported symbols, whose route depends on the caller.
pub const MAX_ROUTES: usize = 32;
/// A stub's number is its route times this, plus its function.
pub const STUBS_PER_ROUTE: usize = 256;
pub const STUB_BYTES: usize = if cfg!(target_arch = "x86_64") { 11 } else { 8 };

unsafe extern "C" {
    /// The machine code of `entry::stubs`. Only the program calls it: we hand out its addresses.
    safe static clscope_stubs: [u8; (MAX_ROUTES + 1) * STUBS_PER_ROUTE * STUB_BYTES];
}

pub(super) fn stub_address(number: usize) -> *const c_void {
    clscope_stubs[number * STUB_BYTES..].as_ptr().cast()
}

static ROUTES: [OnceLock<Route>; MAX_ROUTES] = [const { OnceLock::new() }; MAX_ROUTES];

static OF_DIRECT_CALLS: OnceLock<&'static Route> = OnceLock::new();
/// No call may skip its loader: the process has a layer of the user's, or a loader has shut down.
static FORBIDS_SHORTCUTS: AtomicBool = AtomicBool::new(false);

/// What tells routes apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// The libraries in the global scope, known by the address of their `clGetPlatformIDs`.
    Global(usize),
    /// A library and its dependencies, known by a hash of the addresses of all their functions. A
    /// plugin that has one function of its own does not share a route with its loader.
    Library(u64),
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
    /// The same, or past a loader that would only pass the call to our own layer.
    next: [AtomicPtr<c_void>; Function::COUNT],
    /// The number of the route of our layer in this loader, once a call has come down to it.
    layer: AtomicUsize,
}

impl Route {
    pub const TOO_MANY: &str = "the process uses more OpenCL libraries than can be followed";

    pub fn numbered(number: usize) -> Option<&'static Self> {
        ROUTES.get(number)?.get()
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        ROUTES.iter().filter_map(OnceLock::get)
    }

    pub fn find(source: Source) -> Option<&'static Self> {
        Self::all().find(|route| route.source == source)
    }

    /// Adds the route, unless it exists. `None` where there are too many.
    pub fn add(
        source: Source,
        command_buffer_abi: CommandBufferAbi,
        target: impl Fn(Function) -> *const c_void,
    ) -> Option<&'static Self> {
        // `target` takes the dynamic linker's lock, so it must not run while a slot is held.
        let targets: [_; Function::COUNT] = std::array::from_fn(|index| {
            Function::from_index(index).map_or(std::ptr::null(), &target).cast_mut()
        });
        ROUTES.iter().enumerate().skip(1).find_map(|(number, slot)| {
            let route = slot.get_or_init(|| Self {
                number,
                source,
                command_buffer_abi,
                targets: targets.map(AtomicPtr::new),
                next: targets.map(AtomicPtr::new),
                layer: AtomicUsize::new(0),
            });
            (route.source == source).then_some(route)
        })
    }

    pub fn is_layer(&self) -> bool {
        matches!(self.source, Source::Layer(_))
    }

    pub fn is_library(&self) -> bool {
        matches!(self.source, Source::Global(_) | Source::Library(_))
    }

    pub fn is_global(&self) -> bool {
        matches!(self.source, Source::Global(_))
    }

    /// The route of the calls that jump straight from an exported symbol to their hook.
    #[inline(always)]
    pub fn of_direct_calls() -> Option<&'static Self> {
        OF_DIRECT_CALLS.get().copied()
    }

    /// True for the first caller only.
    pub fn claim_direct_calls(&'static self) -> bool {
        OF_DIRECT_CALLS.set(self).is_ok()
    }

    /// Where this route's function and the one below `layer` are both the loader's own, the first
    /// does nothing but call our layer. The program's calls then skip both, which halves the cost of
    /// a short call.
    pub(super) fn note_leads_to(&self, layer: &Self) {
        if self.layer.swap(layer.number, Relaxed) == layer.number || FORBIDS_SHORTCUTS.load(Acquire)
        {
            return;
        }
        let below = layer.target(Function::clCreateKernel).addr();
        let Some(loader) = Module::containing(below) else { return };
        for &(function, _) in CORE {
            let targets = [self, layer].map(|route| route.target(function));
            if targets.iter().all(|target| loader.addresses.contains(&target.addr())) {
                self.next[function as usize].store(targets[1].cast_mut(), Release);
            }
        }
    }

    /// From now on every call of the program's passes through its loader.
    pub fn forbid_shortcuts() {
        FORBIDS_SHORTCUTS.store(true, Release);
        for route in Self::all() {
            for (next, target) in route.next.iter().zip(&route.targets) {
                next.store(target.load(Acquire), Release);
            }
        }
    }

    /// Reaches the same drivers, without coming through our own layer again.
    pub fn shortest(&self) -> &Self {
        Self::numbered(self.layer.load(Relaxed)).unwrap_or(self)
    }

    /// The real function, or null.
    pub fn target(&self, function: Function) -> *const c_void {
        self.targets[function as usize].load(Acquire)
    }

    /// Where the program's call goes on to.
    #[inline(always)]
    pub fn next(&self, function: Function) -> *const c_void {
        self.next[function as usize].load(Acquire)
    }

    /// What to give the program in place of `target`.
    pub fn wrap(&self, function: Function, target: *const c_void) -> *const c_void {
        self.targets[function as usize].store(target.cast_mut(), Release);
        self.next[function as usize].store(target.cast_mut(), Release);
        self.stub(function)
    }

    /// The address at which a call of `function` arrives on this route.
    pub fn stub(&self, function: Function) -> *const c_void {
        stub_address(self.number * STUBS_PER_ROUTE + function as usize)
    }
}
