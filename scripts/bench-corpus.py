#!/usr/bin/env python3
"""Scores the diagnosis on the programs that tests/corpus/corpus.toml lists.

`run` times each program untraced, records it under `explain`, and keeps both in a folder. `score`
reads such folders, on any machine, and prints Markdown tables.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

CORPUS = Path(__file__).resolve().parent.parent / "tests" / "corpus"
CLOSE = 0.25


@dataclass
class Entry:
    name: str
    command: str
    on: list[str]
    # Empty for a healthy program.
    cause: list[str] = field(default_factory=list)
    # The kind of cost that leads the verdict, where no rule names the cause.
    says: str = ""
    fixed: str = ""
    # It prints no time, so the whole process is timed.
    whole_process: bool = False

    def commands(self) -> dict[str, str]:
        twin = {"fixed": self.fixed or f"{self.command} fixed"}
        return {"slow": self.command} | (twin if self.cause or self.says else {})


def entries() -> list[Entry]:
    with (CORPUS / "corpus.toml").open("rb") as file:
        return [Entry(name, **keys) for name, keys in tomllib.load(file).items()]


def shell(command: str, rounds: int = 1) -> str:
    variables = {"PYTHON": sys.executable, **os.environ, "CORPUS_ROUNDS": str(rounds)}
    words = ["timeout", "120", "bash", "-c", command]
    done = subprocess.run(
        words, cwd=CORPUS, env=variables, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        raise RuntimeError(f"{command} failed:\n{done.stdout[-500:]}{done.stderr[-1500:]}")
    return done.stdout


def milliseconds(entry: Entry, command: str, rounds: int) -> float:
    if not entry.whole_process:
        return statistics.median(map(float, shell(command, rounds).split()[-rounds:]))
    times = []
    for _ in range(rounds):
        begin = time.perf_counter()
        shell(command)
        times.append((time.perf_counter() - begin) * 1e3)
    return statistics.median(times)


def run(clscope: Path, entry: Entry, rounds: int, folder: Path) -> None:
    times = {}
    for side, command in entry.commands().items():
        if len(entry.commands()) > 1:
            times[side] = milliseconds(entry, command, rounds)
        shell(f"'{clscope}' explain -q -o '{folder}/{entry.name}-{side}.clscope' -- env {command}")
    (folder / f"{entry.name}.json").write_text(json.dumps(times))


def summary(clscope: Path, trace: Path) -> Any:
    return json.loads(subprocess.check_output([clscope, "summary", "--json", trace]))


def warnings(report: Any) -> list[Any]:
    return [each for each in report["findings"] if each["severity"] != "note"]


def leading_cause(report: Any) -> str:
    """The rule that the verdict is about, or else the kind of cost."""
    lead = report["verdict_facts"]["lead"]
    return str(lead["rule"] or lead["kind"]) if lead else "none"


def score_pair(clscope: Path, entry: Entry, folder: Path) -> tuple[list[str], list[bool]]:
    """The table's cells; and whether the verdict is right, the saving close, and the twin clean."""
    times = json.loads((folder / f"{entry.name}.json").read_text())
    slow, fixed = (summary(clscope, folder / f"{entry.name}-{side}.clscope") for side in times)
    said = leading_cause(slow)
    says = said == entry.says
    # The twin makes that one fix alone.
    of_cause = [finding for finding in slow["findings"] if finding["rule"] in entry.cause]
    savings = [finding["saving_alone_ns"] or 0 for finding in of_cause]
    measured, predicted = times["slow"] - times["fixed"], max(savings, default=0) / 1e6
    left = [own["rule"] for own in warnings(fixed) if own["rule"] in entry.cause]
    is_gone = not left and leading_cause(fixed) != entry.says
    cells = [
        ", ".join(f"`{rule}`" for rule in entry.cause) or entry.says,
        "the same" if says or said in entry.cause else f"**{said}**",
        f"{times['slow']:.0f} to {times['fixed']:.0f}",
        f"{predicted / measured - 1:+.0%}" if predicted else "none",
        "gone" if is_gone else "**stays**",
    ]
    return cells, [says or said in entry.cause, abs(predicted / measured - 1) <= CLOSE, is_gone]


def score(clscope: Path, chosen: list[Entry], folders: list[Path]) -> None:
    print("| pair | on | true cause | verdict | ms, untraced | error of the saving | in the twin |")
    print("|" + " --- |" * 7)
    marks, healthy = [], {}
    for entry in chosen:
        for folder in (own for own in folders if (own / f"{entry.name}.json").exists()):
            if len(entry.commands()) == 1:
                found = warnings(summary(clscope, folder / f"{entry.name}-slow.clscope"))
                healthy[f"{entry.name} on {folder.name}"] = [own["rule"] for own in found]
                continue
            cells, own = score_pair(clscope, entry, folder)
            print(f"| {' | '.join([entry.name, folder.name, *cells])} |", flush=True)
            marks.append(own)
    right, close, gone = (sum(own[column] for own in marks) for column in range(3))
    print(f"\nOf {len(marks)} pairs: {right} verdicts right, {close} savings within {CLOSE:.0%},")
    print(f"{gone} findings gone in the twin. Warnings on {len(healthy)} healthy programs:")
    print(*(f"- {name}: {', '.join(rules) or 'none'}" for name, rules in healthy.items()), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["run", "score"])
    parser.add_argument("clscope", type=Path, help="the binary to measure")
    parser.add_argument("folders", type=Path, nargs="+", help="named gpu or cpu, for the device")
    parser.add_argument("--only", nargs="+", help="names from corpus.toml")
    parser.add_argument("--rounds", type=int, default=3, help="of each untraced timing")
    options = parser.parse_args()
    chosen = [entry for entry in entries() if entry.name in (options.only or [entry.name])]
    if unknown := set(options.only or []) - {entry.name for entry in chosen}:
        parser.error(f"corpus.toml has no {', '.join(sorted(unknown))}")
    if options.action == "score":
        score(options.clscope, chosen, options.folders)
        return
    folder, failed = options.folders[0].resolve(), False
    folder.mkdir(parents=True, exist_ok=True)
    for entry in (own for own in chosen if folder.name in own.on):
        try:
            run(options.clscope.resolve(), entry, options.rounds, folder)
        except RuntimeError as error:
            print(error, file=sys.stderr)
            failed = True
    sys.exit(failed)


if __name__ == "__main__":
    main()
