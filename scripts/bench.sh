#!/usr/bin/env bash
# Runs every benchmark behind docs/performance.md. Arguments, such as `gpu budget --gpu NVIDIA`, go to
# bench-record.py.
# Needs the packages of scripts/test.sh, and vite and hashcat. CLILOADER names the Intercept Layer.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo build --release --locked --package clscope --package clscope-analysis --bins --examples
scripts/bench-record.py explain basic loops long hashcat threads memory "$@"
scripts/bench-reading.py
scripts/bench-exports.py formats ranks
scripts/bench-viewing.py
scripts/bench-savings.py "${CARGO_TARGET_DIR:-target}/release/clscope"
