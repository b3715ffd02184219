"""A folder of real tables: NAME.sql, NAME.csv.gz and, for them all, peers.csv."""

import csv
import shlex
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench import database
from bench.common import Options
from bench.database import identifier, literal
from bench.matrix import Matrix, calendar_fields

PEERS_IN_CSV = ("xgboost", "lightgbm", "catboost")
NUMBER_TYPES = {"smallint", "integer", "bigint", "real", "double precision", "numeric"}
TIME_TYPES = {"date", "timestamp without time zone", "timestamp with time zone"}


@dataclass(frozen=True)
class Table:
    """In the database as NAME_all, and split into NAME_train and NAME_test."""

    name: str
    types: dict[str, str]
    label: str
    objective: str
    weight: str | None
    group: str | None

    def relation(self, part: str) -> str:
        return identifier(f"{self.name}_{part}")

    def options(self) -> Options:
        given = {"objective": self.objective, "weight": self.weight, "group": self.group}
        return {key: value for key, value in given.items() if value}

    def as_number(self, column: str) -> str:
        name, kind = identifier(column), self.types[column]
        if kind in NUMBER_TYPES:
            return name
        if kind in TIME_TYPES:
            return f"extract(epoch FROM {name})"
        if kind == "boolean":
            return f"{name}::int"
        return f"CASE WHEN {name} IS NOT NULL THEN {rank(column)} END"

    def label_as_number(self) -> str:
        is_class = self.objective in ("binary", "multiclass")
        if is_class and self.types[self.label] != "boolean":
            return rank(self.label)
        return self.as_number(self.label)

    def targets(self) -> str:
        """SQL for the label, the weight and the group, as numbers."""
        weight = identifier(self.weight) if self.weight else "1"
        return f"{self.label_as_number()}, {weight}, {rank(self.group) if self.group else 0}"


def rank(column: str) -> str:
    return f"dense_rank() OVER (ORDER BY {identifier(column)}) - 1"


def names_in(folder: Path) -> list[str]:
    return sorted(path.name.removesuffix(".csv.gz") for path in folder.glob("*.csv.gz"))


def recorded_rows(folder: Path, name: str) -> dict[str, dict[str, str]]:
    """The table's rows of peers.csv, by setting."""
    if not (folder / "peers.csv").exists():
        return {}
    with (folder / "peers.csv").open() as file:
        return {row["setting"]: row for row in csv.DictReader(file) if row["name"] == name}


def infer_objective(name: str, label: str, kind: str) -> str:
    classes = database.run(f"SELECT count(DISTINCT {identifier(label)}) FROM {identifier(name)}")
    if int(classes) == 2:
        return "binary"
    return "regression" if kind in NUMBER_TYPES else "multiclass"


def load(
    folder: Path, name: str, test_from: str | None = None, objective: str | None = None
) -> Table:
    """With `test_from`, the test rows are those from that time on, and not those of is_test."""
    unzip = literal(f"gzip -dc {shlex.quote(str(folder / f'{name}.csv.gz'))}")
    columns = database.run(f"""
        \\i {literal(str(folder / f"{name}.sql"))}
        ALTER TABLE {identifier(name)} SET UNLOGGED;
        \\copy {identifier(name)} FROM PROGRAM {unzip} WITH (FORMAT csv, HEADER)
        SELECT attname, atttypid::regtype FROM pg_attribute
        WHERE attrelid = {literal(identifier(name))}::regclass AND attnum > 0 ORDER BY attnum;
    """)
    types = dict(line.rsplit("|", 1) for line in columns.splitlines())
    del types["is_test"]
    *features, label = types
    recorded = next(iter(recorded_rows(folder, name).values()), None)
    objective = objective or (
        recorded["objective"] if recorded else infer_objective(name, label, types[label])
    )
    is_rate = objective in ("poisson", "tweedie") and "exposure" in types
    group = features[0] if objective == "lambdarank" else None
    table = Table(name, types, label, objective, "exposure" if is_rate else None, group)

    target = identifier(label) + ("::float8 / exposure" if is_rate else "")
    kept = ", ".join(map(identifier, types))
    everything = table.relation("all")
    is_test = "is_test"
    if test_from:
        time = next(column for column in features if types[column] in TIME_TYPES)
        is_test = f"{identifier(time)} >= {literal(test_from)} AS is_test"
    database.run(f"""
        CREATE VIEW {everything} AS
        SELECT {", ".join(map(identifier, features))}, {target} AS {identifier(label)}, {is_test}
        FROM {identifier(name)};
        CREATE UNLOGGED TABLE {table.relation("train")} AS
        SELECT {kept} FROM {everything} WHERE NOT is_test;
        CREATE UNLOGGED TABLE {table.relation("test")} AS
        SELECT {kept} FROM {everything} WHERE is_test;
    """)
    return table


def matrices(table: Table) -> tuple[Matrix, Matrix]:
    """The training and test rows for the peers, in the file's order within each group."""
    features = [c for c in table.types if c not in (table.label, table.weight, table.group)]
    numbers = database.fetch_numbers(f"""
        SELECT is_test::int, {table.targets()}, {", ".join(map(table.as_number, features))}
        FROM (SELECT *, row_number() OVER () AS row_in_file FROM {table.relation("all")}) t
        ORDER BY 4, row_in_file
    """)
    is_test, label, weight, group, *columns = numbers.T
    fields, categorical = [], []
    for name, values in zip(features, columns, strict=True):
        if table.types[name] in TIME_TYPES:
            fields += list(calendar_fields(values).T)
            continue
        if table.types[name] not in (*NUMBER_TYPES, "boolean"):
            categorical.append(len(fields))
        fields.append(values)
    whole = Matrix(
        np.column_stack(fields).astype(np.float32),
        label.astype(np.float32),
        categorical,
        weight if table.weight else None,
        group.astype(np.int64) if table.group else None,
    )
    return whole.select(is_test == 0), whole.select(is_test == 1)
