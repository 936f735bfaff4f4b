//! Programs and their builds.

use std::hash::BuildHasher;
use std::sync::Arc;

use clscope_format::journal::{Sources, Uncancellable};
use clscope_format::privacy::BuildOptions;
use clscope_format::{self as format, BuildInputs, Fact, ObjectId, ProgramOrigin, text_from_bytes};
use opencl_sys::*;
use rustc_hash::FxBuildHasher;

use crate::base::clock::now_ns;
use crate::base::settings::Settings;
use crate::call::ActiveCall;
use crate::driver::{Handle, Live, Query, kind};
use crate::objects::{Content, Device, LastBuild, Life, Program, hash_headers};

type LiveProgram<'a> = Live<'a, kind::Program>;

const SOURCE_NOT_PASSED: &str = "A program's source could not be written to the journal, so what its \
    kernels read and write is unknown.";

impl ActiveCall {
    pub fn add_program(
        &self,
        handle: Handle,
        context: Live<kind::Context>,
        content: Content,
    ) -> Arc<Program> {
        let (program, fact) = self.describe_program(Some(context), content, Life::created);
        self.fact(fact);
        self.objects.programs.insert(handle, program)
    }

    pub fn program(&self, live: LiveProgram) -> Arc<Program> {
        self.objects.programs.get(live.handle()).unwrap_or_else(|| {
            let context = self.ask(live).context();
            let (new, fact) = self.describe_program(context, Content::default(), Life::adopted);
            self.objects.programs.adopt(live.handle(), new, |_| self.fact(fact))
        })
    }

    fn describe_program(
        &self,
        context: Option<Live<kind::Context>>,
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
        (Program::new(life(id), context, content), fact)
    }

    /// Notes a build that the driver attempted. No `devices` means all of the program's. Without
    /// `live`, the driver is not asked about the program.
    pub fn add_build(
        &self,
        (program, live): (&Program, Option<LiveProgram>),
        devices: &[Live<kind::Device>],
        options: &[u8],
        result: cl_int,
    ) -> ObjectId {
        let query = live.map(|live| self.route.query(live));
        let asks = devices.is_empty() && !program.is_forwarded();
        let asked = query.filter(|_| asks).and_then(|query| query.devices());
        let devices = match (asked.as_deref().unwrap_or(devices), &program.context) {
            ([], Some(context)) => context.devices.clone(),
            (devices, _) => self.distinct_devices(devices),
        };
        let log = query.filter(|_| result != CL_SUCCESS).map(|query| build_log(query, &devices));
        let mut log = log.filter(|log| !log.is_empty());
        let mut stored_options = text_from_bytes(options);
        if !self.session().keeps_arguments {
            let given = BuildOptions::new(&stored_options);
            log = log.map(|log| given.concealed_log(&log));
            stored_options = given.concealed(|_, value| self.session().key.hash_as_text(value));
        }
        self.fact(Fact::Build(format::Build {
            program: program.life.id,
            devices: devices.iter().map(|device| device.life.id).collect(),
            options: stored_options,
            result,
            log,
            begin_ns: self.begin_ns(),
        }));
        if result == CL_SUCCESS {
            let mut last = program.build.lock();
            let is_left_out =
                |old: &Arc<Device>| devices.iter().all(|new| new.life.id != old.life.id);
            let is_partial = last.is_partial || last.devices.iter().any(is_left_out);
            *last = LastBuild {
                options: options.to_vec(),
                devices,
                is_partial,
                ..LastBuild::default()
            };
        }
        program.life.id
    }

    /// Notes what else went into a build. `headers` are those that the call passed, with their names.
    pub fn add_build_inputs(&self, program: &Program, options: &[u8], headers: &[(&[u8], Handle)]) {
        let (constants, mut includes) =
            (program.constants.lock().clone(), program.content.includes.clone());
        if constants.is_empty() && includes.is_empty() {
            return;
        }
        let passed = headers.iter().map(|&(name, header)| {
            let content = &self.objects.programs.get(header)?.content;
            includes.extend_from_slice(&content.includes);
            (content.hash != 0).then_some((name, content.hash))
        });
        let passed: Option<Vec<_>> = passed.collect();
        let (_reads_files, begin_ns) = (Uncancellable::begin(), now_ns());
        let inputs = passed.zip(hash_headers(includes, options));
        let hash = inputs.map(|headers| FxBuildHasher.hash_one((headers, constants)));
        // Without a key, a constant could be worked out from the hash.
        let hash = hash.map(|hash| self.session().key.hash(&hash.to_le_bytes()));
        self.evidence(&BuildInputs { hash });
        self.book_own_work(begin_ns);
    }

    /// Leaves the program's source and its options in the journal, for the packer to read.
    /// Returns its number there.
    pub fn hand_over_source(&self, live: LiveProgram, program: &Program) -> Option<u64> {
        let options = {
            let build = program.build.lock();
            let is_source = program.content.origin == ProgramOrigin::Source;
            if build.source.is_some() || !is_source || build.devices.is_empty() {
                return build.source;
            }
            build.options.clone()
        };
        let folder = &Settings::get()?.folder;
        if self.session().has_closed() || folder.is_stopped() {
            return None;
        }
        let content = [program.content.hash, program.content.bytes].map(u64::to_le_bytes);
        let number = self.session().key.hash(&[content.as_flattened(), &options].concat());
        let sources = Sources::of(folder);
        if !sources.contains(number) {
            let text = self.route.query(live).bytes(CL_PROGRAM_SOURCE)?;
            let mut options = String::from_utf8_lossy(&options).into_owned();
            if !self.session().keeps_arguments {
                let source = String::from_utf8_lossy(&text);
                options = BuildOptions::new(&options).without_constants(&source);
            }
            let added = sources.add(number, options.as_bytes(), &text);
            added.map_err(|_| self.thread.journal.limitation(SOURCE_NOT_PASSED)).ok()?;
        }
        program.build.lock().source = Some(number);
        Some(number)
    }

    /// Notes that the time since `begin_ns` was not the program's.
    pub fn book_own_work(&self, begin_ns: u64) {
        if self.is_recorded() {
            self.thread.journal.own_work_since(begin_ns);
        }
    }

    /// Hashes what a program was made from.
    pub fn content_of<'a>(
        &self,
        origin: ProgramOrigin,
        parts: impl IntoIterator<Item = &'a [u8]>,
    ) -> Content {
        let begin_ns = now_ns();
        let content = Content::of(origin, parts);
        self.book_own_work(begin_ns);
        content
    }
}

fn build_log(program: Query<kind::Program>, devices: &[Arc<Device>]) -> String {
    let mut logs = Vec::new();
    for device in devices {
        // SAFETY: a program keeps its devices alive.
        let log = program.build(unsafe { Live::new(device.handle) }).text(CL_PROGRAM_BUILD_LOG);
        if !log.is_empty() && !logs.contains(&log) {
            logs.push(log);
        }
    }
    text_from_bytes(logs.join("\n").as_bytes())
}
