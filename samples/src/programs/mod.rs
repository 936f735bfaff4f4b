//! The samples, one module for each computation.

pub mod chain;
pub mod frames;
pub mod keys;
pub mod mandelbrot;
pub mod scaling;
pub mod solver;
pub mod stream;

const HASH_SOURCE: &str = include_str!("../../../kernels/hash.cl");
const SEPARATE_DEVICES: &str = "two devices, or two processor cores";
