#!/usr/bin/env python3
"""Sets the saving that clscope predicts for each sample beside the saving that its twin measures.

Slow and fixed runs alternate. A measured saving is the median steady phase of the sample less that
of its twin, both recorded. Where a twin mends two causes, the prediction is that for all warnings
together. Prints a Markdown table. OCL_ICD_VENDORS chooses the devices.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

# Wrong rather than slow, so there is nothing to save.
FAULT_RULES = {"race", "api-error"}
COLUMNS = [
    "sample",
    "first finding",
    "slow",
    "fixed",
    "measured saving (range)",
    "predicted saving",
    "error",
]


@dataclass
class Run:
    steady_s: float
    first_rule: str
    predicted_s: float | None


class LeftOutError(Exception):
    """A sample cannot be measured on the devices that are present."""


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def list_samples(clscope: Path) -> dict[str, set[str]]:
    """Each sample's name, with the rules that name its planted cause."""
    rows = re.findall(r"^\d +(\S+) +(.+)$", output_of(clscope, "demo", "--list"), re.MULTILINE)
    return {name: set(rules.split(", ")) for name, rules in rows}


def record(clscope: Path, name: str, rules: set[str], fixed: bool, trace: Path) -> Run:
    flags = ["--fixed"] if fixed else []
    printed = output_of(clscope, "demo", name, *flags, "--no-view", "-o", trace)
    if reason := re.search(r"^Not shown: +(.+)", printed, re.MULTILINE):
        raise LeftOutError(reason[1])
    steady = re.search(r"^Steady phase: +([\d.]+) s", printed, re.MULTILINE)
    if steady is None:
        sys.exit(f"{name} did not run:\n{printed}")
    summary = json.loads(output_of(clscope, "summary", "--json", trace))
    findings = summary["findings"]
    savings = [each["saving_ns"] for each in findings if each["rule"] in rules]
    if len(rules) > 1:
        savings = [summary["combined_saving_ns"]]
    return Run(
        steady_s=float(steady[1]),
        first_rule=findings[0]["rule"] if findings else "none",
        predicted_s=savings[0] / 1e9 if savings and savings[0] else None,
    )


def row(name: str, slow: list[Run], fixed: list[Run]) -> list[str]:
    def milliseconds(seconds: float) -> str:
        return f"{seconds * 1e3:.0f} ms"

    slow_s, fixed_s = (statistics.median(run.steady_s for run in runs) for runs in (slow, fixed))
    pairs = [one.steady_s - twin.steady_s for one, twin in zip(slow, fixed, strict=True)]
    measured_s = slow_s - fixed_s
    predicted_s = statistics.median(run.predicted_s or 0 for run in slow)
    return [
        f"`{name}`",
        f"`{statistics.mode(run.first_rule for run in slow)}`",
        milliseconds(slow_s),
        milliseconds(fixed_s),
        f"{milliseconds(measured_s)} ({min(pairs) * 1e3:.0f} to {max(pairs) * 1e3:.0f})",
        milliseconds(predicted_s) if predicted_s else "none",
        f"{predicted_s / measured_s - 1:+.0%}" if predicted_s and measured_s > 0 else "",
    ]


def measure(clscope: Path, name: str, rules: set[str], runs: int, folder: Path) -> list[str]:
    slow, fixed = [], []
    for _ in range(runs):
        slow.append(record(clscope, name, rules, False, folder / f"{name}.clscope"))
        fixed.append(record(clscope, name, rules, True, folder / f"{name}-fixed.clscope"))
    return row(name, slow, fixed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clscope", type=Path, help="the binary to measure")
    parser.add_argument("samples", nargs="*", help="names from `clscope demo --list`")
    parser.add_argument("--runs", type=int, default=5, help="of each sample and of each twin")
    parser.add_argument("--keep", type=Path, help="a folder for the last traces of each sample")
    options = parser.parse_intermixed_args()
    samples = list_samples(options.clscope)
    if unknown := set(options.samples) - set(samples):
        parser.error(f"no sample is called {', '.join(sorted(unknown))}")
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    slow_samples = [name for name, rules in samples.items() if not rules & FAULT_RULES]

    print(f"| {' | '.join(COLUMNS)} |\n|{' --- |' * len(COLUMNS)}")
    left_out = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name in options.samples or slow_samples:
            try:
                cells = measure(options.clscope, name, samples[name], options.runs, folder)
                print(f"| {' | '.join(cells)} |", flush=True)
            except LeftOutError as reason:
                left_out.append(f"- `{name}` is left out: {reason}.")
    print("", *left_out, sep="\n")


if __name__ == "__main__":
    main()
