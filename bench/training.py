"""The parts of the speed benchmark that time training."""

from collections.abc import Iterator
from statistics import median

from bench import database, peer_process, peers
from bench.common import CORES, Options, describe_options
from bench.loading import Dataset
from bench.losses import loss
from bench.measure import GpuMemory, Plan, Record, attempts, medians, quality
from bench.workloads import WORKLOADS

PARTITIONS = 16
TINY_SHAPE = (1_000, 20)
MEDIUM_SHAPE = (200_000, 45)
GROWING_SHAPES = ((2**14, 20), (2**16, 20), (2**18, 20))
USE_EVERY_CORE = f"""
    SET max_parallel_workers_per_gather = {CORES - 1};
    SET parallel_setup_cost = 0;
    SET parallel_tuple_cost = 0;
    SET min_parallel_table_scan_size = 0;
    SET jit = off;
"""


def time_bonsai(
    source: str,
    label: str,
    options: Options,
    plan: Plan,
    store_as: str | None = None,
    settings: str = "",
) -> Record:
    trainings = []
    with GpuMemory(plan.device) as memory:
        for number in attempts(plan.repeats, plan.patience):
            try:
                trainings.append(
                    database.train(source, label, options, None if number else store_as, settings)
                )
            except database.QueryError as error:
                return {"error": str(error)}
    last = trainings[-1]
    record = medians([run.last_run["seconds"] | {"total": run.seconds} for run in trainings])
    record |= {"digest": last.digest, "model_bytes": last.model_bytes, "last_run": last.last_run}
    if any(run.digest != last.digest for run in trainings):
        record["error"] = "the model's bytes differ from run to run"
    return record | {
        "peak_host_bytes": max(run.last_run["peak_host_bytes"] for run in trainings),
        # Sampling can miss a short peak, and the engine's own count leaves out CUDA's context.
        "peak_gpu_bytes": max(memory.peak or 0, last.last_run.get("peak_device_bytes") or 0),
    }


def hold_out(dataset: Dataset, model: str) -> Record:
    predicted = database.prediction(database.stored_model(model), dataset.objective, dataset.label)
    label, prediction = database.fetch_numbers(
        f"SELECT {dataset.label_as_number}, {predicted} FROM {dataset.test} t", USE_EVERY_CORE
    ).T
    return quality(dataset.objective, label, loss(dataset.objective, label, prediction, {}))


def race_bonsai(dataset: Dataset, plan: Plan) -> Iterator[Record]:
    for grower in plan.growers:
        options = plan.bonsai_options(dataset.objective, grower)
        if dataset.name not in WORKLOADS:
            # A real table's test rows are drawn at random, and the peers keep every feature.
            options = {"split": "random"} | options
        record = time_bonsai(dataset.train, dataset.label, options, plan, store_as="race")
        if "error" not in record:
            record |= hold_out(dataset, "race")
        yield {"grower": grower, "variant": describe_options(plan.extra_options)} | record


def time_corner(dataset: Dataset, shape: tuple[int, int], options: Options, plan: Plan) -> Record:
    """Trains on a table of the first rows and columns."""
    rows, columns = min(shape[0], dataset.rows), shape[1]
    names = ", ".join(f"x{i}" for i in range(columns))
    database.run(f"""
        CREATE UNLOGGED TABLE corner AS SELECT {names}, y FROM {dataset.train} LIMIT {rows};
        VACUUM ANALYZE corner;
    """)
    record = time_bonsai("corner", dataset.label, options, plan)
    database.run("DROP TABLE corner")
    return {"variant": f"{rows:,} x {columns}"} | record


def tiny(dataset: Dataset, plan: Plan) -> Iterator[Record]:
    yield time_corner(dataset, TINY_SHAPE, {"n_estimators": plan.rounds}, plan)


def medium(dataset: Dataset, plan: Plan) -> Iterator[Record]:
    yield time_corner(dataset, MEDIUM_SHAPE, plan.bonsai_options(dataset.objective), plan)


def best(dataset: Dataset, plan: Plan) -> Iterator[Record]:
    for shape in GROWING_SHAPES:
        yield time_corner(dataset, shape, {"effort": "best"} | plan.execution_options(), plan)


def splits(dataset: Dataset, plan: Plan) -> Iterator[Record]:
    for split in ("auto", "random"):
        options = {"split": split} | plan.execution_options()
        record = time_bonsai(dataset.train, dataset.label, options, plan)
        yield {"variant": f"split={split}"} | record


def race_peers(dataset: Dataset, plan: Plan) -> Iterator[Record]:
    for grower in plan.growers:
        for peer in plan.peers:
            if grower in peers.growers_of(peer, plan.device):
                options = plan.shared_options(dataset.objective, grower)
                task = peers.Task(peer, options, plan.device, plan.threads)
                record = peer_process.run(task, dataset.folder, plan)
                yield {"entrant": peer, "grower": grower} | record


def export(dataset: Dataset, plan: Plan) -> Iterator[Record]:
    numbers = attempts(plan.repeats, plan.patience)
    runs = [{"total": database.time_export(dataset.train)} for _ in numbers]
    yield {"entrant": "COPY"} | medians(runs)


def create_partitions(table: str) -> list[str]:
    """Copies the table into `partitioned`, by ranges of x0, which lies in [0, 1)."""
    database.run(f"CREATE TABLE partitioned (LIKE {table}) PARTITION BY RANGE (x0)")
    bounds = {f"part_{i}": (i / PARTITIONS, (i + 1) / PARTITIONS) for i in range(PARTITIONS)}
    for name, (low, high) in bounds.items():
        database.run(f"""CREATE UNLOGGED TABLE {name} PARTITION OF partitioned
                         FOR VALUES FROM ({low}) TO ({high})""")
    database.run_at_once(
        f"INSERT INTO {name} SELECT * FROM {table} WHERE x0 >= {low} AND x0 < {high}"
        for name, (low, high) in bounds.items()
    )
    database.warm(*bounds)
    return list(bounds)


def compare_reading(source: str, tables: list[str], dataset: Dataset, plan: Plan) -> Record:
    options = plan.bonsai_options(dataset.objective) | {"n_estimators": 1}
    record = time_bonsai(source, dataset.label, options, plan)
    # Left alone, the planner would leave cores idle; bonsai must find its own number.
    database.run("".join(f"ALTER TABLE {t} SET (parallel_workers = {CORES - 1});" for t in tables))
    seconds = database.time_query(f"SELECT max(y) FROM {source}", plan.repeats, USE_EVERY_CORE)
    database.run("".join(f"ALTER TABLE {t} RESET (parallel_workers);" for t in tables))
    return record | {"select_max_seconds": median(seconds)}


def reading(dataset: Dataset, plan: Plan) -> Iterator[Record]:
    table = dataset.train
    yield {"variant": "table"} | compare_reading(table, [table], dataset, plan)
    database.run(f"CREATE VIEW filtered AS SELECT * FROM {table} WHERE x0 >= 0.05")
    yield {"variant": "filtered view"} | compare_reading("filtered", [table], dataset, plan)
    partitions = create_partitions(table)
    yield {"variant": "partitions"} | compare_reading("partitioned", partitions, dataset, plan)
    database.run("DROP VIEW filtered; DROP TABLE partitioned")


def rungs(plan: Plan) -> Iterator[tuple[int, Options]]:
    for shards in plan.ladder:
        if plan.device == "cpu":
            yield shards, {"shards": shards}
            continue
        ids = [0] * shards if plan.ladder_ids == "repeated" else list(range(shards))
        if shards == 1:
            yield shards, {"device_ids": ids}
        else:
            yield from ((shards, {"device_ids": ids, "reduce": path}) for path in plan.reduce)


def ladder(dataset: Dataset, plan: Plan) -> Iterator[Record]:
    gpus = len(database.gpu_names())
    for grower in plan.growers:
        for shards, rung in rungs(plan):
            record = {"grower": grower, "shards": shards, "variant": describe_options(rung)}
            if any(device >= gpus for device in rung.get("device_ids", [])):
                yield record | {"skipped": f"this host has {gpus} of the {shards} GPUs"}
                continue
            options = plan.bonsai_options(dataset.objective, grower) | rung
            yield record | time_bonsai(dataset.train, dataset.label, options, plan)
