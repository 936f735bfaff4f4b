//! `clscope view`, with a real window under Xvfb and without a display.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use clscope_analysis::timeline::BarKind;
use clscope_chart::Theme;
use tempfile::TempDir;

/// Ends its process when a test fails.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        // SIGTERM, so that Xvfb removes its socket.
        if let Ok(None) = self.0.try_wait() {
            let _ = Command::new("kill").arg(self.0.id().to_string()).status();
            let _ = self.0.wait();
        }
    }
}

fn view(folder: &Path) -> Command {
    let mut view = Command::new(env!("CARGO_BIN_EXE_clscope"));
    view.arg("view").env("XDG_CONFIG_HOME", folder);
    view.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY").env_remove("WAYLAND_SOCKET");
    view
}

fn trace_in(folder: &Path) -> PathBuf {
    let path = folder.join("busy.clscope");
    clscope_analysis::synthetic::generate(&path, 128).unwrap();
    path
}

fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let tries = (0..240).map(|_| sleep(Duration::from_millis(500)));
    assert!(tries.into_iter().any(|()| holds()), "never seen: {what}");
}

fn cpu_ticks(process: &Child) -> Vec<String> {
    let stat = fs::read_to_string(format!("/proc/{}/stat", process.id())).unwrap();
    stat.rsplit(')').next().unwrap().split_whitespace().skip(11).take(2).map(Into::into).collect()
}

#[test]
fn the_window_shows_the_trace_falls_idle_and_quits() {
    let folder = TempDir::new().unwrap();
    let mut server = Command::new("Xvfb");
    server.args(["-displayfd", "1", "-screen", "0", "1440x900x24", "-fbdir"]).arg(folder.path());
    let mut server = Running(server.stdout(Stdio::piped()).spawn().expect("Xvfb is installed"));
    let number = BufReader::new(server.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let display = format!(":{number}");
    let mut viewer = view(folder.path());
    let mut viewer =
        Running(viewer.arg(trace_in(folder.path())).env("DISPLAY", &display).spawn().unwrap());

    let pixels_of = |kind| {
        let [red, green, blue, _] = Theme::DARK.kind(kind).to_array();
        let screen = fs::read(folder.path().join("Xvfb_screen0")).unwrap();
        screen.rchunks_exact(4).filter(|pixel| pixel[..3] == [blue, green, red]).count()
    };
    let kinds = [BarKind::Kernel, BarKind::Upload, BarKind::Download, BarKind::Exposed];
    eventually("bars of every kind", || kinds.into_iter().all(|kind| pixels_of(kind) > 2_000));
    let mut ticks = Vec::new();
    eventually("an idle window", || std::mem::replace(&mut ticks, cpu_ticks(&viewer.0)) == ticks);

    let mut xdotool = Command::new("xdotool");
    xdotool.args(["search", "--name", "busy.clscope", "windowfocus", "--sync", "sleep", "0.5"]);
    assert!(xdotool.env("DISPLAY", &display).status().expect("xdotool is installed").success());
    Command::new("xdotool").args(["key", "ctrl+q"]).env("DISPLAY", &display).status().unwrap();
    eventually("its exit", || viewer.0.try_wait().unwrap().is_some());
    assert!(viewer.0.wait().unwrap().success());
    let settings = fs::read_to_string(folder.path().join("clscope/viewer.json")).unwrap();
    assert!(settings.contains("busy.clscope"));
}

#[test]
fn no_display_and_a_wrong_file_each_get_one_message() {
    let folder = TempDir::new().unwrap();
    let (trace, empty) = (trace_in(folder.path()), folder.path().join("empty"));
    fs::write(&empty, "").unwrap();
    let cases = [
        (&trace, "", "there is no display"),
        (&trace, "nonsense", "the display refused it"),
        (&empty, "", "an empty file"),
    ];
    for (path, display, cause) in cases {
        let output = view(folder.path()).arg(path).env("DISPLAY", display).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), message.lines().count()), (Some(2), 1), "{message}");
        assert!(message.contains(cause) && !message.contains(".rs"), "{message}");
    }
}
