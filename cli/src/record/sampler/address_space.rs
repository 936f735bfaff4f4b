//! The code that a process has mapped, and the unwinding of a sample by that code's tables.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use clscope_format::{Frame, text_from_bytes};
use framehop::{
    CacheNative, ExplicitModuleSectionInfo, FrameAddress, MayAllocateDuringUnwind, Module,
    Unwinder, UnwinderNative,
};
use object::{Object, ObjectSection, ObjectSegment, ReadCache, ReadRef};

use super::Target;
use super::counter::NativeSample;
use crate::record::long_calls::now_ns;

const MAX_FRAMES: usize = 32;
/// The list of mappings is read again at this age, since a library may have taken another's place.
const MAX_AGE_NS: u64 = 2_000_000_000;
/// For an address in no mapping it is read sooner. That delay doubles while it brings nothing new,
/// as in code that is compiled at run time.
const FIRST_RETRY_NS: u64 = 1_000_000;
const VDSO: &[u8] = b"[vdso]";

/// By the number of the process.
#[derive(Default)]
pub struct AddressSpaces(BTreeMap<u32, AddressSpace>);

impl AddressSpaces {
    pub fn of(&mut self, target: &Target) -> &mut AddressSpace {
        let space = self.0.entry(target.traced.process).or_default();
        // A first thread that has ended shows no mappings.
        space.os_id = target.request.os_id;
        // Read early, since the process may be gone when its first samples are.
        if space.read_at_ns == 0 {
            space.read_mappings();
        }
        space
    }

    pub fn keep_those_of<'a>(&mut self, targets: impl Iterator<Item = &'a Target> + Clone) {
        self.0.retain(|&process, _| targets.clone().any(|target| target.traced.process == process));
    }
}

#[derive(Default)]
pub struct AddressSpace {
    os_id: u32,
    /// The executable ones that have a name, by address.
    mappings: Vec<Mapping>,
    /// For each mapping that a sample has met, by its start: what was added to the addresses in its
    /// file. `None` where that cannot be read.
    biases: BTreeMap<u64, Option<u64>>,
    read_at_ns: u64,
    retry_ns: u64,
    unwinder: UnwinderNative<Vec<u8>, MayAllocateDuringUnwind>,
    cache: CacheNative<MayAllocateDuringUnwind>,
}

#[derive(PartialEq)]
struct Mapping {
    addresses: Range<u64>,
    file_offset: u64,
    path: Vec<u8>,
}

impl AddressSpace {
    /// An address within each frame's instruction, the innermost first. They end before code that is
    /// in no file, such as a virtual machine's.
    pub fn unwind(&mut self, sample: &NativeSample) -> Vec<u64> {
        if now_ns() - self.read_at_ns > MAX_AGE_NS {
            self.read_mappings();
        }
        let (mut addresses, mut registers) = (Vec::new(), sample.registers);
        let mut read = |address| sample.word_at(address).ok_or(());
        let mut next = Some(FrameAddress::from_instruction_pointer(sample.instruction));
        while let Some(frame) = next
            && addresses.len() < MAX_FRAMES
            && self.load(frame.address_for_lookup()).is_some()
        {
            addresses.push(frame.address_for_lookup());
            let caller =
                self.unwinder.unwind_frame(frame, &mut registers, &mut self.cache, &mut read);
            next = caller.ok().flatten().and_then(FrameAddress::from_return_address);
        }
        addresses
    }

    /// For an address that [`Self::unwind`] gave. `None` in the kernel's own library.
    pub fn frame(&self, address: u64) -> Option<Frame> {
        let mapping = find(&self.mappings, address).filter(|mapping| mapping.path != VDSO)?;
        let bias = self.biases.get(&mapping.addresses.start).copied().flatten();
        let address = address.wrapping_sub(bias.unwrap_or(mapping.addresses.start));
        Some(Frame { module: text_from_bytes(&mapping.path), address, ..Frame::default() })
    }

    /// Readies the unwinder for an address. `None` where that is in no mapping.
    fn load(&mut self, address: u64) -> Option<()> {
        if find(&self.mappings, address).is_none() && now_ns() - self.read_at_ns > self.retry_ns {
            self.read_mappings();
        }
        let mapping = find(&self.mappings, address)?;
        self.biases.entry(mapping.addresses.start).or_insert_with(|| {
            let module = mapping.unwind_tables()?;
            let bias = module.base_avma();
            self.unwinder.add_module(module);
            Some(bias)
        });
        Some(())
    }

    fn read_mappings(&mut self) {
        let mappings = Mapping::all_of(&self.os_id.to_string());
        self.read_at_ns = now_ns();
        // A process that has ended shows none, and may still have samples.
        if mappings.is_empty() || mappings == self.mappings {
            self.retry_ns = (2 * self.retry_ns).clamp(FIRST_RETRY_NS, MAX_AGE_NS);
            return;
        }
        for gone in self.mappings.iter().filter(|old| !mappings.contains(old)) {
            self.biases.remove(&gone.addresses.start);
            self.unwinder.remove_module(gone.addresses.start);
        }
        (self.mappings, self.retry_ns) = (mappings, FIRST_RETRY_NS);
    }
}

fn find(mappings: &[Mapping], address: u64) -> Option<&Mapping> {
    let position = mappings.partition_point(|mapping| mapping.addresses.end <= address);
    mappings.get(position).filter(|mapping| mapping.addresses.contains(&address))
}

impl Mapping {
    /// `process` is a folder of `/proc`.
    fn all_of(process: &str) -> Vec<Self> {
        let lines = fs::read(format!("/proc/{process}/maps")).unwrap_or_default();
        lines.split(|&byte| byte == b'\n').filter_map(Self::parse).collect()
    }

    /// A line is `start-end permissions offset device inode path`.
    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut next = || str::from_utf8(fields.next()?).ok();
        let ((start, end), permissions, offset) = (next()?.split_once('-')?, next()?, next()?);
        let path = fields.nth(2)?.trim_ascii_start();
        if !permissions.contains('x') || !(path.starts_with(b"/") || path == VDSO) {
            return None;
        }
        let [start, end, offset] =
            [start, end, offset].map(|hex| u64::from_str_radix(hex, 16).ok());
        Some(Self { addresses: start?..end?, file_offset: offset?, path: path.into() })
    }

    fn unwind_tables(&self) -> Option<Module<Vec<u8>>> {
        if self.path != VDSO {
            // Opening a device that a driver has mapped could have an effect.
            let path = OsStr::from_bytes(&self.path);
            fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
            return self.tables_in(&ReadCache::new(File::open(path).ok()?));
        }
        // Every process has the same one.
        let Range { start, end } =
            Self::all_of("self").into_iter().find(|mapping| mapping.path == VDSO)?.addresses;
        // SAFETY: the kernel keeps it mapped, readable and unchanged.
        self.tables_in(unsafe {
            std::slice::from_raw_parts(start as *const u8, (end - start) as usize)
        })
    }

    fn tables_in<'a>(&self, data: impl ReadRef<'a>) -> Option<Module<Vec<u8>>> {
        let file = object::File::parse(data).ok()?;
        let segment = file.segments().find(|segment| {
            let (offset, bytes) = segment.file_range();
            segment.permissions().executable() && self.file_offset < offset + bytes
        })?;
        let file_start = self.addresses.start.wrapping_sub(self.file_offset);
        let bias = file_start.wrapping_add(segment.file_range().0).wrapping_sub(segment.address());
        let section = |name| {
            let section = file.section_by_name(name)?;
            let addresses = section.address()..section.address() + section.size();
            Some((addresses, section.data().ok()?.to_vec()))
        };
        let (eh_frame_svma, eh_frame) = section(".eh_frame").unzip();
        let (eh_frame_hdr_svma, eh_frame_hdr) = section(".eh_frame_hdr").unzip();
        let sections = ExplicitModuleSectionInfo {
            eh_frame_svma,
            eh_frame,
            eh_frame_hdr_svma,
            eh_frame_hdr,
            ..Default::default()
        };
        Some(Module::new(String::new(), self.addresses.clone(), bias, sections))
    }
}
