#!/usr/bin/env python3
"""Measures the viewer, beside ViTE, on generated traces of 8 devices and 32 queues.

The contenders take turns on a private Xvfb screen. A first picture is the time from starting a
program until a share of that screen is coloured. Needs Xvfb, xdotool and vite. Prints Markdown.
"""

import argparse
import mmap
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

WIDTH, HEIGHT = 1440, 900
# More than a window has before its chart. ViTE's has a toolbar of coloured icons.
COLOURED_SHARE, VITE_COLOURED_SHARE = 0.002, 0.01
PATIENCE_S = 600
# Keys, and the seconds for which each is held: in, along, further in, out, and along again.
BROWSING = [("w", 0.8), ("d", 1), ("w", 1), ("d", 2), ("w", 1), ("a", 3), ("s", 1), ("d", 3)]

Command = list[str | Path]
Process = subprocess.Popen[bytes]


@dataclass
class Screen:
    environment: dict[str, str]
    pixels: mmap.mmap

    def coloured_share(self) -> float:
        start = len(self.pixels) - WIDTH * HEIGHT * 4
        grid = [y * WIDTH + x for y in range(0, HEIGHT, 11) for x in range(0, WIDTH, 97)]
        samples = [self.pixels[start + at * 4 : start + at * 4 + 3] for at in grid]
        return sum(max(pixel) - min(pixel) > 60 for pixel in samples) / len(samples)

    @contextmanager
    def showing(self, command: Command) -> Iterator[tuple[Process, float]]:
        """Yields the program once it shows its first picture, and the seconds that took."""
        while self.coloured_share() > 0:
            time.sleep(0.05)
        enough = VITE_COLOURED_SHARE if command[0] == "vite" else COLOURED_SHARE
        began = time.monotonic()
        with subprocess.Popen(command, env=self.environment, stdout=subprocess.DEVNULL) as program:
            try:
                while self.coloured_share() < enough:
                    if program.poll() is not None or time.monotonic() > began + PATIENCE_S:
                        raise SystemExit(f"{command[0]} showed no picture")
                    time.sleep(0.01)
                yield program, time.monotonic() - began
            finally:
                program.kill()

    def xdotool(self, *arguments: str) -> None:
        subprocess.run(["xdotool", *arguments], env=self.environment, check=True)


@contextmanager
def private_screen() -> Iterator[Screen]:
    with tempfile.TemporaryDirectory() as folder:
        size = f"{WIDTH}x{HEIGHT}x24"
        command = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", size, "-fbdir", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout is not None
                display = ":" + server.stdout.readline().strip()
                own = {"DISPLAY": display, "WAYLAND_DISPLAY": "", "XDG_CONFIG_HOME": folder}
                with Path(folder, "Xvfb_screen0").open("rb") as file:
                    pixels = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
                    yield Screen(os.environ | own, pixels)
            finally:
                server.terminate()


def peak_mib(program: Process) -> float:
    status = Path(f"/proc/{program.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def cpu_ticks(program: Process) -> int:
    fields = Path(f"/proc/{program.pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12])


def wait_until_idle(program: Process) -> None:
    before = -1
    while (now := cpu_ticks(program)) != before:
        before = now
        time.sleep(0.5)


def spread(values: list[float], digits: int) -> str:
    middle, least, most = statistics.median(values), min(values), max(values)
    return f"{middle:.{digits}f} ({least:.{digits}f}-{most:.{digits}f})"


def first_pictures(screen: Screen, contenders: dict[str, Command], rounds: int) -> None:
    runs: dict[str, list[tuple[float, float, float]]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, command in contenders.items():
            with screen.showing(command) as (program, seconds):
                first_mib = peak_mib(program)
                wait_until_idle(program)
                runs[name].append((seconds, first_mib, peak_mib(program)))
    peer_s = statistics.median(run[0] for run in next(iter(runs.values())))
    print("| first picture | seconds | against ViTE | peak MiB by then | peak MiB once idle |")
    print("| --- | --- | --- | --- | --- |")
    for name, measured in runs.items():
        times_s, firsts_mib, idles_mib = (list(column) for column in zip(*measured, strict=True))
        cells = [spread(times_s, 2), f"{peer_s / statistics.median(times_s):.0f}x"]
        print("|", " | ".join([name, *cells, spread(firsts_mib, 0), spread(idles_mib, 0)]), "|")


def browse(screen: Screen, name: str, command: Command) -> None:
    with screen.showing(command) as (program, _):
        screen.xdotool("mousemove", "600", "400", "search", "--name", "clscope$", "windowfocus")
        for key, seconds in BROWSING:
            screen.xdotool("keydown", key, "sleep", str(seconds), "keyup", key)
            wait_until_idle(program)
        before = cpu_ticks(program)
        time.sleep(10)
        print(
            f"\nBrowsing {name} peaked at {peak_mib(program):.0f} MiB. Left alone for 10 s,"
            f" the window then used {cpu_ticks(program) - before} clock ticks of CPU."
        )


def frames(program: Path, traces: dict[str, Path]) -> None:
    print("\n| CPU time of a frame | frames | median ms | p99 ms | max ms |")
    print("| --- | --- | --- | --- | --- |")
    for name, trace in traces.items():
        cells = subprocess.check_output([program, trace], text=True).split()
        print("|", " | ".join([name, *cells]), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("target/bench"), help="keeps traces")
    parser.add_argument("--millions", type=int, default=100, help="size of the largest trace")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--trace", type=Path, action="append", default=[], help="measure it too")
    options = parser.parse_args()

    packages = ["--package", "clscope", "--package", "clscope-analysis"]
    subprocess.run(["cargo", "build", "--release", *packages, "--bins", "--examples"], check=True)
    built = Path(os.environ.get("CARGO_TARGET_DIR", "target"), "release")
    clscope, largest = built / "clscope", f"{options.millions} M"
    generate = built / "examples/generate"
    options.folder.mkdir(parents=True, exist_ok=True)
    traces: dict[str, Path] = {}
    for name, count in {"100,000": 10**5, "1 M": 10**6, largest: options.millions * 10**6}.items():
        traces[name] = options.folder / f"generated-{count}.clscope"
        # What an older build stored in a trace may have to be computed again on opening.
        if not traces[name].exists() or traces[name].stat().st_mtime < generate.stat().st_mtime:
            subprocess.run([generate, str(count), traces[name]], check=True)
    traces |= {trace.name: trace for trace in options.trace}
    paje = options.folder / "generated-1000000.trace"
    subprocess.run([clscope, "export", "--to", "paje", "-o", paje, traces["1 M"]], check=True)

    views: dict[str, Command] = {name: [clscope, "view", trace] for name, trace in traces.items()}
    with private_screen() as screen:
        first_pictures(screen, {"ViTE, 1 M": ["vite", paje], **views}, options.rounds)
        browse(screen, largest, views[largest])
    frames(built / "examples/frames", traces)


if __name__ == "__main__":
    main()
