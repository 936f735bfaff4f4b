//! The program, or one of its processes that uses OpenCL, died of a signal.
//!
//! It says where each thread was and what may have been running, and not which of those is to blame:
//! a trace shows neither the thread that got the signal nor the address. A request to end, such as
//! Ctrl-C, is no crash, and neither is a signal that ended a hang. It is wrong where a program exits
//! by itself with the status that a shell gives to a crash, such as 139.

use super::cited::Cited;
use super::ending::{Cause, Death, last_new_call, sees_the_end, stuck_phrase};
use super::never_finished::Unfinished;
use super::suspects::{Suspects, suspect};
use super::{Fault, Standing};
use crate::base::span::Span;
use crate::base::table::{CallIndex, MemoryIndex, TableIndex, ThreadIndex};
use crate::base::units;
use crate::findings::finding::Severity;
use crate::findings::phrases::capitalised;
use crate::model::analysis::Analysis;
use crate::thresholds::CALLS_BEFORE_CRASH;
use crate::totals::Totals;
use crate::totals::overall::Overall;
use crate::trace::catalog::Catalog;
use crate::trace::error_name::error_name;
use crate::trace::run::Run;

const MAX_NAMED_THREADS: usize = 16;

pub(super) struct Crash {
    death: Death,
    suspects: Vec<Cited>,
    last_call: Option<LastCall>,
}

/// The call that returned last.
struct LastCall {
    span: Span,
    thread: ThreadIndex,
    phrase: String,
    /// One of its thread's last few calls that failed, in words.
    failure: Option<String>,
    /// When those few calls began.
    recent_ns: i64,
}

impl LastCall {
    fn new(run: &Run, call: CallIndex) -> Self {
        let thread = run.site(call).thread;
        let positions = run.calls_of(thread).start..=call.position();
        let recent = positions.rev().take(CALLS_BEFORE_CRASH).map(CallIndex::new);
        let mut sites = recent.clone().map(|call| run.site(call));
        let failed = sites.find(|site| site.result != 0 && !site.function.starts_with("clGet"));
        Self {
            span: run.calls[call].span(),
            thread,
            phrase: run.call_phrase(call),
            failure: failed.map(|site| {
                format!("{} failed with {}", site.phrase(&run.catalog), error_name(site.result))
            }),
            recent_ns: recent.map(|call| run.calls[call].begin_ns).fold(i64::MAX, i64::min),
        }
    }
}

impl Crash {
    /// `None` where the program ended by itself, or was asked to.
    pub fn of(catalog: &Catalog) -> Option<Self> {
        let death = Death::of(catalog).filter(|death| death.cause != Cause::Stopped)?;
        Some(Self { death, suspects: Vec::new(), last_call: None })
    }

    /// Hands the window to `unfinished` too, whose commands are the suspects.
    pub fn add(&mut self, analysis: &Analysis, unfinished: &mut Unfinished) {
        let run = &*analysis.run;
        unfinished.add(analysis, |command| self.suspects.extend(suspect(run, command)));
        let death = self.death;
        for thread in run.catalog.threads.indexes().filter(|&at| death.concerns(&run.catalog, at)) {
            let Some(call) = last_new_call(analysis, thread) else { continue };
            let end_ns = run.calls[call].end_ns;
            if self.last_call.as_ref().is_none_or(|last| last.span.end_ns <= end_ns) {
                self.last_call = Some(LastCall::new(run, call));
            }
        }
    }

    /// The trace lacks the arguments of a launch that never returned, so this is only a hint.
    fn released_before_launch(&self, catalog: &Catalog) -> Option<MemoryIndex> {
        let last = self.last_call.as_ref()?;
        let mut stuck = catalog.stuck_calls.iter().filter(|call| call.thread == last.thread);
        if !stuck.any(|call| &*call.function == "clEnqueueNDRangeKernel") {
            return None;
        }
        let memories = catalog.memories.indexes();
        let releases = memories
            .filter_map(|index| Some((catalog.memories.lifetime(index).released_ns?, index)));
        let (released_ns, memory) = releases.max()?;
        (released_ns >= last.recent_ns).then_some(memory)
    }

    pub fn fault(
        mut self,
        unfinished: &Unfinished,
        overall: &Overall,
        totals: &Totals,
    ) -> Option<Fault> {
        let catalog = &*overall.catalog;
        let death = self.death;
        if !sees_the_end(overall)
            || death.cause == Cause::Killed && unfinished.is_a_hang(overall, totals)
        {
            return None;
        }
        let suspects = Suspects::new(catalog, std::mem::take(&mut self.suspects));
        let (signal, victim) = (death.signal(), death.victim(catalog));
        let stuck = catalog.stuck_calls.iter().filter(|call| death.concerns(catalog, call.thread));
        let stuck = Vec::from_iter(stuck);
        let mut sentences = vec![match death.status {
            Some(status) => {
                format!("The exit status was {status}, which is how a shell reports {signal}.")
            }
            None => format!("{} died of {signal}.", capitalised(&victim)),
        }];
        for call in stuck.iter().take(MAX_NAMED_THREADS) {
            sentences.push(capitalised(&stuck_phrase(catalog, call)) + ".");
        }
        if let Some(last) = &self.last_call
            && stuck.is_empty()
        {
            sentences.push(format!(
                "No thread was in an OpenCL call; the last was {}, on {}.",
                last.phrase,
                catalog.thread_phrase(last.thread)
            ));
        }
        let failure = self.last_call.as_ref().and_then(|call| call.failure.as_ref());
        if let Some(failure) = failure {
            sentences.push(format!("Just before, {failure}."));
        }
        if let Some(memory) = self.released_before_launch(catalog) {
            sentences.push(format!(
                "Just before, the program released {}, which may still be an argument of the kernel.",
                catalog.memory_label(memory)
            ));
        }
        sentences.push(suspects.sentence());
        if stuck.iter().any(|call| call.function.starts_with("clEnqueue")) {
            sentences.push(
                "The command of an enqueue call that never returned is not in the trace.".into(),
            );
        }
        let circumstance = if let Some(failure) = failure {
            format!(" just after {failure}")
        } else if suspects.first_enqueued_ns().is_some() {
            format!(" while {} may have been running", suspects.alternatives())
        } else if let [call] = &stuck[..] {
            format!(" in {}", units::shortened(&call.function, 80))
        } else {
            String::new()
        };
        let mut citation = suspects.citation();
        citation.place = citation.place.or(self.last_call.as_ref().map(|call| call.span));
        let fix = advice(death, &suspects, catalog, failure.is_some());
        let fault = Fault::new((Severity::Error, death.certainty()), sentences.join(" "), fix);
        let headline = format!("{victim} died of {signal}{circumstance}");
        Some(fault.headed(headline).citing(citation).standing(Standing::Ending))
    }
}

fn advice(death: Death, suspects: &Suspects, catalog: &Catalog, follows_a_failure: bool) -> String {
    const TAKING_HANDLES: [&str; 4] = ["clRelease", "clRetain", "clSetKernelArg", "clEnqueue"];
    if death.cause == Cause::Killed {
        return "Find out what sent the signal: a time limit, or with SIGKILL, the system running out \
                of memory, which `dmesg` shows."
            .into();
    }
    let mut hints = Vec::new();
    if follows_a_failure {
        hints.push("Check that the program handles the call that failed.");
    }
    if suspects.has_kernel_on_cpu() {
        hints.push(
            "Kernels run inside the program on a CPU device, so check each of these for an index \
             outside its buffer; a clFinish after each launch leaves one suspect.",
        );
    }
    if suspects.has_host_transfer() {
        hints.push(
            "Check that the host memory of each transfer is large enough, and lives until it has ended.",
        );
    }
    let takes_handles =
        |function: &str| TAKING_HANDLES.iter().any(|name| function.starts_with(name));
    if catalog.stuck_calls.iter().any(|call| takes_handles(&call.function)) {
        hints.push(
            "Check the pointers given to that call, and that none of its objects was released already.",
        );
    }
    hints.push("A debugger shows where the signal arose.");
    hints.join(" ")
}
