"""Report steps from a job with `report` and `steps`, run jobs with an `Executor`, and read a run's
record with `load`."""

from typing import TYPE_CHECKING

from berth._reporting import report, steps
from berth._splitting import Share, share_of, speeds

__all__ = [
    "Executor",
    "Job",
    "JobError",
    "Record",
    "RecordError",
    "RunError",
    "Share",
    "StaleRecordWarning",
    "load",
    "report",
    "share_of",
    "speeds",
    "steps",
]

if TYPE_CHECKING:
    from berth._executor import Executor
    from berth._jobs import Job, JobError
    from berth._live_run import RunError
    from berth._record import Record, StaleRecordWarning, load
    from berth._storage import RecordError
else:
    _MODULES = {
        "Executor": "_executor",
        "Job": "_jobs",
        "JobError": "_jobs",
        "RunError": "_live_run",
    }

    def __getattr__(name):
        # On first use, so that a job that only reports neither needs pandas nor waits for it.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        import importlib

        try:
            module = importlib.import_module(f"berth.{_MODULES.get(name, '_record')}")
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                f"berth.{name} needs {error.name}; pip install h5py pandas", name=error.name
            ) from error
        return getattr(module, name)
