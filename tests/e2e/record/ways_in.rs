//! However a program reaches OpenCL, each call is recorded, and only once.

use std::fs;
use std::path::PathBuf;

use crate::support::programs::{self, bundled_loader, loader_without_layers, system_loader};
use crate::support::{Lab, assert_one_message};

fn opener() -> PathBuf {
    programs::compile("opener", "opener", &["-ldl"])
}

fn without_layers(lab: Lab) -> Lab {
    lab.with("LD_LIBRARY_PATH", loader_without_layers().parent().unwrap())
}

#[test]
fn a_linked_program_gives_the_same_calls_with_layers_and_without() {
    let calls = [Lab::pocl(), without_layers(Lab::pocl())].map(|lab| {
        let trace = lab.record("ordinary");
        assert_eq!(trace.counts(), (14, 14));
        trace.calls.into_iter().map(|call| call.function).collect::<Vec<_>>()
    });
    assert_eq!(calls[0], calls[1]);
    assert_eq!(calls[0].iter().filter(|name| *name == "clCreateBuffer").count(), 2);
}

#[test]
fn programs_that_open_loaders() {
    let cases = [
        vec!["libOpenCL.so".into()],
        vec![loader_without_layers()],
        vec![bundled_loader()],
        vec![system_loader(), bundled_loader(), loader_without_layers()],
    ];
    for loaders in cases {
        let lab = Lab::pocl();
        lab.recorder().arg(opener()).args(&loaders).assert().success().stderr("");
        let (trace, writes) = (lab.contents(), 3 * loaders.len());
        assert_eq!(
            (trace.counts(), trace.calls.len()),
            ((writes, writes), 3 * writes),
            "{loaders:?}"
        );
    }
}

#[test]
fn two_plugins_each_reach_the_loader_that_they_are_linked_to() {
    let bundled = bundled_loader();
    let run_path = format!("-Wl,-rpath,{}", bundled.parent().unwrap().display());
    let plugins = [
        programs::compile(
            "work",
            "bundling.so",
            &["-shared", "-fPIC", bundled.to_str().unwrap(), &run_path],
        ),
        programs::compile("work", "plain.so", &["-shared", "-fPIC", "-lOpenCL"]),
    ];
    // Only the bundled loader has layers, so only its plugin's commands are counted.
    let (lab, counted) = counting(without_layers(Lab::pocl()), "OPENCL_LAYERS");
    let host = programs::compile("plugin_host", "plugin_host", &["-ldl"]);
    lab.recorder().arg(host).args(plugins).assert().success();
    assert_eq!((lab.contents().counts(), fs::read(counted).unwrap().len()), ((28, 28), 14));
}

/// Puts `counter.c` in `variable`, and returns the file that it counts in.
fn counting(lab: Lab, variable: &str) -> (Lab, PathBuf) {
    let library = match variable {
        "LD_PRELOAD" => {
            programs::compile("counter", "preload.so", &["-shared", "-fPIC", "-DAS_PRELOAD"])
        }
        _ => programs::compile("counter", "layer.so", &["-shared", "-fPIC"]),
    };
    let counted = lab.path("counted");
    (lab.with(variable, library).with("TEST_COUNT_FILE", &counted), counted)
}

#[test]
fn the_users_own_layer_and_preload_keep_working() {
    for variable in ["OPENCL_LAYERS", "LD_PRELOAD"] {
        let (lab, counted) = counting(Lab::pocl(), variable);
        assert_eq!(lab.record("ordinary").counts(), (14, 14));
        assert_eq!(fs::read_to_string(counted).unwrap(), "wkkkkkr".repeat(2), "{variable}");
    }
}

#[test]
fn the_layer_catches_what_passes_the_preload_by() {
    let lab = Lab::pocl().with("TEST_UNHOOKED", "1");
    lab.recorder().arg(opener()).arg(system_loader()).assert().success().stderr("");
    assert_eq!(lab.contents().counts(), (3, 3));
}

#[test]
fn a_loader_with_only_the_new_entry_point() {
    let lab = without_layers(Lab::pocl());
    let script = r#"layer=$LD_PRELOAD; unset LD_PRELOAD; exec "$0" "$layer""#;
    lab.recorder()
        .args(["sh", "-c", script])
        .arg(programs::linked("new_loader"))
        .assert()
        .success();
    let trace = lab.contents();
    assert_eq!((trace.commands.len(), facts!(trace, Memory)[0].size_bytes), (1, 64));
}

#[test]
fn a_program_that_escapes_is_named() {
    let lab = Lab::pocl().with("TEST_UNHOOKED", "1");
    let alone = lab.recorder().arg(opener()).arg(loader_without_layers()).assert().success();
    assert_one_message(&alone, "loaded an OpenCL driver but escaped recording");

    let mut beside_another = lab.recorder();
    beside_another.args(["sh", "-c", r#""$0" "$1" && "$0" "$2""#]).arg(opener());
    let beside_another = beside_another.args([loader_without_layers(), system_loader()]).assert();
    assert_one_message(&beside_another, "escaped recording");
    assert_eq!(lab.summary()["complete"], false);
}

#[test]
fn a_program_under_oclgrinds_launcher_is_recorded() {
    for script in [
        r#"exec "$0" record -qo t.clscope oclgrind "$1" sealed"#,
        r#"exec "$0" record -qo t.clscope sh -c 'oclgrind --data-races "$0" sealed' "$1""#,
        r#"exec oclgrind "$0" record -qo t.clscope "$1" sealed"#,
    ] {
        let lab = Lab::pocl();
        let mut shell = lab.command("sh");
        shell.args(["-c", script, env!("CARGO_BIN_EXE_clscope")]);
        shell.arg(programs::linked("secrets")).assert().success().stderr("");
        let trace = lab.contents();
        assert_eq!((&*facts!(trace, Platform)[0].name, trace.counts()), ("Oclgrind", (3, 3)));
    }
}

#[test]
fn a_library_that_takes_the_calls_before_us_is_named() {
    let lab = Lab::pocl();
    let script = r#"LD_PRELOAD=/usr/lib/oclgrind/liboclgrind-rt.so:$LD_PRELOAD exec "$0" sealed"#;
    let run = lab.recorder().args(["sh", "-c", script]).arg(programs::linked("secrets")).assert();
    assert_one_message(&run.success(), "liboclgrind-rt.so comes before");
}

#[test]
fn a_static_program_is_named() {
    let lab = Lab::pocl();
    fs::write(lab.path("empty.c"), "int main(void) {}").unwrap();
    lab.command("cc").args(["-static", "empty.c"]).assert().success();
    assert_one_message(&lab.recorder().arg("./a.out").assert().success(), "linked statically");
}
