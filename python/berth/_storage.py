"""A record's tables as arrays, whether run.h5 holds its samples or joins them from segments."""

import contextlib
import errno
import shutil
import struct
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.void]

FORMAT_VERSION = 3
ROWS_PER_BLOCK = 2**16
MOST_BYTES_ALWAYS_COPIED = 8 * 2**20
MOST_BYTES_IN_MEMORY = 64 * 2**20
MOST_TRIES = 5
HDF5_ERRORS = (OSError, KeyError, RuntimeError, ValueError)

# A journal starts with its signature and version. From format 3 on, the length and checksum of its
# header follow, then its origin, the offset of its tail, and the length of its run's id.
JOURNAL_START = struct.Struct("<8sI8xq8xI")


class RecordError(Exception):
    """A record cannot be read or priced. The message says what to do."""


@dataclass(frozen=True)
class Layout:
    count: int
    dtype: Any
    attributes: dict[str, Any]
    holds_samples: bool  # A sample keeps its row number in every later file of its run.


class Storage:
    """The tables as they were when it was opened, even while the run goes on."""

    def __init__(self, path: Path, stack: contextlib.ExitStack) -> None:
        self._path, self._stack = path.absolute(), stack
        self._file = self._samples_file = open_record(path, stack)
        self._sources: dict[str, list[tuple[str, int, int]]] = {}
        try:
            self.layouts = {name: layout_of(table) for name, table in self._file.items()}
            self._run_id = run_id_of(self._file)
        except (*HDF5_ERRORS, AttributeError, TypeError, struct.error) as error:
            raise damaged(path, error) from None

    def is_behind_its_journal(self) -> bool:
        journal = self._path.with_name("run.journal")
        if self._path.name != "run.h5" or not journal.exists():
            return False
        with journal.open("rb") as file:
            start = file.read(JOURNAL_START.size).ljust(JOURNAL_START.size, b"\0")
            size = file.seek(0, 2)
        _, version, origin, _ = JOURNAL_START.unpack(start)
        return bool(size + (origin if version >= 3 else 0) > self._file.attrs["journal_bytes"])

    def rows(self, table: str) -> Rows:
        layout = self.layouts[table]
        rows: Rows = np.empty(layout.count, layout.dtype)
        first = 0
        for block in self._blocks(table):
            rows[first : first + len(block)] = block
            first += len(block)
        return rows

    def rows_of_job(self, table: str, job: int) -> Rows:
        """Holds no more than a block of the other jobs' rows at a time."""
        parts = [block[block["job"] == job] for block in self._blocks(table)]
        return np.concatenate(parts) if parts else np.empty(0, self.layouts[table].dtype)

    def _blocks(self, table: str) -> Iterator[Rows]:
        if not self._file:
            raise RecordError(f"{self._path}: is closed; load it again")
        first, count = 0, self.layouts[table].count
        while first < count:
            block = self._read(table, first, min(count, first + ROWS_PER_BLOCK))
            first += len(block)
            yield block

    def _read(self, table: str, first: int, end: int) -> Rows:
        """Some of those rows, from the first on."""
        holds_samples = self.layouts[table].holds_samples
        for _ in range(MOST_TRIES):
            try:
                if holds_samples:
                    return self._read_samples(table, first, end)
                return np.asarray(self._file[table][first:end])
            except HDF5_ERRORS as error:
                cause = error
            if not holds_samples or not self._turn_to_latest_file():
                break
        if isinstance(cause, OSError) and cause.errno == errno.ESTALE:
            raise RecordError(f"{self._path}: has been replaced since it was loaded; load it again")
        raise damaged(self._path, cause)

    def _read_samples(self, table: str, first: int, end: int) -> Rows:
        """Not through the virtual dataset, which gives fill values for a segment that has gone."""
        stored = self._samples_file[table]
        if not stored.is_virtual:
            return self._part(stored, table, first, end)
        if table not in self._sources:
            self._sources[table] = segments_of(stored)
        for name, start, stop in self._sources[table]:
            path = self._path.parent / name
            if start <= first < stop and path.exists():
                with path.open("rb") as source, h5py.File(source, "r") as segment:
                    return self._part(segment[table], table, first, min(end, stop))
        raise OSError(
            f"{table} from row {first} on are neither in it nor in run.segments beside it"
        )

    def _part(self, stored: Any, table: str, first: int, end: int) -> Rows:
        if len(stored) < end:
            raise OSError(f"{table} has lost rows")
        return np.asarray(stored[first:end])[list(self.layouts[table].dtype.names)]

    def _turn_to_latest_file(self) -> bool:
        """For when the run has merged its segments, or finished. False if it is another run."""
        try:
            latest = open_in_place(self._path, self._stack)
            if run_id_of(latest) != self._run_id:
                return False
        except HDF5_ERRORS:
            return False
        self._samples_file, self._sources = latest, {}
        return True


def layout_of(table: Any) -> Layout:
    return Layout(len(table), table.dtype, dict(table.attrs), table.is_virtual or table.fletcher32)


def run_id_of(file: Any) -> bytes:
    if "journal_header" not in file.attrs:
        return b""
    header: bytes = file.attrs["journal_header"].tobytes()
    return header[JOURNAL_START.size :][: JOURNAL_START.unpack_from(header)[-1]]


def segments_of(table: Any) -> list[tuple[str, int, int]]:
    """Each file's name and rows. The forwarder, which leads back to run.h5, is left out."""
    bounds = [(s.file_name, *s.vspace.get_select_bounds()) for s in table.virtual_sources()]
    return [(name, first, last + 1) for name, (first,), (last,) in bounds if "/" in name]


def open_in_place(path: Path, stack: contextlib.ExitStack) -> Any:
    # Given a file object, HDF5 takes no lock, which some parallel file systems would fail.
    # With locking=False, plain h5py could not open the same file while this is open.
    return stack.enter_context(h5py.File(stack.enter_context(path.open("rb")), "r"))


def open_or_copy(path: Path, stack: contextlib.ExitStack) -> Any:
    """A large file with its samples in it has finished, so only a resume would replace it."""
    if path.name != "run.h5":
        return open_in_place(path, stack)
    if path.stat().st_size > MOST_BYTES_ALWAYS_COPIED:
        file = open_in_place(path, stack)
        if any(table.fletcher32 and len(table) for table in file.values()):
            return file
    return stack.enter_context(h5py.File(stack.enter_context(private_copy(path)), "r"))


def open_record(path: Path, stack: contextlib.ExitStack) -> Any:
    if not path.exists():
        if path.name == "run.h5" and path.with_name("run.journal").exists():
            raise RecordError(f"{path}: is not written yet; `berth report` reads the run's journal")
        raise RecordError(f"{path}: no such file; name the folder that berth run wrote (its --out)")
    try:
        file = open_or_copy(path, stack)
    except PermissionError:
        raise RecordError(f"{path}: you may not read it") from None
    except (*HDF5_ERRORS, AttributeError) as error:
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
        if not any(copy_whole(path, copy) for _ in range(MOST_TRIES)):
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
