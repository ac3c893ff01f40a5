"""The work of Hydra's launcher, apart from the plugin that every Hydra program imports."""

import contextlib
import functools
import itertools
import logging
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.singleton import Singleton
from hydra.core.utils import JobReturn, JobStatus, filter_overrides, run_job, setup_globals
from omegaconf import OmegaConf, open_dict

from berth._executor import Executor
from berth._jobs import Job
from berth._reporting import as_number, report

log = logging.getLogger(__name__)

Point = dict[str, str]

# In a job's folder. It is hidden, so that a search of the sweep's folder finds each file once.
LINK_TO_OUTPUTS = ".hydra-outputs"
RETURN_METRIC = "return_value"
MOST_RETURN_METRICS = 100
BERTHS_PLACEHOLDERS = (
    *("job_dir", "ranks", "nodes", "ranks_per_node"),
    *("node_rank", "master_addr", "master_port", "hosts"),
)


class Multirun:
    """The batches of one sweeper, as one sweep of one run. The run ends when Python does."""

    def __init__(self, context: Any, task: Any, config: Any, settings: Mapping[str, Any]) -> None:
        self._launch = functools.partial(launch_in_job, context, task, config)
        keys = {key: value for key, value in settings.items() if value is not None}
        self._name = keys.pop("name", config.hydra.job.name)
        folder = keys.pop("folder", None) or unused_folder_in(Path(config.hydra.sweep.dir))
        given = keys.get("metric_files", [])
        if keys.get("metrics") != "none":
            keys["metric_files"] = [
                *([given] if isinstance(given, str) else given),
                f"{{job_dir}}/{LINK_TO_OUTPUTS}",
            ]
        self._executor = Executor(folder, **keys)
        self._points: dict[str, set[tuple[tuple[str, str], ...]]] = {}
        log.info(f"The jobs' output and results: berth logs {folder}, berth results {folder}")

    def launch(self, batch: Sequence[Sequence[str]], first_number: int) -> list[JobReturn]:
        log.info(f"Launching {len(batch)} jobs with berth")
        singletons = Singleton.get_state()
        sweeps: dict[str, dict[int, tuple[Point, Any]]] = {}
        for number, overrides in enumerate(batch, first_number):
            log.info(f"\t#{number} : {' '.join(filter_overrides(overrides))}")
            point = point_of(overrides)
            call = functools.partial(self._launch, singletons, list(overrides), number)
            sweeps.setdefault(self._sweep_for(point), {})[number] = point, call
        jobs: dict[int, Job[JobReturn]] = {}
        for name, members in sweeps.items():
            futures = self._executor._submit_sweep(name, list(members.values()))
            jobs.update(zip(members, futures, strict=True))
        return [
            return_of(jobs[number], overrides)
            for number, overrides in enumerate(batch, first_number)
        ]

    def _sweep_for(self, point: Point) -> str:
        """A sweep has one set of parameters and each point once, but a sweeper may repeat one."""
        values = tuple(point.items())
        for copy in itertools.count(1):
            name = self._name if copy == 1 else f"{self._name}-{copy}"
            points = self._points.setdefault(name, set())
            if values not in points and dict(next(iter(points), values)).keys() == point.keys():
                break
        points.add(values)
        return str(name)


def unused_folder_in(sweep_folder: Path) -> Path:
    """Hydra lets a sweep be run again in its folder, and each time is a run of its own."""
    names = itertools.chain(["berth"], (f"berth-{copy}" for copy in itertools.count(2)))
    return next(sweep_folder / name for name in names if not (sweep_folder / name).exists())


def point_of(overrides: Sequence[str]) -> Point:
    """As in {"model.lr": "0.1", "db_engine": "pg"} for +model.lr=0.1 and db/engine=pg."""
    point = {}
    for override in overrides:
        key, _, value = override.partition("=")
        name = re.sub(r"[^\w.]|^(?=\d)", "_", key.lstrip("+~"), flags=re.ASCII)
        if key.lstrip("+~").startswith(("hydra.", "hydra/")):
            continue
        if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
            value = value[1:-1]
        point[name + "_" * (name in BERTHS_PLACEHOLDERS)] = "~" if key[0] == "~" else value
    return dict(sorted(point.items()))


def return_of(job: Job[JobReturn], overrides: Sequence[str]) -> JobReturn:
    if (error := job.exception()) is None:
        return job.result()
    failure = JobReturn(overrides=list(filter_overrides(overrides)), status=JobStatus.FAILED)
    failure.return_value = error
    return failure


def launch_in_job(
    context: Any, task: Any, config: Any, singletons: Any, overrides: list[str], number: int
) -> JobReturn:
    Singleton.set_state(singletons)
    setup_globals()
    config = context.config_loader.load_sweep_config(config, overrides)
    with open_dict(config):
        config.hydra.job.id = config.hydra.job.num = number
    HydraConfig.instance().set_config(config)
    outputs = Path(config.hydra.sweep.dir, str(config.hydra.sweep.subdir)).absolute()
    with contextlib.suppress(FileExistsError):  # by another rank, or an earlier attempt
        Path(os.environ["BERTH_JOB_DIR"], LINK_TO_OUTPUTS).symlink_to(outputs)
    returned = run_job(
        hydra_context=context,
        task_function=task,
        config=config,
        job_dir_key="hydra.sweep.dir",
        job_subdir_key="hydra.sweep.subdir",
    )
    if returned.status != JobStatus.COMPLETED:
        raise returned._return_value  # so that berth, too, knows that the job has failed
    report(numbers_in(returned.return_value))
    return returned


def numbers_in(value: Any) -> dict[str, float]:
    """A sweeper with several objectives is returned a sequence of them."""
    named = {RETURN_METRIC: value}
    if isinstance(value, Mapping):
        named = {f"{RETURN_METRIC}.{key}": item for key, item in value.items()}
    elif isinstance(value, list | tuple) or OmegaConf.is_list(value):
        named = {f"{RETURN_METRIC}.{index}": item for index, item in enumerate(value)}
    numbers = {}
    for name, item in itertools.islice(named.items(), MOST_RETURN_METRICS):
        with contextlib.suppress(Exception):
            if not isinstance(item, str):
                numbers[name] = as_number(item)
    return numbers
