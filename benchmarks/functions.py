"""Small functions through berth.Executor, beside submitit and HyperQueue's Python API."""

import importlib.util
import os
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.dispatch import CORES, ROUNDS, new_folder, seconds_of
from benchmarks.figure import BIN, BUILD, Figure

FUNCTIONS = 1000
RIVALS = {"submitit": "submitit's local executor", "hyperqueue": "HyperQueue's Python API"}


def beside_other_executors(scratch: Path, count: int = FUNCTIONS) -> Iterator[Figure | str]:
    """Each time is of a whole script, with the start and the end of its run or its server."""
    names = {"berth": "berth.Executor"}
    for tool, name in RIVALS.items():
        if importlib.util.find_spec(tool):
            names[tool] = name
        else:
            yield f"{name}: skipped, as it is not installed"
    driver = [
        *("env", f"PATH={BIN.absolute()}:{os.environ['PATH']}"),
        f"PYTHONPATH={BUILD.parent / 'python'}",
        *(sys.executable, str(Path(__file__).with_name("small_functions.py"))),
    ]
    times: dict[str, list[float]] = {tool: [] for tool in names}
    for _ in range(ROUNDS):
        for tool, seconds in times.items():
            seconds.append(seconds_of([*driver, tool, str(count), str(CORES)], new_folder(scratch)))
    medians = {tool: statistics.median(seconds) for tool, seconds in times.items()}
    for tool, name in names.items():
        yield Figure(f"{count:,} small functions on {CORES} cores: {name}", medians[tool], "s")
    for tool in list(names)[1:]:
        yield Figure(f"berth over {names[tool]}", medians["berth"] / medians[tool], "x", 1)
