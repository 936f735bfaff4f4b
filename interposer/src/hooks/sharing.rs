//! Objects shared with OpenGL, EGL and other APIs.

use clscope_format::{AccessMode, Command};
use opencl_sys::{cl_int, cl_uint};

use super::Opaque;
use crate::driver::{Handle, array};

create_hook!(
    clCreateFromGLBuffer | clCreateFromGLRenderbuffer(context: Handle, flags: u64, name: cl_uint),
    |call, memory| call.add_memory(memory)
);
create_hook!(
    clCreateFromGLTexture | clCreateFromGLTexture2D | clCreateFromGLTexture3D
        (context: Handle, flags: u64, target: cl_uint, level: cl_int, name: cl_uint),
    |call, image| call.add_memory(image)
);
create_hook!(
    clCreateFromEGLImageKHR(
        context: Handle, display: Opaque, image: Opaque, flags: u64, properties: Opaque
    ),
    |call, image| call.add_memory(image)
);

enqueue_hook!(
    clEnqueueAcquireGLObjects | clEnqueueReleaseGLObjects | clEnqueueAcquireEGLObjectsKHR
        | clEnqueueReleaseEGLObjectsKHR | clEnqueueAcquireExternalMemObjectsKHR
        | clEnqueueReleaseExternalMemObjectsKHR(count: cl_uint, list: *const Handle),
    |call| {
        let whole = |&memory| call.memory(memory).whole(AccessMode::Read);
        Command { accesses: array(list, count).iter().map(whole).collect(), ..Command::default() }
    }
);
enqueue_hook!(
    clEnqueueWaitSemaphoresKHR | clEnqueueSignalSemaphoresKHR(
        count: cl_uint, list: Opaque, payloads: Opaque
    ),
    |call| Command::default()
);
