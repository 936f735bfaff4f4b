#!/usr/bin/env bash
# Installs what the checks need on Debian or Ubuntu, and runs them all.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/apt.sh

packages=(
    # Linters.
    git python3-venv shellcheck
    # Test programs, and programs to record.
    ocl-icd-opencl-dev clpeak libsocl-1.3-0 mesa-opencl-icd oclgrind openmpi-bin piglit python3-pyopencl
    g++ opencl-clhpp-headers default-jdk-headless liblwjgl-java
    # Readers of exports, and a locale to write them in.
    pajeng locales
    # A font for names that the viewer's own lacks.
    fonts-wqy-microhei libfontconfig1
    # The test of the packages.
    strace
    # The viewer.
    xauth xdotool xvfb
)

step() {
    printf '\n== %s (at %d s)\n' "$*" "$SECONDS"
    "$@"
}

install_compiler
install_opencl
install_window_libraries
install_missing "${packages[@]}"

# The export tests look for Python's packages here.
venv=$PWD/.venv
[[ -x $venv/bin/pip ]] || /usr/bin/python3 -m venv "$venv"
step "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement scripts/requirements.txt

# Incremental state only slows a build that is done once.
export CARGO_INCREMENTAL=${CARGO_INCREMENTAL:-0}

step cargo fmt --all --check
step shellcheck --external-sources .ci/run scripts/*.sh
step "$venv/bin/ruff" format --check
step "$venv/bin/ruff" check
step "$venv/bin/mypy" --strict scripts
step "$venv/bin/python" -m doctest scripts/check-layers.py
step "$venv/bin/python" scripts/check-layers.py
step cargo clippy --locked --workspace --all-targets -- -D warnings
step cargo clippy --locked --package clscope --no-default-features -- -D warnings
# Many tests sleep on simulated devices, so there are more threads than a small machine has cores.
step cargo test --locked --workspace --no-fail-fast -- --test-threads "$(($(nproc) + 2))"
if command -v micromamba >/dev/null; then
    step scripts/test-pythons.sh
else
    printf '\nNot checked: other versions of Python, for which scripts/test-pythons.sh needs micromamba.\n'
fi
printf '\nAll checks passed in %d s.\n' "$SECONDS"
