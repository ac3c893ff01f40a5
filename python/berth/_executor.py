"""`berth.Executor`: turns calls and commands into a job file's tables."""

import concurrent.futures
import copy
import functools
import itertools
import os
import pickle
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Literal, TypeVar, overload

from berth import _call
from berth._job_file import job_table
from berth._job_queue import JobQueue, Table
from berth._jobs import Call, Command, CompletedCommand, Job
from berth._live_run import LiveRun, Words

T = TypeVar("T")
Keys = Mapping[str, Any]

LONGEST_STEM = 60
# Each would make something other than one job of the submitted work.
KEYS_OF_FILES = ("command", "workload", "args", "sweep", "for_each")


class Executor(concurrent.futures.Executor):
    """Runs functions and commands as jobs of the run in `folder`.

    If no run is live there, it starts one with `launcher`, such as "mpirun", and the `run_options`
    of `berth run`, and ends it at `shutdown`. Any other keyword is a job key for all its jobs, as
    in `gpus_per_rank=2`.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        launcher: Words = (),
        run_options: Words = (),
        program: str | os.PathLike[str] = "berth",
        **keys: Any,
    ) -> None:
        self.folder = Path(folder).absolute()
        self._keys = checked(keys)
        # Other programs may be naming jobs in the same run.
        self._token = os.urandom(3).hex()
        self._numbers = itertools.count()
        self._queue = JobQueue(LiveRun(self.folder, program, launcher, run_options))

    def options(self, **keys: Any) -> "Executor":
        """The same executor with further job keys: `pool.options(ranks=4).submit(train)`."""
        other = copy.copy(self)
        other._keys = merged(self._keys, checked(keys))
        return other

    @overload
    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Job[T]: ...
    @overload
    def submit(
        self, fn: str | os.PathLike[str] | Sequence[object], /, *args: Any, **kwargs: Any
    ) -> Job[CompletedCommand]: ...
    def submit(self, fn: Any, /, *args: Any, **kwargs: Any) -> Job[Any]:
        """Queues a function with its arguments, or a command with its job keys.

        A command is a list of words, or a string for the shell. Other arguments are added to it.
        """
        if not callable(fn):
            return self.options(**kwargs)._submit_command(fn, args)
        name, path = self._new_name(name_of(fn)), self._new_call_path()
        job: Job[Any] = Job(name, Call(path), self._queue.cancel)
        try:
            self._write_call(path, fn, args, kwargs)
        except ImportError:
            raise
        except Exception as error:  # as a pool of processes does
            job._fail(error)
            return job
        self._add({"name": name, "command": call_command(path)}, [job], kind="")
        return job

    def map(
        self,
        fn: Any,
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
        **more: Any,
    ) -> Iterator[Any]:
        """As any executor's. A job makes `chunksize` of the calls."""
        if chunksize < 1:
            raise ValueError("chunksize must be at least 1")
        if chunksize == 1:
            return super().map(fn, *iterables, timeout=timeout, **more)

        def call_each(chunk: list[tuple[Any, ...]]) -> list[Any]:
            return [fn(*args) for args in chunk]

        call_each.__name__ = name_of(fn)
        calls = zip(*iterables, strict=False)
        chunks = iter(lambda: list(itertools.islice(calls, chunksize)), [])
        return itertools.chain.from_iterable(
            super().map(call_each, chunks, timeout=timeout, **more)
        )

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Takes no more jobs. A run that it started ends once its jobs have."""
        self._queue.close(wait=wait, cancel_futures=cancel_futures)

    def __exit__(
        self,
        exc_type: type[BaseException] | None,
        exc_val: BaseException | None,
        exc_tb: TracebackType | None,
    ) -> Literal[False]:
        if isinstance(exc_val, KeyboardInterrupt):
            self._queue.abandon()
        self.shutdown()
        return False

    def _submit_command(self, command: Any, args: tuple[Any, ...]) -> Job[CompletedCommand]:
        if isinstance(command, str) and args:
            command = f"{command} {shlex.join(map(str, args))}"
        elif isinstance(command, os.PathLike | list | tuple):
            words = [command] if isinstance(command, os.PathLike) else command
            command = [os.fsdecode(w) if isinstance(w, bytes) else str(w) for w in (*words, *args)]
        elif not isinstance(command, str):
            raise TypeError(f"{command!r} is neither a function nor a command")
        first = command.split() if isinstance(command, str) else command
        # A variable that is set before the program may hold a secret.
        program = next((Path(word).name for word in first if "=" not in word), "")
        name = self._new_name(program)
        job: Job[CompletedCommand] = Job(name, Command(command), self._queue.cancel)
        self._add({"name": name, "command": command}, [job], kind=repr(command))
        return job

    def _submit_sweep(
        self, name: str, members: Sequence[tuple[Mapping[str, str], Callable[[], T]]]
    ) -> list[Job[T]]:
        """Adds members to a sweep. Each has a point of its own, and all the same parameters."""
        path, parameters = self._new_call_path(), list(members[0][0])
        jobs: list[Job[T]] = []
        for point, function in members:
            own = _call.member_path(str(path), "\n".join(point[key] for key in parameters))
            self._write_call(Path(own), function, (), {})
            jobs.append(Job(name, Call(Path(own)), self._queue.cancel))
        keys = {
            "name": name,
            "command": call_command(path),
            "sweep": [point for point, _ in members] if parameters else None,
            "extends": bool(parameters) or None,
            "env": {_call.POINT_VARIABLE: "\n".join(f"{{{key}}}" for key in parameters)},
        }
        self._add(keys, jobs, kind=name)
        return jobs

    def _add(self, own_keys: Keys, jobs: list[Job[Any]], kind: str) -> None:
        try:
            text = job_table(merged(merged({"verbatim": True}, self._keys), own_keys))
            self._queue.add(Table(text, str(Path.cwd()), jobs, kind + repr(self._keys)))
        except BaseException:
            for job in jobs:
                job._work.discard()
            raise

    def _new_name(self, stem: str) -> str:
        stem = re.sub(r"[^\w.-]", "", stem, flags=re.ASCII).strip(".-")[:LONGEST_STEM] or "job"
        return str(self._keys.get("name") or f"{stem}-{self._token}-{next(self._numbers)}")

    def _new_call_path(self) -> Path:
        """In `submitted/`, which berth keeps its owner's alone."""
        if self.folder.stat().st_uid != os.geteuid():
            raise PermissionError(
                f"{self.folder}: is another user's run, whose pickles cannot be trusted; submit "
                "commands to it, or start a run of your own"
            )
        folder = self.folder / "submitted"
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder / f"{os.urandom(8).hex()}.call"

    def _write_call(
        self, path: Path, function: Callable[..., Any], args: Iterable[Any], kwargs: Keys
    ) -> None:
        try:
            import cloudpickle
        except ImportError:
            raise ImportError("to run functions as jobs, pip install cloudpickle") from None
        search_path = [Path(entry).absolute() for entry in sys.path]
        if self._keys.get("snapshot") and not self._keys.get("cwd"):
            # The job starts in the copy of this folder, whose modules are to come first.
            here = Path.cwd()
            search_path[:0] = [p.relative_to(here) for p in search_path if p.is_relative_to(here)]
        setting = pickle.dumps(([str(entry) for entry in search_path], sys.argv))
        _call.write_privately(str(path), setting + cloudpickle.dumps((function, args, kwargs)))


def call_command(path: Path) -> list[str]:
    return [sys.executable, _call.__file__, str(path)]


def name_of(function: object) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))


def checked(keys: Keys) -> Keys:
    """With futures as their jobs' names. What a key may be is for the run to say."""
    if unfit := [key for key in KEYS_OF_FILES if key in keys]:
        raise TypeError(f"{unfit[0]} is a key for job files; give the work to submit or map")
    keys = dict(keys)
    for key in ("after", "after_any"):
        if keys.get(key) is not None:
            awaited = [keys[key]] if isinstance(keys[key], str | Job) else keys[key]
            keys[key] = [job.name if isinstance(job, Job) else job for job in awaited]
    job_table(keys)
    return keys


def merged(defaults: Keys, keys: Keys) -> Keys:
    """As a job file's [defaults] are."""
    env = {**(defaults.get("env") or {}), **(keys.get("env") or {})}
    both = {**defaults, **keys, "env": env or None}
    if ("device" in keys) != ("gpus_per_rank" in keys):
        wants_cpus = keys.get("device") == "cpu" or keys.get("gpus_per_rank") == 0
        had_cpus = defaults.get("device") == "cpu" or defaults.get("gpus_per_rank") == 0
        if wants_cpus != had_cpus:
            both.pop("gpus_per_rank" if "device" in keys else "device", None)
    return both
