//! What a finished command printed.

use assert_cmd::assert::Assert;

/// Of a command that must succeed.
#[track_caller]
pub fn stdout(command: &mut assert_cmd::Command) -> String {
    String::from_utf8(command.assert().success().get_output().stdout.clone()).unwrap()
}

pub fn stderr(assert: &Assert) -> String {
    String::from_utf8_lossy(&assert.get_output().stderr).into_owned()
}

/// Standard error holds one line, which contains `expected`.
#[track_caller]
pub fn assert_one_message(assert: &Assert, expected: &str) {
    let message = stderr(assert);
    assert!(message.lines().count() == 1 && message.contains(expected), "{message}");
}
