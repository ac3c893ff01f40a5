"""A run's record as pandas frames."""

import contextlib
import functools
import json
import math
import os
import subprocess
import warnings
import weakref
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from berth._columns import as_column, as_times
from berth._storage import RecordError, Rows, Storage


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
        stack = contextlib.ExitStack()
        self._close = weakref.finalize(self, stack.close)
        try:
            self._storage = Storage(path, stack)
        except RecordError:
            self._close()
            raise
        self._frames: dict[str, pd.DataFrame] = {}
        self.tables: list[str] = list(self._storage.layouts)
        self.is_stale: bool = self._storage.is_behind_its_journal()

    def __repr__(self) -> str:
        return f"<berth.Record {self.path}: {', '.join(self.tables)}>"

    def __enter__(self) -> "Record":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._close()

    def __getitem__(self, table: str) -> pd.DataFrame:
        self._require_table(table)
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
        return as_history(self._joined("metrics"), ["job_name", "attempt", "rank", "step"])

    def history_of(self, job_name: str) -> pd.DataFrame:
        """One job's `history`, by attempt, rank and step, in memory for that job alone."""
        return as_history(self.rows_of(job_name, "metrics"), ["attempt", "rank", "step"])

    def rows_of(self, job_name: str, table: str) -> pd.DataFrame:
        """One job's part of a table that has a `job` column, in memory for that job alone."""
        self._require_table(table)
        if "job" not in self._storage.layouts[table].dtype.names:
            raise KeyError(f"the table {table!r} has no column job")
        jobs = self["jobs"]
        numbers = jobs["job"][jobs["name"] == job_name]
        if numbers.empty:
            raise KeyError(f"no job is named {job_name!r}; `jobs` lists their names")
        return self._joined(table, self._storage.rows_of_job(table, int(numbers.iloc[0])))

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
        energy = pd.DataFrame(self._storage.rows("energy"))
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
        for name in jobs.filter(regex=r"^parameters\.").columns:
            jobs[name] = numbers_if_possible(jobs[name])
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

    def _require_table(self, table: str) -> None:
        if table not in self.tables:
            raise KeyError(f"no table {table!r}; the record has {', '.join(self.tables)}")

    def _decoded(self, table: str, some_rows: Rows | None = None) -> pd.DataFrame:
        rows = self._storage.rows(table) if some_rows is None else some_rows
        units = self._storage.layouts[table].attributes
        names = rows.dtype.names or ()
        return pd.DataFrame({n: as_column(n, rows[n], units.get(f"{n}_unit")) for n in names})

    def _joined(self, table: str, some_rows: Rows | None = None) -> pd.DataFrame:
        frame = self._decoded(table, some_rows)

        def look_up(key: str, other: str, column: str) -> "pd.Series[Any]":
            return frame[key].map(self._decoded(other).set_index(key)[column])

        if "job" in frame and table != "jobs":
            frame.insert(list(frame).index("job") + 1, "job_name", look_up("job", "jobs", "name"))
        if table == "metrics":
            frame = counted_metrics(frame, self._decoded("metric_names"))
        if table == "energy":
            seconds = (frame["end"] - frame["start"]).dt.total_seconds()
            frame["node"] = look_up("meter", "meters", "node")
            frame["kind"] = look_up("meter", "meters", "kind")
            frame["joules"] = frame["microjoules"].astype(float) / 1e6
            frame["watts"] = frame["joules"] / seconds.where(seconds > 0)
        return frame


def counted_metrics(rows: pd.DataFrame, names: pd.DataFrame) -> pd.DataFrame:
    """With names for numbers, and without what a rank gave before a better source took over."""
    by_number = names.set_index("metric")
    numbers = rows["metric"]
    rows = rows.assign(
        metric=numbers.map(by_number["name"]),
        # An older record has only what was reported.
        source=numbers.map(by_number["source"]) if "source" in names else "report",
    )
    if by_number["name"].is_unique:
        return rows
    of_one_name = numbers.groupby([rows[key] for key in ("job", "attempt", "rank", "metric")])
    return rows[numbers == of_one_name.transform("last")].reset_index(drop=True)


def as_history(metrics: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    latest = metrics.drop_duplicates([*keys, "metric"], keep="last")
    return latest.pivot(index=keys, columns="metric", values="value").rename_axis(columns=None)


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
