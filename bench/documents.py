"""Words and jsonb: their accuracy, and the time that they take. See bench/README.md."""

import argparse
import csv
from pathlib import Path
from statistics import median

from bench import database, tables, word_peer
from bench.common import Options, figure, list_of, markdown_table
from bench.database import identifier, literal
from bench.losses import loss
from bench.tables import Table

PARTS = ("words", "folded", "read", "growth")
FOLDED_TABLES = ("adult", "bank_marketing", "california_housing")
PATHS = 20
WORDS_A_ROW = 40
ONE_PROCESS = "SET max_parallel_workers_per_gather = 0; SET jit = off;"


def hold_out_loss(table: Table, columns: str) -> tuple[float, float]:
    """Of the usual call on those columns, and its CPU seconds: on one thread, as the peer's are."""
    label = identifier(table.label)
    for part in ("train", "test"):
        database.run(f"""
            DROP TABLE IF EXISTS shaped_{part};
            CREATE UNLOGGED TABLE shaped_{part} AS
            SELECT {columns}, {label} FROM {table.relation(part)};
        """)
    before = database.server_cpu_seconds()
    database.train("shaped_train", table.label, {"split": "random", "threads": 1}, store_as="model")
    seconds = database.server_cpu_seconds() - before
    predicted = database.prediction(database.stored_model("model"), table.objective, table.label)
    labels, weight, group, prediction = database.fetch_numbers(
        f"SELECT {table.targets()}, {predicted} FROM shaped_test t"
    ).T
    return loss(table.objective, labels, prediction, {}, weight, group), seconds


def features(table: Table) -> list[str]:
    return [name for name in table.types if name != table.label]


def words(folder: Path) -> str:
    with (folder / "anchors.csv").open() as file:
        anchors = {row.pop("name"): row for row in csv.DictReader(file)}
    rows = []
    for name, anchor in anchors.items():
        table = tables.load(folder, name)
        best = min(float(anchor[key]) for key in anchor if key not in ("label", "objective"))
        ours, seconds = hold_out_loss(table, ", ".join(map(identifier, features(table))))
        theirs, peer_seconds = word_peer.run(folder / f"{name}.csv.gz", table)
        losses = [figure(each, 4) for each in (ours, best, ours / best, theirs)]
        rows.append([name, *losses, figure(seconds), figure(peer_seconds)])
    header = ["table", "bonsai", "best anchor", "ratio", "peer", "bonsai CPU s", "peer CPU s"]
    return markdown_table(header, rows)


def nested(names: list[str]) -> str:
    """A jsonb with two of the columns at each level, and no key for a NULL."""
    pairs = [f"{literal(name)}, {identifier(name)}" for name in names[:2]]
    rest = [f"'more', {nested(names[2:])}"] if names[2:] else []
    return f"jsonb_strip_nulls(jsonb_build_object({', '.join(pairs + rest)}))"


def folded(folder: Path) -> str:
    rows = []
    for name in FOLDED_TABLES:
        table = tables.load(folder, name)
        columns = [identifier(column) for column in features(table)]
        plain, as_jsonb, as_text = (
            hold_out_loss(table, shape)[0]
            for shape in (
                ", ".join(columns),
                f"{nested(features(table))} AS document",
                ", ".join(f"{column}::text" for column in columns),
            )
        )
        rows.append([name, figure(plain, 5), *(figure(x / plain, 5) for x in (as_jsonb, as_text))])
    return markdown_table(["table", "plain loss", "as jsonb, over that", "as text"], rows)


def read(rows: int, repeats: int) -> str:
    """Half of the paths are nested, and every other one is a category."""
    values = [
        f"'key_{i}', " + ("'value ' || (random() * 20)::int" if i % 2 else "(random() * 1e4)::int")
        for i in range(PATHS)
    ]
    outer, inner = ", ".join(values[: PATHS // 2]), ", ".join(values[PATHS // 2 :])
    database.run(f"""
        SELECT setseed(0);
        CREATE UNLOGGED TABLE documents AS
        SELECT jsonb_build_object({outer}, 'inner', jsonb_build_object({inner})) AS d, random() AS y
        FROM generate_series(1, {rows});
    """)
    database.warm("documents")
    counts = ", ".join(
        f"count(d {'' if i < PATHS // 2 else '-> ' + literal('inner')} ->> 'key_{i}')"
        for i in range(PATHS)
    )
    lines = []
    for variant, settings in (("one process", ONE_PROCESS), ("as planned", "SET jit = off;")):
        runs = [
            database.train("documents", "y", {"n_estimators": 1}, settings=settings).last_run
            for _ in range(repeats)
        ]
        select = database.time_query(f"SELECT {counts} FROM documents", repeats, settings)
        times = (
            median(run["scan_seconds"] for run in runs),
            median(run["total_seconds"] for run in runs),
            median(select),
        )
        lines.append([variant, str(runs[0]["scan_workers"]), *map(figure, times)])
    database.run("DROP TABLE documents")
    return markdown_table(["", "workers", "scan s", "call with one tree s", "->> s"], lines)


def growth(rows: int) -> str:
    """Words follow Zipf's law, and nearly every text is unique."""
    options: Options = {"n_estimators": 100, "device": "cpu"}
    lines = []
    for count in (rows // 10, rows):
        database.run(f"""
            SELECT setseed(0);
            CREATE UNLOGGED TABLE texts AS
            SELECT body, (body ~ 'w[1-3]1 ')::int + random() AS y
            FROM generate_series(1, {count}) i,
                 LATERAL (SELECT string_agg('w' || floor(50000 ^ random()), ' ') AS body
                          FROM generate_series(i, i + {WORDS_A_ROW - 1})) b;
        """)
        before = database.server_cpu_seconds()
        run = database.train("texts", "y", options).last_run
        seconds = database.server_cpu_seconds() - before
        sizes = (int(database.run("SELECT pg_table_size('texts')")), run["peak_host_bytes"])
        lines.append([f"{count:,}", figure(seconds), *(figure(size / 1e6) for size in sizes)])
        database.run("DROP TABLE texts")
    return markdown_table(["rows", "CPU s", "table MB", "peak MB"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench documents", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, help="the folder, with its text/; for words and folded")
    add("--parts", type=list_of(PARTS), help="names between commas (default: all that can run)")
    add("--rows", type=int, default=1_000_000, help="for read and growth")
    add("--repeats", type=int, default=3, help="for read")
    arguments = parser.parse_args()
    parts = arguments.parts or PARTS[0 if arguments.data else 2 :]
    if not arguments.data and set(parts) & set(PARTS[:2]):
        parser.error("words and folded need --data")

    database.create_model_store()
    if "words" in parts:
        print(words(arguments.data / "text"))
    if "folded" in parts:
        print(folded(arguments.data))
    if "read" in parts:
        print(read(arguments.rows, arguments.repeats))
    if "growth" in parts:
        print(growth(arguments.rows))


if __name__ == "__main__":
    main()
