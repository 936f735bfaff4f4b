//! Analyses a span of any size in bounded memory.

use super::{OpenError, Trace};
use crate::timeline::Relay;
use crate::{Analysis, Span};

impl Trace {
    /// Hands each of the [`Trace::windows`] of `span` to `visit`, for as long as `go_on`, which
    /// hears the share done, allows. Returns whether it came to the end.
    pub(crate) fn analyse_windows(
        &self,
        span: Span,
        window_calls: u64,
        go_on: impl Fn(f32) -> bool,
        mut visit: impl FnMut(&Analysis),
    ) -> Result<bool, OpenError> {
        let (windows, mut relay) = (self.windows(span, window_calls), Relay::default());
        for (done, &window) in windows.iter().enumerate() {
            if !go_on(done as f32 / windows.len() as f32) {
                return Ok(false);
            }
            visit(&relay.analyse(self.load_without_stages(window)?).analysis);
        }
        Ok(true)
    }
}
