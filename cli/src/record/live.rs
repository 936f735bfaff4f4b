//! `record --live`.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, io};

use super::say;
use super::signals::Signals;

/// Opens the viewer on the growing trace, or says why not. The recording goes on either way.
pub fn start_viewer(trace: &Path, signals: &Signals) -> bool {
    if !crate::view::is_available() {
        say("--live needs a display, and a build with the viewer; recording without it");
        return false;
    }
    let started = start_detached(trace, signals);
    started.map_err(|error| say(format_args!("cannot start the viewer: {error}"))).is_ok()
}

/// In a session of its own and not as our child, so that neither Ctrl-C nor our wait concerns it.
fn start_detached(trace: &Path, signals: &Signals) -> io::Result<()> {
    let mut viewer = Command::new(env::current_exe()?);
    // Handed over open: a short program ends, and its trace is renamed, before the viewer starts.
    viewer.args(["view", "--follow", "/dev/stdin"]);
    viewer.stdin(File::open(trace)?).stdout(Stdio::null()).stderr(Stdio::null());
    signals.restore_in(&mut viewer);
    // SAFETY: these functions may be called between `fork` and `exec`.
    unsafe {
        viewer.pre_exec(|| {
            libc::setsid();
            match libc::fork() {
                0 => Ok(()),
                -1 => Err(io::Error::last_os_error()),
                _ => libc::_exit(0),
            }
        });
    }
    viewer.spawn()?.wait().map(drop)
}
