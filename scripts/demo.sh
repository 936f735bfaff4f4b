#!/usr/bin/env bash
# Takes a Debian or Ubuntu machine with Rust to the running demo. Arguments go to `clscope demo`.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/apt.sh

install_compiler
install_opencl
install_window_libraries

echo "Building clscope. The first build takes 10 to 25 minutes of CPU time, spread over your cores."
exec cargo run --release --locked --package clscope -- demo "$@"
