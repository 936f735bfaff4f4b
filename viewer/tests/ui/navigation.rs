//! Moving the view.

use clscope_analysis::Span;
use clscope_viewer::Source;
use egui::{Event, Key, Modifiers, pos2, vec2};
use egui_kittest::kittest::Queryable;

use crate::driver::Viewer;
use crate::traces::slow_solver;

#[test]
fn g_shows_the_device_work_and_home_shows_everything() {
    let mut viewer = Viewer::showing(slow_solver());
    let (opening, first) = (viewer.view(), viewer.span_of(viewer.command(0)));
    assert!(
        (first.start_ns - 3_000_000..first.start_ns).contains(&opening.start_ns),
        "{opening:?}"
    );
    assert!(viewer.says(&viewer.excerpt().report.verdict));
    viewer.press(Key::Home);
    assert_eq!(viewer.view(), viewer.excerpt().run().span);
    viewer.press(Key::G);
    assert_eq!(viewer.view(), opening);
}

#[test]
fn wasd_zoom_and_pan() {
    let mut viewer = Viewer::showing(slow_solver());
    let mut after = |key| {
        let before = viewer.view();
        viewer.press(key);
        let view = viewer.view();
        (
            (view.duration_ns() - before.duration_ns()).signum(),
            (view.start_ns - before.start_ns).signum(),
        )
    };
    assert_eq!(
        [Key::W, Key::D, Key::A, Key::S].map(&mut after),
        [(-1, 1), (0, 1), (0, -1), (1, -1)]
    );
}

#[test]
fn a_held_key_zooms_down_to_nanoseconds() {
    let mut viewer = Viewer::showing(slow_solver());
    viewer.harness.key_down(Key::W);
    viewer.wait_until(|viewer| viewer.view().duration_ns() == 20);
    viewer.harness.key_up(Key::W);
    viewer.press(Key::S);
    assert!(viewer.view().duration_ns() > 20);
}

#[test]
fn the_wheel_and_a_pinch_zoom_about_the_pointer() {
    let mut viewer = Viewer::showing(slow_solver());
    let pointer = viewer.rect_of(viewer.command(7)).center();
    viewer.hover(pointer);
    let (at_ns, opening) = (viewer.layout().scale.time_at(pointer.x), viewer.view());
    viewer.wheel(Modifiers::COMMAND, 120.0);
    let wheeled = viewer.view();
    assert!(wheeled.duration_ns() < opening.duration_ns());
    viewer.harness.event(Event::Zoom(2.0));
    viewer.settle();
    assert_eq!(viewer.view().duration_ns(), wheeled.duration_ns() / 2);
    assert!((viewer.layout().scale.x_of(at_ns) - pointer.x).abs() < 0.1);
}

#[test]
fn dragging_carries_the_bars_along() {
    let mut viewer = Viewer::showing(slow_solver());
    let from = viewer.rect_of(viewer.command(7)).center();
    viewer.drag(Modifiers::NONE, from, from + vec2(80.0, 0.0));
    assert!((viewer.rect_of(viewer.command(7)).center().x - from.x - 80.0).abs() <= 1.0);
    assert_eq!(viewer.document().selected, None);
}

#[test]
fn back_and_forward_retrace_the_views() {
    let mut viewer = Viewer::showing(slow_solver());
    let opening = viewer.view();
    viewer.press(Key::Home);
    let everything = viewer.view();
    viewer.press(Key::W);
    let mut go = |key| {
        viewer.press_with(Modifiers::ALT, key);
        viewer.view()
    };
    assert_eq!(
        [Key::ArrowLeft, Key::ArrowLeft, Key::ArrowRight].map(&mut go),
        [everything, opening, everything]
    );
}

#[test]
fn the_overview_strip_moves_the_view() {
    let mut viewer = Viewer::showing(slow_solver());
    viewer.click_item(viewer.command(1));
    viewer.press(Key::F);
    let (strip, length_ns) =
        (viewer.harness.get_by_label("Overview").rect(), viewer.view().duration_ns());
    viewer.click(strip.lerp_inside(vec2(0.75, 0.5)));
    let (view, run_ns) = (viewer.view(), viewer.excerpt().run().trace_duration_ns);
    assert_eq!(view.duration_ns(), length_ns);
    assert!((view.start_ns.midpoint(view.end_ns) - run_ns / 4 * 3).abs() < run_ns / 200);
}

#[test]
fn a_drag_on_the_ruler_or_with_shift_measures() {
    let mut viewer = Viewer::showing(slow_solver());
    let (scale, view) = (viewer.layout().scale, viewer.view());
    for (modifiers, y) in [
        (Modifiers::NONE, viewer.layout().ruler.center().y),
        (Modifiers::SHIFT, viewer.layout().body.center().y),
    ] {
        viewer.drag(modifiers, pos2(600.0, y), pos2(300.0, y));
        assert_eq!(
            viewer.app().session.range,
            Some(Span::new(scale.time_at(300.0), scale.time_at(600.0)))
        );
        assert_eq!(viewer.view(), view);
        viewer.press(Key::Escape);
        assert_eq!(viewer.app().session.range, None);
    }
}

#[test]
fn menus_and_help_show_the_commands_with_their_keys() {
    let mut viewer = Viewer::showing(slow_solver());
    viewer.click(viewer.harness.get_by_label("Go").rect().center());
    assert!(viewer.says("Show everything Home"));
    viewer.click_label("Show everything");
    assert_eq!(viewer.view().start_ns, 0);

    viewer.press_with(Modifiers::SHIFT, Key::Questionmark);
    assert!(viewer.says("Zoom about the pointer") && viewer.says("Ctrl+O"));
    viewer.press(Key::Escape);
    assert!(!viewer.says("Zoom about the pointer"));
}

#[test]
fn a_trace_too_large_for_memory_is_loaded_by_range() {
    let folder = tempfile::TempDir::new().unwrap();
    let path = folder.path().join("large.clscope");
    clscope_analysis::synthetic::generate(&path, 64_000).unwrap();
    let mut viewer = Viewer::start_with(folder, vec![Source::Files(vec![path])], 10_000);
    assert!(viewer.document().excerpt().is_none() && viewer.says("too large to analyse at once"));

    let ruler = viewer.layout().plot(viewer.layout().ruler);
    viewer.drag(Modifiers::NONE, ruler.left_center(), ruler.right_center());
    assert!(viewer.says("advance") && viewer.says("16,000"));
    viewer.press(Key::Escape);

    viewer.hover(viewer.layout().body.center());
    viewer.harness.event(Event::Zoom(8.0));
    viewer.settle();
    let content = viewer.document().content.as_ref().unwrap();
    let (finer, excerpt) = content.shown(viewer.view());
    assert!(excerpt.is_none() && finer.span.duration_ns() < content.trace.duration_ns / 4 * 3);

    viewer.harness.event(Event::Zoom(100.0));
    viewer.settle();
    assert!(viewer.excerpt().timeline.covers(viewer.view()));
    assert!((1..8_000).contains(&viewer.excerpt().run().commands.len()));
    assert!(viewer.says(" only."));
}
