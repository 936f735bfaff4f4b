//! The program died of a signal.
//!
//! It says where each thread was and what may have been running, and not which of those is to blame:
//! a trace shows neither the thread that got the signal nor the address. A request to end, such as
//! Ctrl-C, is no crash, and neither is a signal that ended a hang. It is wrong where a program exits
//! by itself with the status that a shell gives to a crash, such as 139.

use super::ending::{Cause, Death, last_new_call, sees_the_end, stuck_phrase};
use super::never_finished::Unfinished;
use super::suspects::{Suspect, Suspects};
use super::wording::capitalised;
use super::*;
use crate::base::span::Span;
use crate::base::table::*;
use crate::base::units;
use crate::trace::error_name::error_name;

pub(super) const RULE: RuleEntry = RuleEntry {
    name: "crash",
    title: "a crash",
    new: |catalog| {
        let death = Death::of(catalog).filter(|death| death.cause != Cause::Stopped);
        Box::new(Observed { death, ..Observed::default() })
    },
};

/// A failure among a thread's last so many calls may be what the program died of.
const RECENT_CALLS: usize = 8;
const MAX_NAMED_THREADS: usize = 16;

#[derive(Default)]
struct Observed {
    death: Option<Death>,
    unfinished: Unfinished,
    suspects: Vec<Suspect>,
    last_call: Option<LastCall>,
}

/// The call that returned last.
struct LastCall {
    span: Span,
    thread: ThreadIndex,
    phrase: String,
    /// One just before it that failed, in words.
    failure: Option<String>,
    /// When the calls just before it began.
    recent_ns: i64,
}

impl Rule for Observed {
    fn observe(&mut self, analysis: &Analysis) {
        if self.death.is_none() {
            return;
        }
        let run = &*analysis.run;
        self.unfinished.add(analysis, |command| self.suspects.extend(Suspect::of(run, command)));
        for thread in run.catalog.threads.indexes() {
            let Some(last) = last_new_call(analysis, thread) else {
                continue;
            };
            let span = run.calls[last].span();
            if self.last_call.as_ref().is_some_and(|known| known.span.end_ns > span.end_ns) {
                continue;
            }
            let recent = (run.calls_of(thread).start..=last.position()).rev().take(RECENT_CALLS);
            let recent_ns =
                recent.clone().map(|own| (*run.calls)[own].begin_ns).fold(span.start_ns, i64::min);
            let mut sites = recent.map(|call| run.site(CallIndex::new(call)));
            let failure = sites
                .find(|site| site.result != 0 && !site.function.starts_with("clGet"))
                .map(|site| {
                    format!("{} failed with {}", site.phrase(&run.catalog), error_name(site.result))
                });
            self.last_call =
                Some(LastCall { span, thread, phrase: run.call_phrase(last), failure, recent_ns });
        }
    }

    fn conclude(&mut self, overall: &Overall, totals: &Totals) -> Conclusion {
        let Some(death) = self.death.filter(|_| sees_the_end(overall)) else {
            return Conclusion::NOTHING;
        };
        if self.unfinished.must_look_again(overall) {
            self.suspects.clear();
            return Conclusion::LookAgain;
        }
        if death.cause == Cause::Killed && self.unfinished.is_a_hang(overall, totals) {
            return Conclusion::NOTHING;
        }
        let suspects = Suspects::new(&overall.catalog, self.suspects.drain(..));
        Conclusion::Faults(vec![self.fault(death, &suspects, &overall.catalog)])
    }
}

impl Observed {
    /// The trace lacks the arguments of a launch that never returned, so this is only a hint.
    fn released_before_launch(&self, catalog: &Catalog) -> Option<MemoryIndex> {
        let last = self.last_call.as_ref()?;
        let mut own_calls = catalog.stuck_calls.iter().filter(|call| call.thread == last.thread);
        own_calls.find(|call| &*call.function == "clEnqueueNDRangeKernel")?;
        let released = catalog
            .memories
            .entries()
            .filter_map(|(index, own)| Some((own.lifetime.released_ns?, index)));
        Some(released.max().filter(|&(at_ns, _)| at_ns >= last.recent_ns)?.1)
    }

    fn fault(&self, death: Death, suspects: &Suspects, catalog: &Catalog) -> Fault {
        let signal = death.signal();
        let mut sentences = vec![match death.status {
            Some(status) => {
                format!("The exit status was {status}, which is how a shell reports {signal}.")
            }
            None => format!("The program died of {signal}."),
        }];
        let stuck = catalog.stuck_calls.iter().take(MAX_NAMED_THREADS);
        sentences.extend(stuck.map(|call| capitalised(&stuck_phrase(catalog, call)) + "."));
        if let Some(LastCall { thread, phrase, .. }) =
            self.last_call.as_ref().filter(|_| catalog.stuck_calls.is_empty())
        {
            let thread = catalog.thread_phrase(*thread);
            sentences.push(format!(
                "No thread was in an OpenCL call; the last was {phrase}, on {thread}."
            ));
        }
        let failure = self.last_call.as_ref().and_then(|call| call.failure.as_ref());
        sentences.extend(failure.map(|failure| format!("Just before, {failure}.")));
        sentences.extend(self.released_before_launch(catalog).map(|memory| {
            format!(
                "Just before, the program released {}, which may still be an argument of \
                 the kernel.",
                catalog.memory_label(memory)
            )
        }));
        sentences.push(suspects.sentence());
        if catalog.stuck_calls.iter().any(|call| call.function.starts_with("clEnqueue")) {
            sentences.push(
                "The command of an enqueue call that never returned is not in the trace.".into(),
            );
        }
        let circumstance = match (failure, suspects.first_enqueued_ns(), &catalog.stuck_calls[..]) {
            (Some(failure), ..) => format!(" just after {failure}"),
            (_, Some(_), _) => format!(" while {} may have been running", suspects.alternatives()),
            (.., [call]) => format!(" in {}", units::shortened(&call.function, 80)),
            _ => String::new(),
        };
        let mut citation = suspects.citation();
        citation.place = citation.place.or(self.last_call.as_ref().map(|call| call.span));
        let fix = advice(death, suspects, catalog, failure.is_some());
        Fault::new((Severity::Error, death.certainty()), sentences.join(" "), fix)
            .headed(format!("the program died of {signal}{circumstance}"))
            .citing(citation)
            .standing(Standing::Ending)
    }
}

fn advice(death: Death, suspects: &Suspects, catalog: &Catalog, follows_a_failure: bool) -> String {
    if death.cause == Cause::Killed {
        return "Find out what sent the signal: a time limit, or with SIGKILL, the system running out \
                of memory, which `dmesg` shows."
            .into();
    }
    let takes_handles = |function: &str| {
        ["clRelease", "clRetain", "clSetKernelArg", "clEnqueue"]
            .iter()
            .any(|own| function.starts_with(own))
    };
    let hints = [
        (follows_a_failure, "Mend the call that failed first."),
        (
            suspects.has_kernel_on_cpu(),
            "Kernels run inside the program on a CPU device, so check each of these for an index \
             outside its buffer; a clFinish after each launch leaves one suspect.",
        ),
        (
            suspects.has_host_transfer(),
            "Check that the host memory of each transfer is large enough, and lives until it has ended.",
        ),
        (
            catalog.stuck_calls.iter().any(|call| takes_handles(&call.function)),
            "Check the pointers given to that call, and that none of its objects was released already.",
        ),
        (true, "A debugger shows where the signal arose."),
    ];
    Vec::from_iter(hints.into_iter().filter(|hint| hint.0).map(|hint| hint.1)).join(" ")
}
