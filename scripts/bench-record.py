#!/usr/bin/env python3
"""Measures what recording costs, with the contenders interleaved.

    scripts/bench-record.py explain basic loops hashcat threads memory
    CLILOADER=/opt/intercept/bin/cliloader scripts/bench-record.py gpu budget openmm --gpu NVIDIA

CLSCOPE names the binary (default: target/release/clscope). CLILOADER names the launcher of Intel's
Intercept Layer, which then runs too, at its fastest setting. WHEELS_PYTHON names a Python that has
the wheel of openmm. The main figures are printed again at the end, side by side.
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
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from subprocess import PIPE
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "tests/programs"
CLSCOPE = str(Path(os.environ.get("CLSCOPE", ROOT / "target/release/clscope")).resolve())
PEER = os.environ.get("CLILOADER")
RECORD = [CLSCOPE, "record", "--quiet", "-o", "bench.clscope"]
BUDGET = ["--budget", "5"]
# What `explain` records.
EXPLAIN = [*BUDGET, "--stacks", "--contents", "--host"]
OPENMM_STEPS = 3000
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


def summary(trace: str = "bench.clscope") -> Any:
    return json.loads(output([CLSCOPE, "summary", "--json", trace], {}))


def stated_slow_down(said: Any) -> float:
    return float(1 + said["budget"]["reached_percent"] / 100)


def report(title: str, values: Iterable[float]) -> str:
    """Prints a ratio of contenders, taken within each round so that slow spells cancel."""
    low, middle, high = statistics.quantiles(values, n=4, method="inclusive")
    figure = f"{middle:.3f} (quartiles {low:.3f} to {high:.3f})"
    print(f"  {title}: {figure}", flush=True)
    return figure


def print_medians(title: str, names: Iterable[str], rounds: list[Round]) -> None:
    print(f"\n{title}")
    for name in names:
        values = [results[name] for results in rounds]
        median = statistics.median(values)
        print(f"  {name:10}{median:14,.0f}   ({min(values):,.0f} to {max(values):,.0f})")


def in_turns(commands: list[Command]) -> list[list[float]]:
    """Starts all of water.py's at once, runs their loops one by one, and returns what they print."""
    with ExitStack() as stack:
        pipes = []
        for command in commands:
            started = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True)
            stack.enter_context(started)
            assert started.stdin and started.stdout
            pipes.append((started.stdin, started.stdout))
        if any(printed.readline() != "ready\n" for _, printed in pipes):
            raise SystemExit("OpenMM did not start")
        figures = []
        for asked, printed in pipes:
            print(file=asked, flush=True)
            figures.append([float(word) for word in printed.readline().split()])
        for asked, _ in pipes:
            asked.close()
    return figures


def worst_kernel_error(estimated: Any, timed: Any) -> float:
    """Of the kernels with over 5% of the device's time in the fully timed run."""
    estimated_ns, timed_ns = (
        {kernel["name"]: kernel["total_ns"] for kernel in each["kernels"]}
        for each in (estimated, timed)
    )
    large = [name for name, ns in timed_ns.items() if ns > 0.05 * sum(timed_ns.values())]
    return float(max(abs(estimated_ns[name] / timed_ns[name] - 1) for name in large))


def peak_kib(command: Command, environment: Environment) -> tuple[int, int]:
    """The peak memory that the program prints, and that of the process that `command` starts."""
    own_kib = 0
    with subprocess.Popen(command, env=os.environ | environment, stdout=PIPE) as started:
        while started.poll() is None:
            peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{started.pid}/status").read_text())
            own_kib = int(peak[1]) if peak else own_kib
            time.sleep(0.002)
        return int(started.communicate()[0].split()[1]), own_kib


class Bench:
    def __init__(self, rounds: int, gpu: str | None) -> None:
        self.rounds = rounds
        self.gpu_environment = {"TEST_PLATFORM": gpu or "NVIDIA"}
        self.long_environment = self.gpu_environment if gpu else BASIC
        self.hashcat_device = "-D 2" if gpu else "-D 1 -n 8 -u 8"
        self.figures: list[str] = []

    def keep(self, title: str, values: Iterable[float]) -> None:
        self.figures.append(f"| {title} | {report(title, values)} |")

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
                begin = time.monotonic()
                printed = output(contenders[name], environment)
                results[f"{name}, whole"] = time.monotonic() - begin
                results |= {name: read(printed)} | after(name, printed)
        print_medians(title, contenders, rounds)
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
                return {"estimated total": summary()["kernels"][0]["total_ns"]}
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
                title = f"own cost / the Intercept Layer's, clFinish every {every}"
                self.keep(title, shares)

    def gpu(self) -> None:
        for every in (1000, 1):
            rounds = self.against_floor("GPU", 20_000, every, self.gpu_environment, sampled=True)
            report("sampled / untraced", (ns["sampled"] / ns["untraced"] for ns in rounds))
            totals = (ns["estimated total"] / ns["true total"] for ns in rounds)
            report("estimated / true kernel total", totals)

    def budget(self) -> None:
        for every, launches in [(1000, 100_000), (1, 50_000)]:
            plain = storm(launches, every)
            contenders = {"untraced": plain, "budget": RECORD + BUDGET + plain}
            rounds = self.race(
                f"GPU, clFinish every {every}: mean ns a launch",
                contenders,
                self.gpu_environment,
                # The median of slices would hide the bursts.
                read=lambda printed: float(printed.split()[3]),
            )
            title = f"storm under --budget 5 / untraced, clFinish every {every}"
            self.keep(title, (ns["budget"] / ns["untraced"] for ns in rounds))

    def openmm(self) -> None:
        plain = [os.environ["WHEELS_PYTHON"], str(PROGRAMS / "water.py"), str(OPENMM_STEPS)]

        def recorded(name: str, options: list[str]) -> Command:
            return [CLSCOPE, "record", "--quiet", "-o", f"{name}.clscope", *options, *plain]

        turns = [(plain, recorded(f"explain-{at}", EXPLAIN)) for at in range(self.rounds)]
        *figures, timed = in_turns([*chain(*turns), recorded("timed", [])])
        fully_timed, rounds = summary("timed.clscope"), []
        for at, (untraced, explain) in enumerate(zip(figures[::2], figures[1::2], strict=True)):
            said = summary(f"explain-{at}.clscope")
            rounds.append(
                {"untraced": untraced[0], "explain": explain[0], "timed": timed[0]}
                | {"said": (said.get("steps") or {}).get("median_ns", 0)}
                | {"kernels": worst_kernel_error(said, fully_timed)}
                | {"stated": stated_slow_down(said)}
            )
        print_medians("OpenMM: ns a step", ["untraced", "explain", "timed", "said"], rounds)
        for title, name in [
            ("OpenMM's step under explain / untraced", "explain"),
            ("its reported median step / the untraced mean", "said"),
        ]:
            self.keep(title, (ns[name] / ns["untraced"] for ns in rounds))
        for title, name in [
            ("its stated slow-down", "stated"),
            ("largest error of its kernels' estimated totals", "kernels"),
        ]:
            self.keep(title, (ns[name] for ns in rounds))

    def explain(self) -> None:
        def stated(name: str, printed: str) -> Round:
            return {"stated": stated_slow_down(summary())} if name == "explain" else {}

        for scenario, steps in [
            ("storm", 500_000),
            ("random_graph", 200_000),
            ("new_threads", 5000),
        ]:
            plain = ["./loops", scenario, str(steps)]
            contenders = {"untraced": plain, "explain": RECORD + EXPLAIN + plain}
            rounds = self.race(
                f"PoCL basic, {scenario}: ns a step", contenders, BASIC, after=stated
            )
            ratios = (ns["explain"] / ns["untraced"] for ns in rounds)
            self.keep(f"{scenario} under explain / untraced", ratios)
            self.keep("its stated slow-down", (ns["stated"] for ns in rounds))

    def loops(self) -> None:
        for scenario, steps in [
            ("new_buffers", 300_000),
            ("new_kernels", 300_000),
            ("new_events", 300_000),
            ("new_arguments", 300_000),
            ("polls", 10_000_000),
        ]:
            plain = ["./loops", scenario, str(steps)]
            contenders = {"untraced": plain, "traced": RECORD + plain}
            rounds = self.race(f"PoCL basic, {scenario}: ns a step", contenders, BASIC)
            ratios = (ns["traced"] / ns["untraced"] for ns in rounds)
            self.keep(f"{scenario} under record / untraced", ratios)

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
        ratios = (rates["traced"] / rates["untraced"] for rates in rounds)
        self.keep("hashcat's rate, traced / untraced", ratios)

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
        for scenario in ["new_arguments", "new_buffers", "new_kernels", "new_events"]:
            for steps in (500_000, 5_000_000):
                plain = ["./loops", scenario, str(steps)]
                untraced_kib, _ = peak_kib(plain, BASIC)
                traced_kib, recorder_kib = peak_kib(RECORD + plain, BASIC)
                print(
                    f"  {scenario:14}{steps:>10,} steps: program"
                    f" {(traced_kib - untraced_kib) / 1024:+.1f}, record {recorder_kib / 1024:.1f}"
                )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parts = [
        "explain",
        "basic",
        "loops",
        "gpu",
        "budget",
        "openmm",
        "long",
        "hashcat",
        "threads",
        "memory",
    ]
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--keep", metavar="FOLDER", help="work there, and leave the last traces")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--gpu", metavar="PLATFORM", help="part of the GPU platform's name")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(options.keep or folder)
        for name in ("storm", "loops"):
            output(["cc", "-O2", "-pthread", f"{PROGRAMS / name}.c", "-o", name, "-lOpenCL"], {})
        null_loader = str(PROGRAMS / "null_loader.c")
        output(["cc", "-O2", "-shared", "-fPIC", null_loader, "-o", "libOpenCL.so.1"], {})
        # The first run fills the driver's cache of builds.
        bench = Bench(options.rounds, options.gpu)
        output(storm(10, 1), bench.long_environment)
        for part in options.parts:
            getattr(bench, part)()
    if bench.figures:
        print("\n| measure | measured |\n| --- | --- |", *bench.figures, sep="\n")


if __name__ == "__main__":
    main()
