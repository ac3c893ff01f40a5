"""What it costs to follow a long sweep member by member."""

import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.dispatch import ROUNDS, new_folder, seconds_of
from benchmarks.figure import BERTH, Figure

SHORT_SWEEP, LONG_SWEEP = 10_000, 100_000

PIPELINE = """
[[job]]
name = "train"
command = ["/bin/true", "{{seed}}"]
sweep = {{ seed = {{ range = {members} }} }}

[[job]]
name = "eval"
command = ["/bin/true", "{{dir:train}}"]
for_each = "train"

[[job]]
name = "summary"
command = ["/bin/true", "{{dir:eval}}"]
after_any = ["train", "eval"]
"""


def seconds_to_plan(scratch: Path, members: int) -> float:
    """A dry run reads the file, links the members and schedules every job, but starts none."""
    folder = new_folder(scratch)
    (folder / "jobs.toml").write_text(PIPELINE.format(members=members))
    seconds = seconds_of([BERTH, "run", "jobs.toml", "--profile", "none", "--dry-run"], folder)
    shutil.rmtree(folder)
    return seconds


def long_pipeline(scratch: Path) -> Iterator[Figure]:
    sizes = (SHORT_SWEEP, LONG_SWEEP)
    rounds = [[seconds_to_plan(scratch, size) for size in sizes] for _ in range(ROUNDS)]
    short, long = map(statistics.median, zip(*rounds, strict=True))
    yield Figure(f"for_each of {LONG_SWEEP} members: a whole dry run", long, "s")
    growth = (long / LONG_SWEEP) / (short / SHORT_SWEEP)
    yield Figure("time for each member of the long sweep, over the short", growth, "x", at_most=1.5)
