//! Collapsing, pinning and scrolling.

use clscope_analysis::timeline::Lane;
use clscope_analysis::{DeviceIndex, QueueIndex};
use clscope_chart::{Content, Group};
use egui::{Key, Modifiers};

use crate::driver::Viewer;
use crate::traces::{cluster, slow_solver, troubles};

fn lanes_of(viewer: &Viewer, device: DeviceIndex) -> Vec<Lane> {
    let lanes = viewer.layout().bands.iter().filter_map(|band| match band.content {
        Content::Lane(lane) => Some(lane),
        _ => None,
    });
    lanes.filter(|lane| lane.device(&viewer.excerpt().run().catalog) == Some(device)).collect()
}

#[test]
fn a_collapsed_device_has_one_compute_and_one_transfer_row() {
    let (mut viewer, device) = (Viewer::showing(slow_solver()), DeviceIndex(0));
    assert_eq!(lanes_of(&viewer, device), [Lane::Exposed(device), Lane::Queue(QueueIndex(0))]);
    let group = Group::Device(Some(device));
    viewer.click(
        viewer.name_of(|content| content == Content::Heading { group, is_open: Some(true) }),
    );
    assert_eq!(lanes_of(&viewer, device), [Lane::Compute(device), Lane::Transfers(device)]);
    let (upload, kernel) = (viewer.command(0), viewer.command(1));
    assert!(viewer.rect_of(kernel).bottom() < viewer.rect_of(upload).top());
    viewer.click_item(upload);
    assert_eq!(viewer.document().selected, Some(upload));
}

#[test]
fn overlapping_commands_get_rows_of_their_own() {
    let viewer = Viewer::showing(troubles());
    let [kernel, fill] = [0, 1].map(|id| viewer.rect_of(viewer.command(id)));
    assert!(kernel.x_range().intersects(fill.x_range()) && kernel.bottom() < fill.top());
}

#[test]
fn many_devices_start_collapsed_and_scroll_under_a_pinned_lane() {
    let mut viewer = Viewer::showing(cluster());
    assert_eq!(lanes_of(&viewer, DeviceIndex(63)).len(), 2);
    viewer.press(Key::X);
    assert_eq!(lanes_of(&viewer, DeviceIndex(63)).len(), 8);

    viewer.click(viewer.name_of(|content| content == Content::Lane(Lane::Queue(QueueIndex(1)))));
    let before = [0, 1].map(|id| viewer.rect_of(viewer.command(id)).top());
    viewer.wheel(Modifiers::NONE, -300.0);
    let after = [0, 1].map(|id| viewer.rect_of(viewer.command(id)).top());
    assert_eq!(after, [before[0] - 300.0, before[1]]);

    viewer.search("straggler");
    viewer.press(Key::Enter);
    assert!(viewer.layout().body.contains(viewer.rect_of(viewer.command(512)).center()));
}
