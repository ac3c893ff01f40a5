import sys

from benchmarks import (
    dispatch,
    kills,
    live,
    metering,
    overhead,
    reporting,
    scale,
    scheduling,
    training,
    tuning,
)
from benchmarks.figure import Benchmark, run_benchmarks

BENCHMARKS: dict[str, Benchmark] = {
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
    "training": training.beside_pytorch,
    "uneven": training.uneven_ranks,
    "repeats": training.probe_repeats,
    "tune": tuning.on_published_tables,
    "optuna": tuning.beside_optuna,
    "suggestions": tuning.suggestions,
    "diverging": tuning.diverging,
    "curves": tuning.early_stopping,
    "price": tuning.stopping_rule,
}


sys.exit(run_benchmarks(BENCHMARKS, sys.argv[1:]))
