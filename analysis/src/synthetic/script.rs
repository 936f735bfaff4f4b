//! Plays a one-process OpenCL program against ideal devices, and writes its trace.
//!
//! Each call takes a microsecond. A command starts [`Script::LATENCY_NS`] after its call has
//! returned and all that it waits for has ended. A device runs one kernel at a time, and one
//! transfer in each direction. It panics on a failed write, as test code may.

use std::io::Write;

use clscope_format::{
    Argument, Build, Call, CommandKind, Completion, Context, Detail, Device, DeviceKind, EventId,
    Fact, Kernel, Memory, ObjectId, Platform, Process, Program, Queue, StackId, Stamps, ThreadId,
    Writer, codec,
};
use rustc_hash::FxHashMap;

use super::{Handle, Step};
use crate::trace::Trace;

const BOOT_NS: u64 = 1_000_000_000_000;

#[derive(Clone, Copy, Default)]
struct QueueState {
    device: ObjectId,
    out_of_order: bool,
    /// When the next command may start, and when all so far have ended.
    open_ns: u64,
    drained_ns: u64,
}

pub struct Script<W: Write = Vec<u8>> {
    pub writer: Writer<W>,
    /// The host's clock, from the first call.
    pub now_ns: u64,
    /// The thread that makes the next calls.
    pub thread: ThreadId,
    /// Turns true times, from the first call, into device timestamps.
    pub device_clock: Box<dyn FnMut(u64) -> u64>,
    /// Holds every device, and comes first.
    pub context: Context,
    last_id: u32,
    functions: Vec<&'static str>,
    ordinals: FxHashMap<ThreadId, u64>,
    queues: FxHashMap<ObjectId, QueueState>,
    engines_free_ns: FxHashMap<(ObjectId, CommandKind), u64>,
}

impl Default for Script {
    fn default() -> Self {
        Self::writing_to(Vec::new())
    }
}

impl Script {
    pub(crate) const CALL_NS: u64 = 1_000;
    pub const LATENCY_NS: u64 = 2_000;

    pub fn open(self) -> Trace {
        Trace::from_bytes(self.finish()).expect("a script's trace opens")
    }
}

impl<W: Write> Script<W> {
    const PLATFORM: ObjectId = ObjectId(1);

    pub fn writing_to(out: W) -> Self {
        let mut script = Self {
            writer: Writer::new(out).expect("the trace can be written"),
            now_ns: 0,
            thread: ThreadId(0),
            device_clock: Box::new(|true_ns| BOOT_NS + true_ns),
            context: Context { id: ObjectId(2), devices: Vec::new(), created_ns: BOOT_NS },
            last_id: 2,
            functions: Vec::new(),
            ordinals: FxHashMap::default(),
            queues: FxHashMap::default(),
            engines_free_ns: FxHashMap::default(),
        };
        script.fact(Fact::Process(Process {
            pid: 1000,
            command_line: vec!["synthetic".into()],
            host: "host".into(),
            monotonic_ns: BOOT_NS,
            wall_ns: 1_700_000_000 * 1_000_000_000,
            host_cpus: 64,
            ..Process::default()
        }));
        let name = "Ideal".into();
        script.fact(Fact::Platform(Platform { id: Self::PLATFORM, name, ..Platform::default() }));
        script.call("clGetPlatformIDs", 0, &Detail::Plain, &[], Script::CALL_NS);
        script
    }

    pub fn fact(&mut self, fact: Fact) {
        self.writer.fact(0, &fact).expect("the trace can be written");
    }

    pub fn new_id(&mut self) -> ObjectId {
        self.last_id += 1;
        ObjectId(self.last_id)
    }

    /// The id, the context and the creation time of an object that is made now.
    fn new_object(&mut self) -> (ObjectId, ObjectId, u64) {
        (self.new_id(), self.context.id, self.host_ns())
    }

    /// [`Script::now_ns`] as the trace stores it.
    pub fn host_ns(&self) -> u64 {
        BOOT_NS + self.now_ns
    }

    /// A GPU with 64 compute units and its own memory, changed by `adjust`.
    pub fn device(&mut self, name: &str, adjust: impl FnOnce(&mut Device)) -> ObjectId {
        let id = self.new_id();
        let mut device = Device {
            id,
            platform: Self::PLATFORM,
            name: name.into(),
            kind: DeviceKind::Gpu,
            compute_units: 64,
            clock_mhz: 1000,
            max_work_group_size: 1024,
            memory_bytes: 16 << 30,
            link_bytes_per_second: Some(16_000_000_000),
            ..Device::default()
        };
        adjust(&mut device);
        self.fact(Fact::Device(device));
        self.context.devices.push(id);
        id
    }

    pub fn queue(&mut self, device: ObjectId, out_of_order: bool) -> ObjectId {
        let (id, context, created_ns) = self.new_object();
        let properties = if out_of_order { Queue::OUT_OF_ORDER } else { 0 };
        self.fact(Fact::Queue(Queue { id, context, device: Some(device), properties, created_ns }));
        self.queues.insert(id, QueueState { device, out_of_order, ..QueueState::default() });
        id
    }

    pub fn buffer(&mut self, size_bytes: u64, adjust: impl FnOnce(&mut Memory)) -> ObjectId {
        let (id, context, created_ns) = self.new_object();
        let mut memory = Memory { id, context, size_bytes, created_ns, ..Memory::default() };
        adjust(&mut memory);
        self.fact(Fact::Memory(memory));
        id
    }

    pub fn kernel(&mut self, name: &str) -> ObjectId {
        let id = self.new_id();
        let group_multiples = self.context.devices.iter().map(|&device| (device, 32)).collect();
        let kernel = Kernel { id, name: name.into(), group_multiples, ..Kernel::default() };
        self.fact(Fact::Kernel(kernel));
        id
    }

    /// Of a program of its own.
    pub fn kernel_built_with(&mut self, name: &str, options: &str) -> ObjectId {
        let (program, id, begin_ns) = (self.new_id(), self.new_id(), self.host_ns());
        self.fact(Fact::Program(Program { id: program, ..Program::default() }));
        self.fact(Fact::Build(Build {
            program,
            options: options.into(),
            begin_ns,
            ..Build::default()
        }));
        self.fact(Fact::Kernel(Kernel { id, program, name: name.into(), ..Kernel::default() }));
        id
    }

    /// A user event that the script promises to set at `set_ns`; `u64::MAX` for never.
    pub fn user_event(&mut self, set_ns: u64) -> Handle {
        let (id, context, created_ns) = self.new_object();
        self.fact(Fact::UserEvent { id, context, created_ns });
        Handle { event: EventId::user(id), start_ns: set_ns, end_ns: set_ns }
    }

    pub fn set_user_event(&mut self, event: Handle) {
        self.now_ns = self.now_ns.max(event.end_ns);
        let detail = Detail::SetUserEvent { status: 0 };
        self.call("clSetUserEventStatus", 0, &detail, &[event], Script::CALL_NS);
    }

    pub fn call(
        &mut self,
        name: &'static str,
        result: i32,
        detail: &Detail,
        events: &[Handle],
        ns: u64,
    ) {
        self.call_with_arguments(name, result, detail, events, &[], ns);
    }

    fn call_with_arguments(
        &mut self,
        name: &'static str,
        result: i32,
        detail: &Detail,
        events: &[Handle],
        arguments: &[Argument],
        duration_ns: u64,
    ) {
        let known = self.functions.iter().position(|known| *known == name);
        let function = known.unwrap_or_else(|| {
            self.functions.push(name);
            self.fact(Fact::Functions(self.functions.iter().map(|&name| name.into()).collect()));
            self.functions.len() - 1
        });
        let call = Call {
            function: function as u16,
            result,
            stack: StackId(0),
            begin_ns: self.host_ns(),
            end_ns: self.host_ns() + duration_ns,
            detail: &codec::encode(detail),
            arguments: &codec::encode(&arguments),
            events: &events.iter().map(|handle| handle.event).collect::<Vec<_>>(),
        };
        self.writer.call(0, self.thread, &call).expect("the trace can be written");
        self.now_ns += duration_ns;
    }

    pub fn enqueue(&mut self, step: Step) -> Handle {
        let queued_ns = self.now_ns + Script::CALL_NS / 2;
        let returns_ns = self.now_ns + Script::CALL_NS + step.slow_call_ns;
        let (start_ns, end_ns) = self.schedule(&step, returns_ns);
        let ordinal = self.ordinals.entry(self.thread).or_default();
        let event = EventId::command(self.thread, *ordinal);
        *ordinal += 1;
        let seen_ns = end_ns.saturating_add(Script::CALL_NS);
        if end_ns != u64::MAX && !step.command.skipped_by_sampling {
            let times = [queued_ns, queued_ns + 100, start_ns, end_ns];
            let stamps =
                step.stamps.unwrap_or_else(|| Stamps::Read(times.map(&mut self.device_clock)));
            let completion =
                Completion { event, status: step.status, observed_ns: BOOT_NS + seen_ns, stamps };
            self.writer.completion(0, &completion).expect("the trace can be written");
        }
        let name = match step.command.kind {
            CommandKind::Kernel => "clEnqueueNDRangeKernel",
            CommandKind::Write => "clEnqueueWriteBuffer",
            CommandKind::Read => "clEnqueueReadBuffer",
            _ => "clEnqueueCommand",
        };
        let duration_ns = if step.command.blocking { seen_ns } else { returns_ns } - self.now_ns;
        let detail = Detail::Enqueue(step.command);
        self.call_with_arguments(name, 0, &detail, &step.waits, &step.arguments, duration_ns);
        Handle { event, start_ns, end_ns }
    }

    fn schedule(&mut self, step: &Step, returns_ns: u64) -> (u64, u64) {
        let kind = step.command.kind;
        let queue = self.queues.entry(step.command.queue).or_default();
        let orders = matches!(kind, CommandKind::Marker | CommandKind::Barrier);
        let after_ns =
            if orders && step.waits.is_empty() { queue.drained_ns } else { queue.open_ns };
        let engine_ns = self.engines_free_ns.entry((queue.device, kind)).or_default();
        let ready_ns = step.waits.iter().map(|handle| handle.end_ns).fold(after_ns, u64::max);
        let ready_ns = ready_ns.max(returns_ns).max(if orders { 0 } else { *engine_ns });
        let start_ns = ready_ns.saturating_add(Script::LATENCY_NS + step.delay_ns);
        let end_ns = start_ns.saturating_add(step.duration_ns);
        if end_ns != u64::MAX {
            *engine_ns = end_ns;
        }
        queue.drained_ns = queue.drained_ns.max(end_ns);
        if !queue.out_of_order || kind == CommandKind::Barrier {
            queue.open_ns = end_ns;
        }
        (start_ns, end_ns)
    }

    pub fn finish_queue(&mut self, queue: ObjectId) {
        let waiting_ns = self.queues[&queue].drained_ns.saturating_sub(self.now_ns);
        self.call("clFinish", 0, &Detail::Finish(queue), &[], waiting_ns + Script::CALL_NS);
    }

    pub fn wait(&mut self, events: &[Handle]) {
        let until_ns = events.iter().map(|handle| handle.end_ns).fold(self.now_ns, u64::max);
        let duration_ns = until_ns - self.now_ns + Script::CALL_NS;
        self.call("clWaitForEvents", 0, &Detail::Wait, events, duration_ns);
    }

    /// Writes out all so far, so that [`crate::attachments`] can read it.
    pub fn flush(&mut self) {
        self.fact(Fact::Context(self.context.clone()));
        self.writer.flush().expect("the trace can be written");
    }

    pub fn finish(mut self) -> W {
        self.flush();
        self.writer.finish().expect("the trace can be written")
    }
}
