//! Many processes in one trace, and many traces in one timeline.

use crate::support::{Lab, programs};

#[test]
fn children_of_a_shell_land_in_one_trace() {
    let lab = Lab::pocl();
    // The last one outlives the shell.
    let script = r#""$0" ordinary & "$0" ordinary; wait; "$0" ordinary & exit 4"#;
    lab.recorder().args(["sh", "-c", script]).arg(programs::linked("work")).assert().code(4);
    assert_eq!(lab.contents().counts(), (42, 42));
    assert_eq!(lab.summary()["processes"].as_array().unwrap().len(), 3);
}

#[test]
fn a_forked_child_goes_on_with_its_parents_objects() {
    let lab = Lab::pocl().with("POCL_DEVICES", "basic");
    lab.run("endings", "forks").success();
    assert_eq!(lab.contents().counts(), (20, 20));
    let summary = lab.summary();
    assert_eq!(
        (summary["processes"].as_array().unwrap().len(), &summary["kernels"][0]["count"]),
        (2, &20.into())
    );
}

#[test]
fn the_traces_of_two_ranks_open_as_one_timeline() {
    let lab = Lab::pocl();
    for rank in ["0", "1"] {
        let mut recorder = lab.clscope(&["record", "-o", "rank-%q{RANK}.clscope"]);
        recorder.env("RANK", rank).arg(programs::linked("work")).arg("ordinary").assert().success();
    }
    let ranks = ["rank-0.clscope", "rank-1.clscope"];
    let both = lab.summary_of(&ranks);
    let apart = ranks.map(|rank| lab.summary_of(&[rank])["duration_ns"].as_i64().unwrap());
    assert_eq!(both["commands"], 28);
    assert!(both["duration_ns"].as_i64().unwrap() > apart[0] + apart[1], "they ran in turn");
}
