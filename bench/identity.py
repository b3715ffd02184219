"""Checks that how a training is executed leaves no trace in the model's bytes."""

from concurrent.futures import ThreadPoolExecutor

from bench import database
from bench.common import CORES, Options, describe_options
from bench.tables import Table


def default_variants() -> list[Options]:
    """`shuffled` is not an option of bonsai's: it trains on a copy in another order."""
    variants: list[Options] = [
        {"device": "cpu", "threads": 1, "scan_workers": 0},
        {"device": "cpu", "threads": max(CORES, 3), "scan_workers": 3},
        {"device": "cpu", "shards": 2},
        {"device": "cpu", "shards": 7, "shuffled": True},
    ]
    gpus = len(database.gpu_names())
    if gpus > 0:
        variants += [{"device_ids": [0]}, {"device_ids": [0, 0], "shuffled": True}]
        variants += [{"device_ids": [0] * 4, "reduce": path} for path in ("peer", "host")]
    if gpus > 1:
        variants.append({"device_ids": list(reversed(range(gpus)))})
    return variants


def shuffle(table: Table) -> None:
    database.run(f"""
        SELECT setseed(0.5);
        CREATE UNLOGGED TABLE IF NOT EXISTS {table.relation("shuffled")} AS
        SELECT * FROM {table.relation("train")} ORDER BY random();
    """)


def outcome(table: Table, options: Options) -> str:
    """The model's digest, or else the error."""
    options = dict(options)
    source = table.relation("shuffled" if options.pop("shuffled", False) else "train")
    try:
        return database.train(source, table.label, options).digest
    except database.QueryError as error:
        return str(error)


def check(title: str, table: Table, options: Options, variants: list[Options], jobs: int) -> bool:
    shuffle(table)
    with ThreadPoolExecutor(jobs) as pool:
        outcomes = list(pool.map(lambda variant: outcome(table, options | variant), variants))
    if len(set(outcomes)) == 1 and outcomes[0].isalnum():
        print(f"{title}: {len(variants)} variants give {outcomes[0]}")
        return True
    print(f"{title}: FAILED")
    for variant, result in zip(variants, outcomes, strict=True):
        print(f"    {result}  {describe_options(variant)}")
    return False
