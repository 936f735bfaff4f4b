//! Hovering, selecting, stepping and searching.

use clscope_analysis::timeline::Item;
use clscope_chart::{ColourBy, Theme};
use egui::{Key, pos2};

use crate::driver::Viewer;
use crate::traces::{slow_solver, troubles};

/// How many lines and arrow heads, and how many rectangles, the chart has.
fn shapes(viewer: &Viewer) -> (usize, usize) {
    let scene =
        viewer.document().scene(viewer.view(), None, viewer.app().session.options, &Theme::DARK);
    let layers = scene.unwrap().draw(viewer.layout());
    (
        layers.iter().map(|layer| layer.paths.len()).sum(),
        layers.iter().map(|layer| layer.fills.len()).sum(),
    )
}

#[test]
fn hovering_explains_a_bar_and_an_idle_gap() {
    let mut viewer = Viewer::showing(slow_solver());
    let upload = viewer.rect_of(viewer.command(9));
    viewer.hover(upload.center());
    assert!(viewer.says("6.00 ms  (6,000,000 ns)") && viewer.says("11.2 GB/s"));
    viewer.hover(pos2(upload.left() - 12.0, upload.center().y));
    assert!(viewer.says("Idle for") && viewer.says("Waiting for kernel smooth (command 7)"));
}

#[test]
fn a_click_selects_f_focuses_and_escape_clears() {
    let mut viewer = Viewer::showing(slow_solver());
    let kernel = viewer.command(4);
    viewer.click_item(kernel);
    assert_eq!(viewer.document().selected, Some(kernel));
    viewer.press(Key::F);
    let (view, span) = (viewer.view(), viewer.span_of(kernel));
    assert_eq!((view.hull(span), view.duration_ns()), (view, 2 * span.duration_ns()));
    viewer.press(Key::M);
    assert_eq!(viewer.app().session.range, Some(span));
    viewer.press(Key::Escape);
    assert_eq!(viewer.document().selected, None);
}

#[test]
fn keys_step_along_the_lane_and_along_dependencies() {
    let mut viewer = Viewer::showing(slow_solver());
    viewer.click_item(viewer.command(4));
    let steps = [
        (Key::ArrowRight, 5),
        (Key::ArrowRight, 9),
        (Key::OpenBracket, 7),
        (Key::ArrowLeft, 6),
        (Key::ArrowRight, 7),
        (Key::CloseBracket, 9),
    ];
    for (key, id) in steps {
        viewer.press(key);
        assert_eq!(viewer.document().selected, Some(viewer.command(id)), "after {key:?}");
    }
}

#[test]
fn a_search_filters_and_steps_through_its_matches() {
    let mut viewer = Viewer::showing(slow_solver());
    let view = viewer.view();
    viewer.harness.key_press(Key::S);
    viewer.press(Key::G);
    viewer.search("smooth");
    assert_eq!((viewer.highlighted(), viewer.view()), (Some(8), view));
    for (key, id) in [(Key::Enter, 1), (Key::N, 4), (Key::P, 1), (Key::P, 22)] {
        viewer.press(key);
        assert_eq!(viewer.document().selected, Some(viewer.command(id)), "after {key:?}");
    }
    viewer.press(Key::Escape);
    viewer.press(Key::Escape);
    assert_eq!(viewer.highlighted(), None);
}

#[test]
fn the_critical_path_is_highlighted() {
    let mut viewer = Viewer::showing(slow_solver());
    viewer.click_label("Critical path");
    let path = viewer.document().highlight().unwrap();
    let holds = |id| {
        path.exact_rows()
            .flat_map(|row| row.bars())
            .any(|bar| bar.item() == Some(viewer.command(id)))
    };
    // The first device's download overlaps the second one's work.
    assert_eq!([0, 1, 2, 3, 4, 5].map(holds), [true, true, false, true, true, true]);
}

#[test]
fn arrows_tails_and_colours_are_switched() {
    let mut viewer = Viewer::showing(slow_solver());
    let (paths, _) = shapes(&viewer);
    viewer.click_item(viewer.command(9));
    // A line and a head each, from its enqueue call and from the kernel that it waits for.
    assert_eq!(shapes(&viewer).0, paths + 4);
    viewer.press(Key::Escape);
    viewer.press(Key::R);
    assert_eq!(shapes(&viewer).0, paths + 2 * (24 + 4));
    let (_, fills) = shapes(&viewer);
    viewer.press(Key::T);
    assert!(shapes(&viewer).1 > fills);
    viewer.press(Key::Num3);
    assert_eq!(viewer.app().session.options.colour_by, ColourBy::Buffer);
}

#[test]
fn inferred_failed_untimed_and_unfinished_say_what_they_are() {
    let mut viewer = Viewer::showing(troubles());
    let expectations = [
        (Item::Inferred(0), "device 0 to device 1"),
        (viewer.command(3), "CL_OUT_OF_RESOURCES"),
        (viewer.command(4), "It has no device time"),
        (viewer.command(5), "It was never seen to end"),
    ];
    for (item, text) in expectations {
        viewer.click_item(item);
        assert!(viewer.says(text), "{text}");
    }
}
