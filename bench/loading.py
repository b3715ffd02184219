"""Puts the same rows into tables, for bonsai, and into mapped files, for the peers."""

import itertools
import multiprocessing
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from bench import copy_format, database, matrix, tables
from bench.common import CORES, Array
from bench.copy_format import Columns
from bench.workloads import WORKLOADS, Workload

CELLS_IN_CHUNK = 2**18
MOST_TEST_ROWS = 500_000
SEEDS = {"train": 1, "test": 2}


@dataclass(frozen=True)
class Dataset:
    """The tables NAME_train and NAME_test, and the matrices `train` and `test` in the folder."""

    name: str
    rows: int
    objective: str
    label: str
    label_as_number: str  # SQL
    folder: Path

    @property
    def train(self) -> str:
        return f"{self.name}_train"

    @property
    def test(self) -> str:
        return f"{self.name}_test"


@dataclass(frozen=True)
class Load:
    workload: Workload
    seed: int
    rows: int
    table: str | None
    folder: Path | None


def peer_fields(features: list[Columns]) -> tuple[Array, list[int]]:
    """The peers' matrix, and which of its fields are categories."""
    parts: list[Array] = []
    categorical: list[int] = []
    for columns in features:
        first = sum(part.shape[1] for part in parts)
        if columns.sql_type == "text":
            categorical += range(first, first + columns.values.shape[1])
        if columns.sql_type == "timestamp":
            parts += map(matrix.calendar_fields, columns.values.T)
        else:
            parts.append(columns.values)
    return np.concatenate(parts, axis=1, dtype=np.float32), categorical


@contextmanager
def copy_into(table: str) -> Iterator[IO[bytes]]:
    command = [*database.PSQL, "-c", f"COPY {table} FROM STDIN WITH (FORMAT binary)"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, pipesize=2**20) as psql:
        assert psql.stdin
        psql.stdin.write(copy_format.HEADER)
        yield psql.stdin
        psql.stdin.write(copy_format.TRAILER)
    if psql.returncode != 0:
        raise database.QueryError(f"could not load {table}")


def load_share(load: Load, worker: int) -> None:
    columns = load.workload.columns
    chunk_rows = CELLS_IN_CHUNK // columns
    with ExitStack() as stack:
        pipe = stack.enter_context(copy_into(load.table)) if load.table else None
        for first in range(worker * chunk_rows, load.rows, CORES * chunk_rows):
            random = np.random.default_rng([load.seed, first])
            rows = min(chunk_rows, load.rows - first)
            features, label = load.workload.generate(random, rows, columns)
            if pipe:
                pipe.write(copy_format.encode_rows([*features, label]).data)
            if load.folder:
                matrix.write_shared(load.folder, first, peer_fields(features)[0], label.values)


def run_load(load: Load) -> None:
    features, label = load.workload.generate(np.random.default_rng(0), 1, load.workload.columns)
    if load.table:
        types = [columns.sql_type for columns in features for _ in columns.values.T]
        definitions = [f"x{i} {sql_type}" for i, sql_type in enumerate(types)]
        definitions.append(f"y {label.sql_type}")
        database.run(f"CREATE UNLOGGED TABLE {load.table} ({', '.join(definitions)})")
    if load.folder:
        fields, categorical = peer_fields(features)
        matrix.create_shared(load.folder, load.rows, fields.shape[1], categorical)
    with multiprocessing.get_context("fork").Pool(CORES) as pool:
        pool.starmap(load_share, zip(itertools.repeat(load), range(CORES)))


def load_generated(name: str, rows: int, folder: Path, as_tables: bool, as_files: bool) -> Dataset:
    workload = WORKLOADS[name]
    number = "y::int" if workload.objective == "binary" else "y"
    dataset = Dataset(name, rows, workload.objective, "y", number, folder)
    for part, count in (("train", rows), ("test", min(rows // 4, MOST_TEST_ROWS))):
        table = f"{name}_{part}" if as_tables else None
        run_load(Load(workload, SEEDS[part], count, table, folder / part if as_files else None))
    if as_tables:
        database.warm(dataset.train, dataset.test)
    return dataset


def write_matrices(table: tables.Table, folder: Path) -> None:
    for part, rows in zip(SEEDS, tables.matrices(table), strict=True):
        matrix.create_shared(folder / part, len(rows.y), rows.x.shape[1], rows.categorical)
        matrix.write_shared(folder / part, 0, rows.x, rows.y)


def load_real(name: str, data: Path, folder: Path, as_files: bool) -> Dataset:
    table = tables.load(data, name)
    if as_files:
        write_matrices(table, folder)
    count = int(database.run(f"SELECT count(*) FROM {table.relation('train')}"))
    dataset = Dataset(name, count, table.objective, table.label, table.label_as_number(), folder)
    database.warm(dataset.train, dataset.test)
    return dataset
