"""The parts of the speed benchmark that outgrow a GPU's memory, or 32-bit counts of cells."""

from collections.abc import Iterator

from bench import database
from bench.loading import Dataset
from bench.measure import Plan, Record
from bench.training import time_bonsai
from bench.workloads import FRIEDMAN_BLOCKS, WORKLOADS

TALL = WORKLOADS["tall"]
NARROW_COLUMNS = 32
COPIES = 16


def budgets(dataset: Dataset, plan: Plan) -> Iterator[Record]:
    """The budgets are for the full table, and shrink with it."""
    options = plan.bonsai_options(dataset.objective)
    for megabytes in (0, *plan.budgets):
        limit = round(megabytes * dataset.rows / TALL.rows)
        setting = f"SET bonsai.max_gpu_memory = {limit};"
        record = time_bonsai(dataset.train, dataset.label, options, plan, settings=setting)
        name = f"{limit:,} MB of GPU memory" if limit else "no limit"
        yield {"variant": name, "cells": dataset.rows * TALL.columns} | record


def narrow_copy(table: str, copy: int) -> str:
    signal = 5 * FRIEDMAN_BLOCKS
    noise = range(signal + 6 * copy, TALL.columns)[: NARROW_COLUMNS - signal]
    return f"SELECT {', '.join(f'x{i}' for i in (*range(signal), *noise))}, y FROM {table}"


def narrow(dataset: Dataset, plan: Plan) -> Iterator[Record]:
    """Four times the table's cells. Copies of a row lie far apart, so no cache gains by them."""
    copies = (narrow_copy(dataset.train, copy) for copy in range(COPIES))
    database.run(f"CREATE VIEW narrow AS {' UNION ALL '.join(copies)}")
    record = time_bonsai("narrow", dataset.label, plan.bonsai_options(dataset.objective), plan)
    database.run("DROP VIEW narrow")
    rows = COPIES * dataset.rows
    yield {"variant": f"{rows:,} x {NARROW_COLUMNS}", "cells": rows * NARROW_COLUMNS} | record
