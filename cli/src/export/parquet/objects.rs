//! The tables of what a process is and has: itself, its devices and its buffers.

use std::path::Path;

use anyhow::Result;
use clscope_analysis::{Catalog, DeviceIndex, DeviceTotals, MemoryIndex, ProcessIndex, Report};
use clscope_format::MemoryKind;

use super::file::{TableFile, flag, integer, text};
use super::partition::{IdKind, Partition};

pub fn process(partition: &Partition, report: &Report, trace: &Path) -> Result<TableFile> {
    let info = &report.catalog.processes[ProcessIndex(0)].info;
    let steps = &report.time_use.steps;
    let columns = [
        integer("rank", |_| report.catalog.rank(ProcessIndex(0))),
        integer("pid", |_| Some(info.pid)),
        text("command_line", |_| Some(info.command_line.join(" ").as_str().into())),
        text("trace", |_| Some((*trace.to_string_lossy()).into())),
        integer("origin_ns", |_| Some(partition.time(0))),
        integer("start_ns", |_| Some(partition.time(report.totals.span.start_ns))),
        integer("duration_ns", |_| Some(report.totals.span.duration_ns())),
        flag("complete", |_| report.is_complete()),
        integer("step_count", |_| Some(steps.as_ref()?.count)),
        integer("median_step_ns", |_| Some(steps.as_ref()?.median_ns)),
        integer("tracing_cost_ns", |_| Some(report.totals.tracing_cost_ns)),
        text("verdict", |_| Some(report.verdict.as_str().into())),
    ];
    TableFile::with_rows(partition.path("processes"), &[()], &columns)
}

pub fn devices(partition: &Partition, report: &Report) -> Result<TableFile> {
    let catalog = &report.catalog;
    let id = partition.ids(IdKind::Device);
    let device = |&at: &DeviceIndex| &catalog.devices[at];
    let totals = |&at: &DeviceIndex| &report.totals.devices[at];
    let time = |name, ns: fn(&DeviceTotals) -> i64| {
        integer(name, move |at| totals(at).known(ns(totals(at))))
    };
    let columns = [
        integer("id", |at: &DeviceIndex| Some(id(at.0.into()))),
        integer("number", |at: &DeviceIndex| Some(at.0)),
        text("name", |at| Some(device(at).info.name.as_str().into())),
        text("platform", |at| Some(catalog.platforms[device(at).platform?].name.as_str().into())),
        text("pci_address", |at| Some(device(at).info.pci_address.as_deref()?.into())),
        integer("parent", |at| Some(id(device(at).parent?.0.into()))),
        integer("compute_units", |at| Some(device(at).info.compute_units)),
        integer("memory_bytes", |at| Some(device(at).info.memory_bytes)),
        flag("unified_memory", |at| device(at).info.unified_memory),
        integer("commands", |at| Some(totals(at).commands)),
        time("kernel_ns", |totals| totals.kernel_ns),
        time("transfer_ns", |totals| totals.transfer_ns),
        time("exposed_transfer_ns", |totals| totals.exposed_transfer_ns),
        time("idle_ns", |totals| totals.idle_ns),
        flag("estimated", |at| totals(at).estimated),
    ];
    let rows = Vec::from_iter(catalog.devices.indexes());
    TableFile::with_rows(partition.path("devices"), &rows, &columns)
}

pub fn buffers(partition: &Partition, catalog: &Catalog) -> Result<TableFile> {
    let id = partition.ids(IdKind::Buffer);
    let memory = |&at: &MemoryIndex| &catalog.memories[at];
    let lifetime = |&at: &MemoryIndex| catalog.memories.lifetime(at);
    let columns = [
        integer("id", |at: &MemoryIndex| Some(id(at.0.into()))),
        integer("number", |at: &MemoryIndex| Some(at.0)),
        text("name", |&at| Some(catalog.memory_name(at)?.into())),
        text("kind", |at| Some(kind_key(&memory(at).kind).into())),
        integer("bytes", |at| Some(memory(at).size_bytes)),
        integer("flags", |at| Some(memory(at).flags)),
        integer("parent", |&at| {
            (!catalog.owns_storage(at)).then(|| id(catalog.root_of(at).0.into()))
        }),
        integer("created_ns", |at| Some(partition.time(lifetime(at).created_ns))),
        integer("released_ns", |at| Some(partition.time(lifetime(at).released_ns?))),
        text("source", |&at| Some(catalog.source_line(catalog.memory_stack(at)?)?.as_str().into())),
    ];
    let rows = Vec::from_iter(catalog.memories.indexes());
    TableFile::with_rows(partition.path("buffers"), &rows, &columns)
}

fn kind_key(kind: &MemoryKind) -> &'static str {
    match kind {
        MemoryKind::Buffer => "buffer",
        MemoryKind::Image { .. } => "image",
        MemoryKind::Pipe => "pipe",
        MemoryKind::Svm => "svm",
        MemoryKind::UsmHost => "usm_host",
        MemoryKind::UsmDevice => "usm_device",
        MemoryKind::UsmShared => "usm_shared",
    }
}
