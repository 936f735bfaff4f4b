//! Finds the user's own line in a stack.
//!
//! Between a program and OpenCL lie bindings, libraries and perhaps an interpreter. Each frame is
//! put in a class by its file, its module and its function's name, and the site is the innermost
//! frame of the class that is nearest to the user. Where that is one of the user's thin `helpers`, it
//! is the helper's caller.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::iter::once;
use std::path::Path;

use clscope_format::{Frame, JAVA_MODULE, PYTHON_MODULE};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Catalog;
use super::helpers::Helpers;
use super::kernel_names::plain_function;
use crate::base::table::StackIndex;
use crate::base::units;
use crate::thresholds::NAMED_SITE_SHARE;

const MAX_FUNCTION_CHARS: usize = 60;
const MAX_PATH_CHARS: usize = 4096;
/// A finding lists at most this many sites.
const MAX_SITES: usize = 10;

const INTERPRETER_MODULES: [&str; 2] = ["python", "libpython"];

/// What marks a frame as some library's: how its module's or its function's name starts, or a part of
/// its file's path.
struct Markers {
    modules: &'static [&'static str],
    functions: &'static [&'static str],
    files: &'static [&'static str],
}

#[rustfmt::skip]
const RUNTIME: Markers = Markers {
    modules: &[
        "ld-linux", "libc.so", "libc-", "libm.so", "libm-", "libmvec", "libpthread", "libstdc++",
        "libc++", "libgcc_s", "libgomp", "libomp", "libgfortran", "libffi", "libasan", "libtsan",
        "libjvm.", "libjava.", "libjli.", "_ctypes.",
    ],
    functions: &["std::", "__gnu_cxx::", "core::", "java.", "javax.", "jdk.", "sun."],
    files: &["/include/c++/", "/rustc/", "<frozen "],
};

#[rustfmt::skip]
const WRAPPER: Markers = Markers {
    modules: &[
        "libOpenCL", "_cl.", "libclblast", "libclBLAS", "libclFFT", "libopencv", "cv2.", "libJOCL",
        "libjocl", "liblwjgl", "libsycl", "libur_", "libafopencl",
    ],
    functions: &[
        "cl::", "boost::compute::", "cv::", "clblast::", "sycl::", "viennacl::", "vex::",
        "pyopencl::", "cl3::", "opencl3::", "ocl::", "ocl_core::", "org.jocl.", "com.jogamp.",
        "org.lwjgl.", "com.aparapi.", "com.sun.jna.",
    ],
    files: &[
        "/CL/", "/opencl.hpp", "/cl2.hpp", "/cl.hpp", "/boost/compute/", "/pyopencl/", "<pyopencl",
        "/clpp11.hpp", "/.cargo/registry/",
    ],
};

#[rustfmt::skip]
const INSTALLED_ROOTS: [&str; 7] = [
    "/usr/lib", "/usr/bin/", "/usr/include/", "/usr/local/lib", "/usr/local/include/", "/lib/",
    "/lib64/",
];
const INSTALLED_FOLDERS: [&str; 3] = ["/site-packages/", "/dist-packages/", "/lib/python3"];

/// Whose a frame is, the nearest to the user first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    UserWithLine,
    User,
    InstalledWithLine,
    Installed,
    Wrapper,
    Runtime,
}

/// A place in the program's source. All its text is printable.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct SourceSite {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl SourceSite {
    fn of(frame: &Frame) -> Self {
        let function = frame.function.as_deref().map(plain_function);
        Self {
            function: function.map(|name| units::shortened(&name, MAX_FUNCTION_CHARS)),
            file: frame.file.as_deref().map(|path| units::shortened(path, MAX_PATH_CHARS)),
            line: frame.line,
        }
    }

    /// `solver.c:41`.
    pub(crate) fn file_and_line(&self) -> Option<String> {
        let name = units::shortened(file_name(self.file.as_deref()?), MAX_FUNCTION_CHARS);
        Some(format!("{name}:{}", self.line?))
    }

    /// The file and line, or the function where the program has no line tables.
    pub fn brief(&self) -> Option<String> {
        self.file_and_line().or_else(|| self.function.clone())
    }
}

/// `prepare (solver.c:41)`.
impl fmt::Display for SourceSite {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (&self.function, self.file_and_line()) {
            (Some(function), Some(place)) => write!(out, "{function} ({place})"),
            _ => out.write_str(&self.brief().unwrap_or_default()),
        }
    }
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

fn is_interpreter(frame: &Frame) -> bool {
    starts_with_any(file_name(&frame.module), &INTERPRETER_MODULES)
}

/// `None` for a frame that has no name.
fn owner(frame: &Frame) -> Option<Owner> {
    let has_line = frame.file.is_some() && frame.line.is_some();
    if frame.function.is_none() && !has_line {
        return None;
    }
    let function = frame.function.as_deref().map(plain_function).unwrap_or_default();
    let module = file_name(&frame.module);
    let file = frame.file.as_deref().unwrap_or_default();
    let is_among = |Markers { modules, functions, files }| {
        starts_with_any(module, modules)
            || files.iter().any(|part| file.contains(part))
            || starts_with_any(&function, functions)
    };
    let is_installed = |path: &str| {
        starts_with_any(path, &INSTALLED_ROOTS)
            || INSTALLED_FOLDERS.iter().any(|part| path.contains(part))
    };
    // Python gives such a name to code that was made from a string, and to that of `python -c`.
    let is_generated = frame.module == PYTHON_MODULE
        && file.starts_with('<')
        && file != "<stdin>"
        && !file.starts_with("<ipython");
    let is_runtime = is_interpreter(frame) || function == "_start" || is_among(RUNTIME);
    Some(if is_runtime {
        Owner::Runtime
    } else if is_among(WRAPPER) {
        Owner::Wrapper
    } else if is_generated {
        Owner::User
    } else if is_installed(&frame.module) || is_installed(file) {
        if has_line { Owner::InstalledWithLine } else { Owner::Installed }
    } else if has_line {
        Owner::UserWithLine
    } else {
        Owner::User
    })
}

fn nearest(frames: &[Frame]) -> Option<(Owner, &Frame)> {
    let owned = frames.iter().filter_map(|frame| Some((owner(frame)?, frame)));
    // Most stacks have a line of the user's near their top, which saves classing the rest.
    let users_line = owned.clone().find(|&(owner, _)| owner == Owner::UserWithLine);
    users_line.or_else(|| owned.min_by_key(|&(owner, _)| owner))
}

/// The folder into which a Python package with a compiled module was installed, as by `pip --target`.
/// The packages beside it are not the user's either, unless the script itself lies there.
fn package_folder(frames: &[Frame]) -> Option<&Path> {
    let is_compiled = |name: &str| name.contains(".cpython-") || name.ends_with(".abi3.so");
    let module = frames.iter().find(|frame| is_compiled(file_name(&frame.module)))?;
    let folder = Path::new(&module.module).parent()?.parent()?;
    let script = frames.iter().rfind(|frame| frame.module == PYTHON_MODULE)?.file.as_deref()?;
    (!Path::new(script).starts_with(folder)).then_some(folder)
}

impl Catalog {
    /// The innermost line of the user's, and that which calls it where it lies in helpers.
    fn users_frames(&self, stack: StackIndex) -> Option<[&Frame; 2]> {
        let frames = &self.stacks[stack];
        let packages = package_folder(frames);
        let mut lines = frames.iter().filter(|frame| {
            let place = packages.zip(frame.file.as_deref());
            owner(frame) == Some(Owner::UserWithLine)
                && !place.is_some_and(|(packages, file)| Path::new(file).starts_with(packages))
        });
        let helpers = self.helpers.get_or_init(|| Helpers::of(self.stacks.iter()));
        let innermost = lines.next()?;
        let caller = once(innermost).chain(lines).find(|frame| !helpers.has(frame));
        Some([innermost, caller.unwrap_or(innermost)])
    }

    /// The innermost frame that is the user's own and no helper, or failing that the nearest to it.
    /// `None` where only the frames of the C library and its like have names.
    pub fn source_site(&self, stack: StackIndex) -> Option<SourceSite> {
        if let Some([_, caller]) = self.users_frames(stack) {
            return Some(SourceSite::of(caller));
        }
        let found = nearest(&self.stacks[stack]).filter(|&(owner, _)| owner != Owner::Runtime);
        found.map(|(_, frame)| SourceSite::of(frame))
    }

    /// The helper's line through which [`Self::source_site`] makes the call.
    fn helper_site(&self, stack: StackIndex) -> Option<SourceSite> {
        let [innermost, caller] = self.users_frames(stack)?;
        (!std::ptr::eq(innermost, caller)).then(|| SourceSite::of(innermost))
    }

    /// The printable name of the destructor that makes a call, by itself or through libraries.
    pub(crate) fn destructor_in(&self, stack: StackIndex) -> Option<String> {
        const MARKS: [&str; 4] = ["::~", "__del__", "drop_in_place", "::Drop>::drop"];
        let frames = self.stacks[stack].iter();
        let mut inner = frames.take_while_inclusive(|frame| {
            owner(frame) > Some(Owner::User) || owner(frame).is_none()
        });
        let is_destructor =
            |name: &str| name.starts_with('~') || MARKS.iter().any(|mark| name.contains(mark));
        let frame = inner.find(|frame| frame.function.as_deref().is_some_and(is_destructor))?;
        SourceSite::of(frame).function
    }

    /// `solver.c:41`, or the function where the program has no line tables.
    pub fn source_line(&self, stack: StackIndex) -> Option<String> {
        self.source_site(stack)?.brief()
    }

    /// As [`Self::source_site`], for a sample. Without a function of the user's, it names the code
    /// that ran, and not some far outer function that happens to have a name.
    pub(super) fn sampled_site(&self, stack: StackIndex) -> SourceSite {
        let frames = &self.stacks[stack];
        if let Some((owner, frame)) = nearest(frames)
            && (owner <= Owner::User || frame.module == PYTHON_MODULE && owner < Owner::Runtime)
        {
            return SourceSite::of(frame);
        }
        let is_system = |frame: &&Frame| starts_with_any(file_name(&frame.module), RUNTIME.modules);
        let function = match frames.iter().find(|frame| !is_system(frame)).or(frames.first()) {
            Some(frame) if is_interpreter(frame) => "the Python interpreter".into(),
            Some(frame) if frame.function.is_some() && frame.module != JAVA_MODULE => {
                return SourceSite::of(frame);
            }
            Some(frame) => format!(
                "code in {}",
                units::shortened(file_name(&frame.module), MAX_FUNCTION_CHARS)
            ),
            None => "code that is compiled at run time".into(),
        };
        SourceSite { function: Some(function), ..SourceSite::default() }
    }
}

/// Where some of a finding's calls were made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CallSite {
    #[serde(flatten)]
    pub source: SourceSite,
    /// Of the calls that have a stack. Under a budget, most have none.
    pub count: u64,
    /// The line of a helper of the user's through which the calls go.
    pub through: Option<SourceSite>,
    /// It costs enough, beside the costliest site, to be named in a sentence.
    #[serde(skip)]
    pub(crate) is_notable: bool,
}

/// Sums calls by where they were made.
#[derive(Clone, Debug, Default)]
pub(crate) struct SiteCosts(FxHashMap<StackIndex, Cost>);

#[derive(Clone, Copy, Debug, Default)]
struct Cost {
    count: u64,
    ns: i64,
}

impl Cost {
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.ns = self.ns.saturating_add(other.ns);
    }
}

impl SiteCosts {
    pub fn add(&mut self, stack: Option<StackIndex>, cost_ns: i64) {
        if let Some(stack) = stack {
            self.add_calls(stack, 1, cost_ns);
        }
    }

    pub fn add_calls(&mut self, stack: StackIndex, count: u64, ns: i64) {
        self.0.entry(stack).or_default().add(Cost { count, ns });
    }

    /// The costliest first, and of equally costly ones the most frequent.
    pub fn ranked(&self, catalog: &Catalog) -> Vec<CallSite> {
        // Each site with its costliest stack.
        let mut sums = BTreeMap::<SourceSite, (Cost, StackIndex)>::new();
        for (&stack, &cost) in self.0.iter().sorted_by_key(|&(&at, cost)| (Reverse(cost.ns), at)) {
            if let Some(source) = catalog.source_site(stack) {
                sums.entry(source).or_insert((Cost::default(), stack)).0.add(cost);
            }
        }
        let most_ns = sums.values().map(|(cost, _)| cost.ns).max().unwrap_or(0);
        let sorted =
            sums.into_iter().sorted_by_key(|(_, (cost, _))| Reverse((cost.ns, cost.count)));
        let site = |(source, (cost, stack)): (_, (Cost, _))| CallSite {
            source,
            count: cost.count,
            through: catalog.helper_site(stack),
            is_notable: cost.ns as f64 >= most_ns as f64 * NAMED_SITE_SHARE,
        };
        sorted.take(MAX_SITES).map(site).collect()
    }
}

impl FromIterator<(Option<StackIndex>, i64)> for SiteCosts {
    fn from_iter<Calls: IntoIterator<Item = (Option<StackIndex>, i64)>>(calls: Calls) -> Self {
        let mut costs = Self::default();
        for (stack, cost_ns) in calls {
            costs.add(stack, cost_ns);
        }
        costs
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each frame is `module function file`, with `-` for what it lacks.
    fn site_among(frames: &[&str]) -> Option<String> {
        let frames = frames.iter().map(|text| {
            let [module, function, file] = *Vec::from_iter(text.split('|')) else {
                panic!("{text}")
            };
            let known = |text: &str| (text != "-").then(|| text.to_owned());
            let (function, line) = (known(function), known(file).map(|_| 7));
            Frame { module: module.into(), address: 0, function, file: known(file), line }
        });
        let mut catalog = Catalog::default();
        let stack = catalog.stacks.push(frames.collect());
        catalog.source_line(stack)
    }

    #[test]
    fn wrappers_are_skipped_wherever_they_are_installed() {
        let main = "/home/a/sim|main|/home/a/sim.cpp";
        for wrapper in [
            "/home/a/sim|int cl::CommandQueue::finish<int>() const|/home/a/third/khronos.h",
            "/home/a/sim|boost::compute::command_queue::finish()|/opt/boost/compute/queue.hpp",
            "/home/a/build/libclblast.so.1|Run|/home/a/clblast/routine.cpp",
            "/home/a/build/libopencv_core.so|-|-",
            "/home/a/sim|std::vector<int>::size() const|/opt/gcc/include/c++/13/vector",
            "[python]|Array.get|/home/a/src/pyopencl/array.py",
            "[python]|invoke|<pyopencl invoker for 'add'>",
            "[java]|org.jocl.CL.clFinish|CL.java",
        ] {
            assert_eq!(site_among(&[wrapper, main]).as_deref(), Some("sim.cpp:7"), "{wrapper}");
        }
    }

    #[test]
    fn a_helper_in_a_header_gives_way_to_its_caller() {
        let main = "/home/a/sim|main|/home/a/sim.c";
        let site = |file| site_among(&[&format!("/home/a/sim|launch|/home/a/{file}"), main]);
        assert_eq!(site("util.h").as_deref(), Some("sim.c:7"));
        assert_eq!(site("solver.c").as_deref(), Some("solver.c:7"));
    }

    #[test]
    fn packages_beside_a_compiled_one_are_installed_unless_the_script_is_there_too() {
        let binding = "/opt/libs/binding/_core.cpython-312-x86_64-linux-gnu.so|-|-";
        let library = "[python]|blur|/opt/libs/images/filters.py";
        let site = |script| site_among(&[binding, library, &format!("[python]|<module>|{script}")]);
        assert_eq!(site("/home/a/run.py").as_deref(), Some("run.py:7"));
        assert_eq!(site("/opt/libs/run.py").as_deref(), Some("filters.py:7"));
    }

    #[test]
    fn without_a_line_of_the_users_the_nearest_name_serves() {
        let start = "/usr/lib/x86_64-linux-gnu/libc.so.6|__libc_start_main|../csu/libc-start.c";
        let binding = "/home/a/sim|cl::CommandQueue::finish() const|-";
        assert_eq!(
            site_among(&[binding, "/home/a/sim|step(int)|-", start]).as_deref(),
            Some("step")
        );
        let (array, tool) = (
            "[python]|get|/v/site-packages/pyopencl/array.py",
            "[python]|run|/v/site-packages/tool/cli.py",
        );
        assert_eq!(site_among(&[array, tool]).as_deref(), Some("cli.py:7"));
        assert_eq!(site_among(&["/usr/bin/ffmpeg|-|-", start]), None);
    }
}
