import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import dispatch, kills, live, metering, overhead, reporting, scale, scheduling
from benchmarks.figure import Figure, NoDataError

BENCHMARKS: dict[str, Callable[[Path], Iterator[Figure | str]]] = {
    "idle": overhead.idle_worker,
    "start": overhead.first_job,
    "probe": overhead.probe,
    "throughput": dispatch.beside_other_launchers,
    "torchrun": dispatch.beside_torchrun,
    "queue": dispatch.long_queue,
    "hosts": dispatch.many_hosts,
    "messages": dispatch.cost_of_a_message,
    "kills": kills.kills,
    "metering": metering.meters,
    "codecarbon": metering.beside_codecarbon,
    "report": reporting.ten_million,
    "report-large": reporting.hundred_million,
    "reference": scheduling.reference,
    "headline": scheduling.headline,
    "context": scheduling.context,
    "makespan": scheduling.makespan,
    "shape": scheduling.shape,
    "scale": scale.decisions,
    "straggler": live.straggler,
    "prediction": live.prediction,
}


def main(names: list[str]) -> int:
    if unknown := [name for name in names if name not in BENCHMARKS]:
        print(f"no benchmark {unknown[0]}; use {', '.join(BENCHMARKS)}", file=sys.stderr)
        return 2
    missed = False
    for name in names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                for figure in BENCHMARKS[name](Path(scratch)):
                    print(figure, flush=True)
                    missed |= isinstance(figure, Figure) and figure.misses_target
            except NoDataError:
                print(f"{name}: skipped, as BERTH_TEST_DATA is not set")
    return 1 if missed else 0


sys.exit(main(sys.argv[1:]))
