"""A job as a future, and how its end becomes that future's result or exception."""

import contextlib
import functools
import pickle
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

from berth._call import outcome_path
from berth._live_run import Change

T = TypeVar("T")


class JobError(RuntimeError):
    """A job did not succeed, and left no exception of its own.

    `state` is its state in the record, or "refused". `returncode` is None unless a rank exited.
    """

    def __init__(self, message: str, state: str = "failed", returncode: int | None = None) -> None:
        super().__init__(message)
        self.state, self.returncode = state, returncode


class RemoteTraceback(Exception):
    """The `__cause__` of a function's exception, which shows where in the job it was raised."""


class CompletedCommand(subprocess.CompletedProcess[str]):
    """The result of a command. Rank 0's `stdout` and `stderr` are read when they are first used."""

    def __init__(self, args: Any, log_stem: Path) -> None:
        self.args, self.returncode, self._log_stem = args, 0, log_stem

    @functools.cached_property
    def stdout(self) -> str:  # type: ignore[override]
        return self._log(".out")

    @functools.cached_property
    def stderr(self) -> str:  # type: ignore[override]
        return self._log(".err")

    def __repr__(self) -> str:
        return f"CompletedCommand(args={self.args!r}, returncode=0)"

    def _log(self, ending: str) -> str:
        try:
            return Path(f"{self._log_stem}{ending}").read_text(errors="replace")
        except FileNotFoundError:  # an empty log is removed
            return ""


class Job(Future[T]):
    """The future of a job. `name` is the job's in the run, and `folder` its own, once it starts."""

    def __init__(
        self, name: str, work: "Call | Command", cancel: Callable[["Job[T]"], None]
    ) -> None:
        super().__init__()
        self.name = name
        self.folder: Path | None = None
        self._work, self._cancel_in_run = work, cancel
        self._leaving_queue = threading.Lock()
        self._has_begun: bool | None = None

    def __reduce__(self) -> Any:
        raise TypeError(
            f'the future of job "{self.name}" cannot be an argument; pass its result(), or its '
            "folder, and wait for it with options(after=...)"
        )

    def cancel(self) -> bool:
        """Takes the job out of the queue. As with any future, False if it has started."""
        if not super().cancel():
            return False
        self._begin()
        return True

    def stop(self) -> None:
        """Cancels the job even if it has started. It gets its stop signal and its grace."""
        if not self.cancel() and not self.done():
            self._cancel_in_run(self)

    def _begin(self) -> bool:
        """False if it was cancelled, which `wait` and `as_completed` learn only from this."""
        with self._leaving_queue:
            if self._has_begun is None:
                self._has_begun = self.set_running_or_notify_cancel()
            return self._has_begun

    def _note(self, change: Change, run_folder: Path) -> None:
        if change["state"] == "queued" and not change["ended"]:
            return
        self.folder = run_folder / "jobs" / change["folder"]
        if not self._begin() or not change["ended"]:
            return
        try:
            result = self._work.result(change, run_folder)
        except BaseException as error:  # unpickling runs the user's code
            self.set_exception(error)
        else:
            self.set_result(result)

    def _fail(self, error: BaseException) -> None:
        if self._begin():
            self.set_exception(error)


class Command:
    def __init__(self, args: object) -> None:
        self._args = args

    def result(self, end: Change, run_folder: Path) -> Any:
        if end["state"] != "succeeded":
            raise error_of(end)
        stem = run_folder / "logs" / end["folder"] / f"attempt-{end['attempt']}.rank-0"
        return CompletedCommand(self._args, stem)

    def discard(self) -> None:
        pass


class Call:
    """A pickled call. It is kept while the job might be retried or resumed."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def result(self, end: Change, run_folder: Path) -> Any:
        if end["state"] != "succeeded":
            raise self._exception(end)
        outcome = Path(outcome_path(str(self._path), end["attempt"], 0))
        try:
            content = outcome.read_bytes()
        except FileNotFoundError:
            raise JobError(
                f'job "{end["name"]}" exited before its function returned', end["state"], 0
            ) from None
        try:
            value = pickle.loads(content)
        except Exception as error:
            raise pickle.UnpicklingError(
                f'the result of job "{end["name"]}", in {outcome}, cannot be unpickled: {error!r}'
            ) from error
        remove(outcome)
        self.discard()
        return value

    def discard(self) -> None:
        remove(self._path)

    def _exception(self, end: Change) -> BaseException:
        outcome = Path(outcome_path(str(self._path), end["attempt"], end["failed_rank"]))
        try:
            trace, content = pickle.loads(outcome.read_bytes())
        except Exception:  # it died before it had said why
            return error_of(end)
        remove(outcome)
        try:
            error: BaseException = pickle.loads(content)
        except Exception:
            error = error_of(end)
        error.__cause__ = RemoteTraceback(f'in job "{end["name"]}"\n{trace.rstrip()}')
        return error


def error_of(end: Change) -> JobError:
    state = end["state"]
    what = {"failed": "failed", "queued": "did not start"}.get(state, f"was {state}")
    message = f'job "{end["name"]}" {what}' + (f": {end['reason']}" if end["reason"] else "")
    if state != "failed":
        return JobError(message, state)
    return JobError(f"{message}\n{end['log_tail']}".rstrip(), state, end["exit_code"])


def remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
