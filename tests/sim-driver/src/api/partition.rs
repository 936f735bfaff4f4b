//! Sub-devices. The core call and `cl_ext_device_fission` differ only in their constants.

use opencl_sys::*;

use super::device::Device;
use crate::abi::{ClResult, In, Out, require, status};
use crate::handles;
use crate::settings::DeviceSettings;

const EQUALLY_EXT: isize = CL_DEVICE_PARTITION_EQUALLY_EXT as isize;
const BY_COUNTS_EXT: isize = CL_DEVICE_PARTITION_BY_COUNTS_EXT as isize;

pub extern "C" fn create(
    parent: usize,
    properties: In<isize>,
    room: u32,
    out: Out<usize>,
    count: Out<u32>,
) -> cl_int {
    status(|| {
        let parent = handles::find::<Device>(parent)?;
        let (shares, properties) = shares(properties, parent.settings.compute_units)?;
        require(out.is_null() || room as usize >= shares.len(), CL_INVALID_VALUE)?;
        count.set(shares.len() as u32);
        let make = |&compute_units| {
            handles::create(|handle| Device {
                handle,
                settings: DeviceSettings { compute_units, ..parent.settings.clone() },
                index: parent.index,
                parent: Some((parent.clone(), properties.clone())),
                compute: Default::default(),
                link: parent.link.clone(),
            })
        };
        if !out.is_null() {
            out.fill(&shares.iter().map(make).collect::<Vec<_>>());
        }
        Ok(())
    })
}

/// The compute units of each sub-device, and a copy of the properties.
fn shares(properties: In<isize>, units: u32) -> ClResult<(Vec<u32>, Vec<isize>)> {
    require(!properties.is_null(), CL_INVALID_VALUE)?;
    let numbers = (1..).map(|index| properties.at(index) as u32).take_while(|&number| number != 0);
    let (shares, length): (Vec<u32>, _) = match properties.at(0) {
        CL_DEVICE_PARTITION_EQUALLY | EQUALLY_EXT => {
            let each = properties.at(1) as u32;
            (vec![each; units.checked_div(each).ok_or(CL_INVALID_VALUE)? as usize], 3)
        }
        CL_DEVICE_PARTITION_BY_COUNTS | BY_COUNTS_EXT => {
            (numbers.clone().collect(), numbers.count() + 3)
        }
        _ => return Err(CL_INVALID_VALUE),
    };
    let fits = !shares.is_empty() && shares.iter().sum::<u32>() <= units;
    require(fits, CL_DEVICE_PARTITION_FAILED)?;
    Ok((shares, properties.read(length)))
}
