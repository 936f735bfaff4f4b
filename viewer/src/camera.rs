//! Which stretch of time is in view: zooming, panning, gliding there, and the way back.

use clscope_analysis::Span;

const MIN_VIEW_NS: i64 = 20;
/// A glide covers about two thirds of what is left of its way in this time.
const GLIDE_SECONDS: f64 = 0.045;
/// Zooming and panning with shorter pauses than this is one step of the history.
const GESTURE_PAUSE_SECONDS: f64 = 0.7;
const MAX_HISTORY: usize = 200;

#[derive(Debug, Default)]
pub struct Camera {
    /// The view stays within 0 and this.
    limit_ns: i64,
    shown: Span,
    target: Span,
    back: Vec<Span>,
    forward: Vec<Span>,
    now_seconds: f64,
    last_gesture_seconds: Option<f64>,
    /// The user has moved the view, so it no longer fits itself to what loads.
    pub is_steered: bool,
}

impl Camera {
    pub fn shown(&self) -> Span {
        self.shown
    }

    /// Where the view will come to rest.
    pub fn target(&self) -> Span {
        self.target
    }

    pub(crate) fn everything(&self) -> Span {
        Span::new(0, self.limit_ns.max(MIN_VIEW_NS))
    }

    pub(crate) fn set_limit(&mut self, limit_ns: i64) {
        self.limit_ns = limit_ns;
        let within = |span: Span| self.within_limits(span.start_ns, span.duration_ns());
        (self.shown, self.target) = (within(self.shown), within(self.target));
    }

    /// Shows `span` at once, and not as a move of the user's.
    pub(crate) fn fit(&mut self, span: Span) {
        self.target = self.within_limits(span.start_ns, span.duration_ns());
        self.shown = self.target;
    }

    /// Glides to `span`, widened on each side by `margin` times its length.
    pub(crate) fn go_to(&mut self, span: Span, margin: f64) {
        let length_ns =
            ((span.duration_ns() as f64 * (1.0 + 2.0 * margin)) as i64).max(MIN_VIEW_NS);
        let start_ns = span.start_ns.midpoint(span.end_ns) - length_ns / 2;
        let target = self.within_limits(start_ns, length_ns);
        if target != self.target {
            self.remember();
        }
        (self.target, self.is_steered, self.last_gesture_seconds) = (target, true, None);
    }

    /// Pans just when `span` is out of view.
    pub(crate) fn reveal(&mut self, span: Span) {
        if span.end_ns <= self.target.start_ns || span.start_ns >= self.target.end_ns {
            let length_ns = self.target.duration_ns();
            self.steer(span.start_ns - length_ns / 3, length_ns);
        }
    }

    /// Magnifies by `factor`. What is at `pivot`, from 0 at the left edge to 1, stays there.
    pub(crate) fn zoom(&mut self, factor: f64, pivot: f64) {
        let old_ns = self.target.duration_ns() as f64;
        // Away from the old length, so that small steps are not rounded to nothing.
        let new_ns =
            if factor > 1.0 { (old_ns / factor).floor() } else { (old_ns / factor).ceil() };
        let new_ns = new_ns.max(MIN_VIEW_NS as f64);
        let shift_ns = ((old_ns - new_ns) * pivot).round() as i64;
        self.steer(self.target.start_ns.saturating_add(shift_ns), new_ns as i64);
    }

    /// Moves later by `widths` of the view.
    pub fn pan(&mut self, widths: f64) {
        let shift_ns = self.target.duration_ns() as f64 * widths;
        let shift_ns = shift_ns.abs().ceil().copysign(shift_ns) as i64;
        self.move_to(self.target.start_ns.saturating_add(shift_ns));
    }

    /// Pans so that the view starts at `start_ns`, or as near as it can.
    pub(crate) fn move_to(&mut self, start_ns: i64) {
        self.steer(start_ns, self.target.duration_ns());
    }

    /// Ends the glide, for what must stay under the pointer.
    pub fn settle(&mut self) {
        self.shown = self.target;
    }

    pub(crate) fn can_go(&self, back: bool) -> bool {
        !(if back { &self.back } else { &self.forward }).is_empty()
    }

    pub(crate) fn go(&mut self, back: bool) {
        let (from, to) = match back {
            true => (&mut self.back, &mut self.forward),
            false => (&mut self.forward, &mut self.back),
        };
        if let Some(span) = from.pop() {
            to.push(std::mem::replace(&mut self.target, span));
            self.last_gesture_seconds = None;
        }
    }

    /// Glides on towards the target.
    pub(crate) fn advance(&mut self, now_seconds: f64, elapsed_seconds: f64) {
        self.now_seconds = now_seconds;
        let left = (-elapsed_seconds / GLIDE_SECONDS).exp();
        let close_ns = self.target.duration_ns() as f64 / 2000.0;
        let approach = |from_ns: i64, to_ns: i64| {
            let away_ns = (from_ns - to_ns) as f64 * left;
            to_ns + if away_ns.abs() < close_ns { 0 } else { away_ns as i64 }
        };
        self.shown = Span::new(
            approach(self.shown.start_ns, self.target.start_ns),
            approach(self.shown.end_ns, self.target.end_ns),
        );
    }

    fn steer(&mut self, start_ns: i64, length_ns: i64) {
        let target = self.within_limits(start_ns, length_ns);
        if target == self.target {
            return;
        }
        let last_seconds = self.last_gesture_seconds.replace(self.now_seconds);
        if last_seconds.is_none_or(|last| self.now_seconds - last > GESTURE_PAUSE_SECONDS) {
            self.remember();
        }
        (self.target, self.is_steered) = (target, true);
    }

    fn remember(&mut self) {
        if self.back.len() == MAX_HISTORY {
            self.back.remove(0);
        }
        self.back.push(self.target);
        self.forward.clear();
    }

    fn within_limits(&self, start_ns: i64, length_ns: i64) -> Span {
        let limit_ns = self.everything().end_ns;
        let length_ns = length_ns.clamp(MIN_VIEW_NS, limit_ns);
        let start_ns = start_ns.clamp(0, limit_ns - length_ns);
        Span::new(start_ns, start_ns + length_ns)
    }
}
