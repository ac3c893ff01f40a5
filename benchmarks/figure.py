"""What every benchmark needs: the programs, a way to state a result, and a way to be run."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
BIN = Path(os.environ.get("BERTH_BIN", BUILD / "bin"))
BERTH = BIN / "berth"


class SkippedError(Exception):
    pass


def data_folder() -> Path:
    if "BERTH_TEST_DATA" not in os.environ:
        raise SkippedError("BERTH_TEST_DATA is not set")
    return Path(os.environ["BERTH_TEST_DATA"])


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str
    at_most: float | None = None
    kind: str = "measured"
    at_least: float | None = None

    @property
    def misses_target(self) -> bool:
        is_over = self.at_most is not None and not self.value <= self.at_most
        return is_over or (self.at_least is not None and not self.value >= self.at_least)

    def __str__(self) -> str:
        line = f"{self.what:<64}{self.value:>10.4g} {self.unit:<12}{self.kind:<11}"
        bounds = {"at least": self.at_least, "at most": self.at_most}
        target = ", ".join(
            f"{words} {bound:g}" for words, bound in bounds.items() if bound is not None
        )
        if not target:
            return line.rstrip()
        return f"{line}{target}: {'MISSED' if self.misses_target else 'met'}"


Benchmark = Callable[[Path], Iterator[Figure | str]]


def run_benchmarks(known: Mapping[str, Benchmark], names: list[str]) -> int:
    """Those that are named, or all. One that fails does not stop the rest."""
    if unknown := [name for name in names if name not in known]:
        print(f"no part is named {unknown[0]}; use {', '.join(known)}", file=sys.stderr)
        return 2
    missed = False
    for name in names or known:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                for figure in known[name](Path(scratch)):
                    print(figure, flush=True)
                    missed |= isinstance(figure, Figure) and figure.misses_target
            except SkippedError as reason:
                print(f"{name}: skipped, as {reason}")
            except Exception as error:
                print(f"{name}: FAILED: {type(error).__name__}: {error}")
                missed = True
    return 1 if missed else 0
