//! The way in for NVTX, the annotations that programs make for NVIDIA's tools.
//!
//! NVTX is a set of headers. At its first use, it opens the library that `NVTX_INJECTION64_PATH`
//! names, and lets it fill a table of functions. Each library in a program has a table of its own.
//! A range is recorded when it ends, and only in a process that has called OpenCL by then.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use clscope_format::{Annotation, AnnotationKind, text_from_bytes};

use crate::base::clock::now_ns;
use crate::base::guard::{guarded, keep_for_good};
use crate::base::lock::Lock;
use crate::base::settings::Settings;
use crate::call::{Process, Thread};
use crate::driver::c_bytes;

const CALLBACKS_TABLE: u32 = 1;
const CORE_MODULE: c_uint = 1;
const DOMAIN_MODULE: c_uint = 5;
/// What a pop without a push returns.
const NO_RANGE: c_int = -1;

/// Our handle for a domain or a registered string. The default domain has none.
type Name = Option<&'static String>;

#[repr(C)]
struct Callbacks {
    size: usize,
    function_table:
        unsafe extern "C" fn(c_uint, *mut *const *mut *const c_void, *mut c_uint) -> c_int,
}

/// `nvtxEventAttributes_t`.
#[repr(C)]
struct Attributes {
    version: u16,
    size: u16,
    category_colour_and_payload: [u32; 7],
    message_type: i32,
    message: *const c_void,
}

struct OpenRange {
    name: String,
    domain: Name,
    begin_ns: u64,
    /// How many pushed ranges of its domain lie around it.
    depth: c_int,
}

thread_local! {
    /// Each domain has a stack of its own, and these are all of them interleaved.
    static PUSHED: RefCell<Vec<OpenRange>> = const { RefCell::new(Vec::new()) };
}

/// By their ids, each with the thread that started it.
type Started = BTreeMap<u64, (libc::pthread_t, OpenRange)>;

/// A lock that `fork` copied may be held for good, so after many tries the range is given up.
fn with_started<T>(change: impl FnOnce(&mut Started) -> Option<T>) -> Option<T> {
    const TRIES: usize = 1000;
    static STARTED: Lock<Started> = Lock::new(BTreeMap::new());
    let mut tries = (0..TRIES).map(|_| STARTED.try_lock().ok_or_else(std::thread::yield_now));
    change(&mut *tries.find_map(Result::ok)?)
}

/// # Safety
/// `export_table` is NVTX's.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(
    export_table: unsafe extern "C" fn(u32) -> *const Callbacks,
) -> c_int {
    macro_rules! functions {
        ($($slot:literal: $function:expr),*) => { &[$(($slot, $function as *const c_void)),*] };
    }
    let core: &[(usize, _)] = functions![
        1: mark::<Attributes>, 2: mark::<c_char>, 3: mark::<libc::wchar_t>,
        4: start::<Attributes>, 5: start::<c_char>, 6: start::<libc::wchar_t>, 7: end,
        8: push::<Attributes>, 9: push::<c_char>, 10: push::<libc::wchar_t>, 11: pop
    ];
    let in_domains: &[(usize, _)] = functions![
        1: mark_in::<Attributes>, 2: start_in::<Attributes>, 3: end_in, 4: push_in::<Attributes>,
        5: pop_in, 10: register_in::<c_char>, 11: register_in::<libc::wchar_t>,
        12: register::<c_char>, 13: register::<libc::wchar_t>
    ];
    // SAFETY: by this function's contract. Each slot gets a function of the type that NVTX gives it.
    unsafe {
        let Some(callbacks) = Settings::get().and(export_table(CALLBACKS_TABLE).as_ref()) else {
            return 0;
        };
        for (module, functions) in [(CORE_MODULE, core), (DOMAIN_MODULE, in_domains)] {
            let (mut table, mut count) = (std::ptr::null(), 0);
            if (callbacks.function_table)(module, &mut table, &mut count) != 0 {
                for &(slot, function) in functions.iter().filter(|(slot, _)| *slot < count as usize)
                {
                    (*table.add(slot)).as_mut().into_iter().for_each(|place| *place = function);
                }
            }
        }
    }
    1
}

/// The three forms in which NVTX takes a name.
trait Message {
    /// # Safety
    /// `message` is what the program gave to NVTX, and not null.
    unsafe fn read(message: *const Self) -> String;

    /// # Safety
    /// `message` is what the program gave to NVTX.
    unsafe fn text(message: *const Self) -> String {
        // SAFETY: by this function's contract.
        if message.is_null() { String::new() } else { unsafe { Self::read(message) } }
    }
}

impl Message for c_char {
    unsafe fn read(message: *const Self) -> String {
        // SAFETY: it is a C string.
        text_from_bytes(unsafe { c_bytes(message) })
    }
}

impl Message for libc::wchar_t {
    unsafe fn read(message: *const Self) -> String {
        // SAFETY: it is a wide C string.
        let units = unsafe { std::slice::from_raw_parts(message.cast(), libc::wcslen(message)) };
        let to_char = |&unit| char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER);
        text_from_bytes(String::from_iter(units.iter().map(to_char)).as_bytes())
    }
}

impl Message for Attributes {
    unsafe fn read(attributes: *const Self) -> String {
        // SAFETY: the size says that the message is there, and its type what it points to.
        unsafe {
            if usize::from((*attributes).size) < size_of::<Self>() {
                return String::new();
            }
            let message = (*attributes).message;
            match (*attributes).message_type {
                1 => c_char::text(message.cast()),
                2 => libc::wchar_t::text(message.cast()),
                3 => message.cast::<String>().as_ref().cloned().unwrap_or_default(),
                _ => String::new(),
            }
        }
    }
}

impl OpenRange {
    /// # Safety
    /// As for [`Message::text`].
    unsafe fn begin(domain: Name, message: *const impl Message) -> Self {
        // SAFETY: by this function's contract.
        Self { name: unsafe { Message::text(message) }, domain, begin_ns: now_ns(), depth: 0 }
    }

    fn record(self, kind: AnnotationKind) {
        let end_ns = if kind == AnnotationKind::Mark { self.begin_ns } else { now_ns() };
        if Process::existing().is_some_and(|process| process.session.is_recording()) {
            let domain = self.domain.cloned().unwrap_or_default();
            let annotation = Annotation { name: self.name, domain, kind };
            guarded(|| {
                let journal = &Thread::current().journal;
                journal.evidence(self.begin_ns, end_ns, &annotation);
                drop(annotation);
                // To begin a range takes about as long as to end it.
                journal.add_upkeep(2 * (now_ns() - end_ns));
            });
        }
    }
}

/// Defines the forms of the functions that are for the default domain.
macro_rules! in_default_domain {
    ($($name:ident = $in_domain:ident $(-> $result:ty)?;)*) => {$(
        unsafe extern "C" fn $name<M: Message>(message: *const M) $(-> $result)? {
            // SAFETY: NVTX passes on what the program gave it.
            unsafe { $in_domain(None, message) }
        }
    )*};
}
in_default_domain! {
    mark = mark_in;
    start = start_in -> u64;
    push = push_in -> c_int;
    register = register_in -> Name;
}

unsafe extern "C" fn mark_in<M: Message>(domain: Name, message: *const M) {
    // SAFETY: NVTX passes on what the program gave it.
    unsafe { OpenRange::begin(domain, message) }.record(AnnotationKind::Mark);
}

unsafe extern "C" fn start_in<M: Message>(domain: Name, message: *const M) -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    // SAFETY: NVTX passes on what the program gave it.
    let started = unsafe { (libc::pthread_self(), OpenRange::begin(domain, message)) };
    let id = NEXT_ID.fetch_add(1, Relaxed);
    with_started(|all| all.insert(id, started));
    id
}

extern "C" fn end(id: u64) {
    let Some((thread, range)) = with_started(|all| all.remove(&id)) else { return };
    // SAFETY: it takes no arguments.
    let is_same_thread = thread == unsafe { libc::pthread_self() };
    range.record(if is_same_thread {
        AnnotationKind::ThreadRange
    } else {
        AnnotationKind::ProcessRange
    });
}

extern "C" fn end_in(_: Name, id: u64) {
    end(id);
}

/// Returns how many ranges of its domain were open on this thread.
unsafe extern "C" fn push_in<M: Message>(domain: Name, message: *const M) -> c_int {
    // SAFETY: NVTX passes on what the program gave it.
    let range = unsafe { OpenRange::begin(domain, message) };
    let push = |pushed: &RefCell<Vec<OpenRange>>| {
        let mut pushed = pushed.try_borrow_mut().ok()?;
        let depth =
            pushed.iter().rev().find(|open| open.domain == domain).map_or(0, |open| open.depth + 1);
        pushed.push(OpenRange { depth, ..range });
        Some(depth)
    };
    PUSHED.try_with(push).ok().flatten().unwrap_or(NO_RANGE)
}

extern "C" fn pop_in(domain: Name) -> c_int {
    let pop = |pushed: &RefCell<Vec<OpenRange>>| {
        let mut pushed = pushed.try_borrow_mut().ok()?;
        let innermost = pushed.iter().rposition(|open| open.domain == domain)?;
        Some(pushed.remove(innermost))
    };
    let Some(range) = PUSHED.try_with(pop).ok().flatten() else { return NO_RANGE };
    let depth = range.depth;
    range.record(AnnotationKind::ThreadRange);
    depth
}

extern "C" fn pop() -> c_int {
    pop_in(None)
}

/// Serves strings and domains alike.
unsafe extern "C" fn register_in<M: Message>(_: Name, message: *const M) -> Name {
    // SAFETY: NVTX passes on what the program gave it.
    Some(keep_for_good(unsafe { M::text(message) }))
}
