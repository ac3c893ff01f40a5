#!/usr/bin/env python3
"""Checks the C++ sources against the rules of docs/architecture.md.

    scripts/check_architecture.py FILE...

Run it in the repository's root, with every C++ file. It prints each fault, and exits with 1 if
there is any.
"""

import posixpath
import re
import sys
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

# The other rooms that each room may include.
MAY_INCLUDE: dict[str, set[str]] = {
    "policies": set(),
    "base": {"policies"},
    "record": {"base", "policies"},
    "analysis": {"record", "base", "policies"},
    "wire": {"base"},
    "workloads": {"wire", "base"},
    "runtime": {"wire", "analysis", "record", "base", "policies"},
    "launcher": {"runtime", "wire", "analysis", "record", "base", "policies"},
}
# These folders are no rooms. They may include any room, and no room may include them.
OUTSIDE = {"tests", "benchmarks"}
# Only these folders may print, or read TOML and options.
FACE_THE_USER = {"launcher", "workloads"} | OUTSIDE

# The other files that may print, each with its reason.
MAY_PRINT = {
    "runtime/relay_main.cpp": "berth-relay is a program of its own",
    "runtime/jobs/relay.cpp": "a child that cannot exec says so in its job's log",
}

COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*
      | /\*.*?\*/
      | \bR"(?P<tag>[^(\s]*)\(.*?\)(?P=tag)"
      | "(?:\\.|[^"\\\n])*"
      | '(?:\\.[^'\n]*|[^'\\\n])'""",
    re.VERBOSE | re.DOTALL,
)
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">]+)[">]', re.MULTILINE)
USERS_INPUT = re.compile(r"toml\+\+/|boost/program_options")
PRINT = re.compile(
    r"""\b(?:stdout|stderr)\b
      | \bstd::w?(?:cout|cerr|clog)\b
      | \b(?:fmt|std)::v?print(?:ln)?\s*\(
      | (?<![\w.>])(?:v?printf|puts|putchar|perror)\s*\(
      | \b(?:writev?|v?dprintf|fdopen)\s*\(\s*(?:STDOUT_FILENO|STDERR_FILENO|[12])\s*,""",
    re.VERBOSE,
)
NAMESPACE_OR_TYPE = re.compile(
    r"^namespace (?P<namespace>berth[\w: ]*) \{"
    r"|^(?:struct|class|enum class) (?P<type>\w+)(?: [^;{]*)? \{",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Source:
    path: str
    text: str

    def place(self, match: re.Match[str]) -> str:
        line = match.string.count("\n", 0, match.start()) + 1
        return f"{self.path}:{line}"

    def code(self) -> str:
        """The text without its comments and literals, on the same lines."""
        return COMMENT_OR_LITERAL.sub(lambda found: " " + "\n" * found[0].count("\n"), self.text)


@dataclass(frozen=True)
class Include:
    place: str
    source: str
    header: str


def room_of(path: str) -> str:
    return path.partition("/")[0]


def includes_in(sources: Sequence[Source]) -> Iterator[Include]:
    """Each include, with the header's path from the root even if it was given as a relative one."""
    paths = {source.path for source in sources}
    for source in sources:
        for match in INCLUDE.finditer(source.text):
            beside = posixpath.normpath(posixpath.join(posixpath.dirname(source.path), match[1]))
            yield Include(source.place(match), source.path, beside if beside in paths else match[1])


def unknown_rooms(sources: Sequence[Source]) -> Iterator[str]:
    rooms = {room_of(source.path) for source in sources}
    for room in sorted(rooms - set(MAY_INCLUDE) - OUTSIDE - {"examples"}):
        yield f"{room}: is no known room; add it to MAY_INCLUDE, with the rooms that it may use"


def forbidden_includes(includes: Sequence[Include]) -> Iterator[str]:
    for include in includes:
        room, used = room_of(include.source), room_of(include.header)
        if room not in MAY_INCLUDE:
            continue
        if used in (set(MAY_INCLUDE) | OUTSIDE) - MAY_INCLUDE[room] - {room}:
            yield f"{include.place}: {room} may not include {used}; pass in what it needs"
        if room not in FACE_THE_USER and USERS_INPUT.match(include.header):
            yield f"{include.place}: {room} may not read TOML or options; pass in a plain struct"


def shortest_cycle(start: str, edges: dict[str, dict[str, Include]]) -> list[Include]:
    """The fewest includes that lead from a folder back to it, or none."""
    reached: set[str] = set()
    queue: deque[tuple[str, list[Include]]] = deque([(start, [])])
    while queue:
        folder, path = queue.popleft()
        for used, include in edges.get(folder, {}).items():
            if used == start:
                return [*path, include]
            if used not in reached:
                reached.add(used)
                queue.append((used, [*path, include]))
    return []


def folder_cycles(includes: Sequence[Include]) -> Iterator[str]:
    edges: dict[str, dict[str, Include]] = defaultdict(dict)
    for include in includes:
        folder, used = posixpath.dirname(include.source), posixpath.dirname(include.header)
        if folder != used:
            edges[folder].setdefault(used, include)
    reported: set[frozenset[Include]] = set()
    for start in sorted(edges):
        cycle = shortest_cycle(start, edges)
        if cycle and frozenset(cycle) not in reported:
            reported.add(frozenset(cycle))
            folders = " -> ".join(posixpath.dirname(step.source) for step in [*cycle, cycle[0]])
            steps = "".join(f"\n    {step.place} includes {step.header}" for step in cycle)
            yield f"folders include each other: {folders}{steps}"


def prints(sources: Sequence[Source]) -> Iterator[str]:
    for source in sources:
        room = room_of(source.path)
        if room in MAY_INCLUDE and room not in FACE_THE_USER and source.path not in MAY_PRINT:
            for place in dict.fromkeys(map(source.place, PRINT.finditer(source.code()))):
                yield f"{place}: {room} may not print; hand the text or an event to the launcher"


def types_of_one_name(sources: Sequence[Source]) -> Iterator[str]:
    """The linker takes two types of one name in one namespace for one, and says nothing."""
    first_places: dict[str, str] = {}
    for source in sources:
        if not source.path.endswith(".hpp"):
            continue
        namespace = ""
        for match in NAMESPACE_OR_TYPE.finditer(source.code()):
            if match["namespace"]:
                # The names of an inline namespace are those of the one around it too.
                namespace = re.sub(r"::inline \w+", "", match["namespace"])
                continue
            name, place = f"{namespace}::{match['type']}", source.place(match)
            if first_places.setdefault(name, place) != place:
                yield f"{place}: {name} is also defined at {first_places[name]}; rename one"


def main(paths: Sequence[str]) -> int:
    if not paths:
        print(__doc__, file=sys.stderr)
        return 2
    sources = [Source(path, Path(path).read_text("utf-8")) for path in sorted(set(paths))]
    includes = list(includes_in(sources))
    faults = [
        *unknown_rooms(sources),
        *forbidden_includes(includes),
        *folder_cycles(includes),
        *prints(sources),
        *types_of_one_name(sources),
    ]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
