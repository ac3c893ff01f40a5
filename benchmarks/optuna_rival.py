"""Optuna's samplers, by the protocol of berth simulate tune."""

import csv
import statistics
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

LOGARITHMIC = ("batch_size", "learning_rate", "momentum", "max_units", "bpe_symbols", "num_embed")
TIMED_TRIALS = range(45, 55)


def logarithmic_in(table: Path) -> list[str]:
    with table.open() as file:
        return [name for name in next(csv.reader(file)) if name in LOGARITHMIC]


@dataclass(frozen=True)
class Outcome:
    regrets: dict[int, float]
    """By budget. Optuna is told of none, so one study serves for them all."""
    suggestion_seconds: float | None


def study(table: Path, sampler: str, seed: int, budgets: tuple[int, ...]) -> Outcome:
    import optuna  # here, as each process of a pool pays seconds for it
    import torch

    torch.set_num_threads(1)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")
    rows = np.genfromtxt(table, delimiter=",", names=True)
    names = [n for n in rows.dtype.names or () if n not in ("id", "cost", "loss", "test_loss")]
    points = np.column_stack([np.log(rows[n]) if n in LOGARITHMIC else rows[n] for n in names])
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0)
    losses, costs = rows["loss"], rows["cost"] / rows["cost"].mean()

    search = optuna.create_study(sampler=getattr(optuna.samplers, f"{sampler}Sampler")(seed=seed))
    spent, best, times = 0.0, dict.fromkeys(budgets, losses.max()), []
    while spent <= max(budgets):
        start = time.perf_counter()
        trial = search.ask()
        point = [trial.suggest_float(name, 0, 1) for name in names]
        if trial.number in TIMED_TRIALS:
            times.append(time.perf_counter() - start)
        row = ((points - point) ** 2).sum(axis=1).argmin()
        search.tell(trial, losses[row])
        spent += costs[row]
        best |= {budget: min(best[budget], losses[row]) for budget in budgets if spent <= budget}
    scale = np.median(losses) - losses.min()
    regrets = {budget: float((loss - losses.min()) / scale) for budget, loss in best.items()}
    return Outcome(regrets, statistics.median(times) if times else None)
