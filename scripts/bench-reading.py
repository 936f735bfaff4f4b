#!/usr/bin/env python3
"""Measures `clscope summary`, beside `pj_dump -q`, on a recorded storm and on a generated trace.

The contenders take turns. Needs a release build with its examples, PoCL and pajeng. Prints Markdown.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILT = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"), "release")
CLSCOPE = BUILT / "clscope"
MILLION = 10**6

Command = list[str | Path]


def seconds_and_peak_bytes(command: Command) -> tuple[float, int]:
    began = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as program:
        _, status, usage = os.wait4(program.pid, 0)
    if status != 0:
        raise SystemExit(f"{command} failed")
    return time.monotonic() - began, usage.ru_maxrss * 1024


def make_trace(folder: Path, finish_every: int | None, commands: int) -> Path:
    trace = folder / f"{commands}.clscope"
    command: Command = [BUILT / "examples/generate", str(commands), trace]
    if finish_every is not None:
        storm: Command = [folder / "storm", str(commands), str(finish_every)]
        command = [CLSCOPE, "record", "--quiet", "-o", trace, *storm]
    basic = {"TEST_PLATFORM": "Portable", "POCL_DEVICES": "basic"}
    subprocess.run(command, env=os.environ | basic, stdout=subprocess.DEVNULL, check=True)
    return trace


def row(folder: Path, finish_every: int | None, rounds: int) -> list[str]:
    small, large = (make_trace(folder, finish_every, count * MILLION) for count in (1, 10))
    paje = folder / "export.trace"
    subprocess.run([CLSCOPE, "export", "--to", "paje", "-o", paje, small], check=True)
    contenders: list[Command] = [
        ["pj_dump", "-q", paje],
        [CLSCOPE, "summary", small],
        [CLSCOPE, "summary", large],
    ]
    runs = [[seconds_and_peak_bytes(command) for command in contenders] for _ in range(rounds)]
    times_s = [[run[index][0] for run in runs] for index in range(len(contenders))]
    peer_s, small_s, large_s = map(statistics.median, times_s)
    spreads = [f"{statistics.median(s):.2f} ({min(s):.2f}-{max(s):.2f})" for s in times_s]
    peak_bytes = max(run[2][1] for run in runs)
    return [
        *spreads[:2],
        f"{peer_s / small_s:.1f}x",
        spreads[2],
        f"{large_s / small_s:.1f}x",
        f"{peak_bytes / (10 * MILLION):.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    columns = ["trace", "`pj_dump`, 1 M (s)", "`summary`, 1 M (s)", "faster"]
    columns += ["`summary`, 10 M (s)", "against 1 M", "bytes a command"]
    print(f"| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        source = ROOT / "tests/programs/storm.c"
        subprocess.run(["cc", "-O2", source, "-o", folder / "storm", "-lOpenCL"], check=True)
        traces = {"generated": None, "storm, `clFinish` every 1000": 1000, "storm, every 1": 1}
        for name, finish_every in traces.items():
            print(f"| {name} | {' | '.join(row(folder, finish_every, rounds))} |", flush=True)


if __name__ == "__main__":
    main()
