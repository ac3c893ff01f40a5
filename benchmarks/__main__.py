import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import overhead
from benchmarks.figure import Figure

BENCHMARKS: dict[str, Callable[[Path], Iterator[Figure]]] = {
    "idle": overhead.idle_worker,
    "start": overhead.first_job,
    "probe": overhead.probe,
    "throughput": overhead.short_jobs,
}


def main(names: list[str]) -> int:
    if unknown := [name for name in names if name not in BENCHMARKS]:
        print(f"no benchmark {unknown[0]}; use {', '.join(BENCHMARKS)}", file=sys.stderr)
        return 2
    missed = False
    for name in names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as scratch:
            for figure in BENCHMARKS[name](Path(scratch)):
                print(figure, flush=True)
                missed |= figure.misses_target
    return 1 if missed else 0


sys.exit(main(sys.argv[1:]))
