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
fn a_click_on_a_finding_zooms_to_its_evidence_and_highlights_it() {
    let mut viewer = Viewer::showing(slow_solver());
    let (finding, opening) = (viewer.excerpt().findings()[0].clone(), viewer.view());
    viewer.click_label(&format!("Finding {}", finding.rule));
    let view = viewer.view();
    assert!(view.hull(finding.evidence.unwrap()) == view && view != opening);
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
    assert!(viewer.says("32.0 ms") && viewer.says("Durations of smooth"));
    let (kernel, y) = (viewer.rect_of(viewer.command(4)), viewer.layout().ruler.center().y);
    viewer.drag(Modifiers::NONE, pos2(kernel.left() - 5.0, y), pos2(kernel.right(), y));
    assert!(viewer.says("Range of") && !viewer.says("32.0 ms") && !viewer.says("3.00 ms"));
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
