//! Finds the loader that a caller of our exported symbols would have reached without us.

use std::cell::Cell;
use std::ffi::c_void;

use super::module::Module;
use super::{Route, Scope, Source, dlsym};
use crate::api::{CORE, CommandBufferAbi, Function};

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

/// The route to the OpenCL functions that `dlsym` finds under `handle`.
pub fn library_route(handle: *mut c_void) -> Option<&'static Route> {
    let _outer = Scope::Recorder.enter();
    let own = Module::own_addresses();
    let find = |function: Function| {
        let address = dlsym::quietly(handle, function.name());
        if own.contains(&address.addr()) { std::ptr::null() } else { address }
    };
    let library = find(Function::clGetPlatformIDs).addr();
    Route::find(Source::Library(library)).or_else(|| {
        Module::containing(library)?.pin();
        let is_core = |function| (function as usize) < CORE.len();
        let target = |function| if is_core(function) { find(function) } else { std::ptr::null() };
        Route::add(Source::Library(library), CommandBufferAbi::Unknown, target)
    })
}
