"""The parts of the speed benchmark that time one row by its key, and a model for each store."""

from collections.abc import Callable, Iterator
from functools import partial

from bench import database
from bench.database import Server
from bench.loading import Dataset
from bench.measure import Plan, Record, in_turns
from bench.scoring import ONE_CORE, share_model, with_baseline

KEYED_ROWS = 10_000
LOOKUPS = 1_000
STORE_COUNTS = (50, 500)
ROWS_A_STORE = 80
STORE_ROUNDS = 200
IN_TABLE_ORDER = "SET enable_mergejoin = off; SET enable_nestloop = off;"

Entrant = tuple[Record, Callable[[], float]]


def seconds_a_row(server: Server, before: str, timed: str, rows: int) -> float:
    with server.in_use():
        return database.cpu_seconds(before, timed) / rows


def race(entrants: list[Entrant], plan: Plan) -> Iterator[Record]:
    times = in_turns([timer for _, timer in entrants], plan)
    for (record, _), seconds in zip(entrants, times, strict=True):
        yield record | {"seconds_a_row": seconds}


def lookups(dataset: Dataset, plan: Plan) -> Iterator[Record]:
    database.run(f"""
        CREATE UNLOGGED TABLE keyed AS
        SELECT row_number() OVER () AS id, * FROM {dataset.train} LIMIT {KEYED_ROWS};
        ALTER TABLE keyed ADD PRIMARY KEY (id);
    """)
    query = """SELECT bonsai_predict(m.model, t.*) FROM keyed t, bench_models m
               WHERE m.name = 'scan' AND t.id = {};"""
    keys = [1 + i * 7919 % KEYED_ROWS for i in range(LOOKUPS)]
    planned = "\n".join(map(query.format, keys))
    prepared = "\n".join(f"EXECUTE one({key});" for key in keys)
    cases = {
        "a connection's first": ("", query.format(1), 1),
        "planned each time": (planned, planned, LOOKUPS),
        "prepared": (f"PREPARE one(bigint) AS {query.format('$1')} {prepared}", prepared, LOOKUPS),
    }
    with with_baseline(plan, "keyed", dataset.train) as servers:
        share_model(dataset, plan, list(servers.values()))
        yield from race(
            [
                ({"entrant": name, "variant": variant}, partial(seconds_a_row, server, *case))
                for variant, case in cases.items()
                for name, server in servers.items()
            ],
            plan,
        )
    database.run("DROP TABLE keyed")


def stores(dataset: Dataset, plan: Plan) -> Iterator[Record]:
    """The stores' models differ only in their label's name, which makes each a model of its own."""
    options = plan.bonsai_options(dataset.objective) | {
        "n_estimators": STORE_ROUNDS,
        "max_depth": 6,
    }
    size = database.train(dataset.train, dataset.label, options, store_as="store").model_bytes
    database.run(f"""
        CREATE UNLOGGED TABLE stores AS
        SELECT id, bonsai_with_label({database.stored_model("store")}, 'store' || id) AS model
        FROM generate_series(0, {max(STORE_COUNTS) - 1}) AS id;
        VACUUM ANALYZE stores;
    """)
    entrants: list[Entrant] = []
    for count in STORE_COUNTS:
        # The rows go to the stores in turn, which is the worst order for any cache.
        rows = count * ROWS_A_STORE
        database.run(f"""
            CREATE UNLOGGED TABLE sales{count} AS
            SELECT (row_number() OVER () % {count})::int AS store, t.*
            FROM generate_series(1, {rows}), {dataset.train} t LIMIT {rows};
            VACUUM ANALYZE sales{count};
        """)
        query = f"""SELECT sum(bonsai_predict(s.model, t.*))
                    FROM sales{count} t JOIN stores s ON s.id = t.store;"""
        for variant, before in (("first query", ""), ("later query", query)):
            settings = ONE_CORE + IN_TABLE_ORDER
            timer = partial(
                seconds_a_row, database.current_server(), settings + before, query, rows
            )
            entrants.append(({"variant": f"{count} stores, {variant}"}, timer))
    memory = database.run(f"{ONE_CORE} {query} SELECT memory / models FROM bonsai_model_cache()")
    facts = {"model_bytes": size, "cached_over_stored": float(memory.split()[-1]) / size}
    for record in race(entrants, plan):
        yield record | facts
    database.run("DROP TABLE stores" + "".join(f", sales{count}" for count in STORE_COUNTS))
