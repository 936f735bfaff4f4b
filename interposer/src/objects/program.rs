//! Programs and their builds.

use std::hash::Hasher;
use std::sync::Arc;

use clscope_format::{self as format, Fact, ObjectId, ProgramOrigin, text_from_bytes};
use opencl_sys::*;
use rustc_hash::FxHasher;

use super::table::object;
use super::{Context, Device, Life};
use crate::api::Function;
use crate::call::ActiveCall;
use crate::declaration::{Declaration, Source};
use crate::driver::Handle;
use crate::lock::Lock;

pub struct Program {
    pub life: Life,
    context: Option<Arc<Context>>,
    origin: ProgramOrigin,
    build: Lock<LastBuild>,
}
object!(Program);

#[derive(Default)]
struct LastBuild {
    options: Vec<u8>,
    devices: Vec<Arc<Device>>,
    /// Read when the first kernel needs it.
    source: Option<Arc<Source>>,
}

/// What a program was made from.
#[derive(Default)]
pub struct Content {
    origin: ProgramOrigin,
    hash: u64,
    bytes: u64,
}

impl Content {
    pub fn of<'a>(origin: ProgramOrigin, parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let (mut hasher, mut bytes) = (FxHasher::default(), 0);
        for part in parts {
            hasher.write(part);
            bytes += part.len() as u64;
        }
        Self { origin, hash: if bytes == 0 { 0 } else { hasher.finish() }, bytes }
    }
}

impl Program {
    pub fn built_devices(&self) -> Vec<Arc<Device>> {
        self.build.lock().devices.clone()
    }

    /// Whether each device has the queries of OpenCL 1.2.
    pub fn is_at_least_1_2(&self) -> bool {
        self.context.as_ref().is_some_and(|c| c.devices.iter().all(|device| device.is_at_least_1_2))
    }

    fn is_forwarded(&self) -> bool {
        self.context.as_ref().is_some_and(|context| context.devices.iter().any(|d| d.forwards))
    }
}

impl ActiveCall {
    pub fn add_program(&self, handle: Handle, context: Handle, content: Content) -> ObjectId {
        let (program, fact) = self.describe_program(Some(context), content, Life::created);
        self.thread.fact(fact);
        self.objects.programs.insert(handle, program).life.id
    }

    pub fn program(&self, handle: Handle) -> Arc<Program> {
        self.objects.programs.get(handle).unwrap_or_else(|| {
            let context =
                self.route.query(Function::clGetProgramInfo, handle).handle(CL_PROGRAM_CONTEXT);
            let (new, fact) = self.describe_program(context, Content::default(), Life::adopted);
            self.objects.programs.adopt(handle, new, |_| self.thread.fact(fact))
        })
    }

    fn describe_program(
        &self,
        context: Option<Handle>,
        content: Content,
        life: fn(ObjectId) -> Life,
    ) -> (Program, Fact) {
        let context = context.map(|context| self.context(context));
        let (id, origin) = (self.objects.next_id(), content.origin);
        let fact = Fact::Program(format::Program {
            id,
            context: context.as_ref().map(|context| context.life.id).unwrap_or_default(),
            origin,
            content_hash: content.hash,
            content_bytes: content.bytes,
            created_ns: self.end_ns(),
        });
        (Program { life: life(id), context, origin, build: Lock::default() }, fact)
    }

    /// Notes a build that the driver attempted. No `devices` means all of the program's.
    pub fn add_build(
        &self,
        handle: Handle,
        devices: &[Handle],
        options: &[u8],
        result: cl_int,
    ) -> ObjectId {
        let program = self.program(handle);
        // The build's callback may have released the program.
        let can_query = program.life.is_held();
        let query = self.route.query(Function::clGetProgramInfo, handle);
        let asks = devices.is_empty() && can_query && !program.is_forwarded();
        let asked = asks.then(|| query.list::<Handle>(CL_PROGRAM_DEVICES)).flatten();
        let devices = match (asked.as_deref().unwrap_or(devices), &program.context) {
            ([], Some(context)) => context.devices.clone(),
            (handles, _) => {
                handles.iter().filter_map(|d| Some(self.device(d.non_null()?))).collect()
            }
        };
        let log = (result != CL_SUCCESS && can_query).then(|| self.build_log(handle, &devices));
        self.thread.fact(Fact::Build(format::Build {
            program: program.life.id,
            devices: devices.iter().map(|device| device.life.id).collect(),
            options: text_from_bytes(options),
            result,
            log: log.filter(|log| !log.is_empty()),
            begin_ns: self.begin_ns(),
        }));
        if result == CL_SUCCESS {
            *program.build.lock() = LastBuild { options: options.to_vec(), devices, source: None };
        }
        program.life.id
    }

    fn build_log(&self, program: Handle, devices: &[Arc<Device>]) -> String {
        let mut logs = Vec::new();
        for device in devices {
            let query =
                self.route.query_for(Function::clGetProgramBuildInfo, program, device.handle.0);
            let log = query.text(CL_PROGRAM_BUILD_LOG);
            if !log.is_empty() && !logs.contains(&log) {
                logs.push(log);
            }
        }
        text_from_bytes(logs.join("\n").as_bytes())
    }

    /// The parameters of a kernel, as the program's source declares them.
    pub fn declared_in_source(
        &self,
        handle: Handle,
        program: &Program,
        kernel: &[u8],
    ) -> Option<Vec<Declaration>> {
        let (options, source) = {
            let build = program.build.lock();
            let is_readable = program.origin == ProgramOrigin::Source && !build.devices.is_empty();
            is_readable.then(|| (build.options.clone(), build.source.clone()))?
        };
        let source = source.unwrap_or_else(|| {
            let text =
                self.route.query(Function::clGetProgramInfo, handle).bytes(CL_PROGRAM_SOURCE);
            let source = Arc::new(Source::read(&text.unwrap_or_default(), &options));
            Arc::clone(program.build.lock().source.insert(source))
        });
        source.parameters(kernel)
    }
}
