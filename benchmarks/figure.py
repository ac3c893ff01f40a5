"""What every benchmark needs: the program, and a way to state a result."""

import os
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
BERTH = BUILD / "bin" / "berth"


class NoDataError(Exception):
    pass


def data_folder() -> Path:
    if "BERTH_TEST_DATA" not in os.environ:
        raise NoDataError
    return Path(os.environ["BERTH_TEST_DATA"])


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str
    at_most: float | None = None
    kind: str = "measured"

    @property
    def misses_target(self) -> bool:
        return self.at_most is not None and not self.value <= self.at_most

    def __str__(self) -> str:
        line = f"{self.what:<64}{self.value:>10.4g} {self.unit:<12}{self.kind:<11}"
        if self.at_most is None:
            return line.rstrip()
        return f"{line}target {self.at_most:g}: {'MISSED' if self.misses_target else 'met'}"
