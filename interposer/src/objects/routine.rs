//! The launches that one thread repeats, with all that it needs to record them again.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::kernel::Kernel;
use super::queue::Queue;
use super::table::MAX_CACHED;
use crate::driver::Handle;
use crate::timing::budget::KindIndex;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RoutineKey {
    pub queue: Handle,
    pub kernel: Handle,
    /// As in [`crate::timing::budget::CommandKind`].
    pub size_class: u32,
}

pub struct Routine {
    pub queue: Arc<Queue>,
    pub kernel: Arc<Kernel>,
    pub kind: KindIndex,
}

/// It stays borrowed while the driver runs, so a callback inside a launch adds nothing.
#[derive(Default)]
pub struct Routines(pub RefCell<FxHashMap<RoutineKey, Routine>>);

impl Routines {
    pub fn learn(&self, key: RoutineKey, routine: Routine) {
        if let Ok(mut all) = self.0.try_borrow_mut() {
            if all.len() >= MAX_CACHED {
                all.clear();
            }
            all.insert(key, routine);
        }
    }
}
