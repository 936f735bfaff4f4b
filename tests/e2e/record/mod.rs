//! `clscope record`, on PoCL where it can show the case and otherwise on the simulated driver.

/// The facts of one kind in a [`crate::support::Contents`].
macro_rules! facts {
    ($contents:expr, $kind:ident) => {
        $contents.all(|fact| match fact {
            clscope_format::Fact::$kind(found) => Some(found),
            _ => None,
        })
    };
}

mod command_line;
mod endings;
mod installation;
mod options;
mod processes;
mod real_programs;
mod times;
mod unchanged;
mod ways_in;
mod work;

fn stderr(assert: &assert_cmd::assert::Assert) -> String {
    String::from_utf8_lossy(&assert.get_output().stderr).into_owned()
}

/// Standard error holds one line, which contains `expected`.
#[track_caller]
fn assert_one_message(assert: &assert_cmd::assert::Assert, expected: &str) {
    let message = stderr(assert);
    assert!(message.lines().count() == 1 && message.contains(expected), "{message}");
}
