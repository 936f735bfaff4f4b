//! Which parameter of each function is what.

use clscope_format::{Given, HandleKind};
use opencl_sys::*;

use super::Notes;
use super::handles::Held;
use crate::driver::Function::{self, *};
use crate::driver::{c_bytes, triple};
use crate::objects::{Context, Memory, Queue};

/// After these, the driver has read the work sizes.
const ABOUT_WORK_SIZES: [cl_int; 5] = [
    CL_INVALID_WORK_GROUP_SIZE,
    CL_INVALID_WORK_ITEM_SIZE,
    CL_INVALID_GLOBAL_WORK_SIZE,
    CL_INVALID_VALUE,
    CL_OUT_OF_RESOURCES,
];

/// The kind of a function's first parameter, where nothing else about it is noted.
fn first_parameter(function: Function) -> Option<HandleKind> {
    Some(match function {
        clRetainContext
        | clReleaseContext
        | clCreateUserEvent
        | clCreateSampler
        | clCreateProgramWithSource
        | clCreateProgramWithBinary
        | clCreateProgramWithIL
        | clLinkProgram => HandleKind::Context,
        clRetainCommandQueue
        | clReleaseCommandQueue
        | clFlush
        | clFinish
        | clEnqueueMarker
        | clEnqueueBarrier => HandleKind::Queue,
        clRetainMemObject | clReleaseMemObject => HandleKind::Memory,
        clRetainProgram
        | clReleaseProgram
        | clBuildProgram
        | clCompileProgram
        | clCreateKernelsInProgram => HandleKind::Program,
        clRetainKernel | clReleaseKernel | clCloneKernel => HandleKind::Kernel,
        clRetainEvent | clReleaseEvent | clSetEventCallback => HandleKind::Event,
        _ => return None,
    })
}

impl Notes<'_> {
    /// # Safety
    /// `words` are the parameters of a call of `function` that failed with this status.
    pub(super) unsafe fn parameters(&mut self, function: Function, words: &[u64]) -> Option<()> {
        // SAFETY: by this function's contract.
        unsafe {
            match (function, words) {
                (clSetKernelArg, &[kernel, index, size, value]) => {
                    self.argument(kernel, (index, size, value))?;
                }
                (clCreateKernel, &[program, name, _]) => {
                    let program = self.program(program)?;
                    self.not_null("kernel_name", name)?;
                    if self.status == CL_INVALID_KERNEL_NAME {
                        self.kernel_name(&program, c_bytes(name as _));
                    }
                }
                (clCreateBuffer, &[context, flags, size, host, _])
                | (clCreateBufferWithProperties, &[context, _, flags, size, host, _]) => {
                    let context = self.new_memory(context, (flags, Some(size), host))?;
                    self.allocation_limit(&context);
                }
                (clSVMAlloc | clSVMAllocARM, &[context, flags, size, _]) => {
                    let context = self.new_memory(context, (flags, Some(size), 0))?;
                    self.allocation_limit(&context);
                }
                (clCreateSubBuffer, &[parent, _, _, region, _]) => {
                    let parent = self.memory(parent)?;
                    self.not_null("buffer_create_info", region)?;
                    self.is_one_of(&[
                        CL_INVALID_VALUE,
                        CL_INVALID_BUFFER_SIZE,
                        CL_MISALIGNED_SUB_BUFFER_OFFSET,
                    ])?;
                    let [offset, size, _] = triple(region as _, 2, 0);
                    self.range(&parent, offset, size);
                    self.alignment(&parent);
                }
                (clCreateImage, &[context, flags, _, shape, host, _])
                | (clCreateImageWithProperties, &[context, _, flags, _, shape, host, _]) => {
                    let context = self.new_memory(context, (flags, None, host))?;
                    self.is_one_of(&[CL_INVALID_IMAGE_SIZE, CL_INVALID_IMAGE_DESCRIPTOR])?;
                    let shape = (shape as *const cl_image_desc).as_ref()?;
                    let is_3d = shape.image_type == CL_MEM_OBJECT_IMAGE3D;
                    let depth = if is_3d { shape.image_depth } else { 1 };
                    if is_3d || shape.image_type == CL_MEM_OBJECT_IMAGE2D {
                        let size = [shape.image_width, shape.image_height, depth];
                        self.image_size(&context, size.map(|size| size as u64), is_3d);
                    }
                }
                (clCreateImage2D, &[context, flags, _, width, height, _, host, _]) => {
                    let context = self.new_memory(context, (flags, None, host))?;
                    self.image_size(&context, [width, height, 1], false);
                }
                (clCreateImage3D, &[context, flags, _, width, height, depth, _, _, host, _]) => {
                    let context = self.new_memory(context, (flags, None, host))?;
                    self.image_size(&context, [width, height, depth], true);
                }
                (
                    clCreateCommandQueue | clCreateCommandQueueWithProperties,
                    &[context, device, ..],
                ) => {
                    self.context(context);
                    self.device(device);
                }
                (clSetUserEventStatus, &[event, status]) => {
                    self.event(None, event);
                    self.given.push(Given::EventStatus(status as i32));
                }
                (clWaitForEvents, &[count, list]) => self.events(count, list),
                (clEnqueueWaitForEvents, &[queue, count, list]) => {
                    self.queue(queue);
                    self.events(count, list);
                }
                (
                    clEnqueueMapBuffer | clEnqueueMapImage,
                    &[queue, ref own @ .., count, list, _, _],
                ) => {
                    self.enqueue(function, queue, own, (count, list));
                }
                (_, &[queue, ref own @ .., count, list, _])
                    if function != clEnqueueCommandBufferKHR
                        && function.name().to_bytes().starts_with(b"clEnqueue") =>
                {
                    self.enqueue(function, queue, own, (count, list));
                }
                (_, &[first, ..]) => match first_parameter(function)? {
                    HandleKind::Context => drop(self.context(first)),
                    HandleKind::Queue => drop(self.queue(first)),
                    HandleKind::Memory => drop(self.memory(first)),
                    HandleKind::Program => drop(self.program(first)),
                    HandleKind::Kernel => drop(self.kernel(first)),
                    _ => self.event(None, first),
                },
                (_, []) => {}
            }
        }
        Some(())
    }

    /// # Safety
    /// As for [`Self::parameters`]. `own` are those between the queue and the wait list.
    unsafe fn enqueue(&mut self, function: Function, queue: u64, own: &[u64], waits: (u64, u64)) {
        let queue = self.queue(queue);
        // SAFETY: by this function's contract.
        unsafe {
            self.command(function, queue, own);
            self.events(waits.0, waits.1);
        }
    }

    /// # Safety
    /// As for [`Self::enqueue`].
    unsafe fn command(
        &mut self,
        function: Function,
        queue: Option<Held<Queue>>,
        own: &[u64],
    ) -> Option<()> {
        let reads =
            matches!(function, clEnqueueReadBuffer | clEnqueueReadBufferRect | clEnqueueReadImage);
        let maps = |flags| Given::HostAccess {
            reads: flags & CL_MAP_READ != 0,
            writes: flags & (CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION) != 0,
        };
        // SAFETY: by this function's contract.
        unsafe {
            match (function, own) {
                (clEnqueueNDRangeKernel, &[kernel, dimensions, _, global, local]) => {
                    self.launch(queue, kernel);
                    self.given.push(Given::Dimensions(dimensions as u32));
                    self.is_one_of(&ABOUT_WORK_SIZES).filter(|()| (1..=3).contains(&dimensions))?;
                    let read =
                        |sizes| (sizes != 0).then(|| triple(sizes as _, dimensions as u32, 1));
                    self.given.push(Given::WorkSizes { global: read(global), local: read(local) });
                }
                (clEnqueueTask, &[kernel]) => self.launch(queue, kernel)?,
                (clEnqueueReadBuffer | clEnqueueWriteBuffer, &[buffer, _, offset, size, host]) => {
                    let buffer = self.transfer(buffer, reads, host)?;
                    self.range(&buffer, offset, size);
                }
                (
                    clEnqueueReadBufferRect | clEnqueueWriteBufferRect,
                    &[buffer, _, origin, _, size, row, slice, _, _, host],
                ) => {
                    let buffer = self.transfer(buffer, reads, host)?;
                    self.region(&buffer, (origin, size), [row, slice]);
                }
                (
                    clEnqueueReadImage | clEnqueueWriteImage,
                    &[image, _, origin, size, _, _, host],
                ) => {
                    let image = self.transfer(image, reads, host)?;
                    self.region(&image, (origin, size), [0; 2]);
                }
                (clEnqueueCopyBuffer, &[source, target, from, to, size]) => {
                    let (source, target) = (self.memory(source), self.memory(target));
                    self.range(&source?, from, size);
                    self.range(&target?, to, size);
                }
                (clEnqueueCopyBufferRect, &[source, target, from, to, size, a, b, c, d]) => {
                    let (source, target) = (self.memory(source), self.memory(target));
                    self.region(&source?, (from, size), [a, b]);
                    self.region(&target?, (to, size), [c, d]);
                }
                (clEnqueueCopyImage, &[source, target, from, to, size]) => {
                    let (source, target) = (self.memory(source), self.memory(target));
                    self.region(&source?, (from, size), [0; 2]);
                    self.region(&target?, (to, size), [0; 2]);
                }
                (clEnqueueCopyImageToBuffer, &[image, buffer, origin, size, offset])
                | (clEnqueueCopyBufferToImage, &[buffer, image, offset, origin, size]) => {
                    let (image, buffer) = (self.memory(image), self.memory(buffer));
                    let (image, buffer) = image.zip(buffer)?;
                    let size = self.region(&image, (origin, size), [0; 2])?;
                    let bytes = size
                        .into_iter()
                        .fold(image.object.shape.element_bytes, u64::saturating_mul);
                    self.range(&buffer, offset, bytes);
                }
                (clEnqueueFillBuffer, &[buffer, pattern, pattern_bytes, offset, size]) => {
                    let buffer = self.memory(buffer)?;
                    self.not_null("pattern", pattern);
                    self.range(&buffer, offset, size);
                    self.given.push(Given::PatternBytes(pattern_bytes));
                }
                (clEnqueueFillImage, &[image, color, origin, size]) => {
                    let image = self.memory(image)?;
                    self.not_null("fill_color", color);
                    self.region(&image, (origin, size), [0; 2]);
                }
                (clEnqueueMapBuffer, &[buffer, _, flags, offset, size]) => {
                    let buffer = self.memory(buffer)?;
                    self.given.push(maps(flags));
                    self.range(&buffer, offset, size);
                }
                (clEnqueueMapImage, &[image, _, flags, origin, size, row_pitch_out, _]) => {
                    let image = self.memory(image)?;
                    self.given.push(maps(flags));
                    self.not_null("image_row_pitch", row_pitch_out);
                    self.region(&image, (origin, size), [0; 2]);
                }
                (clEnqueueUnmapMemObject, &[memory, pointer]) => {
                    let id = self.memory(memory)?.object.life.id;
                    let is_mapped = self.call.objects.regions.is_mapped(pointer, id);
                    self.given.extend((!is_mapped).then_some(Given::NotMapped));
                }
                (clEnqueueMigrateMemObjects, &[count, list, _]) => {
                    self.not_null("mem_objects", list)?;
                    self.memories(count, list);
                }
                _ => {}
            }
        }
        Some(())
    }

    fn is_one_of(&self, statuses: &[cl_int]) -> Option<()> {
        statuses.contains(&self.status).then_some(())
    }

    fn not_null(&mut self, name: &str, pointer: u64) -> Option<()> {
        self.given.extend((pointer == 0).then(|| Given::Null(name.into())));
        (pointer != 0).then_some(())
    }

    fn launch(&mut self, queue: Option<Held<Queue>>, kernel: u64) -> Option<()> {
        let kernel = self.kernel(kernel)?;
        let arguments = kernel.object.arguments.disclosed(self.call.session());
        self.given.push(Given::Arguments(arguments.spelled_out()));
        self.parameter_count(&kernel);
        self.is_one_of(&ABOUT_WORK_SIZES)?;
        self.launch_limits(&queue?, &kernel)
    }

    /// # Safety
    /// These are the parameters of `clSetKernelArg`.
    unsafe fn argument(
        &mut self,
        kernel: u64,
        (index, size_bytes, value): (u64, u64, u64),
    ) -> Option<()> {
        let (kernel, index) = (self.kernel(kernel)?, index as u32);
        self.parameter_count(&kernel);
        let takes_memory = kernel.object.role(index as usize).takes_memory();
        self.given.push(Given::Argument { index, size_bytes, is_null: value == 0, takes_memory });
        if self.status == CL_INVALID_MEM_OBJECT
            && value != 0
            && size_bytes == size_of::<usize>() as u64
        {
            // SAFETY: the driver has read this handle, to find it invalid.
            self.memory_at(Some(index), unsafe { (value as *const usize).read_unaligned() } as u64);
        }
        Some(())
    }

    fn new_memory(
        &mut self,
        context: u64,
        (flags, size_bytes, host): (u64, Option<u64>, u64),
    ) -> Option<Held<Context>> {
        self.given.push(Given::NewMemory { flags, size_bytes, has_host_pointer: host != 0 });
        self.context(context)
    }

    fn transfer(&mut self, memory: u64, reads: bool, host: u64) -> Option<Held<Memory>> {
        self.given.push(Given::HostAccess { reads, writes: !reads });
        self.not_null("ptr", host);
        self.memory(memory)
    }

    fn range(&mut self, memory: &Held<Memory>, offset_bytes: u64, size_bytes: u64) {
        self.given.push(Given::Range { memory: memory.object.life.id, offset_bytes, size_bytes });
    }

    /// Returns the size of the box.
    ///
    /// # Safety
    /// `origin` and `size` are the program's pointers to three sizes each.
    unsafe fn region(
        &mut self,
        memory: &Held<Memory>,
        (origin, size): (u64, u64),
        pitches_bytes: [u64; 2],
    ) -> Option<[u64; 3]> {
        self.not_null("origin", origin).and(self.not_null("region", size))?;
        self.is_one_of(&[CL_INVALID_VALUE])?;
        // SAFETY: by this function's contract, and the status.
        let [origin, size] = [origin, size].map(|sizes| unsafe { triple(sizes as _, 3, 0) });
        self.given.push(Given::Region {
            memory: memory.object.life.id,
            origin,
            size,
            pitches_bytes,
        });
        Some(size)
    }
}
