"""`hydra/launcher=berth`. Hydra imports this in every program, so it does little until used."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from hydra.core.config_store import ConfigStore
from hydra.core.utils import JobReturn, configure_log, setup_globals
from hydra.plugins.launcher import Launcher
from omegaconf import OmegaConf

if TYPE_CHECKING:
    from berth._hydra import Multirun

# The keywords of berth.Executor, and the usual job keys. Any other key is added with a "+".
SETTINGS = """
    folder launcher run_options program
    name ranks gpus_per_rank cpus device memory ram launch setup wrapper env max_parallel priority
    estimate retries timeout grace checkpoints metrics metric_files snapshot share
"""

ConfigStore.instance().store(
    group="hydra/launcher",
    name="berth",
    node={"_target_": f"{__name__}.BerthLauncher", **dict.fromkeys(SETTINGS.split())},
    provider="berth",
)


class BerthLauncher(Launcher):  # type: ignore[misc]
    def __init__(self, **settings: Any) -> None:
        self._settings = {
            key: OmegaConf.to_container(value, resolve=True)
            if OmegaConf.is_config(value)
            else value
            for key, value in settings.items()
        }
        self._multirun: Multirun | None = None

    def setup(self, *, hydra_context: Any, task_function: Any, config: Any) -> None:
        self._context, self._task, self._config = hydra_context, task_function, config

    def launch(
        self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int
    ) -> list[JobReturn]:
        from berth._hydra import Multirun

        setup_globals()
        configure_log(self._config.hydra.hydra_logging, self._config.hydra.verbose)
        if self._multirun is None:
            self._multirun = Multirun(self._context, self._task, self._config, self._settings)
        return self._multirun.launch(job_overrides, initial_job_idx)
