//! Functions of which only the call is recorded.

use opencl_sys::{cl_int, cl_uint};

use super::Opaque;
use crate::driver::Handle;

macro_rules! plain_hook {
    ($($name:ident)|+ ($($parameter:ident: $type:ty),*)) => {
        hook!(
            $($name)|+ ($($parameter: $type),*) -> cl_int,
            |call, real| call.plain(|| real($($parameter),*)),
            counted Some(call.forward(|| real($($parameter),*)))
        );
    };
    ($($name:ident)|+ ($($parameter:ident: $type:ty),*) -> Handle) => {
        hook!($($name)|+ ($($parameter: $type,)* status_out: *mut cl_int) -> Handle, |call, real| {
            let real = |status| real($($parameter,)* status);
            let (handle, status) = call.forward_with_status(status_out, real);
            call.record_plain(status);
            handle
        });
    };
}

plain_hook!(clGetPlatformIDs(capacity: cl_uint, platforms: Opaque, count: Opaque));
plain_hook!(
    clGetPlatformInfo | clGetDeviceInfo | clGetImageInfo | clGetSamplerInfo | clGetProgramInfo
        | clGetKernelInfo | clGetPipeInfo | clGetGLTextureInfo | clGetGLContextInfoKHR
        | clGetSemaphoreInfoKHR | clGetCommandBufferInfoKHR
        (object: Handle, name: cl_uint, size: usize, value: Opaque, size_out: Opaque)
);
plain_hook!(
    clGetProgramBuildInfo | clGetKernelWorkGroupInfo | clGetMemAllocInfoINTEL(
        object: Handle, part: Opaque, name: cl_uint, size: usize, value: Opaque, size_out: Opaque
    )
);
plain_hook!(clGetKernelArgInfo(
    kernel: Handle, index: cl_uint, name: cl_uint, size: usize, value: Opaque, size_out: Opaque
));
plain_hook!(clGetKernelSubGroupInfo | clGetKernelSubGroupInfoKHR(
    kernel: Handle, device: Handle, name: cl_uint, input_size: usize, input: Opaque, size: usize,
    value: Opaque, size_out: Opaque
));
plain_hook!(clGetSupportedImageFormats(
    context: Handle, flags: u64, kind: cl_uint, capacity: cl_uint, formats: Opaque, count: Opaque
));
plain_hook!(clGetGLObjectInfo(memory: Handle, kind: Opaque, name: Opaque));
plain_hook!(clGetDeviceAndHostTimer(device: Handle, device_time: Opaque, host_time: Opaque));
plain_hook!(clGetHostTimer(device: Handle, host_time: Opaque));
plain_hook!(clRetainSampler | clReleaseSampler | clUnloadPlatformCompiler(object: Handle));
plain_hook!(clRetainSemaphoreKHR | clReleaseSemaphoreKHR(semaphore: Handle));
plain_hook!(clUnloadCompiler());
plain_hook!(clGetSVMPointerInfoKHR(
    context: Handle, device: Handle, pointer: Opaque, name: cl_uint, size: usize, value: Opaque,
    size_out: Opaque
));
plain_hook!(clGetSVMSuggestedTypeIndexKHR(
    context: Handle, required: u64, desired: u64, properties: Opaque, size: usize, index_out: Opaque
));
plain_hook!(
    clSetKernelExecInfo | clSetKernelExecInfoARM
        (object: Handle, name: cl_uint, size: usize, value: Opaque)
);
plain_hook!(clSetDefaultDeviceCommandQueue(context: Handle, device: Handle, queue: Handle));
plain_hook!(
    clCreateSampler(
        context: Handle, normalized: cl_uint, addressing: cl_uint, filter: cl_uint
    ) -> Handle
);
plain_hook!(clCreateSamplerWithProperties(context: Handle, properties: Opaque) -> Handle);
plain_hook!(clCreateEventFromGLsyncKHR(context: Handle, sync: Opaque) -> Handle);
plain_hook!(clCreateEventFromEGLSyncKHR(context: Handle, sync: Opaque, display: Opaque) -> Handle);
