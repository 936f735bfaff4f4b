//! A perf event that copies one thread's registers and the top of its stack, each time that the
//! thread has run for a period.

use std::os::fd::{AsRawFd, RawFd};

use framehop::UnwindRegsNative;
use perf_event::data::{Record, Sample};
use perf_event::events::Software;
use perf_event::{Builder, Clock, SampleFlag};

const STACK_BYTES: u32 = 16 << 10;
const RING_BYTES: usize = 256 << 10;
/// The kernel's numbers of BP, SP and IP, or of X29, LR, SP and PC.
const REGISTERS: u64 = if cfg!(target_arch = "x86_64") { 0b111 << 6 } else { 0b1111 << 29 };

pub struct Counter {
    ring: perf_event::Sampler,
    pub period_ns: u64,
    /// Without privileges, a period that ends inside the kernel gives no sample.
    sees_kernel: bool,
    /// The thread's processor time at the last sample. `None` after samples were lost.
    counted_ns: Option<u64>,
}

pub enum Refusal {
    Ended,
    Forbidden,
    /// Of locked memory for the ring.
    NoRoom,
}

pub struct NativeSample<'a> {
    pub at_ns: u64,
    /// How many periods since the last sample ended unseen, in the kernel.
    pub periods_in_kernel: u64,
    pub instruction: u64,
    pub registers: UnwindRegsNative,
    /// From the stack pointer upwards.
    pub stack: &'a [u8],
}

impl Counter {
    /// Its descriptor becomes readable at each sample if `is_prompt`, and else as the ring fills up.
    pub fn open(os_id: u32, period_ns: u64, is_prompt: bool) -> Result<Self, Refusal> {
        let mut builder = Builder::new(Software::TASK_CLOCK);
        builder
            .observe_pid(os_id as _)
            .enabled(true)
            .clockid(Clock::MONOTONIC)
            .sample_period(period_ns)
            .sample(
                SampleFlag::TIME
                    | SampleFlag::READ
                    | SampleFlag::REGS_USER
                    | SampleFlag::STACK_USER,
            )
            .sample_regs_user(REGISTERS)
            .sample_stack_user(STACK_BYTES)
            .wakeup_watermark(if is_prompt { 1 } else { RING_BYTES / 4 * 3 });
        let with_kernel = builder.exclude_kernel(false).build();
        let sees_kernel = with_kernel.is_ok();
        let counter = with_kernel.or_else(|_| builder.exclude_kernel(true).build());
        let counter = counter.map_err(|error| match error.raw_os_error() {
            Some(libc::ESRCH) => Refusal::Ended,
            _ => Refusal::Forbidden,
        })?;
        let ring = counter.sampled(RING_BYTES).map_err(|_| Refusal::NoRoom)?;
        Ok(Self { ring, period_ns, sees_kernel, counted_ns: Some(0) })
    }

    pub fn descriptor(&self) -> RawFd {
        self.ring.as_raw_fd()
    }

    /// Shows each new sample to `look`, the oldest first.
    pub fn take(&mut self, mut look: impl FnMut(&NativeSample)) {
        while let Some(record) = self.ring.next_record() {
            let Ok(Record::Sample(sample)) = record.parse_record() else {
                self.counted_ns = None;
                continue;
            };
            let counted_ns = sample.values().and_then(|values| Some(values.get(0)?.value()));
            let before_ns = std::mem::replace(&mut self.counted_ns, counted_ns);
            let periods_in_kernel = match (before_ns, counted_ns) {
                (Some(before_ns), Some(counted_ns)) if !self.sees_kernel => {
                    counted_ns.saturating_sub(before_ns + self.period_ns / 2) / self.period_ns
                }
                _ => 0,
            };
            if let Some(sample) = NativeSample::of(&sample, periods_in_kernel) {
                look(&sample);
            }
        }
    }
}

impl<'a> NativeSample<'a> {
    fn of(sample: &'a Sample, periods_in_kernel: u64) -> Option<Self> {
        let values = &*sample.regs_user()?.regs;
        #[cfg(target_arch = "x86_64")]
        let &[frame, stack, instruction @ first] = values else { return None };
        #[cfg(target_arch = "aarch64")]
        let &[frame, first, stack, instruction] = values else { return None };
        Some(Self {
            at_ns: sample.time()?,
            periods_in_kernel,
            instruction,
            registers: UnwindRegsNative::new(first, stack, frame),
            stack: sample.stack_user()?,
        })
    }

    /// What the stack held at `address`, if that was copied.
    pub fn word_at(&self, address: u64) -> Option<u64> {
        let offset = address.checked_sub(self.registers.sp())?;
        Some(u64::from_ne_bytes(*self.stack.get(offset as usize..)?.first_chunk()?))
    }
}
