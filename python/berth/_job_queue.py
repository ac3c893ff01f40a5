"""Carries jobs to a live run, and their ends back to their futures, on a thread for each way."""

import atexit
import itertools
import os
import sys
import threading
from dataclasses import dataclass
from typing import Any

from berth._jobs import Job, JobError
from berth._live_run import Change, LiveRun, RunError

# The run starts the first jobs while later ones are sent, and no file nears its limit of 64 MiB.
MOST_TABLES_PER_FILE = 2000
MOST_CHARACTERS_PER_FILE = 2**23


@dataclass(frozen=True)
class Table:
    """A `[[job]]` table with the futures of its jobs, in order."""

    text: str
    cwd: str
    jobs: list[Job[Any]]
    kind: str  # If the run refuses one table of a kind, it would refuse them all.


class JobQueue:
    def __init__(self, run: LiveRun) -> None:
        self.run = run
        self._process_id = os.getpid()
        self._changed = threading.Condition()  # Guards all below. No future is touched under it.
        self._unsent: list[Table] = []
        self._unfinished: dict[Job[Any], None] = {}
        self._in_run: dict[str, Job[Any]] = {}
        self._to_cancel: list[Job[Any]] = []
        # A job may end before the run has answered with its name.
        self._early_changes: dict[str, Change] | None = None
        self._is_closed = False
        self._end: str | None = None
        self._left = threading.Event()
        self._threads = [
            threading.Thread(target=target, name=f"berth{target.__name__}", daemon=True)
            for target in (self._send, self._receive)
        ]
        for thread in self._threads:
            thread.start()
        atexit.register(self._at_exit)

    def add(self, table: Table) -> None:
        with self._changed:
            if self._is_closed:
                raise RuntimeError("cannot schedule new futures after shutdown")
            if self._end is not None:
                raise RunError(self._end)
            self._unsent.append(table)
            self._unfinished.update(dict.fromkeys(table.jobs))
            self._changed.notify()
        for job in table.jobs:
            job.add_done_callback(self._forget)

    def cancel(self, job: Job[Any]) -> None:
        with self._changed:
            self._to_cancel.append(job)
            self._changed.notify()

    def close(self, *, wait: bool, cancel_futures: bool) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        # The last first, so that none takes the place of one that is cancelled.
        for job in reversed(self._unfinished_jobs()) if cancel_futures else ():
            job.cancel()
        if not wait or threading.current_thread() in self._threads:
            return
        try:
            self._left.wait()
        except KeyboardInterrupt:
            self.abandon()
            raise

    def abandon(self) -> None:
        """Stops the jobs, as Ctrl-C stops the processes of a pool."""
        if self.run.is_own:
            self.run.stop()
        else:
            for job in self._unfinished_jobs():
                job.stop()
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self._left.wait()

    def _at_exit(self) -> None:
        if os.getpid() != self._process_id:
            return
        was_interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
        if was_interrupted:
            self.abandon()
        else:
            self.close(wait=True, cancel_futures=False)

    def _unfinished_jobs(self) -> list[Job[Any]]:
        with self._changed:
            return list(self._unfinished)

    def _forget(self, job: Any) -> None:
        with self._changed:
            del self._unfinished[job]
            if job.cancelled():
                self._to_cancel.append(job)
            if job.cancelled() or not self._unfinished:
                self._changed.notify()

    def _send(self) -> None:
        try:
            while work := self._await_work():
                tables, to_cancel = work
                if tables:
                    self._submit(tables)
                self.run.cancel(to_cancel)
            self.run.leave()
        except BaseException as error:
            self.run.stop()
            self._fail_all(f"the executor has broken: {error!r}")
            raise
        finally:
            atexit.unregister(self._at_exit)
            self._left.set()

    def _await_work(self) -> tuple[list[Table], list[str]] | None:
        """Tables for one file, and names to cancel. None when there will be no more."""

        def is_over() -> bool:
            return self._end is not None or (self._is_closed and not self._unfinished)

        with self._changed:
            self._changed.wait_for(lambda: self._unsent or self._to_cancel or is_over())
            if not self._unsent and not self._to_cancel:
                return None
            sent = [job for job in self._to_cancel if self._in_run.get(job.name) is job]
            self._to_cancel.clear()
            return self._take_tables(), [job.name for job in sent]

    def _take_tables(self) -> list[Table]:
        tables: list[Table] = []
        characters = 0
        for table in itertools.islice(self._unsent, MOST_TABLES_PER_FILE):
            characters += len(table.text)
            if tables and (table.cwd != tables[0].cwd or characters > MOST_CHARACTERS_PER_FILE):
                break
            tables.append(table)
        del self._unsent[: len(tables)]
        return tables

    def _submit(self, tables: list[Table]) -> None:
        wanted = []
        for table in tables:
            if all(job.cancelled() for job in table.jobs):
                self._refuse([table], "it was cancelled")
            else:
                wanted.append(table)
        if not wanted:
            return
        try:
            self._submit_file(wanted)
        except RunError as refusal:
            # A file is refused whole, and one job's fault is not to fail the others.
            kinds = [list(same) for _, same in itertools.groupby(wanted, lambda table: table.kind)]
            if len(kinds) == 1 or self._end is not None:
                self._refuse(wanted, str(refusal))
                return
            middle = sum(map(len, kinds[: len(kinds) // 2]))
            self._submit(wanted[:middle])
            self._submit(wanted[middle:])

    def _submit_file(self, tables: list[Table]) -> None:
        jobs = [job for table in tables for job in table.jobs]
        early: dict[str, Change] = {}
        with self._changed:
            self._early_changes = early
        names: list[str] = []
        try:
            names = self.run.submit("".join(table.text for table in tables), tables[0].cwd)
        finally:
            with self._changed:
                self._early_changes = None
                for job, name in zip(jobs, names, strict=False):
                    job.name = name
                    if not early.get(name, {}).get("ended"):
                        self._in_run[name] = job
                has_ended = self._end
        for job in jobs:
            if job.name in early:
                job._note(early[job.name], self.run.folder)
            if job.cancelled():
                self.cancel(job)
        if has_ended is not None:
            self._fail_all(has_ended)

    @staticmethod
    def _refuse(tables: list[Table], reason: str) -> None:
        for job in (job for table in tables for job in table.jobs):
            job._work.discard()
            job._fail(JobError(f'job "{job.name}" was not queued: {reason}', "refused"))

    def _receive(self) -> None:
        end = "it can no longer be followed"
        try:
            for change in self.run.changes():
                if "run" in change:
                    end = f"it is {change['run']}"
                    continue
                with self._changed:
                    job = self._in_run.get(change["name"])
                    if job is None and self._early_changes is not None:
                        self._early_changes[change["name"]] = change
                    if job is not None and change["ended"]:
                        del self._in_run[job.name]
                if job is not None:
                    job._note(change, self.run.folder)
        finally:
            self._fail_all(f"{self.run.folder}: the run takes no more jobs, as {end}")

    def _fail_all(self, reason: str) -> None:
        """Those that are in the run. Any that are on their way there will be refused."""
        with self._changed:
            self._end = reason
            jobs, self._in_run = self._in_run, {}
            self._changed.notify()
        for job in jobs.values():
            job._fail(JobError(f'job "{job.name}" did not end: {reason}', "interrupted"))
