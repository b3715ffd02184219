"""The parts of the speed benchmark that time scoring and small calls."""

import math
import re
import subprocess
import time
from collections.abc import Iterator
from statistics import median

from bench import database, matrix, peers
from bench.loading import Dataset
from bench.measure import Plan, Record, medians

ONE_CORE = "SET max_parallel_workers_per_gather = 0; SET jit = off;"
SCAN_TURNS = 7  # for each repeat
PGBENCH_MODEL_BYTES = 1_000_000
PGBENCH_SECONDS = 2
TINY_ROWS = 1_000
TINY_COLUMNS = 20


def train_model(name: str, dataset: Dataset, plan: Plan, rounds: int) -> int:
    """Stores a model of the training rows, and returns its size."""
    options = plan.bonsai_options(dataset.objective) | {"n_estimators": rounds}
    return database.train(dataset.train, dataset.label, options, store_as=name).model_bytes


def scan_query(dataset: Dataset, function: str) -> str:
    return f"SELECT sum({function}({database.stored_model('scan')}, t.*)) FROM {dataset.test} t"


def train_xgboost(dataset: Dataset, plan: Plan) -> peers.Fit:
    """A model that scores on one core."""
    options = plan.shared_options(dataset.objective, "depthwise")
    task = peers.Task("xgboost", options, plan.device, plan.threads)
    fit = peers.fit(task, matrix.open_shared(dataset.folder / "train"))
    fit.model.set_param({"nthread": 1})
    return fit


def time_batch(dataset: Dataset, fit: peers.Fit) -> float:
    rows = matrix.open_shared(dataset.folder / "test").x
    fit.predict(rows)  # as with a query, the first run is not timed
    started = time.perf_counter()
    fit.predict(rows)
    return time.perf_counter() - started


def scan_beside(dataset: Dataset, plan: Plan, peer: peers.Fit | None) -> Iterator[Record]:
    train_model("scan", dataset, plan, plan.rounds)
    rows = int(database.run(f"SELECT count(*) FROM {dataset.test}"))
    scoring = scan_query(dataset, "bonsai_predict")
    # num_nonnulls is handed the same arguments, and looks at neither.
    idle = scan_query(dataset, "num_nonnulls")
    baseline, added, batch = [], [], []

    # A shared host's speed drifts by more than these differ, so they take turns.
    for _ in range(SCAN_TURNS * plan.repeats):
        baseline += database.time_query(idle, 1, ONE_CORE)
        added.append(database.time_query(scoring, 1, ONE_CORE)[0] - baseline[-1])
        if peer:
            batch.append(time_batch(dataset, peer))
    yield {
        "seconds_a_row": median(added) / rows,
        "baseline_seconds_a_row": median(baseline) / rows,
        "goes_parallel": "Gather" in database.run(f"EXPLAIN {scoring}"),
    }
    if peer:
        yield {"entrant": "xgboost", "version": peer.version, "seconds_a_row": median(batch) / rows}


def scan(dataset: Dataset, plan: Plan) -> Iterator[Record]:
    try:
        peer = train_xgboost(dataset, plan) if "xgboost" in plan.peers else None
    except Exception:  # the peer's failure must not cost bonsai its figure
        yield from scan_beside(dataset, plan, None)
        raise
    yield from scan_beside(dataset, plan, peer)


def queries_a_second(result: str, rows: int) -> float:
    script = f"""\\set id random(1, {rows})
        SELECT {result} FROM keyed t, bench_models m WHERE t.id = :id AND m.name = 'keyed';"""
    command = ["pgbench", "-n", "-M", "prepared", "-T", str(PGBENCH_SECONDS), "-f", "-"]
    output = subprocess.run(command, input=script, stdout=subprocess.PIPE, text=True, check=True)
    return float(re.findall(r"tps = ([\d.]+)", output.stdout)[0])


def by_primary_key(dataset: Dataset, plan: Plan) -> Iterator[Record]:
    rounds = plan.rounds
    size = train_model("keyed", dataset, plan, rounds)
    while size < PGBENCH_MODEL_BYTES:
        rounds = math.ceil(rounds * PGBENCH_MODEL_BYTES / size * 1.05)
        size = train_model("keyed", dataset, plan, rounds)
    rows = int(
        database.run(f"""
            CREATE UNLOGGED TABLE keyed AS SELECT row_number() OVER () AS id, * FROM {dataset.test};
            ALTER TABLE keyed ADD PRIMARY KEY (id);
            SELECT count(*) FROM keyed;
        """)
    )
    database.warm("keyed")
    results = ("t.y", "bonsai_predict(m.model, t.*)")
    pairs = [[queries_a_second(result, rows) for result in results] for _ in range(plan.repeats)]
    database.run("DROP TABLE keyed")
    without, with_prediction = map(median, zip(*pairs, strict=True))
    yield {"model_bytes": size, "rate_without": without, "rate_with": with_prediction}


def tiny_table(dataset: Dataset, plan: Plan) -> Iterator[Record]:
    columns = ", ".join(f"x{i}" for i in range(TINY_COLUMNS))
    database.run(f"CREATE TABLE tiny AS SELECT {columns}, y FROM {dataset.train} LIMIT {TINY_ROWS}")
    runs = [database.train("tiny", "y", {"n_estimators": plan.rounds}) for _ in range(plan.repeats)]
    database.run("DROP TABLE tiny")
    yield medians([{"total": run.seconds} for run in runs]) | {
        "rows": TINY_ROWS,
        "chosen_device": runs[-1].last_run["device"],
    }
