"""Rows in the form that the peers take them."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bench.common import Array


@dataclass(frozen=True)
class Matrix:
    x: Array  # float32 by rows; a category is its code, and NaN is missing
    y: Array  # float32; a class is its number
    categorical: list[int]
    weight: Array | None = None
    group: Array | None = None  # ascending

    def select(self, rows: slice | Array) -> "Matrix":
        weight, group = (None if a is None else a[rows] for a in (self.weight, self.group))
        return replace(self, x=self.x[rows], y=self.y[rows], weight=weight, group=group)


def create_shared(folder: Path, rows: int, fields: int, categorical: list[int]) -> None:
    """Makes the files of a matrix that several processes map."""
    folder.mkdir(parents=True)
    (folder / "categorical.json").write_text(json.dumps(categorical))
    for name, shape in (("x", (rows, fields)), ("y", (rows,))):
        np.lib.format.open_memmap(folder / f"{name}.npy", "w+", np.float32, shape)


def write_shared(folder: Path, first_row: int, x: Array, y: Array) -> None:
    # Writing costs a fraction of what a page fault for each page of a mapping does.
    for name, values in (("x", x), ("y", y)):
        whole = np.load(folder / f"{name}.npy", mmap_mode="r")
        with (folder / f"{name}.npy").open("r+b") as file:
            file.seek(whole.offset + first_row * whole.strides[0])
            file.write(np.ascontiguousarray(values, np.float32).data)


def open_shared(folder: Path) -> Matrix:
    x = np.asarray(np.load(folder / "x.npy", mmap_mode="r"))
    x.reshape(-1)[::1024].max()  # maps every page now, so that no peer is timed doing it
    categorical = json.loads((folder / "categorical.json").read_text())
    return Matrix(x, np.load(folder / "y.npy"), categorical)


def calendar_fields(epoch: Array) -> Array:
    """The instant, month, day, weekday and hour, which bonsai derives from a timestamp."""
    seconds = np.nan_to_num(epoch).astype(np.int64)
    days = seconds // 86400
    months = days.astype("datetime64[D]").astype("datetime64[M]")
    day = days - months.astype("datetime64[D]").astype(np.int64) + 1
    month = months.astype(np.int64) % 12 + 1
    fields = np.column_stack([epoch, month, day, (days + 3) % 7, seconds // 3600 % 24])
    fields[np.isnan(epoch)] = np.nan
    return fields
