"""What sharing one GPU gains, and whether its energy still adds up. A part of gpu_check."""

import itertools
import shlex
from collections.abc import Iterator
from typing import Any

from benchmarks.figure import Figure
from benchmarks.ranks import Command

JOBS = 4

# A program that cannot reach the daemon runs without it, so only the daemon's own list is proof.
NOTE_IF_CLIENT = """{} & job=$!
ask() {{ echo "$*" | nvidia-cuda-mps-control; }}
while [ "$CUDA_MPS_PIPE_DIRECTORY" ] && kill -0 $job 2> /dev/null; do
    if ask get_client_list "$(ask get_server_list)" | grep -qw $job; then
        echo mps_client=1 >> "$BERTH_REPORT"
        break
    fi
    sleep 0.1
done
wait $job
"""

Samples = list[tuple[float, float]]


def watched_for_mps(command: Command) -> list[str]:
    return ["sh", "-c", NOTE_IF_CLIENT.format(shlex.join(map(str, command)))]


def span(report: Any) -> tuple[float, float]:
    return min(job["start"] for job in report["jobs"]), max(job["end"] for job in report["jobs"])


def most_at_once(report: Any) -> int:
    jobs = report["jobs"]
    return max(sum(other["start"] <= job["start"] < other["end"] for other in jobs) for job in jobs)


def integrated_joules(samples: Samples, start: float, end: float) -> float:
    inside = [(when, watts) for when, watts in samples if start <= when <= end]
    return sum((b[0] - a[0]) * (a[1] + b[1]) / 2 for a, b in itertools.pairwise(inside))


def figures_of(way: str, report: Any, samples: Samples, in_turn: Any) -> Iterator[Figure]:
    """`in_turn` is the report of the same jobs, each with the whole GPU."""
    (start, end), (first, last) = span(report), span(in_turn)
    yield Figure(f"{way}: throughput over whole GPUs'", (last - first) / (end - start), "x")
    of_jobs = sum(job["gpu_joules"] for job in report["jobs"])
    left = report["total"]["gpu_joules"] - report["idle"]["gpu_joules"] - of_jobs
    yield Figure(f"{way}: GPU energy that is nobody's", round(1e6 * abs(left)), "µJ", 0)
    if joules := integrated_joules(samples, start, end):
        what = f"{way}: jobs' energy over integrated power"
        yield Figure(what, of_jobs / joules, "x", 1.15, at_least=0.85)
