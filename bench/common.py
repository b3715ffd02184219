"""Types, command-line values and Markdown tables, for all the benchmarks."""

import argparse
import json
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Options = dict[str, Any]

CORES = len(os.sched_getaffinity(0))
GROWERS = ("depthwise", "oblivious", "leafwise")


def list_of(choices: Collection[str] = ()) -> Callable[[str], list[str]]:
    """An argument type: names between commas, out of `choices` if there are any."""

    def parse(text: str) -> list[str]:
        names = [name for name in text.split(",") if name]
        for name in names:
            if choices and name not in choices:
                raise argparse.ArgumentTypeError(f"{name} is not one of {', '.join(choices)}")
        return names

    return parse


def parse_options(text: str) -> Options:
    """An argument type: bonsai's options, as JSON or as `device_ids=[0,0] reduce=host`."""
    if text.lstrip().startswith("{"):
        return dict(json.loads(text))
    options: Options = {}
    for pair in text.split():
        key, value = pair.split("=", 1)
        try:
            options[key] = json.loads(value)
        except json.JSONDecodeError:
            options[key] = value
    return options


def describe_options(options: Options) -> str:
    return " ".join(
        f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
        for key, value in options.items()
    )


def figure(value: float | None, digits: int = 3) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:#.{digits}g}"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Leaves out the columns in which every cell is empty."""
    cells = [[cell.replace("|", "/") for cell in row] for row in (header, *rows)]
    columns = [column for column in zip(*cells, strict=True) if any(column[1:])]
    padded = []
    for column in columns:
        width = max(3, *map(len, column))
        padded.append([cell.ljust(width) for cell in (column[0], "-" * width, *column[1:])])
    return "".join(f"| {' | '.join(line)} |\n" for line in zip(*padded, strict=True))
