"""The parts of the speed benchmark that time scoring."""

import math
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from statistics import median

from bench import database, matrix, peers
from bench.database import Server, identifier
from bench.loading import Dataset
from bench.measure import Plan, Record, attempts, in_turns
from bench.workloads import WORKLOADS

ONE_CORE = "SET max_parallel_workers_per_gather = 0; SET jit = off;"
ROW_BY_ROW = "SET bonsai.batch_scoring = off;"
FEWEST_SCORED_ROWS = 100_000
PGBENCH_MODEL_BYTES = 1_000_000
PGBENCH_SECONDS = 2


def train_model(name: str, dataset: Dataset, plan: Plan, rounds: int) -> int:
    """Stores a model of the training rows, and returns its size."""
    options = plan.bonsai_options(dataset.objective) | {"n_estimators": rounds}
    return database.train(dataset.train, dataset.label, options, store_as=name).model_bytes


def scoring_query(table: str, model: str, summed: str = "{}") -> str:
    return (
        f"SELECT sum({summed.format('bonsai_predict(m.model, t.*)')})"
        f" FROM {table} t, bench_models m WHERE m.name = {database.literal(model)}"
    )


def bare_query(table: str, dataset: Dataset) -> str:
    """The label is the last column, so the server steps over all the others."""
    return f"SELECT count({identifier(dataset.label)}) FROM {table}"


def train_xgboost(dataset: Dataset, plan: Plan) -> peers.Fit:
    """A model that scores on one core."""
    options = plan.shared_options(dataset.objective, "depthwise")
    task = peers.Task("xgboost", options, plan.device, plan.threads)
    fit = peers.fit(task, matrix.open_shared(dataset.folder / "train"))
    fit.model.set_param({"nthread": 1})
    return fit


def xgboost_timer(dataset: Dataset, plan: Plan) -> tuple[Record, Callable[[], float]]:
    fit = train_xgboost(dataset, plan)
    rows = matrix.open_shared(dataset.folder / "test").x

    def time_batch() -> float:
        fit.predict(rows)  # as with a query, the first run is not timed
        started = time.thread_time()
        fit.predict(rows)
        return time.thread_time() - started

    return {"entrant": "xgboost", "version": fit.version}, time_batch


def time_on(server: Server, query: str, settings: str = "") -> float:
    with server.in_use():
        return database.cpu_seconds(f"{ONE_CORE} {settings} {query};", f"{query};")


def fill_scored_table(dataset: Dataset) -> int:
    """The hold-out, repeated if it is a small one. Returns the number of rows."""
    rows = int(database.run(f"SELECT count(*) FROM {dataset.test}"))
    copies = 1 if dataset.name in WORKLOADS else math.ceil(FEWEST_SCORED_ROWS / rows)
    database.run(f"""
        DROP TABLE IF EXISTS scored;
        CREATE UNLOGGED TABLE scored AS
        SELECT t.* FROM generate_series(1, {copies}), {dataset.test} t
    """)
    return rows * copies


@contextmanager
def with_baseline(plan: Plan, *tables: str) -> Iterator[dict[str, Server]]:
    """This checkout's server and then any baseline's, by name, each with the tables."""
    servers = {"bonsai": database.current_server()}
    database.warm(*tables)
    if not plan.baseline:
        yield servers
        return
    with database.server_of(plan.baseline) as baseline:
        database.copy_tables((*tables, "bench_models"), baseline)
        with baseline.in_use():
            database.warm(*tables)
        yield servers | {f"bonsai of {plan.baseline.resolve().name}": baseline}


def share_model(dataset: Dataset, plan: Plan, servers: list[Server]) -> None:
    """The last server trains it, since a later release can read an earlier one's models."""
    with servers[-1].in_use():
        if dataset.name in WORKLOADS:
            train_model("scan", dataset, plan, plan.rounds)
        else:
            database.train(dataset.train, dataset.label, {}, store_as="scan")
        model = database.run(f"SELECT {database.stored_model('scan')}")
    with servers[0].in_use():
        database.run(database.storing("scan", database.literal(model)))


def require_same_predictions(servers: list[Server]) -> None:
    """By a sum of hashes, since a copied table may have its rows in another order."""
    query = ONE_CORE + scoring_query("scored", "scan", "hashfloat8({})")
    sums = {database.run(ROW_BY_ROW + query)}
    for server in servers:
        with server.in_use():
            sums.add(database.run(query))
    if len(sums) > 1:
        raise ValueError("the entrants' predictions differ")


def scan(dataset: Dataset, plan: Plan) -> Iterator[Record]:
    rows = fill_scored_table(dataset)
    query = scoring_query("scored", "scan")
    with with_baseline(plan, "scored", dataset.train) as named:
        servers = list(named.values())
        share_model(dataset, plan, servers)
        require_same_predictions(servers)

        entrants: list[tuple[Record, Callable[[], float]]] = [
            ({"variant": ""}, partial(time_on, servers[0], query)),
            ({"variant": "row by row"}, partial(time_on, servers[0], query, ROW_BY_ROW)),
            (
                {"entrant": "a bare scan"},
                partial(time_on, servers[0], bare_query("scored", dataset)),
            ),
        ]
        if plan.baseline:
            entrants.append(({"entrant": list(named)[1]}, partial(time_on, servers[1], query)))
        if dataset.name in WORKLOADS and "xgboost" in plan.peers:
            try:
                entrants.append(xgboost_timer(dataset, plan))
            except Exception as error:  # the peer's failure must not cost bonsai its figures
                yield {"entrant": "xgboost", "error": f"{type(error).__name__}: {error}"}
        times = in_turns([timer for _, timer in entrants], plan)
    database.run("DROP TABLE scored")
    for (record, _), seconds in zip(entrants, times, strict=True):
        yield record | {"seconds_a_row": seconds / rows}


def whole_table(dataset: Dataset, plan: Plan) -> Iterator[Record]:
    """Scores the training rows with the model that no options give, beside training it."""
    options = {"device": plan.device} | plan.extra_options
    runs = [
        database.train(dataset.train, dataset.label, options, store_as="whole")
        for _ in attempts(plan.repeats, plan.patience)
    ]
    facts = {
        "training_seconds": median(run.seconds for run in runs),
        "trees": runs[0].description["trees"],
        "model_bytes": runs[0].model_bytes,
    }
    query = scoring_query(dataset.train, "whole")
    settings = f"SET max_parallel_workers_per_gather = {plan.threads - 1};"
    every_core = f"BEGIN; ALTER TABLE {dataset.train} SET (parallel_workers = {plan.threads - 1});"
    for variant, setup in (("as planned", settings), ("every core", settings + every_core)):
        explained = database.run(f"{setup} EXPLAIN (ANALYZE, TIMING OFF) {query}")
        if not re.search(r"Batched Calls: [1-9]", explained):
            raise ValueError(f"the rows were not scored in batches:\n{explained}")
        workers = re.findall(r"Workers Launched: (\d+)", explained)
        scoring, bare = (
            median(database.time_query(each, plan.repeats, setup))
            for each in (query, bare_query(dataset.train, dataset))
        )
        yield facts | {
            "variant": variant,
            "processes": 1 + sum(map(int, workers)),
            "scoring_seconds": scoring,
            "bare_seconds": bare,
        }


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
