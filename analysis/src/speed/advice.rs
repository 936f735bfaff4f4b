//! Puts a fix in the terms of the library through which the program uses OpenCL.
//!
//! Someone who writes pyopencl never calls `clCreateBuffer`, and under StarPU nobody picks a queue.

use crate::trace::catalog::Catalog;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Library {
    PyOpenCl,
    OpenCv,
    StarPu,
    /// An interpreter, recorded without the stacks that would name its library.
    Python,
}

impl Library {
    fn of(catalog: &Catalog) -> Option<Self> {
        let marks = [
            ("/pyopencl/", Self::PyOpenCl),
            ("/cv2", Self::OpenCv),
            ("libopencv", Self::OpenCv),
            ("libstarpu", Self::StarPu),
        ];
        let in_stacks = catalog.stacks.iter().flatten().find_map(|frame| {
            marks.iter().find(|(mark, _)| frame.module.contains(mark)).map(|&(_, library)| library)
        });
        let is_python =
            catalog.stacks.is_empty()
                && catalog.processes.iter().filter_map(|own| own.info.command_line.first()).any(
                    |path| path.rsplit('/').next().is_some_and(|name| name.starts_with("python")),
                );
        let forwards = catalog.queues.iter().any(|queue| queue.forwards);
        forwards.then_some(Self::StarPu).or(in_stacks).or(is_python.then_some(Self::Python))
    }
}

/// Whether a runtime picks the device of each task, and not the program.
pub(super) fn has_scheduler(catalog: &Catalog) -> bool {
    Library::of(catalog) == Some(Library::StarPu)
}

/// `fix` is in OpenCL's own terms.
pub(super) fn in_users_terms(catalog: &Catalog, rule: &str, fix: String) -> String {
    use Library::*;
    let own = match (Library::of(catalog), rule) {
        (Some(PyOpenCl | Python), "repeated-build") if fix.contains("buffers") => {
            "In pyopencl, pass allocator=MemoryPool(ImmediateAllocator(queue)), from pyopencl.tools, \
             when you make arrays; results of arithmetic inherit it."
        }
        (Some(PyOpenCl | Python), "repeated-build") => {
            "In pyopencl, make the Context, the CommandQueue and the Program once, and keep each \
             kernel in a variable: every program.name makes a new one."
        }
        (Some(PyOpenCl | Python), "frequent-wait") => {
            "In pyopencl, each .get(), .wait() and queue.finish() is such a wait; a scalar can stay \
             an Array in further arithmetic."
        }
        (Some(PyOpenCl | Python), "taking-turns") if fix.contains("hold a lock") => {
            "Python's own lock, the GIL, can be the one: feed all the queues from one thread, or start \
             a process for each device."
        }
        (Some(OpenCv), "repeated-build") => {
            "In OpenCV, pass UMats that you keep, as inputs and as dst. Its own scratch buffers are \
             reused if you set OPENCV_OPENCL_BUFFERPOOL_LIMIT and \
             OPENCV_OPENCL_HOST_PTR_BUFFERPOOL_LIMIT, as to 1024MB."
        }
        (
            Some(OpenCv),
            "round-trip" | "exposed-transfer" | "copy-on-unified-memory" | "frequent-wait",
        ) => {
            "In OpenCV, keep the image a UMat from the first operation to the last: each .get() or \
             getMat() downloads it, and each Mat that is passed in is uploaded to a new buffer."
        }
        (
            Some(StarPu),
            "idle-device" | "imbalance" | "taking-turns" | "blocking-call" | "hidden-transfer"
            | "round-trip" | "exposed-transfer",
        ) => {
            return "StarPU picks the device of each task, and moves its data. Choose a scheduler that \
                    knows what both cost (STARPU_SCHED=dmda, calibrated by a run with \
                    STARPU_CALIBRATE=1), and submit tasks that do not depend on each other."
                .into();
        }
        (Some(StarPu), "slow-wait") => {
            return "StarPU's workers poll by design. Where they take cores that kernels need, start \
                    fewer of them with STARPU_NCPU and STARPU_NOPENCL."
                .into();
        }
        _ => return fix,
    };
    format!("{own} In OpenCL's terms: {}{}", fix[..1].to_lowercase(), &fix[1..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gil_is_named_only_where_the_fix_is_about_a_lock() {
        let path = "/../tests/fixtures/corpus/pyopencl-sorting-in-turn.clscope";
        let bytes = std::fs::read(format!("{}{path}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let trace = crate::trace::Trace::from_bytes(bytes).unwrap();
        let names_gil =
            |fix: &str| in_users_terms(&trace.catalog, "taking-turns", fix.into()).contains("GIL");
        assert!(names_gil("Do not hold a lock while one waits."));
        assert!(!names_gil("The wait also protects the source of a non-blocking write."));
    }
}
