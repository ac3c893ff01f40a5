"""From the record's columns to pandas's, by type and unit alone, so that new ones need no code."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

TIME_UNIT = "s since 1970-01-01T00:00:00Z"

NO_NUMBER = -1
# Where -1 is a value like any other.
SIGNED_COLUMNS = {"priority"}


def as_column(name: str, stored: NDArray[Any], unit: str | None) -> Any:
    if unit == TIME_UNIT:
        return as_times(stored)
    if stored.dtype.kind in "SO":
        return as_text(stored)
    if stored.dtype.kind == "i":
        unknown = (stored == NO_NUMBER) & (name not in SIGNED_COLUMNS)
        return pd.arrays.IntegerArray(stored.copy(), unknown)
    return stored


def as_times(seconds: NDArray[np.float64]) -> pd.DatetimeIndex:
    """To the microsecond, as a double holds little more of a time in this century."""
    return pd.DatetimeIndex(np.round(seconds * 1e6).astype("datetime64[us]"), tz="UTC")


def as_text(stored: NDArray[Any]) -> NDArray[np.object_]:
    """Millions of rows have a few words between them, so each is decoded and kept once."""
    distinct, which = np.unique(stored, return_inverse=True)
    return np.array([text.decode(errors="replace") for text in distinct], dtype=object)[which]
