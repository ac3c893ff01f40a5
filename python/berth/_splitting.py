"""Splits a batch among ranks of unequal speed, so that none waits for another."""

import functools
import itertools
import math
import os
from dataclasses import dataclass

from berth._reporting import report

# Speeds that differ by less may be only the noise of measuring them.
NOTABLE_RATIO = 1.1


@dataclass(frozen=True)
class Share:
    """This rank's `samples` of a batch, and the `weight` by which to multiply their mean loss."""

    samples: slice
    weight: float


def speeds() -> list[float]:
    """Each rank's speed, with the fastest as 1. Outside berth they are all 1."""
    ranks = int(os.environ.get("WORLD_SIZE", "1"))
    try:
        given = [float(word) for word in os.environ.get("BERTH_RANK_SPEEDS", "").split(",")]
    except ValueError:
        given = []
    is_sound = len(given) == ranks and all(0 < speed < math.inf for speed in given)
    return given if is_sound else [1.0] * ranks


def share_of(batch_size: int) -> Share:
    """This rank's part of a batch of that many samples over all ranks, and at least one of them.

    With each rank's mean loss times its weight, the mean of the ranks' gradients, which is what
    DistributedDataParallel takes, is the gradient of the whole batch.
    """
    rank, of_ranks = int(os.environ.get("RANK", "0")), speeds()
    ranks = len(of_ranks)
    if batch_size < ranks:
        raise ValueError(f"a batch of {batch_size} cannot be split among {ranks} ranks")
    if max(of_ranks) <= NOTABLE_RATIO * min(of_ranks):
        of_ranks = [1.0] * ranks
    edges, total = [0], sum(of_ranks)
    for served, speed in enumerate(itertools.accumulate(of_ranks), start=1):
        fair = round(batch_size * speed / total)
        edges.append(min(max(fair, edges[-1] + 1), batch_size - (ranks - served)))
    weight = (edges[rank + 1] - edges[rank]) * ranks / batch_size
    report_once(weight)
    return Share(slice(edges[rank], edges[rank + 1]), weight)


@functools.lru_cache(maxsize=1)
def report_once(share: float) -> None:
    """Without it, berth would take a slow rank with little to do for a fast one."""
    report(batch_share=share)
