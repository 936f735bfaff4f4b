//! Fuzzes the reader and the analysis behind it. The first byte chooses how the rest becomes a file.

#![no_main]

#[path = "../../analysis/tests/analysis/nonsense.rs"]
mod nonsense;

libfuzzer_sys::fuzz_target!(|input: &[u8]| nonsense::read_and_analyse(nonsense::file_from(input)));
