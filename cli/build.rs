//! Builds the interposer, optimised whatever this build's profile is, for `record` to embed.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const SOURCES: [&str; 6] =
    ["interposer", "cpython", "format/src", "format/Cargo.toml", "Cargo.toml", "Cargo.lock"];

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn main() {
    let out = PathBuf::from(variable("OUT_DIR"));
    let embedded = out.join("libclscope.so");
    println!("cargo::rerun-if-changed=build.rs");
    if variable("CARGO_CFG_TARGET_OS") != "linux" {
        return;
    }
    // Nothing that clippy builds is ever run.
    if cfg!(clippy) {
        return fs::write(embedded, []).expect("OUT_DIR is writable");
    }
    let workspace = Path::new(&variable("CARGO_MANIFEST_DIR")).join("..");
    for source in SOURCES {
        println!("cargo::rerun-if-changed={}", workspace.join(source).display());
    }
    // Above OUT_DIR, so that builds with different features share it.
    let target_folder = out.ancestors().nth(3).unwrap_or(&out).join("interposer");
    let target = variable("TARGET");
    let status = Command::new(variable("CARGO"))
        .args(["build", "--locked", "--package", "clscope-interposer", "--profile", "interposer"])
        .args((variable("PROFILE") == "debug").then_some("--features=assertions"))
        .args(["--target", &target, "--target-dir"])
        .arg(&target_folder)
        .current_dir(&workspace)
        // Sharing the outer build's folder would mean waiting for its lock.
        .env("CARGO_BUILD_BUILD_DIR", &target_folder)
        .env_remove("CARGO_INCREMENTAL")
        .status()
        .expect("cargo can be started");
    assert!(status.success(), "the interposer does not build");
    let built = target_folder.join(target).join("interposer/libclscope_interposer.so");
    fs::copy(built, embedded).expect("the interposer was built");
}
