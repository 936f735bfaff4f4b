#!/usr/bin/env python3
"""Prints the licence notices of the crates and fonts in the binary, for the packages."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NOTICE_NAME = re.compile(r"(licen[cs]e|copying|copyright|notice)", re.IGNORECASE)
RULE = "=" * 80


def cargo(*arguments: str) -> str:
    command = ["cargo", *arguments, "--locked"]
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def notices_in(crate: Path) -> list[Path]:
    """A crate keeps them at its top, or beside the fonts or the C library that it bundles."""
    files = [*crate.glob("*"), *crate.glob("*/*")]
    named = [file for file in files if NOTICE_NAME.match(file.name) and file.suffix != ".rs"]
    return sorted({file for file in [*named, *crate.glob("fonts/*.txt")] if file.is_file()})


def main() -> None:
    roots = ["--package=clscope", "--package=clscope-interposer"]
    tree = cargo("tree", *roots, "--edges=normal,no-proc-macro", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    metadata = json.loads(cargo("metadata", "--format-version=1", "--filter-platform=host-tuple"))

    print("clscope is under MIT OR Apache-2.0, and so is Rust's standard library in it.")
    print("It also holds these crates, or without the viewer, some of them.")
    print("Their notices follow the list, also for licences that are only one choice of several.\n")
    owners = defaultdict(list)
    for name in ["LICENSE-MIT", "LICENSE-APACHE"]:
        owners[(ROOT / name).read_text().strip()].append(f"clscope: {name}")
    for crate in metadata["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            title, folder = (
                f"{crate['name']} {crate['version']}",
                Path(crate["manifest_path"]).parent,
            )
            print(f"{title}: {crate['license']}; {crate['repository'] or 'no repository is named'}")
            for file in notices_in(folder):
                text = file.read_text("utf-8", errors="replace").strip()
                owners[text].append(f"{title}: {file.relative_to(folder)}")
    for text, names in owners.items():
        print("", RULE, *names, RULE, text, sep="\n")


if __name__ == "__main__":
    main()
