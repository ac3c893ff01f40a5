"""The job's end of $BERTH_REPORT. It uses only the standard library, and raises nothing."""

import contextlib
import functools
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any, Generic, TypeVar, cast

T = TypeVar("T")

STEP_KEYS = ("step", "seconds", "collective_seconds")

# berth takes names of up to 100 bytes and lines of up to 16 KiB. A number has at most 24 bytes.
LONGEST_NAME = 100
WORDS_PER_LINE = 128


class Progress(threading.local):
    def __init__(self) -> None:
        self.last_step = -1.0
        # What has been reported in the step that each loop is timing, innermost last. It waits
        # for the step's end, since berth would otherwise give it to the step before.
        self.held: dict[object, dict[str, float]] = {}


progress = Progress()
complaints: set[str] = set()


def report(values: Mapping[str, object] | None = None, /, **more: object) -> None:
    """Tells berth of a step, of metrics, or both: `report(step=i, seconds=took, loss=loss)`.

    A value is a number, or an array or tensor of one element. Any other is left out, with a line
    on standard error the first time. Outside berth this does nothing, and looks at no value.
    """
    if not os.environ.get("BERTH_REPORT"):
        return
    numbers = {}
    try:
        given = {**(values or {}), **more}
    except Exception:
        complain("argument", "ignoring a report that is not a mapping of names to numbers")
        given = more
    for name, value in given.items():
        try:
            numbers[as_word(name)] = as_number(value)
        except Exception:
            complain("value", f"ignoring {name} and any more like it: it is not one number")
    if progress.held:
        next(reversed(progress.held.values())).update(numbers)
    else:
        write(numbers)


class Steps(Generic[T]):
    """What `steps` returns. Like a data loader, it has a length and serves for every epoch."""

    def __init__(self, items: Iterable[T]) -> None:
        self._items = items

    def __iter__(self) -> Iterator[T]:
        return timed(self._items) if os.environ.get("BERTH_REPORT") else iter(self._items)

    def __len__(self) -> int:
        return len(cast(Sized, self._items))


def steps(items: Iterable[T]) -> Steps[T]:
    """Reports each turn of a loop as a step: `for batch in steps(loader): ...`.

    A step's time includes fetching its item. What the loop's body reports belongs to that step.
    """
    return Steps(items)


def timed(items: Iterable[T]) -> Iterator[T]:
    remaining, loop = iter(items), object()
    start = time.perf_counter()
    for item in remaining:
        held = progress.held
        step = held[loop] = {}
        try:
            yield item
            end = time.perf_counter()
            step.setdefault("seconds", end - start)
            start = end
        finally:
            # A step that `break` or an exception cut short keeps its metrics, but has no time.
            if held.pop(loop, None):
                write({"step": progress.last_step + 1, **step})


@functools.lru_cache(maxsize=1024)
def as_word(name: object) -> str:
    word = "".join(c if c.isprintable() and c not in " =" else "_" for c in str(name))
    return word.encode()[:LONGEST_NAME].decode(errors="ignore") or "_"


def as_number(value: Any) -> float:
    # float() alone warns of a tensor that has a gradient, and refuses an array of shape (1,).
    return float(value.item() if hasattr(value, "item") else value)


def write(numbers: dict[str, float]) -> None:
    if not numbers:
        return
    progress.last_step = numbers.get("step", progress.last_step)
    # The step's own keys go first, as the lines that follow theirs add metrics to it.
    names = sorted(numbers, key=lambda name: name not in STEP_KEYS)
    words = [f"{name}={numbers[name]!r}" for name in names]
    lines = [words[at : at + WORDS_PER_LINE] for at in range(0, len(words), WORDS_PER_LINE)]
    text = "".join(" ".join(line) + "\n" for line in lines)
    try:
        # One unbuffered append: no other thread's or process's is mixed with it, and nothing is
        # lost in a crash or doubled by a fork.
        os.write(opened(os.environ.get("BERTH_REPORT", "")), text.encode())
    except OSError as error:
        complain("file", f"reports are being lost: {error}")


@functools.cache
def opened(path: str) -> int:
    """For good, since on a network file system each close would wait for the server."""
    return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o666)


def complain(kind: str, message: str) -> None:
    """Once for each kind. Not through `warnings`, which a program may have turned into errors."""
    if kind not in complaints:
        complaints.add(kind)
        with contextlib.suppress(Exception):
            sys.stderr.write(f"berth: {message}\n")


# A child would otherwise hold its reports for the end of its parent's step, which it never sees.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: progress.held.clear())
