"""Tables that the server and the peers both have, and the comparison of their predictions."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest

from bench import database
from bench.common import Array
from bench.database import identifier, literal

TOLERANCE = 1e-5
DATA = os.environ.get("BONSAI_DATA")
SQL_TYPES = {"f": "float8", "i": "bigint", "b": "boolean", "M": "timestamp", "O": "text"}


@dataclass(frozen=True)
class Table:
    features: pd.DataFrame
    label: pd.Series


def synthetic_features(rows: int = 1500) -> pd.DataFrame:
    random = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "wide": random.normal(size=rows) * 1000,
            "price": random.integers(0, 400, rows) / 100,
            "count": random.poisson(2, rows),
            "sparse": random.normal(size=rows) * (random.random(rows) < 0.5),
            "complete": random.normal(size=rows),
            "flag": random.random(rows) < 0.4,
            "colour": pd.Categorical(random.choice(["red", "green", "", "NULL", 'a"b'], rows)),
            "shop": pd.Categorical(random.integers(-5, 70, rows) * 3),
        }
    )
    for name in ("wide", "sparse", "colour"):
        frame.loc[random.random(rows) < 0.1, name] = None
    return frame


def synthetic_label(frame: pd.DataFrame, kind: str) -> pd.Series:
    """A label of the kind `value` (positive), `binary` or `classes`, which every column affects."""
    signal = (
        np.tanh(frame["wide"].fillna(900) / 1000)
        + frame["price"] * frame["flag"] / 2
        + frame["count"] / 4
        + (frame["sparse"].fillna(0) == 0) * frame["complete"]
        + frame["sparse"].fillna(1) / 2
        + frame["colour"].cat.codes % 3 / 2
        + np.sin(frame["shop"].astype(float))
    )
    if kind == "value":
        return np.exp(signal / 3)
    return pd.qcut(signal, 2 if kind == "binary" else 4, labels=False)


def real_tables() -> list[tuple[str, str]]:
    """The name and objective of each table in the folder BONSAI_DATA."""
    if not DATA:
        return [("none", "regression")]
    listed = pd.read_csv(Path(DATA) / "peers.csv").drop_duplicates("name")
    return list(zip(listed["name"], listed["objective"], strict=True))


def read_real_table(name: str) -> Table:
    if not DATA:
        pytest.skip("BONSAI_DATA does not name a folder of real tables")
    frame = pd.read_csv(Path(DATA) / f"{name}.csv.gz")
    frame = frame.drop(columns="is_test").sample(min(len(frame), 50_000), random_state=1)
    for line in (Path(DATA) / f"{name}.sql").read_text().splitlines()[1:-2]:
        column, sql_type = line.strip(" ,").replace('"', "").split(maxsplit=1)
        if sql_type.startswith(("timestamp", "date")):
            frame[column] = pd.to_datetime(frame[column])
        elif sql_type == "boolean":
            frame[column] = frame[column].map({"t": True, "f": False, True: True, False: False})
        elif sql_type == "text":
            frame[column] = frame[column].astype("string").astype(object).astype("category")
    frame = frame.reset_index(drop=True)
    return Table(frame.iloc[:, :-1], frame.iloc[:, -1])


def sql_type(column: pd.Series) -> str:
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    return SQL_TYPES[(column.cat.categories if is_category else column).dtype.kind]


def upload(frame: pd.DataFrame, table: str) -> None:
    columns = ", ".join(f"{identifier(name)} {sql_type(frame[name])}" for name in frame)
    rows = frame.reset_index(drop=True).to_csv(header=False, na_rep="\\N")
    database.run(f"""
        DROP TABLE IF EXISTS {table};
        CREATE TABLE {table} (row_id int PRIMARY KEY, {columns});
        COPY {table} FROM STDIN WITH (FORMAT csv, NULL '\\N');\n{rows}\\.
    """)


def store_model(expression: str) -> None:
    database.run(f"""
        DROP TABLE IF EXISTS exchanged;
        CREATE TABLE exchanged AS SELECT {expression} AS model;
    """)


def import_call(peer: str, file: str | bytes, options: dict[str, Any] | None = None) -> str:
    argument = literal(file) if isinstance(file, str) else f"decode('{file.hex()}', 'hex')"
    rest = "" if options is None else f", NULL, {literal(json.dumps(options))}"
    return f"bonsai_from_{peer}({argument}{rest})"


def import_model(peer: str, file: str | bytes, options: dict[str, Any] | None = None) -> None:
    store_model(import_call(peer, file, options))


def notices(expression: str) -> str:
    """What the server says, with details and hints, as it evaluates the expression."""
    script = f"SELECT {expression} IS NULL"
    done = subprocess.run(database.PSQL, input=script, capture_output=True, text=True, check=True)
    return done.stderr


def describe() -> Any:
    return json.loads(database.run("SELECT bonsai_describe(model) FROM exchanged"))


def fetch_per_row(expressions: str, table: str) -> Array:
    return database.fetch_numbers(f"SELECT {expressions} FROM exchanged, {table} t ORDER BY row_id")


def predictions(table: str) -> Array:
    """A column of values, or a column of probabilities for each class."""
    description = describe()
    if description["objective"] != "multiclass":
        return fetch_per_row("bonsai_predict(model, t.*)", table)
    return fetch_per_row(
        ", ".join(f"p ->> {literal(name)}" for name in description["classes"]),
        f"(SELECT row_id, bonsai_predict_proba(model, r.*) p FROM exchanged, {table} r OFFSET 0)",
    )


def contributions(table: str) -> Array:
    """In the order of the peers: by row, then class, then feature, with the bias last."""
    return database.fetch_numbers(f"""
        SELECT contribution FROM exchanged, {table} t, bonsai_explain(model, t.*) WITH ORDINALITY e
        ORDER BY row_id, ordinality
    """)


def assert_agree(ours: Array, theirs: Array) -> None:
    theirs = np.asarray(theirs, dtype=float).reshape(ours.shape)
    assert np.ptp(theirs) > 0
    error = np.abs(ours - theirs) / np.maximum(1, np.abs(theirs))
    print(f"worst error {error.max():.1e}")
    assert error.max() <= TOLERANCE, f"{np.sum(error > TOLERANCE)} of {error.size} values differ"


def with_edge_rows(frame: pd.DataFrame, thresholds: dict[str, Any]) -> pd.DataFrame:
    """Adds rows whose floats lie on thresholds, just beside them, at zero, or are missing."""
    random = np.random.default_rng(2)
    edges = frame.head(1500).copy()
    for name in (name for name in frame if frame[name].dtype.kind == "f"):
        exact = np.array([*thresholds.get(name, []), 0.0, -0.0, 1e-36, -1e-36, np.nan])
        exact = exact[~(np.abs(exact) > 1e38)]
        single = exact.astype(np.float32)
        beside = [np.nextafter(x, x.dtype.type(to)) for x in (exact, single) for to in (-9e9, 9e9)]
        edges[name] = random.choice(np.concatenate([exact, single, *beside]), len(edges))
    return pd.concat([frame, edges], ignore_index=True)
