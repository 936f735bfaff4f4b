//! The oddities of real drivers, switched on by `CLSCOPE_SIM_QUIRKS`.

use std::sync::LazyLock;

macro_rules! quirks {
    ($($variant:ident = $name:literal,)*) => {
        /// README.md says what each does.
        #[derive(Clone, Copy, PartialEq)]
        pub enum Quirk { $($variant,)* }

        const NAMES: &[(&str, Quirk)] = &[$(($name, Quirk::$variant),)*];
    };
}

quirks! {
    ArgInfoWithoutOptions = "arg-info-without-options",
    ConstantStamps = "constant-stamps",
    EarlyMarkers = "early-markers",
    EndBeforeStart = "end-before-start",
    EventsKeepBuffers = "events-keep-buffers",
    Fragile = "fragile",
    LateCallbacks = "late-callbacks",
    LateQueued = "late-queued",
    MarkerQueuedZero = "marker-queued-zero",
    NoCallbackOnFailure = "no-callback-on-failure",
    RefusedStamps = "refused-stamps",
    ReuseHandles = "reuse-handles",
    StartBeforeSubmit = "start-before-submit",
    Ticks = "ticks",
    TimerFails = "timer-fails",
    TimerOnOtherClock = "timer-on-other-clock",
    UnfinishedZero = "unfinished-zero",
    UntimedBarriers = "untimed-barriers",
    UntouchedStamps = "untouched-stamps",
    ZeroStamps = "zero-stamps",
}

static ON: LazyLock<Vec<Quirk>> = LazyLock::new(|| {
    let list = std::env::var("CLSCOPE_SIM_QUIRKS").unwrap_or_default();
    let find = |word| match NAMES.iter().find(|(name, _)| *name == word) {
        Some(&(_, quirk)) => quirk,
        None => panic!("CLSCOPE_SIM_QUIRKS: no quirk is called {word:?}"),
    };
    list.split([',', ' ']).filter(|word| !word.is_empty()).map(find).collect()
});

impl Quirk {
    pub fn is_on(self) -> bool {
        ON.contains(&self)
    }
}

/// Marks a call that a fragile driver does not survive.
pub fn crash_if_fragile(call: &str) {
    assert!(!Quirk::Fragile.is_on(), "{call} crashes this driver");
}
