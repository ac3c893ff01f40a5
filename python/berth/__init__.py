"""Report steps from a job with `report` and `steps`, and read a run's record with `load`."""

from typing import TYPE_CHECKING

from berth._reporting import report, steps
from berth._splitting import Share, share_of, speeds

__all__ = [
    "Record",
    "RecordError",
    "Share",
    "StaleRecordWarning",
    "load",
    "report",
    "share_of",
    "speeds",
    "steps",
]

if TYPE_CHECKING:
    from berth._record import Record, StaleRecordWarning, load
    from berth._storage import RecordError
else:

    def __getattr__(name):
        # On first use, so that a job that only reports neither needs pandas nor waits for it.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from berth import _record

        return getattr(_record, name)
