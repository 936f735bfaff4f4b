//! A busy trace of any length.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;

use clscope_format::{AccessMode, CommandKind};

use super::{Script, Step};
use crate::timeline::attachments::attachments;

const DEVICES: usize = 8;
const BYTES: u64 = 1 << 20;

/// Writes `commands` commands, rounded up to 32, as `record` would: 8 devices with 4 queues each,
/// on which uploads, two kernels and downloads depend on each other, and on the neighbouring
/// device.
pub fn generate(path: &Path, commands: u64) -> io::Result<()> {
    let mut script = Script::writing_to(BufWriter::new(File::create(path)?));
    let devices = [(); DEVICES].map(|()| script.device("Ideal GPU", |_| {}));
    let queues = devices.map(|device| [(); 4].map(|()| script.queue(device, false)));
    let buffers = devices.map(|_| [(); 3].map(|()| script.buffer(BYTES, |_| {})));
    let kernels = ["advance", "reduce"].map(|name| script.kernel(name));
    let mut seed = 1u64;
    let mut about = |ns: u64| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        // One command in 65,536 is a hundred times longer.
        (ns / 2 + (seed >> 33) % ns) * if seed >> 48 == 0 { 100 } else { 1 }
    };
    let mut previous = [None; DEVICES];
    for round in 0..commands.div_ceil(4 * DEVICES as u64) {
        let before = previous;
        for (device, (queue, [input, state, output])) in queues.iter().zip(buffers).enumerate() {
            let mut upload =
                Step::transfer(queue[0], CommandKind::Write, input, BYTES, about(80_000));
            upload = upload.host((round % 16 + 1) << 40, true);
            upload.waits.extend(before[device].map(|(advance, _)| advance));
            let upload = script.enqueue(upload);
            let mut advance = Step::kernel(queue[1], kernels[0], about(150_000))
                .touching(input, AccessMode::Read, 0..BYTES)
                .touching(state, AccessMode::ReadWrite, 0..BYTES)
                .after(upload);
            advance.waits.extend(before[device].map(|(_, download)| download));
            advance.waits.extend(before[(device + 1) % DEVICES].map(|(advance, _)| advance));
            let advance = script.enqueue(advance);
            let reduce = Step::kernel(queue[2], kernels[1], about(40_000))
                .touching(state, AccessMode::Read, 0..BYTES)
                .touching(output, AccessMode::Write, 0..BYTES);
            let reduce = script.enqueue(reduce.after(advance));
            let download =
                Step::transfer(queue[3], CommandKind::Read, output, BYTES, about(80_000));
            previous[device] = Some((advance, script.enqueue(download.after(reduce))));
        }
        if round % 16 == 15 {
            for queue in &queues {
                script.finish_queue(queue[3]);
            }
        }
    }
    script.flush();
    for (kind, bytes) in attachments(path, |_| ()).map_err(io::Error::other)? {
        script.writer.attachment(kind, bytes)?;
    }
    script.finish();
    Ok(())
}
