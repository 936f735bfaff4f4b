//! Extension functions bypass the loader, so we wrap those that we know as they are handed out.

use std::ffi::{CStr, c_char, c_void};

use clscope_format::Detail;
use opencl_sys::*;

use crate::api::{CommandBufferAbi, Function};
use crate::call::ActiveCall;
use crate::driver::Handle;
use crate::entry::module::Module;
use crate::entry::{Route, Source};
use crate::session::{Session, guarded};

hook!(clGetExtensionFunctionAddress(name: *const c_char) -> *const c_void, |call, real| {
    call.hand_out(Handle::NULL, name, call.forward(|| real(name)))
});

hook!(
    clGetExtensionFunctionAddressForPlatform(
        platform: Handle, name: *const c_char
    ) -> *const c_void,
    |call, real| call.hand_out(platform, name, call.forward(|| real(platform, name)))
);

impl ActiveCall {
    /// # Safety
    /// `found` is what the driver answered for `name`.
    unsafe fn hand_out(
        &self,
        platform: Handle,
        name: *const c_char,
        found: *const c_void,
    ) -> *const c_void {
        self.record(CL_SUCCESS, &Detail::Plain, &[]);
        // A loader that answers with one of its own exports has been bound to ours.
        if found.is_null() || name.is_null() || Module::is_own(found) {
            return found;
        }
        // SAFETY: the driver has read this C string.
        let name = unsafe { CStr::from_ptr(name) };
        guarded(|| self.wrap(platform, Function::named(name)?, found)).flatten().unwrap_or(found)
    }

    fn wrap(
        &self,
        platform: Handle,
        function: Function,
        found: *const c_void,
    ) -> Option<*const c_void> {
        let source = Source::Extensions { route: self.route.number, platform: platform.0 };
        let route = Route::find(source).or_else(|| {
            let abi = self.command_buffer_abi(platform).unwrap_or(CommandBufferAbi::Unknown);
            Route::add(source, abi, |function| self.route.target(function))
        })?;
        if function.has_two_signatures() && route.command_buffer_abi == CommandBufferAbi::Unknown {
            Session::report_loss(
                "the driver does not tell its version of cl_khr_command_buffer, so command buffers \
                 list only their kernels",
            );
            return None;
        }
        Some(route.wrap(function, found))
    }

    fn command_buffer_abi(&self, platform: Handle) -> Option<CommandBufferAbi> {
        const FIRST_WITH_PROPERTIES: u32 = 9 << 12 | 5;
        const ENTRY_BYTES: usize = size_of::<cl_name_version>();
        let devices = self.route.devices(platform.non_null()?);
        let version = devices.into_iter().find_map(|device| {
            let query = self.route.query(Function::clGetDeviceInfo, device);
            let extensions = query.list::<u8>(CL_DEVICE_EXTENSIONS_WITH_VERSION)?;
            extensions.as_chunks::<ENTRY_BYTES>().0.iter().find_map(|entry| {
                let (version, name) = entry.split_first_chunk()?;
                name.starts_with(b"cl_khr_command_buffer\0").then_some(u32::from_ne_bytes(*version))
            })
        })?;
        let is_early = version < FIRST_WITH_PROPERTIES;
        Some(if is_early { CommandBufferAbi::Early } else { CommandBufferAbi::Current })
    }
}
