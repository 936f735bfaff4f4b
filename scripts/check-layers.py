#!/usr/bin/env python3
"""Fails where a module of a crate uses one that comes later in the crate's order.

Each top-level module must be listed, and be named by its real path: a name that `lib.rs` passes on
would hide the module that it comes from. Unit tests may use anything.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each may use itself and those before it.
ORDERS = {
    "analysis/src": [
        *["base", "trace", "model", "totals", "findings", "speed", "faults", "report"],
        *["compare", "timeline", "synthetic"],
    ],
    "interposer/src": [
        *[
            "base",
            "declaration",
            "driver",
            "journal",
            "stacks",
            "host",
            "timing",
            "objects",
            "contents",
            "call",
            "describe",
        ],
        *["hooks", "entry"],
    ],
}


def used_modules(source: str, depth: int) -> Iterator[str]:
    """The top-level modules that a file names, where its own module lies `depth` below the root.

    >>> list(used_modules("use crate::a::B; fn f() { crate::c::d() } // crate::e", 2))
    ['a', 'c']
    >>> list(used_modules("use super::own; use super::super::other::X;", 2))
    ['other']
    >>> list(used_modules("use crate::{a::B, c};", 2))
    ['{']
    >>> list(used_modules("#[cfg(test)]\\nmod tests { use crate::late::X; }", 2))
    []
    """
    code = re.sub(r"//.*", "", re.split(r"#\[cfg\(test\)\]\nmod tests \{", source)[0])
    yield from re.findall(r"(?:\bcrate::|(?<!::)" + "super::" * depth + r")(\w+|[{*])", code)


def faults(path: Path, source: str, order: list[str]) -> Iterator[str]:
    """What is wrong with a file, whose path is given from the crate's source folder.

    >>> list(faults(Path("late/mod.rs"), "use crate::early::X;", ["early", "late"]))
    []
    >>> list(faults(Path("early/x.rs"), "use crate::late::X;", ["early", "late"]))
    ['uses late, which comes after early']
    >>> list(faults(Path("early.rs"), "use super::X;", ["early"]))
    ['uses crate::X; name the module that defines it']
    >>> list(faults(Path("new.rs"), "", ["early"]))
    ['new has no place in the order; give it one in check-layers.py']
    """
    modules = [part for part in path.with_suffix("").parts if part != "mod"]
    own = modules[0]
    if own not in order:
        yield f"{own} has no place in the order; give it one in check-layers.py"
        return
    for used in sorted(set(used_modules(source, len(modules)))):
        if used not in order:
            yield f"uses crate::{used}; name the module that defines it"
        elif order.index(used) > order.index(own):
            yield f"uses {used}, which comes after {own}"


def main() -> int:
    root = Path(__file__).resolve().parent.parent
    found = []
    for folder, order in ORDERS.items():
        paths = sorted((root / folder).rglob("*.rs"))
        found += [] if paths else [f"{folder}: holds no source"]
        for path in paths:
            if path.name not in ("lib.rs", "tests.rs"):
                own = faults(path.relative_to(root / folder), path.read_text(), order)
                found += [f"{path.relative_to(root)}: {fault}" for fault in own]
    print(*found, sep="\n", end="\n" * bool(found), file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
