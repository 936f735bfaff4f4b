//! What the kernels compute, on the host.

/// As in `kernels/hash.cl`.
#[inline]
pub fn stretch(value: u32, rounds: u32) -> u32 {
    (0..rounds).fold(value, |value, round| {
        (value ^ value >> 15).wrapping_mul(0x2c1b_3c6d).wrapping_add(round)
    })
}

/// One pixel of `kernels/mandelbrot.cl`.
#[inline]
pub fn escape_time(column: u32, row: u32, side: u32, limit: u32) -> u32 {
    let real = (column * 12288 / side) as i32 - 8192;
    let imaginary = (row * 97 % side * 12288 / side) as i32 - 6144;
    let next = |&(x, y): &(i32, i32)| {
        let bounded = x.abs() <= 8192 && y.abs() <= 8192;
        bounded.then(|| (((x * x - y * y) >> 12) + real, ((x * y) >> 11) + imaginary))
    };
    std::iter::successors(Some((0, 0)), next).skip(1).take(limit as usize).count() as u32
}

/// One pixel of `kernels/negative.cl`.
#[inline]
pub fn negative(pixel: u32) -> u32 {
    pixel ^ 0x00ff_ffff
}
