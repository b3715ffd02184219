"""Encodes whole arrays of rows in PostgreSQL's binary COPY format, without a loop over rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench.common import Array

HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
TRAILER = b"\xff\xff"
POSTGRES_EPOCH = 946_684_800


@dataclass(frozen=True)
class Columns:
    """Adjacent columns of one type."""

    sql_type: str
    # By rows, and NaN is NULL. A numeric is not negative, is below 10^8 and has two decimals; a
    # text is given by a code below 10^6; a timestamp is seconds since 1970.
    values: Array


def numeric_digits(values: Array) -> Array:
    cents = np.rint(values * 100).astype(np.int64)
    words = np.empty((*values.shape, 7), ">i2")
    words[..., :4] = (3, 1, 0, 2)  # digits in base 10,000, the first one's weight, sign, scale
    words[..., 4], words[..., 5] = np.divmod(cents // 100, 10_000)
    words[..., 6] = cents % 100 * 100
    return words


def category_text(codes: Array) -> Array:
    text = np.empty((*codes.shape, 12), np.uint8)
    text[..., :6] = np.frombuffer(b"value-", np.uint8)
    text[..., 6:] = codes.astype(np.int32)[..., None] // 10 ** np.arange(5, -1, -1) % 10 + ord("0")
    return text


def payload(sql_type: str, values: Array) -> Array:
    """The bytes of each value, along a third axis."""
    match sql_type:
        case "numeric":
            encoded = numeric_digits(values)
        case "text":
            encoded = category_text(values)
        case "timestamp":
            encoded = ((values.astype(np.int64) - POSTGRES_EPOCH) * 1_000_000).astype(">i8")
        case _:
            encoded = values.astype({"real": ">f4", "int": ">i4", "boolean": "u1"}[sql_type])
    return np.ascontiguousarray(encoded).view(np.uint8).reshape(*values.shape, -1)


def encode_fields(columns: Columns) -> tuple[Array, Array | None]:
    """Each field's length and bytes; and which fields are NULL, if any is."""
    null = np.isnan(columns.values)
    has_nulls = null.any()
    data = payload(columns.sql_type, np.nan_to_num(columns.values) if has_nulls else columns.values)
    width = data.shape[2]
    opaque = f"u{width}" if width in (1, 4, 8) else f"V{width}"  # integers are copied faster
    fields = np.empty(null.shape, [("length", ">i4"), ("data", opaque)])
    fields["length"] = np.where(null, -1, width) if has_nulls else width
    fields["data"] = data.view(opaque)[..., 0]
    return fields.view(np.uint8), null if has_nulls else None


def encode_rows(table: Sequence[Columns]) -> Array:
    rows = len(table[0].values)
    count = np.full((rows, 1), sum(columns.values.shape[1] for columns in table), ">i2")
    parts = [(count.view(np.uint8), None), *map(encode_fields, table)]
    padded = np.concatenate([fields for fields, _ in parts], axis=1)
    if all(null is None for _, null in parts):
        return padded.reshape(-1)

    kept = []
    for fields, null in parts:
        keep = np.ones(fields.shape, bool)
        if null is not None:
            keep.reshape(*null.shape, -1)[null, 4:] = False  # a NULL is its length alone
        kept.append(keep)
    return np.asarray(padded[np.concatenate(kept, axis=1)])
