//! The list of samples.

use crate::error::Result;
use crate::programs::{chain, frames, keys, mandelbrot, scaling, solver, stream};
use crate::run::{Report, Settings};

/// The sample that shows best, on most machines, what transfers cost.
pub const DEFAULT_SAMPLE: &str = "solver-shuttle";

#[derive(Debug)]
pub struct Sample {
    /// Variants share the number of the sample before them.
    pub number: u8,
    pub name: &'static str,
    /// The finding rules that name the planted cause.
    pub rules: &'static [&'static str],
    pub problem: &'static str,
    /// What the twin does differently.
    pub fix: &'static str,
    pub run: fn(Settings) -> Result<Report>,
}

impl Sample {
    /// By name or number.
    pub fn find(name: &str) -> Option<&'static Self> {
        SAMPLES.iter().find(|sample| sample.name == name || name.parse() == Ok(sample.number))
    }
}

pub static SAMPLES: &[Sample] = &[
    Sample {
        number: 1,
        name: "solver-one-device",
        rules: &["idle-device"],
        problem: "A solver for two devices sends all its work to the first",
        fix: "gives each device one strip of the grid",
        run: solver::on_one_device,
    },
    Sample {
        number: 2,
        name: "solver-shuttle",
        rules: &["round-trip"],
        problem: "A solver on two devices downloads and uploads its grid every step",
        fix: "keeps the grid on the devices, and exchanges only the edge rows",
        run: solver::shuttling,
    },
    Sample {
        number: 3,
        name: "vector-split",
        rules: &["blocking-call", "duplicate-work"],
        problem: "Each device computes the whole vector, and a blocking read follows",
        fix: "runs each device on its sub-buffers, and waits once for all",
        run: keys::whole_range_and_blocking,
    },
    Sample {
        number: 3,
        name: "vector-blocking",
        rules: &["blocking-call"],
        problem: "The vector is split, but a blocking read makes the devices take turns",
        fix: "reads without blocking, and waits once for all",
        run: keys::blocking,
    },
    Sample {
        number: 4,
        name: "mandelbrot-rows",
        rules: &["launch-bound"],
        problem: "A Mandelbrot picture is launched row by row",
        fix: "launches once a picture",
        run: mandelbrot::row_by_row,
    },
    Sample {
        number: 4,
        name: "mandelbrot-even",
        rules: &["imbalance"],
        problem: "A Mandelbrot picture is split evenly over unequal devices",
        fix: "splits it by the strength of the devices",
        run: mandelbrot::split_evenly,
    },
    Sample {
        number: 5,
        name: "chain",
        rules: &["hidden-transfer"],
        problem: "A chain of kernels drags one large buffer across three devices",
        fix: "runs the chain where the buffer is",
        run: chain::migrating,
    },
    Sample {
        number: 5,
        name: "chain-race",
        rules: &["race"],
        problem: "One kernel of that chain does not wait for the one before",
        fix: "adds the event to its wait list",
        run: chain::lacking_an_event,
    },
    Sample {
        number: 6,
        name: "scaling",
        rules: &["underfilled-launch"],
        problem: "A scaling run launches one work-group on each sub-device",
        fix: "launches a work-group for each compute unit",
        run: scaling::one_group_each,
    },
    Sample {
        number: 6,
        name: "scaling-build-error",
        rules: &["api-error"],
        problem: "That run forgets a build option, and its build fails",
        fix: "passes the option",
        run: scaling::failing_to_build,
    },
    Sample {
        number: 7,
        name: "unified-copy",
        rules: &["copy-on-unified-memory"],
        problem: "Frames are copied to and from a CPU and an integrated GPU",
        fix: "maps the buffers",
        run: frames::copying,
    },
    Sample {
        number: 8,
        name: "stream",
        rules: &["pageable-transfer", "exposed-transfer"],
        problem: "Upload, compute and download from pageable memory, on one queue",
        fix: "uses pinned memory and three queues",
        run: stream::pageable_on_one_queue,
    },
    Sample {
        number: 8,
        name: "stream-pageable",
        rules: &["pageable-transfer"],
        problem: "The same stream, with a twin that mends only the memory",
        fix: "uses pinned memory, still on one queue",
        run: stream::pageable,
    },
    Sample {
        number: 8,
        name: "stream-one-queue",
        rules: &["exposed-transfer"],
        problem: "That stream from pinned memory, still on one queue",
        fix: "uses three queues",
        run: stream::on_one_queue,
    },
];
