"""A live run, as the `berth` program reaches it. Only that program knows the run's files."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import IO, Any

Change = dict[str, Any]
Words = str | Sequence[str | os.PathLike[str]]

# The shell becomes the run. Its child stops the run when the pipe closes with nothing said, as the
# kernel closes it however Python ends.
WITH_LIFELINE = 'exec 3<&0 </dev/null; (read _ <&3 || kill $$) >/dev/null 2>&1 & exec "$@" 3<&-'

# With these, a `berth` that Python starts would take itself for a rank of Python's own launcher.
LAUNCHERS_VARIABLES = ("OMPI_COMM_WORLD_", "PMIX_RANK", "PMI_RANK", "SLURM_STEP_NUM_TASKS")

SECONDS_BETWEEN_LOOKS = 0.05
NAMES_PER_COMMAND = 500

lifelines: set[int] = set()


class RunError(BrokenExecutor):
    """The run could not be started, has ended, or has refused a request."""


class LiveRun:
    """Joins the run in a folder, or else starts one there."""

    def __init__(
        self, folder: Path, program: str | os.PathLike[str], launcher: Words, options: Words
    ) -> None:
        found = shutil.which(program)
        if found is None:
            raise RunError(
                f"cannot find {os.fspath(program)}; put berth on the PATH, or name it with "
                "program=..."
            )
        self.folder = folder
        self._program = str(Path(found).absolute())
        self._environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(LAUNCHERS_VARIABLES)
        }
        self._process: subprocess.Popen[bytes] | None = None
        self._lifeline = -1
        if not self._start_following():
            self._start(as_words(launcher), as_words(options))

    @property
    def is_own(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def submit(self, job_file: str, cwd: str) -> list[str]:
        """Returns the names of the file's jobs, in order."""
        # A pipe would never reach its end if Python forked meanwhile.
        with tempfile.TemporaryFile() as text:
            text.write(job_file.encode())
            text.seek(0)
            return list(self._request("submit", "--stdin", stdin=text, cwd=cwd)["jobs"])

    def cancel(self, names: Sequence[str]) -> None:
        for first in range(0, len(names), NAMES_PER_COMMAND):
            with contextlib.suppress(RunError):  # a run that has ended runs nothing
                self._request("cancel", "--", *names[first : first + NAMES_PER_COMMAND])

    def changes(self) -> Iterator[Change]:
        """Each start and end of a job, and last the run's own end."""
        assert self._follower.stdout is not None
        with self._follower:
            for line in self._follower.stdout:
                if line.endswith(b"\n"):
                    yield json.loads(line)

    def stop(self) -> None:
        """Asks a run that was started here to stop its jobs."""
        if self._process is not None:
            self._process.terminate()

    def leave(self) -> None:
        """Waits for a run that was started here to finish its jobs and its record."""
        if self.is_own:
            try:
                self._request("cancel", "--close")
            except RunError:
                self.stop()
        self._follower.terminate()
        self._reap()

    def _start(self, launcher: list[str], options: list[str]) -> None:
        run = [self._program, "run", "--keep-open", "--append", f"--out={self.folder}", *options]
        lifelines_end, self._lifeline = os.pipe()
        lifelines.add(self._lifeline)
        with os.fdopen(lifelines_end, "rb") as stdin, tempfile.TemporaryFile() as errors:
            # In a session of its own, so that interrupting a notebook's cell does not reach it.
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", WITH_LIFELINE, "berth", *launcher, *run],
                stdin=stdin,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                env=self._environment,
                start_new_session=True,
            )
            try:
                while True:
                    has_ended = not self.is_own
                    # Even if this one has ended, since another may have started at the same moment.
                    if self._start_following():
                        return
                    if has_ended:
                        errors.seek(0)
                        raise RunError(complaint_in(errors.read()) or "the run did not start")
                    time.sleep(SECONDS_BETWEEN_LOOKS)
            except BaseException:
                self.stop()
                self._reap()
                raise

    def _start_following(self) -> bool:
        """False if no run is live."""
        self._follower = subprocess.Popen(
            [self._program, "wait", "--follow", "--format=json", self.folder],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=self._environment,
            start_new_session=True,
        )
        assert self._follower.stdout is not None
        first = self._follower.stdout.readline()
        if first and json.loads(first)["live"]:
            return True
        self._follower.communicate()
        return False

    def _reap(self) -> None:
        if self._process is None:
            return
        self._process.wait()
        if self._lifeline in lifelines:
            lifelines.remove(self._lifeline)
            with contextlib.suppress(BrokenPipeError), os.fdopen(self._lifeline, "wb") as lifeline:
                lifeline.write(b"\n")

    def _request(
        self,
        command: str,
        *arguments: str,
        stdin: IO[bytes] | int = subprocess.DEVNULL,
        cwd: str = "/",
    ) -> Any:
        try:
            done = subprocess.run(
                [self._program, command, "--format=json", self.folder, *arguments],
                stdin=stdin,
                capture_output=True,
                cwd=cwd,
                env=self._environment,
                start_new_session=True,
                check=False,
            )
        except OSError as error:
            raise RunError(f"cannot run berth {command}: {error}") from None
        if done.returncode != 0:
            raise RunError(complaint_in(done.stderr) or f"berth {command} failed")
        return json.loads(done.stdout)


def as_words(words: Words) -> list[str]:
    return shlex.split(words) if isinstance(words, str) else [str(word) for word in words]


def complaint_in(errors: bytes) -> str:
    return errors.decode(errors="replace").strip().removeprefix("berth: ")


def drop_lifelines() -> None:
    """A forked child, such as a data loader's, must not keep a run alive."""
    while lifelines:
        os.close(lifelines.pop())


os.register_at_fork(after_in_child=drop_lifelines)
