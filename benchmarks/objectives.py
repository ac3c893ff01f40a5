"""Made-up tuning problems in which some trials diverge to a huge loss, as tables of random points.

Each takes a point of the unit cube, and gives a loss and a cost.
"""

import csv
import math
import random
from collections.abc import Callable, Sequence
from pathlib import Path

Objective = Callable[[Sequence[float]], tuple[float, float]]

ROWS = 20_000


def blown_up(excess: float) -> float:
    return float(10 ** (2 + 20 * excess))


def cliff(point: Sequence[float]) -> tuple[float, float]:
    """A faster rate is better, right up to where momentum makes it unstable."""
    rate, momentum, batch, decay = point
    speed = rate + 0.3 * momentum - 0.15 * batch
    loss = 0.3 + (0.8 - speed) + 0.6 * (decay - 0.35) ** 2 + 0.4 * (momentum - 0.7) ** 2
    return blown_up(speed - 0.8) if speed > 0.8 else loss + 0.3 * (batch - 0.4) ** 2, 3 - 2 * batch


def wells(point: Sequence[float]) -> tuple[float, float]:
    """Three minima of different depth, and a corner that diverges."""
    centres = {0.9: (0.2, 0.7, 0.3, 0.6), 0.7: (0.7, 0.2, 0.6, 0.3), 0.5: (0.3, 0.2, 0.8, 0.8)}
    loss = 1 - sum(
        depth * math.exp(-7 * math.dist(point, at) ** 2) for depth, at in centres.items()
    )
    excess = point[0] + point[1] - 1.25
    return blown_up(excess) if excess > 0 else loss, 1 + point[2]


def scaling(point: Sequence[float]) -> tuple[float, float]:
    """A larger model is better and costs up to 30 times more, and it bears less of a rate."""
    width, depth, rate, dropout, warm_up = point
    size = 0.6 * width + 0.4 * depth
    limit = 0.9 - 0.35 * depth + 0.1 * warm_up
    loss = 2 - size + 2 * (limit - 0.15 - rate) ** 2 + (dropout - 0.5 * size) ** 2
    return blown_up(rate - limit) if rate > limit else loss, 30**size


OBJECTIVES: dict[str, tuple[Objective, int]] = {
    "cliff": (cliff, 4),
    "wells": (wells, 4),
    "scaling": (scaling, 5),
}


def write_tables(folder: Path) -> list[Path]:
    dice = random.Random(0)
    for name, (objective, dimensions) in OBJECTIVES.items():
        with (folder / f"{name}.csv").open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow([*(f"x{i}" for i in range(dimensions)), "loss", "cost"])
            for _ in range(ROWS):
                point = [round(dice.random(), 5) for _ in range(dimensions)]
                table.writerow([*point, *objective(point)])
    return [folder / f"{name}.csv" for name in OBJECTIVES]
