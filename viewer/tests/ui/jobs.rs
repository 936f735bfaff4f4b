//! What a new user comes to do, on traces of real programs. Each job takes at most five actions.
//!
//! With `SCREENSHOTS` naming a folder, each also leaves pictures there, in both themes and two sizes.

use std::path::{Path, PathBuf};

use clscope_analysis::{Command, Outcome, units};
use clscope_viewer::Source;
use egui::{Key, Modifiers, vec2};
use egui_kittest::kittest::Queryable;
use tempfile::TempDir;

use crate::driver::Viewer;

const MAX_ACTIONS: u32 = 5;
const OPENMM: &str = "nvidia-openmm-two-contexts";
const SOLVER: &str = "nvidia-pyopencl-solver";
const DEMO: &str = "solver-shuttle";
const SOCL: &str = "pocl-socl";

fn path_of(name: &str) -> PathBuf {
    let folder = if name == DEMO { "cli/src/record/demo" } else { "tests/fixtures/explained" };
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../{folder}/{name}.clscope"))
}

fn job(title: &str, traces: &[&str], work: impl Fn(&mut Viewer)) {
    for name in traces {
        println!("{name}");
        let sources = vec![Source::Files(vec![path_of(name)])];
        let mut viewer = Viewer::start(TempDir::new().unwrap(), sources);
        work(&mut viewer);
        assert!(viewer.actions <= MAX_ACTIONS, "{} actions", viewer.actions);
        let Some(folder) = std::env::var_os("SCREENSHOTS") else { continue };
        viewer.harness.remove_cursor();
        for (size, theme) in [vec2(1280.0, 720.0), vec2(1920.0, 1080.0)]
            .into_iter()
            .flat_map(|size| [egui::Theme::Dark, egui::Theme::Light].map(|theme| (size, theme)))
        {
            viewer.harness.set_size(size).ctx.set_theme(theme);
            viewer.settle();
            let file = format!("{title}-{name}-{}-{theme:?}.png", size.y);
            viewer.harness.render().unwrap().save(Path::new(&folder).join(file)).unwrap();
        }
    }
}

#[test]
fn read_a_timed_step_with_the_hosts_states() {
    job("opening", &[OPENMM, SOLVER], |viewer| {
        let (step, run) = (viewer.document().step().unwrap(), viewer.excerpt().run());
        let own =
            run.commands.iter().filter(|own| step.calls.contains(run.calls[own.call].begin_ns));
        let (timed, others): (Vec<&Command>, _) =
            own.partition(|own| own.outcome == Outcome::Timed);
        assert!(timed.len() > others.len() && viewer.draws("blue steps were timed"));
        assert!(viewer.draws("running") || viewer.draws("sleeping"));
        viewer.click_label("List");
        assert!(viewer.says(" rows"));
    });
}

#[test]
fn see_an_instance_of_a_finding_and_where_the_data_goes() {
    job("instance", &[DEMO], |viewer| {
        viewer.click_label("Finding round-trip");
        viewer.click_label("From / to");
        assert!(viewer.draws(" waits ") && viewer.says("In a mean step"));
    });
}

#[test]
fn fingerprints_do_not_make_a_step_the_slowest() {
    job("deep", &[DEMO], |viewer| {
        viewer.press(Key::O);
        assert!(viewer.says("in kernel jacobi") && !viewer.says("on the host, outside OpenCL"));
    });
}

#[test]
fn say_why_the_second_device_does_not_help() {
    job("why", &[OPENMM], |viewer| {
        viewer.click(viewer.harness.get_by_label("Step").rect().center());
        assert!(viewer.says("2 contexts share"));
    });
    job("why", &[SOCL], |viewer| {
        viewer.click(viewer.harness.get_by_label("Step").rect().center());
        assert!(
            viewer.says("Why 2 devices are not 2 times as fast") && viewer.says("taking turns")
        );
    });
}

#[test]
fn see_the_timeline_after_the_first_fix() {
    job("fix", &[DEMO, OPENMM, SOLVER, SOCL], |viewer| {
        viewer.press(Key::V);
        assert!(viewer.draws("PREDICTED, not measured") && viewer.draws(", from "));
    });
}

#[test]
fn reach_the_slowest_step_and_see_what_differs() {
    job("slowest", &[OPENMM, SOLVER, SOCL], |viewer| {
        viewer.click(viewer.harness.get_by_label("Slowest").rect().center());
        let (step, view) = (viewer.document().step().unwrap().span, viewer.view());
        assert_eq!(
            step.duration_ns(),
            viewer.excerpt().report.time_use.steps.as_ref().unwrap().max_ns
        );
        assert!(view.hull(step) == view && viewer.says("More than a typical step"));
        assert!(viewer.says("+") || viewer.says(" more "));
    });
}

#[test]
fn reach_a_kernels_slowest_launch_and_its_source_line() {
    for (name, file) in [(OPENMM, "OpenMM::"), (SOLVER, "solver.py:"), (SOCL, "on_socl.c:")] {
        job("launch", &[name], |viewer| {
            viewer.click_label("Go to slowest");
            let (selected, totals) =
                (viewer.document().selected.unwrap(), &viewer.excerpt().report.totals);
            let span = viewer.span_of(selected);
            assert_eq!(span.duration_ns(), totals.kernels_by_time()[0].1.spread_ns().unwrap()[2]);
            assert!(viewer.view().touches(span));
            let source = viewer.harness.get_by_label("Source").rect();
            let mut lines = viewer.harness.query_all_by_label_contains(file);
            assert!(lines.any(|own| (own.rect().top() - source.top()).abs() < 4.0));
        });
    }
}

#[test]
fn find_the_buffer_that_moves_most() {
    job("buffer", &[OPENMM, SOLVER, SOCL], |viewer| {
        let excerpt = viewer.document().excerpt().unwrap().clone();
        let moved = |memory| excerpt.moves_of(memory).iter().map(|own| own.bytes).sum::<u64>();
        viewer.click_label("Buffers");
        let heading = viewer.harness.get_by_label("Name").rect();
        viewer.click(heading.center() + vec2(0.0, 20.0));
        let catalog = &excerpt.run().catalog;
        let touched = excerpt.run().operations.iter().filter(|own| own.bytes.is_some());
        let touched = std::collections::BTreeSet::from_iter(
            touched.flat_map(|own| &own.accesses).map(|own| own.root),
        );
        let most_bytes = touched.into_iter().map(moved).max().unwrap();
        let query = &viewer.app().session.query;
        assert!(catalog.memories.indexes().any(|own| catalog.memory_label(own) == *query));
        assert!(viewer.says(&format!("{} in ", units::bytes(most_bytes))) && viewer.says("Moves"));
    });
}

#[test]
fn paste_the_kernel_table_into_a_spreadsheet() {
    job("copy", &[OPENMM, SOLVER, SOCL], |viewer| {
        viewer.click_label("Copy table");
        let (kernels, lines) = (
            viewer.excerpt().report.totals.kernels_by_time(),
            Vec::from_iter(viewer.clipboard.lines()),
        );
        assert!(
            lines[0].starts_with("Name\tCount\tTotal (ns)\t") && lines.len() == kernels.len() + 1
        );
        let (name, first) = kernels[0];
        assert!(lines[1].starts_with(&format!(
            "{name}\t{}\t{}\t",
            first.count,
            first.total_ns().unwrap()
        )));
    });
}

#[test]
fn see_what_changed_between_two_runs() {
    job("changes", &[SOLVER], |viewer| {
        viewer.choose(Modifiers::SHIFT, Key::O, &path_of("nvidia-pyopencl-solver-pool"));
        assert!(viewer.says("Causes in a step") && viewer.says("making and releasing objects"));
        assert!(viewer.says("Findings that are gone") && viewer.says("repeated-build"));
    });
}
