//! Evidence on its way to the reader: of a kind that this clscope does not know, and about kernels.

use clscope_analysis::Trace;
use clscope_format::journal::{Folder, PidNamespace, SegmentName, ThreadWriter};
use clscope_format::{Evidence, ThreadId};
use serde::{Deserialize, Serialize};

use crate::support::Lab;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Unheard(u64);

impl Evidence for Unheard {
    const TAG: u16 = 0xff00;
}

#[test]
fn the_packer_passes_it_on_and_no_report_changes() {
    let lab = Lab::simulated();
    lab.record_into_journal("journal");
    let pack = || {
        lab.clscope(&["pack", "journal", "-o", Lab::TRACE]).assert().success();
        lab.summary()
    };
    let without_evidence = pack();

    let folder = Folder::new(lab.path("journal"));
    let name = SegmentName { thread: 77, sequence: 0, ..folder.segments().unwrap()[0] };
    let mut thread = ThreadWriter::create(folder, name, PidNamespace::here()).unwrap();
    // Enough for several segments and several chunks.
    let records = || (0..40_000).map(|ns| (ThreadId(77), ns, ns + 5, Unheard(ns * ns)));
    for (_, begin_ns, end_ns, evidence) in records() {
        thread.evidence(begin_ns, end_ns, &evidence).unwrap();
    }
    thread.finish();

    assert_eq!(pack(), without_evidence);
    let read = lab.evidence().into_iter();
    assert!(
        read.map(|each| (each.thread, each.begin_ns, each.end_ns, each.evidence)).eq(records())
    );
}

#[test]
fn a_kernel_says_whether_it_depends_on_its_work_group_unless_its_source_leaves_doubt() {
    for (variant, expected) in [("", Some(false)), ("local_id", Some(true)), ("pasted_name", None)]
    {
        let lab = Lab::simulated().with("TEST_VARIANT", variant);
        lab.run("fixes/launches", "group_size").success();
        let catalog = Trace::open(&[lab.path(Lab::TRACE)]).unwrap().catalog;
        let answers = catalog.kernels.indexes().map(|kernel| catalog.depends_on_group(kernel));
        assert_eq!(Vec::from_iter(answers), [expected], "{variant}");
    }
}
