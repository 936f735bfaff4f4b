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
from collections.abc import Callable, Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "tests/programs"
CLSCOPE = str(Path(os.environ.get("CLSCOPE", ROOT / "target/release/clscope")).resolve())
PEER = os.environ.get("CLILOADER")
RECORD = [CLSCOPE, "record", "--quiet", "-o", "bench.clscope"]
BASIC = {"TEST_PLATFORM": "Portable", "POCL_DEVICES": "basic"}
NULL_LOADER = {"LD_LIBRARY_PATH": "."}
HASHCAT = "hashcat -b -m 0 --force --quiet --machine-readable --backend-ignore-cuda"

Command = list[str]
Environment = dict[str, str]
Round = dict[str, float]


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


def report(title: str, values: Iterable[float]) -> None:
    """Prints a ratio of contenders, taken within each round so that slow spells cancel."""
    low, middle, high = statistics.quantiles(values, n=4, method="inclusive")
    print(f"  {title}: {middle:.3f} (quartiles {low:.3f} to {high:.3f})", flush=True)


class Bench:
    def __init__(self, rounds: int, gpu: str | None) -> None:
        self.rounds = rounds
        self.gpu_environment = {"TEST_PLATFORM": gpu or "NVIDIA"}
        self.long_environment = self.gpu_environment if gpu else BASIC
        self.hashcat_device = "-D 2" if gpu else "-D 1 -n 8 -u 8"

    def race(
        self,
        title: str,
        contenders: dict[str, Command],
        environment: Environment,
        read: Callable[[str], float] = lambda printed: float(printed.split()[0]),
        after: Callable[[str, str], Round] = lambda name, printed: {},
    ) -> list[Round]:
        """Prints each contender's median and range. `after` adds to a round what a run left."""
        rounds: list[Round] = [{} for _ in range(self.rounds)]
        for number, results in enumerate(rounds):
            # Nobody always follows the same contender.
            for name in list(contenders)[:: -1 if number % 2 else 1]:
                printed = output(contenders[name], environment)
                results |= {name: read(printed)} | after(name, printed)
        print(f"\n{title}")
        for name in contenders:
            values = [results[name] for results in rounds]
            median = statistics.median(values)
            print(f"  {name:10}{median:14,.0f}   ({min(values):,.0f} to {max(values):,.0f})")
        return rounds

    def against_floor(
        self, where: str, launches: int, every: int, environment: Environment, sampled: bool
    ) -> list[Round]:
        def after(name: str, printed: str) -> Round:
            if name == "floor":
                return {"true total": float(printed.split()[2])}
            if name == "traced":
                return {"bytes": Path("bench.clscope").stat().st_size}
            if name == "sampled":
                summary = json.loads(output([CLSCOPE, "summary", "--json", "bench.clscope"], {}))
                return {"estimated total": summary["kernels"][0]["total_ns"]}
            return {}

        plain = storm(launches, every)
        contenders = {"sampled": [*RECORD, "--sample", "64", *plain]} if sampled else {}
        contenders |= {"untraced": plain, "floor": storm(launches, every, mode="floor")}
        contenders |= {"traced": RECORD + plain} | under_peer(plain)
        title = f"{where}, clFinish every {every}: ns a launch"
        rounds = self.race(title, contenders, environment, after=after)
        report("bytes a launch", (ns["bytes"] / launches for ns in rounds))
        report("traced / floor", (ns["traced"] / ns["floor"] for ns in rounds))
        if PEER:
            report("peer / floor", (ns["peer"] / ns["floor"] for ns in rounds))
        return rounds

    def basic(self) -> None:
        for every in (1000, 1):
            rounds = self.against_floor("PoCL basic", 100_000, every, BASIC, sampled=False)
            if PEER:
                shares = ((r["traced"] - r["floor"]) / (r["peer"] - r["floor"]) for r in rounds)
                report("own cost / the peer's", shares)

    def gpu(self) -> None:
        for every in (1000, 1):
            rounds = self.against_floor("GPU", 20_000, every, self.gpu_environment, sampled=True)
            report("sampled / untraced", (ns["sampled"] / ns["untraced"] for ns in rounds))
            totals = (ns["estimated total"] / ns["true total"] for ns in rounds)
            report("estimated / true kernel total", totals)

    def long(self) -> None:
        environment, trial_spins = self.long_environment, 100_000
        trial_ns = int(output(storm(10, 1, 1, "floor", trial_spins), environment).split()[2]) / 10
        spins = int(trial_spins * 1.05e6 / trial_ns)
        for every in (30, 1):
            plain, floor = (storm(300, every, 1, mode, spins) for mode in ("plain", "floor"))
            contenders = {"untraced": plain, "floor": floor, "traced": RECORD + plain}
            title = f"Kernels of 1 ms, clFinish every {every}: ns a launch"
            rounds = self.race(title, contenders, environment)
            for name in ("floor", "traced"):
                report(f"{name} / untraced", (ns[name] / ns["untraced"] for ns in rounds))

    def hashcat(self) -> None:
        plain = f"{HASHCAT} {self.hashcat_device}".split()
        contenders = {"untraced": plain, "traced": RECORD + plain}
        # The first run builds its kernels.
        output(plain, {})
        rounds = self.race(
            "hashcat: hashes a second", contenders, {}, lambda line: float(line.split(":")[-1])
        )
        report("traced / untraced", (rates["traced"] / rates["untraced"] for rates in rounds))

    def threads(self) -> None:
        contenders = {}
        for threads in (1, 8):
            contenders[f"floor, {threads}"] = storm(500_000, 1000, threads, "floor")
            contenders[f"traced, {threads}"] = RECORD + storm(500_000, 1000, threads)
        title = f"Null loader, 1 and 8 threads on {os.cpu_count()} cores: ns a launch"
        rounds = self.race(title, contenders, NULL_LOADER)
        own = [[ns[f"traced, {n}"] - ns[f"floor, {n}"] for n in (1, 8)] for ns in rounds]
        report("own cost, 8 threads / 1", (eight / one for one, eight in own))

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
    parser.add_argument("--rounds", type=int, default=9)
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
