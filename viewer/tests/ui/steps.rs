//! Steps, findings in a step, and the predicted timeline.

use clscope_analysis::synthetic::{Script, Step};
use clscope_analysis::timeline::{BarKind, Lane};
use clscope_analysis::{QueueIndex, Span};
use egui::{Key, Modifiers, vec2};
use egui_kittest::kittest::Queryable;

use crate::driver::Viewer;
use crate::traces::{single_launch, slow_solver, solver, troubles};

const US: u64 = 1_000;

/// After a long build, 1,500 steps that each wait for one short kernel. The 701st is slow.
fn waiting_loop() -> Vec<u8> {
    let mut script = Script::default();
    let device = script.device("GPU", |_| {});
    let (queue, kernel) = (script.queue(device, false), script.kernel("advance"));
    script.call(
        "clBuildProgram",
        0,
        &clscope_format::Detail::Build(Default::default()),
        &[],
        9_000 * US,
    );
    for step in 0..1500 {
        script.enqueue(Step::kernel(queue, kernel, if step == 700 { 150 * US } else { 10 * US }));
        script.finish_queue(queue);
    }
    script.finish()
}

fn assert_shows_its_step(viewer: &Viewer) -> u64 {
    let (step, view) = (viewer.document().step().unwrap(), viewer.view());
    assert!(view.hull(step.span) == view && view.duration_ns() < step.span.duration_ns() * 5 / 4);
    step.index
}

#[test]
fn it_opens_on_a_typical_step_and_keys_go_to_others() {
    let mut viewer = Viewer::opening(waiting_loop());
    let typical = assert_shows_its_step(&viewer);
    assert!(viewer.says(&viewer.excerpt().report.verdict) && viewer.draws("start-up, 9"));
    for (key, index) in [(Key::O, 700), (Key::Period, 701), (Key::Comma, 700), (Key::Y, typical)] {
        viewer.press(key);
        assert_eq!(assert_shows_its_step(&viewer), index, "after {key:?}");
        assert_eq!(viewer.says("+140 µs in kernel advance"), index == 700);
    }
}

#[test]
fn a_click_on_the_strip_goes_to_the_longest_step_there() {
    let mut viewer = Viewer::opening(waiting_loop());
    let strip = viewer.harness.get_by_label("Step times").rect();
    viewer.click(strip.lerp_inside(vec2(700.5 / 1500.0, 0.5)));
    assert_eq!(assert_shows_its_step(&viewer), 700);
}

#[test]
fn where_nothing_repeats_it_opens_on_the_device_work() {
    let viewer = Viewer::opening(single_launch());
    assert_eq!(viewer.view(), viewer.excerpt().timeline.opening_view());
    assert!(!viewer.says("Step times"));
}

#[test]
fn a_finding_lights_all_its_commands_and_notes_a_wait_in_a_step() {
    let mut viewer = Viewer::showing(waiting_loop());
    let finding = viewer.excerpt().findings()[0].clone();
    viewer.click_label(&finding.message);
    assert_shows_its_step(&viewer);
    assert!(
        finding.command_count > 1000 && viewer.highlighted() == Some(2 * finding.command_count)
    );
    assert!(viewer.draws("Idle for"), "{:?}", viewer.drawn_texts());
}

#[test]
fn the_prediction_lines_up_with_its_step_and_adds_up_to_the_saving() {
    let mut viewer = Viewer::opening(slow_solver());
    let excerpt = viewer.document().excerpt().unwrap().clone();
    viewer.click_label("Show the timeline after the fix");
    assert!(viewer.draws("PREDICTED, not measured") && viewer.draws("saves ~"));
    let prediction = viewer.document().predicted().unwrap().prediction;
    let saved = |span: Span| span.duration_ns() - prediction.duration_ns(span);
    let (saved_ns, saving_ns) =
        (saved(excerpt.run().span), excerpt.findings()[0].saving_ns.unwrap());
    assert!((saved_ns - saving_ns).abs() < saving_ns / 50, "{saved_ns} against {saving_ns}");
    let bars = prediction.timeline.rows(Lane::Queue(QueueIndex(0)))[0].bars();
    assert_eq!(bars.iter().filter(|bar| bar.kind == BarKind::Kernel).count(), 4);
    viewer.press(Key::V);
    assert!(!viewer.draws("PREDICTED"));
}

#[test]
fn compared_traces_go_from_step_to_step_together() {
    let mut viewer = Viewer::opening(slow_solver());
    viewer.choose(Modifiers::SHIFT, Key::O, &viewer.write("fixed.clscope", &solver(500_000)));
    assert!(
        viewer.says("Causes in a step") && viewer.says("transfers") && viewer.says("Copy table")
    );
    assert!(!viewer.says("not comparable"));
    for key in [Key::Period, Key::Period, Key::Comma] {
        viewer.press(key);
        let starts = viewer.app().session.documents.iter().map(|document| {
            let step = document.step().unwrap();
            (step.index, document.layout.as_ref().unwrap().scale.x_of(step.span.start_ns))
        });
        let starts = Vec::from_iter(starts);
        assert_eq!(starts[0], starts[1]);
    }
    viewer.choose(Modifiers::SHIFT, Key::O, &viewer.write("other.clscope", &troubles()));
    assert!(viewer.says("no kernel in common"));
}
