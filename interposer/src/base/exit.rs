//! Keeps our locks from hanging a program that exits.
//!
//! A signal handler may call `exit` while its thread holds a lock of ours, which is then never
//! released. The exit handlers may need that lock, or join a thread that does. So nobody sleeps on a
//! lock: a waiter tries again and again, and gives up once the recording is abandoned.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use clscope_format::journal::Uncancellable;

const RUNNING: u8 = 0;
const EXITING: u8 = 1;
const ABANDONED: u8 = 2;
static STAGE: AtomicU8 = AtomicU8::new(RUNNING);

/// Most locks are held for less time than the spins take, and the yields let a preempted holder run.
const SPINS: u32 = 8;
const YIELDS: u32 = 16;
const FIRST_PAUSE: Duration = Duration::from_micros(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(1);
/// In a process that exits, a lock that is held this long has lost its holder.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);

pub fn note_exiting() {
    STAGE.fetch_max(EXITING, SeqCst);
}

/// From now on calls pass our hooks by, and we make none of our own.
pub fn abandon_recording() {
    STAGE.store(ABANDONED, SeqCst);
}

#[inline(always)]
pub fn is_abandoned() -> bool {
    STAGE.load(SeqCst) == ABANDONED
}

/// Repeats `try_lock` until it succeeds. `None` where the holder will never release the lock.
#[cold]
pub fn wait_for_lock<G>(mut try_lock: impl FnMut() -> Option<G>) -> Option<G> {
    for round in 0..SPINS + YIELDS {
        if round < SPINS {
            (0..1 << round).for_each(|_| std::hint::spin_loop());
        } else {
            std::thread::yield_now();
        }
        if let Some(guard) = try_lock() {
            return Some(guard);
        }
    }
    let _sleeps = Uncancellable::begin();
    let (mut pause, mut waited_in_exit) = (FIRST_PAUSE, Duration::ZERO);
    while waited_in_exit < EXIT_TIMEOUT && !is_abandoned() {
        std::thread::sleep(pause);
        if let Some(guard) = try_lock() {
            return Some(guard);
        }
        if STAGE.load(SeqCst) == EXITING {
            waited_in_exit += pause;
        }
        pause = LONGEST_PAUSE.min(pause + pause / 4);
    }
    abandon_recording();
    None
}
