//! The library through which the program uses OpenCL, where the trace shows one.

use crate::trace::catalog::Catalog;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Library {
    PyOpenCl,
    OpenCv,
    /// Also behind its platform, SOCL. It picks the device of each task, and moves its data.
    StarPu,
}

/// Parts of the paths of each library's files.
const PATHS: [(&str, Library); 4] = [
    ("/pyopencl/", Library::PyOpenCl),
    ("/cv2", Library::OpenCv),
    ("libopencv", Library::OpenCv),
    ("libstarpu", Library::StarPu),
];

impl Library {
    /// Stacks name the libraries that made calls. Without stacks, a library may still name its own
    /// folder of headers in the options of a build, as pyopencl does.
    pub fn of(catalog: &Catalog) -> Option<Self> {
        if catalog.queues.iter().any(|queue| queue.forwards) {
            return Some(Self::StarPu);
        }
        let modules = catalog.stacks.iter().flatten().map(|frame| frame.module.as_str());
        let options = catalog.builds.iter().map(|build| build.options.as_str());
        modules.chain(options).find_map(|text| {
            PATHS.iter().find(|(path, _)| text.contains(path)).map(|&(_, library)| library)
        })
    }
}
