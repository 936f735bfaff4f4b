#!/usr/bin/env python3
"""Measures what recording costs, with the contenders interleaved.

    scripts/bench-record.py basic threads memory
    CLILOADER=/opt/intercept/bin/cliloader scripts/bench-record.py gpu long --gpu NVIDIA

CLSCOPE names the binary (default: target/release/clscope). CLILOADER names the launcher of Intel's
Intercept Layer, which then runs too, at its fastest setting.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "tests/programs"
CLSCOPE = str(Path(os.environ.get("CLSCOPE", ROOT / "target/release/clscope")).resolve())
PEER = os.environ.get("CLILOADER")
RECORD = [CLSCOPE, "record", "--quiet", "-o", "bench.clscope"]
BASIC = {"TEST_PLATFORM": "Portable", "POCL_DEVICES": "basic"}
NULL_LOADER = {"LD_LIBRARY_PATH": "."}
HASHCAT = "hashcat -b -m 0 -D 1 --force -n 8 -u 8 --quiet --machine-readable"

Command = list[str]
Environment = dict[str, str]


def output(command: Command, environment: Environment) -> str:
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout


def storm(
    launches: int, every: int, threads: int = 1, mode: str = "plain", spins: int = 0
) -> Command:
    return ["./storm", *map(str, [launches, every, threads, mode, spins])]


def under_peer(command: Command) -> dict[str, Command]:
    settings = ["CLI_ChromeTraceBufferSize=1000000", "CLI_ChromeTraceBufferingBlockingCallFlush=0"]
    flags = ["-q", "-cdt", "-ccl", "--dump-dir", "peer"]
    return {"peer": ["env", *settings, PEER, *flags, *command]} if PEER else {}


class Bench:
    def __init__(self, rounds: int, gpu: str | None) -> None:
        self.rounds = rounds
        self.gpu_environment = {"TEST_PLATFORM": gpu or "NVIDIA"}
        self.long_environment = self.gpu_environment if gpu else BASIC

    def race(
        self,
        title: str,
        contenders: dict[str, Command],
        environment: Environment,
        read: Callable[[str], float] = lambda printed: float(printed.split()[0]),
    ) -> dict[str, float]:
        """Prints each contender's median and range, and returns the medians."""
        results: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(self.rounds):
            for name, command in contenders.items():
                results[name].append(read(output(command, environment)))
        print(f"\n{title}")
        medians = {name: statistics.median(values) for name, values in results.items()}
        for name, values in results.items():
            print(f"  {name:10}{medians[name]:14,.0f}   ({min(values):,.0f} to {max(values):,.0f})")
        return medians

    def against_floor(
        self, where: str, launches: int, every: int, environment: Environment
    ) -> dict[str, float]:
        plain = storm(launches, every)
        contenders = {"untraced": plain, "floor": storm(launches, every, mode="floor")}
        contenders |= {"traced": RECORD + plain} | under_peer(plain)
        ns = self.race(f"{where}, clFinish every {every}: ns a launch", contenders, environment)
        print(f"  trace: {Path('bench.clscope').stat().st_size / launches:.1f} bytes a launch")
        for name in ["traced", *under_peer(plain)]:
            print(f"  {name} / floor: {ns[name] / ns['floor']:.3f}")
        return ns

    def basic(self) -> None:
        for every in (1000, 1):
            ns = self.against_floor("PoCL basic", 200_000, every, BASIC)
            if PEER:
                share = (ns["traced"] - ns["floor"]) / (ns["peer"] - ns["floor"])
                print(f"  own cost / the peer's: {share:.2f}")

    def gpu(self) -> None:
        launches, environment = 20_000, self.gpu_environment
        for every in (1000, 1):
            self.against_floor("GPU", launches, every, environment)
            plain = storm(2 * launches, every)
            contenders = {"untraced": plain, "sampled": [*RECORD, "--sample", "64", *plain]}
            ns = self.race(f"GPU, --sample 64, clFinish every {every}", contenders, environment)
            summary = json.loads(output([CLSCOPE, "summary", "--json", "bench.clscope"], {}))
            true_ns = int(output(storm(2 * launches, every, mode="floor"), environment).split()[2])
            print(f"  sampled / untraced: {ns['sampled'] / ns['untraced']:.3f}")
            print(
                f"  estimated / true kernel total: {summary['kernels'][0]['total_ns'] / true_ns:.3f}"
            )

    def long(self) -> None:
        environment, trial_spins = self.long_environment, 100_000
        trial_ns = int(output(storm(10, 1, 1, "floor", trial_spins), environment).split()[2]) / 10
        plain = storm(300, 1, spins=int(trial_spins * 1.05e6 / trial_ns))
        contenders = {"untraced": plain, "traced": RECORD + plain}
        ns = self.race("Kernels of 1 ms, clFinish after each: ns a launch", contenders, environment)
        print(f"  traced / untraced: {ns['traced'] / ns['untraced']:.4f}")

    def hashcat(self) -> None:
        contenders = {"untraced": HASHCAT.split(), "traced": RECORD + HASHCAT.split()}
        rates = self.race(
            "hashcat: hashes a second", contenders, {}, lambda line: float(line.split(":")[-1])
        )
        print(f"  traced / untraced: {rates['traced'] / rates['untraced']:.4f}")

    def threads(self) -> None:
        own_ns = {}
        for threads in (1, 8):
            contenders = {
                "floor": storm(500_000, 1000, threads, "floor"),
                "traced": RECORD + storm(500_000, 1000, threads),
            }
            ns = self.race(
                f"Null loader, {threads} enqueueing: ns a launch", contenders, NULL_LOADER
            )
            own_ns[threads] = ns["traced"] - ns["floor"]
        print(f"  own cost, 8 threads / 1: {own_ns[8] / own_ns[1]:.2f} on {os.cpu_count()} cores")

    def memory(self) -> None:
        print("\nPoCL basic: peak memory in MiB")
        untraced_kib = int(output(storm(1_000_000, 1000), BASIC).split()[1])
        for launches in (1_000_000, 10_000_000):
            command, recorder_kib = RECORD + storm(launches, 1000), 0
            with subprocess.Popen(
                command, env=os.environ | BASIC, stdout=subprocess.PIPE
            ) as recorder:
                while recorder.poll() is None:
                    peak = re.search(
                        r"VmHWM:\s*(\d+)", Path(f"/proc/{recorder.pid}/status").read_text()
                    )
                    recorder_kib = int(peak[1]) if peak else recorder_kib
                    time.sleep(0.002)
                added_kib = int(recorder.communicate()[0].split()[1]) - untraced_kib
            print(
                f"  {launches:>10,} launches: program +{added_kib / 1024:.1f}, record {recorder_kib / 1024:.1f}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "parts", nargs="+", choices=["basic", "gpu", "long", "hashcat", "threads", "memory"]
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--gpu", metavar="PLATFORM", help="part of the GPU platform's name")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        output(["cc", "-O2", "-pthread", str(PROGRAMS / "storm.c"), "-o", "storm", "-lOpenCL"], {})
        output(
            [
                "cc",
                "-O2",
                "-shared",
                "-fPIC",
                str(PROGRAMS / "null_loader.c"),
                "-o",
                "libOpenCL.so.1",
            ],
            {},
        )
        # The first run fills the driver's cache of builds.
        output(storm(10, 1), BASIC)
        bench = Bench(options.rounds, options.gpu)
        for part in options.parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
