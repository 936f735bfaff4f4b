#!/usr/bin/env python3
"""Fails where a module uses one that comes later in its crate's order, or files form a circle.

Each top-level module must be listed, and be named by its real path: a name that `lib.rs` passes on
would hide the module that it comes from.

Files may import each other in a circle only if one of them is a module that holds all the others.
An import leads to the file that defines the name, whichever modules pass it on.

Unit tests may use anything.
"""

import re
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# A path as its segments. A file goes by the path of its module, and `lib.rs` by the empty one.
RustPath = tuple[str, ...]
Imports = dict[RustPath, set[RustPath]]

# Each may use itself and those before it.
ORDERS = {
    "analysis/src": [
        *[
            "base",
            "thresholds",
            "trace",
            "model",
            "totals",
            "findings",
            "faults",
            "speed",
            "report",
        ],
        *["compare", "timeline", "synthetic"],
    ],
    "interposer/src": [
        *[
            "base",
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

WITHOUT_CIRCLES = ["analysis/src"]

COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\br(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""", re.DOTALL
)
USE = re.compile(r"\buse\s+([\w:{},*\s]+);")
ITEM = re.compile(
    r"^(?:pub(?:\([^)]*\))? )?(?:const |unsafe )*"
    r"(?:struct|enum|fn|const|static|type|trait) (\w+)",
    re.MULTILINE,
)


def code_of(source: str) -> str:
    """A file without its comments, its strings and its unit tests.

    >>> code_of('f("// a::b", c::d) // e::f')
    'f(, c::d) '
    """
    return COMMENT_OR_LITERAL.sub("", re.split(r"#\[cfg\(test\)\]\nmod tests \{", source)[0])


def module_of(path: Path) -> RustPath:
    """The module of a file, whose path is given from the crate's source folder.

    >>> module_of(Path("a/mod.rs")), module_of(Path("a/b.rs")), module_of(Path("lib.rs"))
    (('a',), ('a', 'b'), ())
    """
    return tuple(part for part in path.with_suffix("").parts if part not in ("mod", "lib"))


def used_modules(source: str, depth: int) -> Iterator[str]:
    """The top-level modules that a file names, where its own module lies `depth` below the root.

    >>> list(used_modules("use crate::a::B; fn f() { crate::c::d() } // crate::e", 2))
    ['a', 'c']
    >>> list(used_modules("use super::sibling; use super::super::other::X;", 2))
    ['other']
    >>> list(used_modules("use crate::{a::B, c};", 2))
    ['a', 'c']
    >>> list(used_modules("use crate::*;", 2))
    ['*']
    >>> list(used_modules("#[cfg(test)]\\nmod tests { use crate::late::X; }", 2))
    []
    """
    file = File.parse(source)
    for path in sorted(file.mentioned | {(*glob, "*") for glob in file.globs}):
        for root in [("crate",), ("super",) * depth]:
            if path[: len(root)] == root:
                yield from path[len(root) : len(root) + 1]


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
    modules = module_of(path)
    layer = modules[0]
    if layer not in order:
        yield f"{layer} has no place in the order; give it one in check-layers.py"
        return
    for used in sorted(set(used_modules(source, len(modules)))):
        if used not in order:
            yield f"uses crate::{used}; name the module that defines it"
        elif order.index(used) > order.index(layer):
            yield f"uses {used}, which comes after {layer}"


def use_tree(tree: str) -> Iterator[tuple[str, RustPath]]:
    """Each name that a `use` declares, with the path that it stands for. A glob is named `*`.

    >>> list(use_tree("a::{self, b::{C as D, *}, E,}"))
    [('a', ('a',)), ('D', ('a', 'b', 'C')), ('*', ('a', 'b')), ('E', ('a', 'E'))]
    """
    prefixes: list[RustPath] = [()]
    for text, delimiter in re.findall(r"([^{},]*)([{},])", tree + ","):
        written, _, alias = text.partition(" as ")
        path = prefixes[-1] + tuple(re.findall(r"\w+|\*", written))
        if delimiter == "{":
            prefixes.append(path)
        elif written.strip():
            if path[-1] == "self":
                path = path[:-1]
            yield alias.strip() or path[-1], path[:-1] if path[-1] == "*" else path
        if delimiter == "}":
            prefixes.pop()


@dataclass
class File:
    """What a file defines, and the paths that it names as they are written."""

    items: set[str]
    imported: dict[str, RustPath]
    globs: list[RustPath]
    mentioned: set[RustPath]

    @staticmethod
    def parse(source: str) -> "File":
        code = code_of(source)
        uses = [use for tree in USE.findall(code) for use in use_tree(tree)]
        inline = re.findall(r"(?<!::)(?<![^.]\.)\b\w+(?:::\w+)*", USE.sub("", code))
        return File(
            items=set(ITEM.findall(code)),
            imported={name: path for name, path in uses if name != "*"},
            globs=[path for name, path in uses if name == "*"],
            mentioned={path for name, path in uses if name != "*"}
            | {tuple(path.split("::")) for path in inline},
        )


class Crate:
    """Finds the file that defines a name, as the compiler would."""

    def __init__(self, sources: dict[str, str]) -> None:
        self.names = {module_of(Path(name)): name for name in sources}
        self.files = {module: File.parse(sources[name]) for module, name in self.names.items()}
        # The names that are being looked up. Globs may lead back to them.
        self.pending: set[RustPath] = set()

    def resolve(self, module: RustPath, path: RustPath) -> RustPath | None:
        """The full path of what `module` calls `path`, or None if that is outside the crate."""
        here = module
        for position, segment in enumerate(path):
            if here and here not in self.files:
                break
            if segment == "crate":
                here = ()
            elif segment == "super":
                here = here[:-1]
            elif segment != "self":
                found = self.look_up(here, segment)
                if found is None:
                    # A later segment that is not found is an item that a macro defines.
                    return (*here, segment) if position else None
                here = found
        return here

    def look_up(self, module: RustPath, name: str) -> RustPath | None:
        """The full path of a name that is in scope in `module`."""
        full = (*module, name)
        file = self.files.get(module)
        if full in self.files or (file and name in file.items):
            return full
        if file is None or full in self.pending:
            return None
        self.pending.add(full)
        if name in file.imported:
            found = self.resolve(module, file.imported[name])
        else:
            sources = (self.resolve(module, glob) for glob in file.globs)
            matches = (self.look_up(source, name) for source in sources if source is not None)
            found = next(filter(None, matches), None)
        self.pending.remove(full)
        return found

    def imports(self) -> Imports:
        """For each file, the other files whose items it names."""
        imports: Imports = {}
        for module, file in self.files.items():
            resolved = (self.resolve(module, path) for path in file.mentioned)
            items = (path for path in resolved if path and path not in self.files)
            imports[module] = {item[:-1] for item in items if item[:-1] in self.files} - {module}
        return imports


def shortest_circle(imports: Imports, first: RustPath, second: RustPath) -> list[RustPath]:
    """The shortest circle in which `first` imports `second`, or an empty list.

    Neither may hold the other. The circle avoids every module that holds both.
    """
    routes = {second: [first, second]}
    queue = deque([second])
    while queue:
        here = queue.popleft()
        if first in imports[here]:
            return routes[here]
        for step in sorted(imports[here] - routes.keys()):
            if not (holds(step, first) and holds(step, second)):
                routes[step] = [*routes[here], step]
                queue.append(step)
    return []


def holds(outer: RustPath, inner: RustPath) -> bool:
    return inner[: len(outer)] == outer


def circles(sources: dict[str, str]) -> list[str]:
    """The circles among a crate's files, which are given as their text by their path.

    >>> circles({"a.rs": "use crate::b::B;", "b.rs": "use crate::c::C;", "c.rs": ""})
    []
    >>> circles({"a.rs": "use crate::b::B;", "b.rs": "use super::c::{self};\\nfn f() { c::g() }",
    ...          "c.rs": "fn g() { crate::a::h() }"})
    ['a.rs -> b.rs -> c.rs -> a.rs']

    A name that the parent passes on leads to the sibling that defines it, even through a glob.

    >>> family = {"m/mod.rs": "pub use a::A; use self::b::*; struct M;",
    ...           "m/a.rs": "use super::{B, M};\\npub struct A(B, M);"}
    >>> circles(family | {"m/b.rs": "use super::*;\\npub struct B(A);"})
    ['m/a.rs -> m/b.rs -> m/a.rs']

    A module and its children may use each other. Comments and tests do not count.

    >>> circles(family | {"m/b.rs": "use super::*;\\npub struct B(M); // A"})
    []
    >>> circles(family | {"m/b.rs": "pub struct B;\\n#[cfg(test)]\\nmod tests { use super::A; }"})
    []

    That does not excuse a circle that leaves the module.

    >>> circles(family | {"m/b.rs": "use crate::x::X;\\nstruct B;", "x.rs": "use crate::m::M;"})
    ['m/a.rs -> m/b.rs -> x.rs -> m/mod.rs -> m/a.rs']
    """
    crate = Crate(sources)
    imports = crate.imports()
    found = set()
    for first, used in imports.items():
        for second in used:
            if holds(first, second) or holds(second, first):
                continue
            names = [crate.names[module] for module in shortest_circle(imports, first, second)]
            if names:
                start = names.index(min(names))
                found.add(" -> ".join(names[start:] + names[: start + 1]))
    return sorted(found)


def main() -> int:
    root = Path(__file__).resolve().parent.parent
    found = []
    for folder, order in ORDERS.items():
        sources = {
            path.relative_to(root / folder).as_posix(): path.read_text(encoding="utf-8")
            for path in sorted((root / folder).rglob("*.rs"))
            if path.name not in ("lib.rs", "tests.rs")
        }
        if not sources:
            found.append(f"{folder}: holds no source")
        for name, source in sources.items():
            found += [f"{folder}/{name}: {fault}" for fault in faults(Path(name), source, order)]
        if folder in WITHOUT_CIRCLES:
            found += [f"{folder}: a circle of imports: {circle}" for circle in circles(sources)]
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
