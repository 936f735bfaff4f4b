//! The library through which the program uses OpenCL, where the trace shows one.

use itertools::Itertools;

use crate::base::table::StackIndex;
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
    /// The stacks of OpenCL calls name the library that made them; a sample of the host may lie in any.
    /// Without stacks, a library may still name its folder of headers in the options of a build, as
    /// pyopencl does.
    pub fn of(
        catalog: &Catalog,
        stacks_of_calls: impl Iterator<Item = StackIndex>,
    ) -> Option<Self> {
        if catalog.queues.distinct().any(|queue| queue.forwards) {
            return Some(Self::StarPu);
        }
        let modules = stacks_of_calls
            .unique()
            .flat_map(|stack| &catalog.stacks[stack])
            .map(|frame| frame.module.as_str());
        let options = catalog.builds.iter().map(|build| build.options.as_str());
        modules.chain(options).find_map(|text| {
            PATHS.iter().find(|(path, _)| text.contains(path)).map(|&(_, library)| library)
        })
    }
}
