//! End-to-end tests of the `clscope` binary.

mod exports;
