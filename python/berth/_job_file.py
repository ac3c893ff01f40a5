"""Writes job keys as a job file's TOML, of which the standard library has only a reader."""

import datetime
import json
import numbers
import os
from collections.abc import Iterable, Mapping


def job_table(keys: Mapping[str, object]) -> str:
    """A key whose value is None is left out."""
    return "[[job]]\n" + "".join(f"{entry}\n" for entry in entries_of(keys))


def entries_of(table: Mapping[str, object]) -> list[str]:
    return [f"{as_toml(key)} = {as_toml(item)}" for key, item in table.items() if item is not None]


def as_toml(value: object) -> str:
    if isinstance(value, str | os.PathLike):
        text = os.fsdecode(value)
        text.encode()  # a job file is UTF-8, so this raises for a name that is not
        # JSON's strings are TOML's, but for the one control character that JSON lets through.
        return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, numbers.Rational) and value.denominator != 1:
        return str(float(value))
    if isinstance(value, numbers.Real):
        return str(value)
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    if isinstance(value, datetime.datetime):
        return value.astimezone().isoformat()
    if isinstance(value, Mapping):
        return "{" + ", ".join(entries_of(value)) + "}"
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    raise TypeError(f"a job cannot be given {value!r}; give text, a number, a list or a dict")
