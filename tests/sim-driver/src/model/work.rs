//! The real copying and computing behind commands.
//!
//! It is done in the order in which commands were scheduled, by whoever first needs the result,
//! and so mostly in time that a waiting thread would sleep through anyway.

use std::collections::VecDeque;
use std::sync::Mutex;

pub type Work = Box<dyn FnMut() + Send>;

/// A position in the line of work.
pub type Ticket = u64;

/// The last ticket given out, and the work not yet begun.
static LINE: Mutex<(Ticket, VecDeque<(Ticket, Work)>)> = Mutex::new((0, VecDeque::new()));
static WORKING: Mutex<()> = Mutex::new(());

pub fn defer(work: Work) -> Ticket {
    let (last, line) = &mut *LINE.lock().unwrap();
    *last += 1;
    line.push_back((*last, work));
    *last
}

/// Returns once all work up to `ticket` is done.
pub fn catch_up(ticket: Ticket) {
    // Dropped after the lock: work can hold the last reference to a buffer with a destructor.
    let mut done = Vec::new();
    let _working = WORKING.lock().unwrap();
    let next = || LINE.lock().unwrap().1.pop_front_if(|(next, _)| *next <= ticket);
    while let Some((_, mut work)) = next() {
        work();
        done.push(work);
    }
}
