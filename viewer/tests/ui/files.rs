//! Opening, comparing, saving, remembering and following.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clscope_analysis::synthetic::{Script, Step};
use clscope_viewer::Source;
use egui::{Key, Modifiers, pos2, vec2};
use tempfile::TempDir;

use crate::driver::Viewer;
use crate::traces::{single_launch, slow_solver, solver, troubles};

#[derive(Debug)]
struct Dropped(PathBuf);

impl egui::DroppedFile for Dropped {
    fn path(&self) -> &Path {
        &self.0
    }

    fn bytes(&self) -> Result<Vec<u8>, String> {
        fs::read(&self.0).map_err(|error| error.to_string())
    }
}

impl Viewer {
    /// Answers the dialog that Ctrl and `key` open.
    pub fn choose(&mut self, modifiers: Modifiers, key: Key, path: &Path) {
        self.press_with(Modifiers::COMMAND | modifiers, key);
        self.press_with(Modifiers::COMMAND, Key::A);
        self.type_text(path.to_str().unwrap());
        self.press(Key::Enter);
    }

    fn drop_file(&mut self, path: PathBuf) {
        self.harness.input_mut().dropped_files.push(Arc::new(Dropped(path)));
        self.settle();
    }

    fn commands(&self) -> usize {
        self.document().excerpt().map_or(0, |excerpt| excerpt.run().commands.len())
    }
}

#[test]
fn traces_open_by_dialog_by_drop_and_from_the_recent_list() {
    let mut viewer = Viewer::empty();
    viewer.choose(Modifiers::NONE, Key::O, &viewer.write("first one.clscope", &slow_solver()));
    assert_eq!(viewer.commands(), 24);
    viewer.drop_file(viewer.write("second.clscope", &troubles()));
    assert_eq!(viewer.commands(), 6);
    viewer.press_with(Modifiers::COMMAND, Key::W);
    viewer.click_label("first one.clscope");
    assert_eq!(viewer.commands(), 24);
}

#[test]
fn the_start_screen_runs_the_demo_or_says_why_not() {
    let mut viewer = Viewer::empty();
    viewer.click_label("Run the demo");
    assert!(viewer.says("The demo failed: No such file"));

    viewer.write("made.clscope", &slow_solver());
    let script =
        "#!/bin/sh\n[ \"$1 $2 $3\" = 'demo --no-view -o' ] && cp \"${0%/*}/made.clscope\" \"$4\"\n";
    fs::set_permissions(
        viewer.write("clscope", script.as_bytes()),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    viewer.click_label("Run the demo");
    assert_eq!(viewer.commands(), 24);
}

#[test]
fn a_cut_trace_opens_with_a_banner_and_another_file_is_refused() {
    let mut cut = slow_solver();
    cut.truncate(cut.len() - 5);
    let mut viewer = Viewer::showing(cut);
    assert!(viewer.says("Incomplete trace. The file has no end mark") && viewer.commands() == 24);
    let upload = viewer.rect_of(viewer.command(9));
    viewer.hover(upload.left_center() - vec2(12.0, 0.0));
    assert!(viewer.says("may have been lost") && !viewer.says("Idle for"));
    viewer.drop_file(viewer.write("empty.clscope", b""));
    assert!(viewer.says("cannot open") && viewer.says("empty") && viewer.commands() == 24);
    assert_eq!(viewer.app().settings.recent().count(), 1);
}

#[test]
fn two_traces_stack_on_one_time_scale() {
    let mut viewer = Viewer::showing(slow_solver());
    viewer.choose(Modifiers::SHIFT, Key::O, &viewer.write("after.clscope", &single_launch()));
    viewer.press(Key::W);
    let first_work_x = |viewer: &Viewer| {
        let documents = viewer.app().session.documents.iter();
        let placed = documents.map(|document| {
            let (scale, whole) =
                (document.layout.as_ref().unwrap().scale, &document.excerpt().unwrap().timeline);
            (scale.point_ns(), scale.x_of(whole.device_work.unwrap().start_ns))
        });
        <[_; 2]>::try_from(placed.collect::<Vec<_>>()).unwrap()
    };
    let [before, after] = first_work_x(&viewer);
    assert_eq!(before, after);
    viewer.press(Key::L);
    let [before, after] = first_work_x(&viewer);
    assert!(before.0 == after.0 && before.1 > after.1);

    viewer.click(pos2(500.0, 520.0));
    assert_eq!(viewer.commands(), 1);
}

#[test]
fn the_view_saves_as_svg_and_png() {
    let mut viewer = Viewer::showing(troubles());
    let [svg, png] = ["view.svg", "view.png"].map(|name| viewer.folder.path().join(name));
    viewer.choose(Modifiers::SHIFT, Key::S, &svg);
    assert!(fs::read_to_string(svg).unwrap().contains(">GPU &lt;a&gt;</text>"));
    viewer.choose(Modifiers::NONE, Key::S, &png);
    assert_eq!(image::open(png).unwrap().width() as f32, 2.0 * viewer.layout().rect.width());
    viewer.choose(Modifiers::NONE, Key::S, &viewer.folder.path().join("missing/view.png"));
    assert!(viewer.says("Cannot write"));
}

#[test]
fn saving_asks_before_it_replaces_a_file() {
    let mut viewer = Viewer::showing(troubles());
    let path = viewer.write("view.svg", b"<?xml?><svg/>");
    viewer.choose(Modifiers::SHIFT, Key::S, &path);
    assert!(viewer.says("This file exists") && fs::read(&path).unwrap() == b"<?xml?><svg/>");
    viewer.click_label("Replace");
    assert!(fs::read(&path).unwrap().starts_with(b"<svg"));
}

#[test]
fn saving_never_replaces_a_file_of_another_kind() {
    let mut viewer = Viewer::showing(troubles());
    let trace = solver(5_000_000);
    let path = viewer.write("other.clscope", &trace);
    viewer.choose(Modifiers::SHIFT, Key::S, &path);
    viewer.click_label("Replace");
    assert!(viewer.says("is a clscope trace") && fs::read(&path).unwrap() == trace);
}

#[test]
fn the_view_and_bookmarks_come_back_with_their_trace_and_no_other() {
    let mut viewer = Viewer::opening(slow_solver());
    viewer.press(Key::W);
    viewer.press(Key::B);
    let (bookmark, source) = (viewer.view(), viewer.document().source.clone());
    viewer.press(Key::Comma);
    viewer.press(Key::S);
    let left = viewer.view();

    let mut viewer = Viewer::start(viewer.folder, vec![source.clone()]);
    assert_eq!(viewer.view(), left);
    viewer.press_with(Modifiers::SHIFT, Key::B);
    assert!((viewer.view().start_ns - bookmark.start_ns).abs() <= 1 && left != bookmark);

    viewer.write("solver.clscope", &solver(5_000_000));
    let viewer = Viewer::start(viewer.folder, vec![source]);
    assert_eq!(viewer.view(), Viewer::opening(solver(5_000_000)).view());
}

#[test]
fn theme_panel_sizes_and_recent_files_persist() {
    let mut viewer = Viewer::showing(solver(1_000_000));
    viewer.press_with(Modifiers::COMMAND, Key::T);
    let edge = viewer.layout().rect.right_center() + vec2(1.0, 0.0);
    viewer.drag(Modifiers::NONE, edge, edge - vec2(100.0, 0.0));
    let (source, right) = (viewer.document().source.clone(), viewer.layout().rect.right());
    assert!(right < edge.x - 90.0);

    let viewer = Viewer::start(viewer.folder, Vec::new());
    assert_eq!(viewer.harness.ctx.theme(), egui::Theme::Light);
    assert!(viewer.says("solver.clscope"));
    assert_eq!(Viewer::start(viewer.folder, vec![source]).layout().rect.right(), right);
}

#[test]
fn a_growing_trace_is_followed_through_its_rename() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("growing.partial");
    let file = File::create(&path).unwrap();
    let mut viewer = Viewer::start(folder, vec![Source::Live(path.clone())]);
    assert!(viewer.says("Waiting for the program"));

    let mut script = Script::writing_to(file);
    let device = script.device("GPU", |_| {});
    let (queue, kernel) = (script.queue(device, false), script.kernel("step"));
    let mut launch = |viewer: &mut Viewer, count| {
        script.enqueue(Step::kernel(queue, kernel, 1_000_000));
        script.finish_queue(queue);
        script.flush();
        let end_ns = script.now_ns as i64;
        viewer.wait_until(|viewer| {
            viewer.document().excerpt().is_some_and(|excerpt| excerpt.run().span.end_ns >= end_ns)
        });
        viewer.settle();
        assert_eq!(viewer.commands(), count);
        viewer.view().end_ns >= end_ns
    };
    assert!(launch(&mut viewer, 1) && launch(&mut viewer, 2), "the view follows");
    assert!(viewer.says("Live") && !viewer.says("Incomplete"));
    viewer.press(Key::W);
    assert!(!launch(&mut viewer, 3), "the view stays where the user put it");
    viewer.press(Key::End);
    assert!(launch(&mut viewer, 4));

    fs::rename(&path, path.with_extension("clscope")).unwrap();
    script.finish();
    viewer.wait_until(|viewer| !viewer.document().is_live());
    viewer.settle();
    assert!(viewer.says(&viewer.excerpt().report.verdict) && !viewer.says("Live"));
}
