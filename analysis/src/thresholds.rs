//! Every threshold that decides a finding or a verdict, with its source.
//!
//! A share is a fraction of 1. "A judgement" means that no measurement backs the figure. "Fitted"
//! means that it was chosen on the samples and the corpus. Figures about hardware are in
//! `base::hardware`, and limits that only bound work or memory stand by their code.

// What a saving is worth.

/// A warning saves this share of the loop. A judgement: less is within the noise between two runs.
pub(crate) const WARNING_SHARE_OF_LOOP: f64 = 0.05;
/// Where kernels fill the loop, it saves this share. Fitted: smaller savings there did not come true.
pub(crate) const WARNING_SHARE_OF_BUSY_LOOP: f64 = 0.125;
/// Where nothing repeats, it saves this share of the run. A judgement.
pub(crate) const WARNING_SHARE_OF_RUN: f64 = 0.02;
/// A cost that any program pays once is ordinary below this share of the run. A judgement.
pub(crate) const WARNING_SHARE_OF_ONE_TIME_COST: f64 = 0.25;
/// Nobody notices less than this share of a run, however much of a brief loop it is. A judgement.
pub(crate) const NOTICEABLE_SHARE_OF_RUN: f64 = 0.01;
/// A note saves this share of the loop, or of the time in which devices work. A judgement.
pub(crate) const NOTE_SHARE: f64 = 0.01;
/// Devices that run kernels for this share of a step are simply busy. A judgement.
pub(crate) const BUSY_SHARE: f64 = 0.75;
/// A saving with this share of it in the loop is given as the loop's. A judgement.
pub(crate) const IN_LOOP_SHARE: f64 = 0.9;
/// Measured savings lie between these factors of the predicted ones for six of ten pairs in the corpus.
pub(crate) const SAVING_LOW_FACTOR: f64 = 0.75;
pub(crate) const SAVING_HIGH_FACTOR: f64 = 1.25;
/// The lower factor where the finding rests on a guess, or tracing distorted the run. Fitted.
pub(crate) const UNSURE_SAVING_LOW_FACTOR: f64 = 0.4;
/// A fix saves the same alone as after others, if the smaller saving is this share of the larger. A
/// judgement.
pub(crate) const SAME_SAVING_SHARE: f64 = 0.9;
/// Tracing distorts a run if its estimated cost is above this share. A judgement.
pub(crate) const DISTORTING_SHARE: f64 = 0.1;
/// A cost of tracing below this share of the loop changes no saving. A judgement.
pub(crate) const NEGLIGIBLE_TRACING_SHARE: f64 = 0.005;
/// A host that waits for less of a loop sets its pace, and pays for all that tracing costs it. OpenMM on an H100
/// waits for an eighth of its step, and is slowed by the whole cost.
pub(crate) const MIN_SPARE_HOST_SHARE: f64 = 0.25;
/// Timed steps are compared with quiet ones over this many steps on each side of a switch. A judgement.
pub(crate) const COMPARED_STEPS: usize = 32;

// The verdict. All are judgements.

/// A fix leads if it saves this share of the largest cost that the user can change.
pub(crate) const LEADING_SHARE_OF_PART: f64 = 1.0 / 3.0;
/// Less of a cost that is paid once can usually be avoided, and still less of the kernels' time.
pub(crate) const LEADING_SHARE_OF_ONE_TIME_COST: f64 = 0.2;
pub(crate) const LEADING_SHARE_OF_KERNELS: f64 = 0.12;
/// Up to this share of the run, the host's time outside the loop counts at the second, beside other costs.
pub(crate) const MIN_LEADING_HOST_SHARE: f64 = 0.4;
pub(crate) const ONE_TIME_HOST_WEIGHT: f64 = 1.0 / 3.0;
/// Python with NumPy and pyopencl computes for about a quarter of this before its first OpenCL call.
pub(crate) const MIN_OWN_LEAD_IN_NS: u64 = 1_000_000_000;
/// A second fix is named if it saves this share of what the leading one does.
pub(crate) const RIVAL_SAVING_SHARE: f64 = 0.5;
/// Beside a cost that no fix saves much of, one is named if it saves this share of the run.
pub(crate) const NAMED_SAVING_SHARE: f64 = 0.03;
/// A cost is listed as evidence if it takes this share of the run.
pub(crate) const NAMED_COST_SHARE: f64 = 0.1;
/// A place with less of the host's time is not named, nor a doubtful fix that saves less of a cost.
pub(crate) const NAMED_SHARE: f64 = 0.2;
/// A loss of less than this share of one device is not named.
pub(crate) const NAMED_LOSS_DEVICES: f64 = 0.05;

// The model: what waited for what, the loop, and where its time goes.

/// A shorter pause of a thread is not taken for a wait for another thread. A judgement.
pub(crate) const MIN_HANDOFF_PAUSE_NS: i64 = 200_000;
/// A thread that another woke runs again within this share of its pause. A judgement.
pub(crate) const HANDOFF_DELAY_SHARE: f64 = 0.25;
/// With more than this share of the commands untimed, idle time is not known to be idle. A judgement.
pub(crate) const MAX_UNTIMED_SHARE: f64 = 0.1;
/// A context is at work if it has this share of its device's kernel time. A judgement.
pub(crate) const WORKING_CONTEXT_SHARE: f64 = 0.1;
/// A shorter time between two calls is only the code around them. A judgement.
pub(crate) const MIN_PLACED_NS: i64 = 5_000;
/// Sampled functions say where the host was if it ran for this share of its time, and there are
/// this many samples. Judgements.
pub(crate) const MIN_RUNNING_SHARE: f64 = 0.5;
pub(crate) const MIN_HOST_SAMPLES: u64 = 5;
/// A difference between two steps is named if it is this share of what one took longer. A judgement.
pub(crate) const NAMED_SHARE_OF_SLOW_STEP: f64 = 0.1;

// Estimates of untimed commands. A margin is half the width of a 95% interval, as a share of the estimate.

/// A total differs by this much from one run to the next, which no scatter within a run shows. Fitted to pairs
/// of runs.
pub(crate) const RUN_TO_RUN_MARGIN: f64 = 0.03;
/// For a length that rests on bursts on one side only, and that no wait confirms. Fitted likewise.
pub(crate) const DRIFT_MARGIN: f64 = 0.1;
/// For a length that rests on one command, or on commands of another size. A judgement.
pub(crate) const ROUGH_MARGIN: f64 = 0.5;
/// A wait agrees with the lengths before it if they differ by this share, beside the doubt about the
/// driver's delays. That doubt includes the second share of each delay. Judgements.
pub(crate) const AGREEING_SHARE: f64 = 0.02;
pub(crate) const UNSURE_SHARE_OF_DELAYS: f64 = 0.25;
/// A change is lasting if most show it, of a wait and so many like ones on each side. A judgement.
pub(crate) const FOLLOWED_NEIGHBOURS: usize = 4;
/// One wait alone lengthens its commands by at most so many standard deviations of the timed ones. The rest is
/// taken for a thread that woke late. A judgement.
pub(crate) const MAX_STEP_DEVIATIONS: f64 = 3.0;
/// A time without commands or waits is the host's own from this share of the run on. A judgement: it is
/// about a column of the text timeline.
pub(crate) const MIN_REST_SHARE: f64 = 0.01;

// Finding the loop. All are judgements.

/// Fewer repeats are no loop.
pub(crate) const MIN_STEPS: usize = 4;
/// Without a kernel, fewer repeats are only the loading of a program's input.
pub(crate) const MIN_STEPS_WITHOUT_KERNEL: usize = 32;
/// A program that starts a thread for each step has this many threads, of at most so many commands.
pub(crate) const MIN_SHORT_THREADS: usize = 8;
pub(crate) const MAX_SHORT_THREAD_COMMANDS: u64 = 16;
/// Tokens belong to one loop if their counts differ by at most this share.
pub(crate) const SAME_FREQUENCY_SHARE: f64 = 0.02;
/// Set-up often waits as the loop does, so counts of at least the second may also differ by the first.
pub(crate) const SPARE_OCCURRENCES: usize = 2;
pub(crate) const MIN_COUNT_WITH_SPARES: usize = 10;
/// In a loop of fixed shape, at most this share of the tokens lie outside the core.
pub(crate) const MAX_EXTRA_TOKEN_SHARE: f64 = 0.3;
/// In a loop whose inner loops vary, at most this share are of kinds that the core lacks.
pub(crate) const MAX_FOREIGN_TOKEN_SHARE: f64 = 0.15;
/// This share of such a loop's steps meet the kinds of the core in one order.
pub(crate) const SAME_ORDER_SHARE: f64 = 0.75;
/// Two patterns are one loop if they have this share of their kinds in common, and their steps
/// differ in length by at most this factor.
pub(crate) const SAME_LOOP_SHARE: f64 = 0.8;
pub(crate) const SAME_LOOP_FACTOR: usize = 4;
/// A pattern can be the step if it covers this share of what the widest covers.
pub(crate) const MIN_PATTERN_EXTENT_SHARE: f64 = 0.6;
/// A pattern lies around another if it has at most this share of its repeats.
pub(crate) const MAX_OUTER_REPEAT_SHARE: f64 = 2.0 / 3.0;
/// An inner loop has a constant count if this share of its runs are within the second of the median.
pub(crate) const CONSTANT_COUNT_SHARE: f64 = 0.8;
pub(crate) const CONSTANT_COUNT_TOLERANCE: f64 = 0.01;
/// Two inner rounds are halves of one step if their extras come to this share of a round.
pub(crate) const UNLIKE_HALVES_SHARE: f64 = 1.0 / 3.0;
/// An extra that comes exactly every so many steps, or more rarely, is usually output or upkeep.
pub(crate) const RARE_EXTRA_STEPS: usize = 50;
/// A solver that converges takes at least about this many iterations.
pub(crate) const MIN_SOLVER_ITERATIONS: usize = 8;
/// A gap with less than this share of the core's kinds is a piece of a step.
pub(crate) const WHOLE_STEP_SHARE: f64 = 0.75;
/// An inner loop of at most so many launches is a part of a step, and no row of steps.
pub(crate) const MAX_SHORT_INNER_LAUNCHES: usize = 7;
/// The steps of a loop and of its way back differ in length by at most this factor.
pub(crate) const MIRRORED_STEP_FACTOR: i64 = 3;
/// A typical step differs from the median by at most this share of it.
pub(crate) const TYPICAL_STEP_SHARE: f64 = 0.1;
/// A step has at most so many stages whose kernels share a name, or queues that get the same commands.
pub(crate) const MAX_LIKE_STAGES: usize = 16;
/// A named range can make the step if it repeats over this share of the longest such time.
pub(crate) const NAMED_LOOP_SHARE: f64 = 0.5;
/// Named ranges with fewer commands each than this are no steps.
pub(crate) const MIN_COMMANDS_PER_NAMED_STEP: f64 = 0.5;
/// The last named step takes in the ranges that end within this factor of a usual step.
pub(crate) const LAST_NAMED_STEP_FACTOR: f64 = 1.5;
/// A first step is a warm-up if it takes this many times the median, and that much longer.
pub(crate) const WARM_UP_FACTOR: i64 = 3;
pub(crate) const WARM_UP_EXCESS_NS: i64 = 1_000_000;
/// A slow step marks all before it as warm-up, if it is among the first so many.
pub(crate) const WARM_UP_STEPS: usize = 3;
/// A loop matters if it lasts this share of the longest.
pub(crate) const MIN_LOOP_SHARE: f64 = 0.1;
/// A step is a pause in its loop if it takes this many times the median, and this share of the loop.
pub(crate) const PAUSE_FACTOR: i64 = 20;
pub(crate) const PAUSE_SHARE: f64 = 0.05;
/// More such steps are part of what the loop does.
pub(crate) const MAX_PAUSES: usize = 2;
/// A step has stalled if it takes this many times what nine in ten stay under, with no more commands.
pub(crate) const STALL_FACTOR: i64 = 5;
/// A stall of less than this share of the loop makes no warning, and is let be.
pub(crate) const STALL_SHARE: f64 = 0.02;
/// The quiet steps alone stand for a loop if there are this many, and they are this share of all.
pub(crate) const MIN_QUIET_STEPS: u64 = 4;
pub(crate) const MIN_QUIET_STEP_SHARE: f64 = 0.25;
/// They do not if the median timed step differs from theirs by more than this share, and this much for
/// each command. Judgements: the second is six times what an event costs NVIDIA's driver.
pub(crate) const LIKE_STEP_SHARE: f64 = 0.25;
pub(crate) const MAX_TIMING_COST_NS: i64 = 50_000;

// Transfers.

/// A smaller transfer is all latency. Measured on NVIDIA: one page takes as long as one word.
pub(crate) const TINY_BYTES: u64 = 4 << 10;
/// A smaller transfer does not use the link, and costs less than a map and an unmap. Measured on
/// NVIDIA and PoCL.
pub(crate) const SMALL_BYTES: u64 = 64 << 10;
/// A smaller transfer says little about a rate. A judgement: four times the above.
pub(crate) const LARGE_BYTES: u64 = 256 << 10;
/// The largest value that is advised as a kernel argument: a quarter of the 1,024 bytes that the
/// specification promises for all of them.
pub(crate) const MAX_ARGUMENT_BYTES: u64 = 256;
/// The largest pattern of `clEnqueueFillBuffer`, by the specification.
pub(crate) const MAX_PATTERN_BYTES: u64 = 128;
/// Fewer small transfers are no pattern. A judgement.
pub(crate) const MIN_SMALL_TRANSFERS: usize = 32;
/// Fewer small transfers in a row are just the several arguments of one kernel. A judgement.
pub(crate) const MIN_TRANSFERS_IN_ROW: usize = 4;
/// Pinning is advised where it is faster by this factor. A judgement.
pub(crate) const MIN_PINNING_GAIN: f64 = 1.25;
/// A pipeline is advised if it takes this share off the time in which the device works. A judgement.
pub(crate) const MIN_OVERLAP_SHARE: f64 = 0.02;
/// Steps depend on each other if this share of the uploads sends what was just read. A judgement.
pub(crate) const MIN_CHAINED_SHARE: f64 = 1.0 / 3.0;
/// A pipeline would cut a single large transfer into this many parts. A judgement.
pub(crate) const PIPELINE_PARTS: u64 = 8;
/// An upload is needless if the host changed at most this share of it, in at most so many places
/// that each could be written by itself. Judgements.
pub(crate) const MAX_CHANGED_SHARE: f64 = 0.125;
pub(crate) const MAX_CHANGED_PLACES: u64 = 16;
/// Uploads without a fingerprint are taken to be like the checked ones of their kind, where this
/// share of the checked bytes was needless. A judgement.
pub(crate) const MIN_NEEDLESS_SHARE: f64 = 0.8;

// Waits.

/// Beside a longer kernel, a wait costs little. Measured: a wait costs 10 to 25 µs on NVIDIA and PoCL.
pub(crate) const SHORT_KERNEL_NS: i64 = 200_000;
/// Waits are frequent where so many follow short kernels, and a loop has at most so many commands to
/// a wait. Fitted.
pub(crate) const MIN_FREQUENT_WAITS: usize = 32;
pub(crate) const MAX_COMMANDS_PER_WAIT: f64 = 8.0;
/// The replay keeps one wait in this many iterations. A judgement: more gains under 2%.
pub(crate) const WAIT_INTERVAL: u64 = 50;
/// A solver that looks so many times in a solve of unknown length overshoots by about an eighth.
pub(crate) const LOOKS_PER_SOLVE: u64 = 4;
/// A kind of iteration is unusual if it comes less often than this share of the commonest. A judgement.
pub(crate) const UNUSUAL_ITERATION_SHARE: f64 = 1.0 / 3.0;
/// Solves are of one length if this share of them is as long as the one before. A judgement.
pub(crate) const REGULAR_SOLVE_SHARE: f64 = 0.8;
/// A visit to a queue with more commands is a phase of its own, and no share of a step. Fitted.
pub(crate) const MAX_VISIT_COMMANDS: usize = 16;
/// A set-up loop waits fewer times than this for each queue. A judgement.
pub(crate) const MAX_SET_UP_WAITS_PER_QUEUE: usize = 4;
/// A thread that wakes later than this after its work has ended has overslept. It is the default
/// slack of Linux's timers.
pub(crate) const MIN_LATE_NS: i64 = 50_000;
/// A timer that is set in whole milliseconds wakes its thread within this time. Measured on Linux.
pub(crate) const TIMER_SLACK_NS: i64 = 250_000;
/// Oversleeping is sought where the host may sleep for this share of a step, and reported from so
/// many times on. This share of those must be alike to say what they are. Judgements.
pub(crate) const MIN_SLEEPING_SHARE: f64 = 0.02;
pub(crate) const MIN_OVERSLEEPS: usize = 3;
pub(crate) const MIN_ALIKE_SLEEP_SHARE: f64 = 0.75;
/// A fixed sleep varies by at most this share of its length. A judgement.
pub(crate) const SLEEP_JITTER_SHARE: f64 = 0.1;
/// Polling for this share of the loop is spinning. A judgement.
pub(crate) const MIN_POLLING_SHARE: f64 = 0.2;
/// Less time between a wait and the next command is no work of the host's. A judgement: twice what
/// an interpreter takes to prepare a launch.
pub(crate) const MIN_HOST_WORK_NS: i64 = 100_000;
/// The host takes turns with a device if it does so this many times. A judgement.
pub(crate) const MIN_TURNS: usize = 4;
/// Turns are sought where the host's work, or all devices' idle turns, take this share. A judgement.
pub(crate) const MIN_TURN_SHARE: f64 = 0.04;
/// A scheduler cannot be expected to lose less of each device. Fitted to SOCL and StarPU.
pub(crate) const MIN_SCHEDULER_LOSS_SHARE: f64 = 0.15;
/// Tasks could be spread if that takes their rounds down to this share. A judgement: three tasks on two
/// devices come to two thirds.
pub(crate) const MAX_FREED_ROUNDS_SHARE: f64 = 0.8;
/// A host array holds queues in turn if its waits are this share of the time in needless ones. A
/// judgement.
pub(crate) const MIN_SHARED_ARRAY_SHARE: f64 = 0.25;
/// An update on the host takes this share of the loop, apart from its transfers. A judgement.
pub(crate) const MIN_UPDATE_SHARE: f64 = 0.25;
/// A program is bound by its host where the host's own work is this share of a step, unless a fix
/// saves half of that. A place with less than the second share of that work is not named. Judgements.
pub(crate) const MIN_HOST_BOUND_SHARE: f64 = 0.5;
pub(crate) const MIN_HOST_PLACE_SHARE: f64 = 0.1;

// Launches.

/// Fewer launches of a kernel are not worth merging. A judgement.
pub(crate) const MIN_MERGED_LAUNCHES: usize = 50;
/// Launches can be merged if they are this share of the commands in their stretch of the run. Fitted.
pub(crate) const MIN_MERGED_SHARE: f64 = 0.25;
/// A launch that leaves the device part empty is weighed as if it filled this share at least. Fitted.
pub(crate) const MIN_COUNTED_FILL_SHARE: f64 = 0.25;
/// Tracing is at most this share of what a launch costs. Measured on NVIDIA: 8 of 12 µs.
pub(crate) const MAX_TRACING_SHARE_OF_LAUNCH: f64 = 2.0 / 3.0;
/// Merging takes at most this many times the usual cost off a launch, since a first one also
/// compiles or uploads. A judgement.
pub(crate) const MAX_LAUNCH_COST_FACTOR: i64 = 20;
/// A launch that can use more than this share of the device is full enough. A judgement.
pub(crate) const FULL_ENOUGH_SHARE: f64 = 0.75;
/// Kernels fill a device together if this many run on it at once, on average. A judgement.
pub(crate) const CROWDED_KERNELS: f64 = 1.5;
/// The slowest device may take this factor longer than a fair split would. Fitted: even splits on
/// PoCL differ by up to a tenth.
pub(crate) const IMBALANCE_FACTOR: f64 = 1.12;
/// Fewer uneven steps may be chance. A judgement.
pub(crate) const MIN_UNEVEN_STEPS: usize = 8;
/// A device with less than this share of the busiest one's kernel time, and of its work-items, is
/// idle. A judgement.
pub(crate) const IDLE_DEVICE_SHARE: f64 = 0.05;
/// Launches that are duplicates only once are this share of their kernel's. A judgement.
pub(crate) const MIN_DUPLICATED_SHARE: f64 = 0.25;
/// A device is offered no smaller share of the work: feeding it would cost as much. A judgement.
pub(crate) const MIN_OFFERED_SHARE: f64 = 0.05;
/// A GPU is advised in the CPU's place, and not beside it, where it is this many times as fast. A
/// judgement.
pub(crate) const MIN_GPU_SPEED_UP: f64 = 2.0;
/// Workers run side by side if this share of the least busy one's time overlaps. A judgement.
pub(crate) const MIN_TOGETHER_SHARE: f64 = 0.25;
/// A source line is named beside the costliest if it costs this share of that. A judgement.
pub(crate) const NAMED_SITE_SHARE: f64 = 0.1;

// Set-up.

/// Fewer repeats are no loop: of contexts, queues and changed builds; of kernel objects and
/// buffers. Judgements.
pub(crate) const MIN_LARGE_REPEATS: usize = 3;
pub(crate) const MIN_SMALL_REPEATS: usize = 8;
/// Objects that are never released are made again if this share of the steps makes one. A judgement.
pub(crate) const MIN_REPEATING_STEP_SHARE: f64 = 0.5;
/// Buffers keep growing if this share of them is larger than all before. A judgement.
pub(crate) const GROWING_BUFFER_SHARE: f64 = 0.25;
/// Page faults are at most this share of a command's time. Fitted on PoCL.
pub(crate) const MAX_PAGE_FAULT_SHARE: f64 = 0.8;

// Comparing runs. All are judgements.

/// The loop's causes come first where a step has changed by this share.
pub(crate) const LEADING_CHANGE_SHARE: f64 = 0.05;
/// The same, where the change may be noise.
pub(crate) const LEADING_NOISY_CHANGE_SHARE: f64 = 0.25;
/// A finding came or went if its share of the time changed by this factor.
pub(crate) const GROWN_SAVING_FACTOR: f64 = 2.0;
/// Causes below this share of the largest in their group are listed as one.
pub(crate) const LISTED_CAUSE_SHARE: f64 = 0.02;
/// The verdict names a cause if it is this share of the largest, and this share of the earlier time.
pub(crate) const NAMED_SHARE_OF_LARGEST: f64 = 0.1;
pub(crate) const NAMED_SHARE_OF_TIME: f64 = 0.02;
/// A cause outside the loop must be this share of the run's change.
pub(crate) const NAMED_SHARE_OF_CHANGE: f64 = 0.2;
/// Work is split in another way where the loss to uneven shares changes by this much of a device.
pub(crate) const NEW_SPLIT_DEVICES: f64 = 0.25;
/// Counts that differ by less than this share are the same.
pub(crate) const SAME_COUNT_SHARE: f64 = 0.02;
/// The steps at a loop's ends may be found in one run only: this many, and at most this share.
pub(crate) const MAX_STEP_COUNT_SLACK: u64 = 2;
pub(crate) const STEP_COUNT_SLACK_SHARE: f64 = 0.1;
/// Steps hold the same work if their work-items differ by less than this, as with a halo or padding.
pub(crate) const SAME_WORK_FACTOR: f64 = 1.25;
/// Steps that are this many times fewer, and this many times larger, are cut in another way.
pub(crate) const RECUT_FACTOR: f64 = 4.0;
/// Programs of different names compare if they have this share of their kernels in common.
pub(crate) const SHARED_KERNELS_SHARE: f64 = 0.5;
/// With fewer runs on either side, there is no spread to test a change against.
pub const MIN_RUNS: usize = 3;
/// A run is an outlier beyond this logarithm of its ratio to the median of its side, about 22%.
pub(crate) const OUTLIER_LOG_RATIO: f64 = 0.2;
/// At most this share of a side's runs are left out as outliers.
pub(crate) const MAX_OUTLIER_SHARE: f64 = 0.2;
/// The least disturbed step is at this quantile, which leaves out oddly short ones.
pub(crate) const BEST_STEP_QUANTILE: f64 = 0.01;
/// A change in fast steps counts if the median's interval reaches this share of it.
pub(crate) const MEDIAN_SUPPORT_SHARE: f64 = 0.9;
/// The mean step and the whole run must clear this many times their interval's margin.
pub(crate) const NOISY_MARGIN_FACTOR: f64 = 2.0;
/// The steps of a single run are cut into this many batches, to see how steady their mean is.
pub(crate) const NOISE_BATCHES: usize = 6;
/// Noise changes the median step by no more than this factor.
pub(crate) const NOISE_FACTOR: f64 = 2.0;
/// Undisturbed steps differ by up to this factor from one run to the next.
pub(crate) const RUN_TO_RUN_FACTOR: f64 = 1.05;
/// Time outside kernels, and time that does not repeat, differ by up to this share between two runs.
pub(crate) const RUN_TO_RUN_HOST_SHARE: f64 = 0.25;
/// One run's steps are slower than another's if this share of them is.
pub(crate) const SLOWER_STEP_SHARE: f64 = 0.75;

// The timeline. Both are judgements.

/// A device's exposed transfers are marked above this share of the time in which devices work.
pub(crate) const MARKED_EXPOSED_SHARE: f64 = 0.002;
/// A finding about no command is shown in a step if its fix saves this share of the loop.
pub(crate) const SHOWN_IN_STEP_SHARE: f64 = 0.01;

// Faults. All are judgements, unless a source is given.

/// The end of a process is known no better than this.
pub(crate) const LEAST_TOLD_NS: i64 = 200_000_000;
/// A failure among a thread's last so many calls may be what the program died of.
pub(crate) const CALLS_BEFORE_CRASH: usize = 8;
/// A shorter wait is one that a signal happened to interrupt.
pub(crate) const HANG_NS: i64 = 1_000_000_000;
/// A kernel hangs only once it has run for this many times its longest launch.
pub(crate) const HANG_FACTOR: i64 = 10;
/// A device is full where the program's memory objects take more than this share of it.
pub(crate) const FULL_DEVICE_SHARE: f64 = 0.9;
/// Fewer results that are replaced unseen are no pattern.
pub(crate) const MIN_REPLACED_READS: u64 = 3;
/// A pile of like objects grows between commands at least so often.
pub(crate) const MIN_PILE_GROWTHS: u64 = 16;
/// One of unlike objects must grow this often, since a program of many parts that each leave theirs
/// behind would pass for a loop. The same holds for a pile that is released in the end.
pub(crate) const MIN_DOUBTFUL_PILE_GROWTHS: u64 = 100;
/// A pile grows during this share of the commands, and still does after the second share of them.
pub(crate) const MIN_PILE_LENGTH_SHARE: f64 = 0.5;
pub(crate) const PILE_END_SHARE: f64 = 0.75;
/// An object is used briefly if its last use comes within this share of the commands.
pub(crate) const MAX_BRIEF_USE_SHARE: f64 = 0.25;
/// Objects are a sliding window, and no pile, where this share as many older ones go meanwhile.
pub(crate) const SLIDING_WINDOW_SHARE: f64 = 0.8;
/// An event takes a few hundred bytes, so only so many are worth a word.
pub(crate) const MIN_LEAKED_EVENTS: i64 = 200;
/// A pile of events is this many times the error of its count.
pub(crate) const EVENT_COUNT_ERRORS: i64 = 4;
/// This share of a pile of events comes during the second half of the commands.
pub(crate) const MIN_LATE_EVENT_SHARE: f64 = 0.25;

// Ranks. All are judgements.

/// Without a launcher's numbers, it takes so many processes of one program to be a job, and this
/// share of them must be alive at once.
pub(crate) const MIN_UNNUMBERED_RANKS: usize = 4;
pub(crate) const MIN_CONCURRENT_RANK_SHARE: f64 = 0.5;
/// The times of like ranks differ by at most this share of a step.
pub(crate) const LIKE_RANK_SHARE: f64 = 1.0 / 7.0;
/// Two ranks ran the same loop if their counts of steps differ by at most so many and this share.
/// Each leaves out its own slow first steps.
pub(crate) const RANK_STEP_SLACK: u64 = 3;
pub(crate) const RANK_STEP_SLACK_SHARE: f64 = 0.1;
/// A straggler's excess is over this share of the median rank's step.
pub(crate) const STRAGGLER_EXCESS_SHARE: f64 = 0.1;
/// It is also this many times the median deviation among ranks, which chance does not reach.
pub(crate) const STRAGGLER_DEVIATIONS: i64 = 6;
/// A smaller excess over the whole run is no cause of anything.
pub(crate) const MIN_STRAGGLER_EXCESS_NS: i64 = 1_000_000;
/// An excess that rests on samples is this many of their standard errors.
pub(crate) const STRAGGLER_SAMPLING_ERRORS: f64 = 3.0;
/// A count or a size explains a straggler's time if it is larger by this factor too.
pub(crate) const STRAGGLER_CAUSE_FACTOR: f64 = 1.1;
/// The other ranks wait for a straggler if they are faster by less than this share of its excess.
pub(crate) const WAITING_RANK_SHARE: f64 = 0.5;
