//! The conditions of fixes, as clauses that follow "only if".

use crate::base::table::MemoryIndex;
use crate::speed::fix::Condition;
use crate::trace::catalog::Catalog;

pub(super) fn clause(catalog: &Catalog, condition: Condition) -> String {
    let of_buffer = |buffer: Option<MemoryIndex>| {
        buffer.map(|buffer| format!(" of {}", catalog.memory_label(buffer))).unwrap_or_default()
    };
    let clause = match condition {
        Condition::LaunchesIndependent(buffer) => {
            return format!(
                "no launch reads any part{} that an earlier one wrote",
                of_buffer(buffer)
            );
        }
        Condition::ItemsReadOnlyTheirOwn(buffer) => {
            return format!(
                "no work-item reads an element{} that another one writes",
                of_buffer(buffer)
            );
        }
        Condition::GroupDoesNotMatter(kernel) => {
            return format!(
                "kernel {} uses no local memory, barriers, or local or group ids",
                catalog.kernel_label(kernel)
            );
        }
        Condition::NewBuffersNeedNoZeros(kernel) => {
            return format!(
                "kernel {} does not count on a new buffer holding zeros",
                catalog.kernel_label(kernel)
            );
        }
        Condition::OtherStepsAlike => "the rest of the run is like the part that was modelled",
        Condition::HostMemoryLeftAlone => {
            "the host neither reads nor changes the memory that these commands use until its next wait"
        }
        Condition::OrderKeptByEvents => {
            "events, or one in-order queue, take over the order that these waits make"
        }
        Condition::UnseenCallsDoNotRelyOnWaits => {
            "no call that the trace lacks relies on these waits"
        }
        Condition::TimesReadLater => {
            "the program asks for its events' times only after a later wait"
        }
        Condition::PrintedOrderDoesNotMatter => {
            "it does not matter when the kernels' printf appears"
        }
        Condition::EachLaunchGetsItsPart => {
            "each launch first gets its own part of the buffers that other commands use between launches"
        }
        Condition::LoopEndsForOtherCommands => {
            "a launch still ends wherever another command now uses its buffers"
        }
        Condition::GlobalVariablesNeedNoReset => {
            "no kernel counts on a new build to reset its program's global variables"
        }
        Condition::OtherThreadsDoNotRelyOnWaits => "no other thread relies on these waits",
        Condition::UserEventsSetInOrder => {
            "no user event is set only once a later command of the queue has ended"
        }
        Condition::ValueOnlyDecidesStop => {
            "the value just decides when to stop, and a few more iterations do no harm"
        }
        Condition::ValueOnlyFeedsKernel => {
            "the host needs the value just to work out a kernel's argument"
        }
        Condition::SourceLeftAlone => {
            "the host leaves the source of each write alone until that has ended"
        }
        Condition::PiecesIndependent => "no piece depends on a transfer or a kernel before it",
        Condition::HostLeavesDataUnchanged => "the host leaves the data as it is, on any input",
        Condition::HostCanWorkInBuffer => {
            "the host needs its array only while no kernel uses the buffer"
        }
        Condition::StepsIndependent => "no step needs the result of the one before",
        Condition::DevicesKeepToParts => "each device's kernels keep to their own part of the data",
        Condition::KernelAppliedOnce => {
            "the kernel is meant to run once, and each part of its result needs only that part's work-items"
        }
        Condition::ResultsNotNeededBetween => "the host does not need those results in between",
        Condition::HostWorkIndependent => {
            "the host's work does not depend on the kernels having ended"
        }
        Condition::NothingElseShared => "the two sides share nothing that the trace cannot see",
        Condition::SleepSetsNoPace => "the sleep is not there to set a pace",
        Condition::WorkDivides => "the work can be divided in another way",
        Condition::BuffersReusedInOrder => {
            "a buffer is used again only once its commands on every queue have ended"
        }
        Condition::KernelsSuitGpu => {
            "the kernels need nothing that the GPU lacks, and the last bits of floating-point results may change"
        }
        Condition::OptimiserIsNotAvoided => {
            "the option hides no fault, and the last bits of floating-point results may change"
        }
        Condition::HostOverwritesMapping => {
            "the host writes every byte that it maps, and reads none of the old ones"
        }
        Condition::UploadFollowsFromDownload => {
            "the host makes each upload from what it fetched, and from data that can stay on the device"
        }
        Condition::ItemsIndependent => "no item needs what the last stage made of the one before",
        Condition::EachSideGetsItsArray => "each side first gets a host array of its own",
        Condition::DestructorCanWait => "nothing else that the destructor does is needed sooner",
        Condition::TasksKeepToParts => "no task uses the part that another writes",
        Condition::EachTaskIsAwaited => {
            "the program waits for every command whose end it counts on, and not just for the last"
        }
        Condition::NoKernelWrites => "no kernel writes the buffer that the tasks read",
        Condition::AnyDeviceWillDo => "any of the devices may run any task",
        Condition::SourcesDifferInConstants => "the sources or options differ just in constants",
    };
    clause.into()
}
