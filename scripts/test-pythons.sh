#!/usr/bin/env bash
# Checks stacks and samples against each version of CPython whose frames clscope reads.
# It takes them from conda-forge, and so needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(python=3.{8,9,10,11,12,13,14,15} python-freethreading=3.{13,14})

pythons=()
for package in "${packages[@]}"; do
    folder=$PWD/target/pythons/${package/=/-}
    [[ -x $folder/bin/python3 ]] ||
        micromamba create --quiet --yes --prefix "$folder" --channel conda-forge "$package"
    pythons+=("$folder/bin/python3")
done

TEST_PYTHONS=$(IFS=: && echo "${pythons[*]}") \
    cargo test --locked --workspace --test e2e -- --ignored every_version_of_python
