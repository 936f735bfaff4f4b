//! Every figure about hardware and drivers that the analysis assumes, each with its source.
//!
//! These are defaults and bounds. Where a trace shows the real figure, `model::hardware` measures
//! it and uses that. "Measured" below means on NVIDIA's H100 and H200 or on PoCL, by the programs
//! in `samples/` and `tests/programs/`; "a judgement" means that no measurement backs it. A rate in
//! bytes a nanosecond is also the rate in GB/s.

// Links.

/// No link is faster, so a mapping, a migration or a delay that beats this moved nothing. It is
/// about one direction of the fourth generation of NVLink, by its data sheet.
pub(crate) const FASTEST_LINK_BYTES_PER_NS: u64 = 400;
/// No link is slower, so the rest of a delay has another cause. A judgement: it is a fifth of one
/// lane of the first generation of PCI Express.
pub(crate) const SLOWEST_LINK_NS_PER_BYTE: u64 = 20;
/// A copy of a read-only buffer may be on the device already, and it takes a delay this slow to
/// show that it was made again. It is about the rating of PCI Express 5.0 x16.
pub(crate) const RECOPY_BYTES_PER_NS: u64 = 60;
/// A move that is this many times as fast as the link's rating did not cross it. A judgement, which
/// leaves room for a link that was rated while it saved power.
pub(crate) const MAX_LINK_OVER_RATING: u64 = 2;
/// The share of a PCI Express link's rating that pinned transfers reach. Measured: 55 of 63 GB/s.
pub(crate) const LINK_EFFICIENCY: f64 = 0.85;
/// What pinning gains where nothing tells the link's rate. A judgement, below the gain measured.
pub(crate) const PINNING_GAIN: f64 = 2.0;
/// Traffic one way takes this share of the other way's time, for requests and acknowledgements.
/// Fitted to the `stream` sample.
pub(crate) const DUPLEX_COST: f64 = 0.1;

// Host memory.

/// One core's `memcpy`, and a link of which nothing is known. Measured: 7 to 14 GB/s.
pub(crate) const HOST_COPY_BYTES_PER_NS: f64 = 10.0;
/// No host rewrites memory faster. A judgement: it is the rating of one channel of DDR4-3200.
pub(crate) const FASTEST_HOST_WRITE_BYTES_PER_NS: u64 = 25;
/// Arithmetic on each element of an array is no slower. A judgement: numpy takes 1 to 2 ns a byte for
/// an expression of a few terms.
pub(crate) const SLOWEST_UPDATE_NS_PER_BYTE: u64 = 4;
/// A driver's copy through its staging buffer is no slower. A judgement: a fifth of a `memcpy`.
pub(crate) const SLOWEST_STAGING_BYTES_PER_NS: u64 = 2;
/// Pinning memory goes at this rate, and takes so long however little it is. Measured on an H100's host, as the
/// first mapping of buffers from 256 KiB to 128 MiB.
pub(crate) const PINNING_BYTES_PER_NS: u64 = 2;
pub(crate) const LEAST_PINNING_NS: i64 = 1_000_000;
/// Faulting in new memory takes this many times as long as giving it back. Measured on PoCL.
pub(crate) const TOUCH_OVER_RELEASE: f64 = 3.0;

// Calls and launches.

/// An enqueue call, or the start of a ready command, takes this long when it moves no data.
/// Measured on NVIDIA, with an event.
pub(crate) const USUAL_LATENCY_NS: i64 = 8_000;
/// On no driver does either usually take longer. A judgement: six times the above.
pub(crate) const MAX_USUAL_LATENCY_NS: i64 = 50_000;
/// A command that has waited longer for an idle device was held by something else than its launch.
/// A judgement: four times the above.
pub(crate) const MAX_LAUNCH_LATENCY_NS: i64 = 200_000;
/// The time between two kernels when the second is already queued. Measured on NVIDIA and PoCL.
pub(crate) const QUEUED_GAP_NS: i64 = 1_500;
/// An object's first use that is slower than usual by less than this is put down to chance. A
/// judgement: waking a thread can take as long.
pub(crate) const MIN_FIRST_USE_NS: i64 = 20_000;
/// Handing over from one engine of a GPU to the next takes up to this long. Fitted to the `stream`
/// sample.
pub(crate) const MAX_HANDOVER_NS: i64 = 20_000;
/// A device spends this long on a kernel that does nothing. Measured on NVIDIA.
pub(crate) const EMPTY_KERNEL_NS: i64 = 2_000;
/// A kernel that does something gets no shorter by being spread over more compute units. A
/// judgement: five empty kernels.
pub(crate) const SHORTEST_WORKING_KERNEL_NS: i64 = 10_000;
/// The program's own loop around a call, which goes when the call goes. A judgement.
pub(crate) const LOOP_AROUND_CALL_NS: i64 = 1_000;
/// Setting a launch's arguments, which goes when the launch goes. A judgement.
pub(crate) const SETTING_ARGUMENTS_NS: i64 = 1_000;
/// A library or an interpreter takes up to this long to prepare a launch, which also goes with it.
/// Measured: 5 to 20 µs in CLBlast, clFFT and pyopencl.
pub(crate) const MAX_PREPARATION_NS: i64 = 50_000;
/// A driver lets at least this many commands wait in a queue before it holds the host back. A
/// judgement, far below the depth at which NVIDIA's does.
pub(crate) const MIN_FULL_QUEUE_COMMANDS: usize = 32;
/// An enqueue call that waited for room takes at least this long. Fitted to the `stream` sample.
pub(crate) const MIN_HELD_CALL_NS: i64 = 30_000;
/// What an event with timestamps costs NVIDIA's driver. Measured with `tests/programs/storm.c`.
pub(crate) const NVIDIA_EVENT_NS: i64 = 8_000;
/// What it costs any other. Measured likewise on PoCL, and rounded up.
pub(crate) const USUAL_EVENT_NS: i64 = 1_000;
/// A blocking transfer has to signal its end anyway, so its event costs only this share of those. Fitted
/// to two loops of launches and tiny reads on an H100.
pub(crate) const BLOCKING_EVENT_SHARE: f64 = 0.5;
/// A query or a first launch that takes this long is compiling. Measured: NVIDIA takes 6 ms to build from its
/// cache, and PoCL 70 ms for a launch.
pub(crate) const MIN_COMPILE_NS: i64 = 5_000_000;

// Devices.

/// How many processor cores one compute unit of a GPU is worth, clock for clock. From data sheets:
/// 64 to 128 lanes against 8 to 16.
pub(crate) const GPU_UNIT_IN_CORES: f64 = 8.0;
/// The lanes of a GPU's compute unit, where no kernel has run on it: the larger of those figures.
pub(crate) const USUAL_LANES_PER_UNIT: f64 = 128.0;
/// A GPU of which only the maker is known is taken to be this many times as fast as the CPU. A guess,
/// between an integrated GPU and a large one.
pub(crate) const UNKNOWN_GPU_SPEED_UP: f64 = 4.0;
/// A compute unit of a GPU has this many schedulers, each of which runs one set of work-items in step.
/// From NVIDIA's and AMD's data sheets.
pub(crate) const SETS_AT_ONCE_PER_UNIT: u64 = 4;
/// It takes this many sets to keep them busy while one waits for its operands. Measured on an H100:
/// two launches of eight sets a unit still run side by side almost as fast as one.
pub(crate) const SETS_TO_FILL_UNIT: u64 = 8;
/// A CPU driver makes vector code of this many work-items of a group: the floats of AVX-512.
pub(crate) const CPU_VECTOR_ITEMS: u64 = 16;
/// What a core spends on a work-group, apart from its work. Measured on PoCL: 7 to 15 ns.
pub(crate) const CPU_GROUP_NS: f64 = 15.0;
/// An optimised kernel is taken to be this many times as fast as one that is not. A guess, and a low
/// one, so that it displaces no saving that is better known. Measured on one kernel: 6.5 times on PoCL,
/// and 52 on an H100.
pub(crate) const OPTIMISER_SPEED_UP: f64 = 2.0;
