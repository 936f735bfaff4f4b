//! Finds the loader that a caller of our exported symbols would have reached without us.

use std::cell::Cell;
use std::ffi::c_void;
use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::FxBuildHasher;

use super::lookup::quietly;
use crate::base::module::Module;
use crate::base::settings::Settings;
use crate::call::Thread;
use crate::driver::scope::Scope;
use crate::driver::{CORE, CommandBufferAbi, Function, Route, Source};

#[derive(Clone, Copy)]
struct Caller {
    first_address: usize,
    end_address: usize,
    route: &'static Route,
}

thread_local! {
    /// The modules that called last, newest first.
    static CALLERS: [Cell<Option<Caller>>; 8] = const { [const { Cell::new(None) }; 8] };
}

pub fn route_of(caller: usize) -> Option<&'static Route> {
    let known = CALLERS.with(|callers| {
        let mut callers = callers.iter().map_while(Cell::get);
        callers.find(|known| (known.first_address..known.end_address).contains(&caller))
    });
    known.map(|known| known.route).or_else(|| route_of_new(caller))
}

/// The callers whose calls take the same `route` as those of `caller`.
pub fn callers_like(caller: usize, route: &Route) -> Range<usize> {
    // The dynamic linker searches the global scope first, so only an earlier caller can have another.
    if route.is_global() && Route::all().filter(|route| route.is_library()).count() == 1 {
        return 0..usize::MAX;
    }
    Module::containing(caller).map_or(caller..caller + 1, |module| module.addresses)
}

#[cold]
fn route_of_new(caller: usize) -> Option<&'static Route> {
    let module = Module::containing(caller);
    // After a tail call or through a function pointer, the caller may be linked to no loader.
    let route = loader_of(module.as_ref()).or_else(|| Route::all().find(|r| r.is_library()));
    let route = route.or_else(any_loaded_loader)?;
    let addresses = module.map_or(caller..caller + 1, |module| module.addresses);
    let newest = Caller { first_address: addresses.start, end_address: addresses.end, route };
    CALLERS
        .with(|callers| callers.iter().try_fold(newest, |newer, slot| slot.replace(Some(newer))));
    Some(route)
}

/// Searches as the dynamic linker does: the global scope, then the module's own dependencies.
pub fn loader_of(module: Option<&Module>) -> Option<&'static Route> {
    library_route(libc::RTLD_NEXT).or_else(|| library_route(module?.pin()?))
}

fn any_loaded_loader() -> Option<&'static Route> {
    let loader = Module { path: c"libOpenCL.so.1".into(), bias: 0, addresses: 0..0 };
    library_route(loader.pin()?)
}

/// The route to the loader that has `function` in its own code. A plugin that merely has a few
/// functions with OpenCL's names is no loader: they may do anything, and we see what they pass on.
pub fn loader_defining(function: *const c_void) -> Option<&'static Route> {
    let module = Module::containing(function.addr())?;
    let handle = module.pin()?;
    let is_loader =
        module.addresses.contains(&quietly(handle, Function::clGetPlatformIDs.name()).addr());
    is_loader.then(|| library_route(handle)).flatten()
}

/// The route to the OpenCL functions that `dlsym` finds under `handle`.
fn library_route(handle: *mut c_void) -> Option<&'static Route> {
    let _outer = Scope::Recorder.enter();
    let own = Module::own_addresses();
    let find = |function: Function| {
        let is_core = (function as usize) < CORE.len();
        let address = if is_core { quietly(handle, function.name()) } else { std::ptr::null() };
        if own.contains(&address.addr()) { std::ptr::null() } else { address }
    };
    let loader = find(Function::clGetPlatformIDs).addr();
    let module = Module::containing(loader)?;
    let source = match handle {
        libc::RTLD_NEXT => Source::Global(loader),
        _ => {
            let functions = Vec::from_iter(CORE.iter().map(|&(function, _)| find(function)));
            Source::Library(FxBuildHasher.hash_one(functions))
        }
    };
    Route::find(source).or_else(|| {
        module.pin();
        add_route(source, find)
    })
}

pub fn add_route(
    source: Source,
    target: impl Fn(Function) -> *const c_void,
) -> Option<&'static Route> {
    let route = Route::add(source, CommandBufferAbi::Unknown, target);
    if route.is_none() && Settings::get().is_some() {
        Thread::current().journal.loss(Route::TOO_MANY);
    }
    route
}
