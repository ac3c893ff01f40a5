"""A run's record as pandas frames."""

import contextlib
import errno
import functools
import json
import math
import os
import shutil
import subprocess
import tempfile
import warnings
import weakref
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from berth._columns import as_column, as_times

FORMAT_VERSION = 3
MOST_BYTES_IN_MEMORY = 64 * 2**20
MOST_TRIES_TO_COPY = 5


class RecordError(Exception):
    """A record cannot be read or priced. The message says what to do."""


class StaleRecordWarning(UserWarning):
    """The run's journal has rows that its HDF5 file lacks."""


def load(path: str | os.PathLike[str]) -> "Record":
    """Opens a run's folder, or its run.h5. A table is read when it is first used."""
    given = Path(path)
    record = Record(given / "run.h5" if given.is_dir() else given)
    if record.is_stale:
        warnings.warn(
            f"{record.path}: lacks the latest rows of its journal, as the run is live or was "
            "killed; `berth report` and costs() include them",
            StaleRecordWarning,
            stacklevel=2,
        )
    return record


class Record:
    """Each table is a frame, as `record.steps` or `record["steps"]`.

    All the tables are of the moment of loading, even while the run goes on.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        with contextlib.ExitStack() as stack:
            self._file = open_record(path, stack)
            self._close = weakref.finalize(self, stack.pop_all().close)
        self._frames: dict[str, pd.DataFrame] = {}
        self.tables: list[str] = list(self._file)
        journal = path.with_name("run.journal")
        self.is_stale: bool = bool(
            path.name == "run.h5"
            and journal.exists()
            and journal.stat().st_size > self._file.attrs["journal_bytes"]
        )

    def __repr__(self) -> str:
        return f"<berth.Record {self.path}: {', '.join(self.tables)}>"

    def __enter__(self) -> "Record":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._close()

    def __getitem__(self, table: str) -> pd.DataFrame:
        if table not in self.tables:
            raise KeyError(f"no table {table!r}; the record has {', '.join(self.tables)}")
        if table not in self._frames:
            self._frames[table] = self._joined(table)
        return self._frames[table]

    def __getattr__(self, table: str) -> pd.DataFrame:
        if table not in vars(self).get("tables", ()):
            raise AttributeError(f"a Record has no table or attribute {table!r}")
        return self[table]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    @functools.cached_property
    def history(self) -> pd.DataFrame:
        """A column for each metric, by job name, attempt, rank and step."""
        keys = ["job_name", "attempt", "rank", "step"]
        latest = self._joined("metrics").drop_duplicates([*keys, "metric"], keep="last")
        return latest.pivot(index=keys, columns="metric", values="value").rename_axis(columns=None)

    @functools.cached_property
    def sweeps(self) -> pd.DataFrame:
        """A column for each swept parameter, by job name. One of only numbers is numeric."""
        texts = self._joined("parameters").pivot(index="job_name", columns="name", values="value")
        return pd.DataFrame({name: numbers_if_possible(texts[name]) for name in texts}, texts.index)

    def power(self, every: str | timedelta = "1s") -> pd.DataFrame:
        """Mean watts in each period from the first reading, by node, kind and identity of meter.

        These are whole meters, with any part that the run does not hold; `totals` tells them apart.
        Meters are read at moments of their own, so each reading is spread evenly over its time.
        A period in which a meter gave no reading is NaN.
        """
        period = pd.Timedelta(every).total_seconds()
        if not period > 0:
            raise ValueError(f"every is {every!r}; give a length of time, such as '10s'")
        energy = pd.DataFrame(self._rows("energy"))
        first, last = (energy["start"].min(), energy["end"].max()) if len(energy) else (0, 0)
        edges = first + period * np.arange(math.ceil((last - first) / period) + 1)

        device = ["node", "kind", "identity"]
        readings = energy.join(self._decoded("meters").set_index("meter")[device], on="meter")
        watts = {key: mean_watts(own, edges) for key, own in readings.groupby(device)}
        columns = pd.MultiIndex.from_tuples(list(watts), names=device)
        return pd.DataFrame(watts, as_times(edges[:-1]).rename("time"), columns)

    def costs(
        self,
        *,
        pue: float | None = None,
        carbon: float | str | None = None,
        electricity_usd_per_kwh: float | None = None,
        program: str | os.PathLike[str] = "berth",
    ) -> pd.DataFrame:
        """The jobs of `berth report --format json`, by name: joules, kWh, CO2, dollars and more.

        It runs that program, so that meters are shared and priced in one place only.
        """
        report = self._report(program, pue, carbon, electricity_usd_per_kwh)
        jobs = pd.json_normalize(report["jobs"])
        if jobs.empty:
            return pd.DataFrame(index=pd.Index([], name="job_name"))
        for name in ("start", "end"):
            jobs[name] = as_times(jobs[name].to_numpy(dtype=float))
        return jobs.set_index("name").rename_axis("job_name")

    def totals(
        self,
        *,
        pue: float | None = None,
        carbon: float | str | None = None,
        electricity_usd_per_kwh: float | None = None,
        program: str | os.PathLike[str] = "berth",
    ) -> pd.DataFrame:
        """The report's `total`, of which `idle` and `wasted`, and beside it `not_held`.

        The last is what the meters read for hardware that was not the run's.
        """
        report = self._report(program, pue, carbon, electricity_usd_per_kwh)
        parts = pd.Index(["total", "idle", "wasted", "not_held"], name="part")
        return pd.DataFrame([report[part] for part in parts], parts)

    def _report(
        self,
        program: str | os.PathLike[str],
        pue: float | None,
        carbon: float | str | None,
        electricity_usd_per_kwh: float | None,
    ) -> Any:
        prices = {"pue": pue, "carbon": carbon, "electricity-usd-per-kwh": electricity_usd_per_kwh}
        options = [f"--{name}={value}" for name, value in prices.items() if value is not None]
        command = [os.fspath(program), "report", str(self.path), "--format=json", *options]
        try:
            result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
        except OSError as error:
            raise RecordError(
                f"cannot run {command[0]} ({error.strerror}); put berth on the PATH, or name it "
                "with program=..."
            ) from None
        if result.returncode != 0:
            raise RecordError(result.stderr.strip() or f"{command[0]} report failed")
        return json.loads(result.stdout, object_hook=nulls_as_nan)

    def _rows(self, table: str) -> NDArray[np.void]:
        if not self._file:
            raise RecordError(f"{self.path}: is closed; load it again")
        try:
            return np.asarray(self._file[table][:])
        except (OSError, KeyError, RuntimeError, ValueError) as error:
            raise damaged(self.path, error) from None

    def _decoded(self, table: str) -> pd.DataFrame:
        rows, units = self._rows(table), self._file[table].attrs
        names = rows.dtype.names or ()
        return pd.DataFrame({n: as_column(n, rows[n], units.get(f"{n}_unit")) for n in names})

    def _joined(self, table: str) -> pd.DataFrame:
        frame = self._decoded(table)

        def look_up(key: str, other: str, column: str) -> "pd.Series[Any]":
            return frame[key].map(self._decoded(other).set_index(key)[column])

        if "job" in frame and table != "jobs":
            frame.insert(list(frame).index("job") + 1, "job_name", look_up("job", "jobs", "name"))
        if table == "metrics":
            frame["metric"] = look_up("metric", "metric_names", "name")
        if table == "energy":
            seconds = (frame["end"] - frame["start"]).dt.total_seconds()
            frame["node"] = look_up("meter", "meters", "node")
            frame["kind"] = look_up("meter", "meters", "kind")
            frame["joules"] = frame["microjoules"].astype(float) / 1e6
            frame["watts"] = frame["joules"] / seconds.where(seconds > 0)
        return frame


def open_record(path: Path, stack: contextlib.ExitStack) -> Any:
    if not path.exists():
        if path.name == "run.h5" and path.with_name("run.journal").exists():
            raise RecordError(f"{path}: is not written yet; `berth report` reads the run's journal")
        raise RecordError(f"{path}: no such file; name the folder that berth run wrote (its --out)")
    try:
        # Given a file object, HDF5 takes no lock, which some parallel file systems would fail.
        # With locking=False, plain h5py could not open the same file while this is open.
        source = stack.enter_context(
            private_copy(path) if path.name == "run.h5" else path.open("rb")
        )
        file = stack.enter_context(h5py.File(source, "r"))
    except PermissionError:
        raise RecordError(f"{path}: you may not read it") from None
    except OSError as error:
        raise damaged(path, error) from None
    version = file.attrs.get("format_version")
    if not isinstance(version, np.integer) or "journal_bytes" not in file.attrs:
        raise damaged(path, "it has no format version of berth's")
    if version > FORMAT_VERSION:
        raise RecordError(
            f"{path}: has format version {version}, and this package reads up to "
            f"{FORMAT_VERSION}; install a newer one"
        )
    return file


@contextlib.contextmanager
def private_copy(path: Path) -> Iterator[IO[bytes]]:
    """A run renames new files over its record, and NFS drops the old one though it is open."""
    with tempfile.SpooledTemporaryFile(MOST_BYTES_IN_MEMORY) as copy:
        if not any(copy_whole(path, copy) for _ in range(MOST_TRIES_TO_COPY)):
            raise RecordError(f"{path}: was replaced each time that it was read; load it again")
        yield copy


def copy_whole(path: Path, copy: IO[bytes]) -> bool:
    """False if the file was replaced in the meantime."""
    copy.seek(0)
    copy.truncate()
    try:
        with path.open("rb") as source:
            shutil.copyfileobj(source, copy)
    except OSError as error:
        if error.errno == errno.ESTALE:
            return False
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise RecordError(
                f"{path}: there is no room for a copy in {tempfile.gettempdir()}; set TMPDIR to "
                "a folder that has some"
            ) from None
        raise
    return True


def damaged(path: Path, cause: object) -> RecordError:
    return RecordError(
        f"{path}: is damaged, or is not a record of berth's ({cause}); "
        "copy it again from the run's folder"
    )


def mean_watts(readings: pd.DataFrame, edges: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of one meter between each pair of edges, over the part of that time which it covered."""
    known = readings[readings["microjoules"] >= 0].sort_values(["start", "end"])
    watts: NDArray[np.float64] = np.full(len(edges) - 1, np.nan)
    if known.empty:
        return watts
    times = known[["start", "end"]].to_numpy().ravel()

    def between_edges(amounts: "pd.Series[float]") -> NDArray[np.float64]:
        # The running total at each reading's start and end, level across a gap between them.
        totals = np.repeat(np.append(0, amounts.cumsum()), 2)[1:-1]
        return np.asarray(np.diff(np.interp(edges, times, totals)))

    joules = between_edges(known["microjoules"] / 1e6)
    seconds = between_edges(known["end"] - known["start"])
    np.divide(joules, seconds, out=watts, where=seconds > 0)
    return watts


def numbers_if_possible(texts: "pd.Series[Any]") -> "pd.Series[Any]":
    try:
        return pd.to_numeric(texts)
    except ValueError:
        return texts


def nulls_as_nan(fields: dict[str, Any]) -> dict[str, Any]:
    """So that a figure which no job has is still a column of numbers."""
    return {name: math.nan if value is None else value for name, value in fields.items()}
