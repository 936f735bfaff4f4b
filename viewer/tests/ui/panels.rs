//! Findings, details, statistics and buffers.

use clscope_analysis::CallIndex;
use clscope_analysis::synthetic::{Script, Step};
use clscope_analysis::timeline::Item;
use clscope_format::DeviceKind;
use egui::{Key, Modifiers, OutputCommand, pos2};
use egui_kittest::kittest::Queryable;

use crate::driver::Viewer;
use crate::traces::{slow_solver, troubles};

#[test]
fn a_click_on_a_finding_goes_to_a_step_and_highlights_its_commands() {
    let mut viewer = Viewer::showing(slow_solver());
    let (finding, opening) = (viewer.excerpt().findings()[0].clone(), viewer.view());
    viewer.click_label(&format!("Finding {}", finding.rule));
    let view = viewer.view();
    assert!(view.hull(viewer.document().step().unwrap().span) == view && view != opening);
    // Each command with its enqueue call.
    assert_eq!(viewer.highlighted(), Some(2 * finding.commands.len() as u64));
    viewer.click_label(&format!("Finding {}", finding.rule));
    assert_eq!(viewer.highlighted(), None);
}

#[test]
fn details_link_to_dependencies_and_can_be_copied() {
    let mut viewer = Viewer::showing(slow_solver());
    viewer.click_item(viewer.command(9));
    viewer.click_label("smooth #7");
    assert_eq!(viewer.document().selected, Some(viewer.command(7)));

    viewer.harness.get_by_label("Copy").click_accesskit();
    viewer.harness.step();
    let [OutputCommand::CopyText(text)] = &viewer.harness.output().platform_output.commands[..]
    else {
        panic!("nothing was copied");
    };
    let expected = [
        "Its queue held it until write of buffer 0",
        "Slack: none: on the critical path",
        "Submitted: 0.0",
        "argument 0: buffer 0, 64.0 MiB, may be written",
        "argument 1: 4.00 KiB of local memory",
    ];
    expected.iter().for_each(|line| assert!(text.contains(line), "{line} is not in {text}"));
}

#[test]
fn a_failed_build_shows_its_log() {
    let mut viewer = Viewer::showing(troubles());
    let calls = viewer.excerpt().run().calls.indexes();
    let is_build = |&call: &CallIndex| viewer.excerpt().label(Item::Call(call)) == "clBuildProgram";
    viewer.click_item(Item::Call(calls.into_iter().find(is_build).unwrap()));
    assert!(viewer.says("CL_BUILD_PROGRAM_FAILURE (-11)") && viewer.says("error: expected ';'"));
}

#[test]
fn statistics_follow_the_range() {
    let mut viewer = Viewer::showing(slow_solver());
    // The verdict, which stays that of the whole run, has such times within its sentences.
    let has_cell = |viewer: &Viewer, text| viewer.harness.query_all_by_label(text).next().is_some();
    assert!(has_cell(&viewer, "32.0 ms") && viewer.says("Durations of smooth"));
    let (kernel, y) = (viewer.rect_of(viewer.command(4)), viewer.layout().ruler.center().y);
    viewer.drag(Modifiers::NONE, pos2(kernel.left() - 5.0, y), pos2(kernel.right(), y));
    assert!(
        viewer.says("Range of") && !has_cell(&viewer, "32.0 ms") && !has_cell(&viewer, "3.00 ms")
    );
    viewer.press(Key::Escape);
    viewer.click_label("From / to");
    assert_eq!(viewer.harness.query_all_by_label("256 MiB").count(), 4);
}

#[test]
fn tables_sort_and_a_row_filters_the_timeline() {
    let mut viewer = Viewer::showing(slow_solver());
    viewer.click_label("Transfers");
    let uploads_lead = |viewer: &Viewer| {
        let top = |name| viewer.harness.get_by_label(name).rect().top();
        top("host to device") < top("device to host")
    };
    assert!(uploads_lead(&viewer));
    viewer.click_label("Bandwidth");
    assert!(!uploads_lead(&viewer));

    viewer.click_label("Buffers");
    viewer.click(viewer.harness.get_by_label("buffer 1").rect().center());
    assert_eq!(viewer.highlighted(), Some(12));
}

#[test]
fn only_a_finding_that_saves_time_names_a_saving() {
    // A second CPU device has the same cores, and so adds nothing.
    for (kind, saves) in [(DeviceKind::Gpu, true), (DeviceKind::Cpu, false)] {
        let mut script = Script::default();
        let [busy, _] = [(); 2].map(|()| script.device("Device", |device| device.kind = kind));
        let (queue, kernel) = (script.queue(busy, false), script.kernel("step"));
        script.enqueue(Step::kernel(queue, kernel, 10_000_000));
        script.finish_queue(queue);
        let viewer = Viewer::showing(script.finish());
        assert!(viewer.says("Finding idle-device"));
        assert_eq!(viewer.says("saves ~"), saves);
    }
}

#[test]
fn the_list_sorts_filters_and_follows_the_selection() {
    let mut viewer = Viewer::showing(slow_solver());
    viewer.press(Key::I);
    assert!(viewer.says("24 rows"));
    viewer.click_item(viewer.command(23));
    assert!(viewer.draws(&clscope_chart::exact_time(viewer.span_of(viewer.command(23)).start_ns)));
    viewer.press(Key::Escape);

    viewer.search("smooth");
    viewer.click(
        viewer
            .harness
            .get_by_role_and_label(egui::accesskit::Role::Button, "Duration")
            .rect()
            .center(),
    );
    assert!(viewer.says("8 rows"));
    let first = viewer.harness.get_all_by_label("smooth").next().unwrap().rect();
    viewer.click(first.center());
    assert_eq!(viewer.document().selected, Some(viewer.command(4)));
    viewer.press(Key::K);
    let durations = viewer.clipboard.lines().map(|line| line.split('\t').nth(3).unwrap());
    assert_eq!(
        Vec::from_iter(durations)[..6],
        ["Duration (ns)", "5000000", "5000000", "5000000", "5000000", "3000000"]
    );
}

#[test]
fn a_range_shows_its_shares_and_idle_reasons() {
    let mut viewer = Viewer::showing(slow_solver());
    let (kernel, y) = (viewer.rect_of(viewer.command(7)), viewer.layout().ruler.center().y);
    viewer.drag(Modifiers::NONE, pos2(kernel.left() + 2.0, y), pos2(kernel.right() - 2.0, y));
    assert!(viewer.says("(100%) waiting for another device"), "{:?}", viewer.drawn_texts());
}

#[test]
fn the_diagram_gives_bytes_and_time_a_step_for_each_link() {
    let mut viewer = Viewer::showing(slow_solver());
    viewer.click_label("From / to");
    let count = |label| viewer.harness.query_all_by_label(label).count();
    assert_eq!(["64.0 MiB in 6.00 ms", "64.0 MiB in 4.50 ms"].map(count), [2, 2]);
}

#[test]
fn the_focus_has_a_ring() {
    let mut viewer = Viewer::showing(slow_solver());
    let rings = |viewer: &Viewer| {
        let is_ring = |shape: &egui::Shape| matches!(shape, egui::Shape::Rect(own) if own.stroke.width == 2.0);
        viewer.harness.output().shapes.iter().filter(|own| is_ring(&own.shape)).count()
    };
    assert_eq!(rings(&viewer), 0);
    viewer.press(Key::Tab);
    assert_eq!(rings(&viewer), 1);
}

#[test]
fn long_names_keep_what_tells_them_apart_and_any_script_has_a_font() {
    let mut script = Script::default();
    let device = script.device("显卡", |_| {});
    let queue = script.queue(device, false);
    for end in ["upper", "lower", "left", "right", "front", "back"] {
        let kernel = script.kernel(&format!("solver_boundary_conditions_apply_{end}"));
        script.enqueue(Step::kernel(queue, kernel, 1_000_000));
    }
    script.finish_queue(queue);
    let viewer = Viewer::showing(script.finish());
    assert!(viewer.draws("…upper") && viewer.draws("…back"));
    let font = egui::FontId::proportional(12.0);
    assert!(
        viewer.harness.ctx.fonts_mut(|fonts| fonts.has_glyph(&font, '显')),
        "install a CJK font"
    );
}
