"""Times the call with no options on each table of a folder, and on a few beside the peers."""

import argparse
import json
import math
import os
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from bench import database, loading, peer_process, tables, training
from bench.common import (
    CORES,
    Options,
    describe_options,
    figure,
    list_of,
    parse_options,
)
from bench.loading import Dataset
from bench.losses import METRICS
from bench.measure import Record, attempts
from bench.peers import Task
from bench.report import table_of
from bench.tables import PEERS_IN_CSV, Table

SUBFOLDERS = (".", "arena")
PHASES = ("start", "read", "bin", "boost")
RACED_ROWS = (3_000, 30_000, 100_000)


@dataclass(frozen=True)
class Entrant:
    name: str
    server: database.Server
    options: Options


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench usual", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="the folder (make's DATA), with its arena/")
    add("--tables", type=list_of(), help="names between commas (default: all)")
    add("--max-rows", type=int, default=math.inf, help="leaves out tables with more training rows")
    add("--variant", type=parse_options, action="append", help="as in 'threads=1'; repeat it")
    add("--baseline", type=Path, help="another checkout, to time beside this one")
    add("--peers", type=list_of(PEERS_IN_CSV), default=[], help=",".join(PEERS_IN_CSV))
    add("--peer-tables", type=list_of(), help="default: three of different sizes")
    add("--peer-work", type=list_of(("default", "tuned")), default=["default", "tuned"])
    add("--peer-devices", type=list_of(("cpu", "cuda")), default=["cpu"], help="cpu,cuda")
    add("--threads", type=int, default=CORES, help="for the peers")
    add("--repeats", type=int, default=3)
    add("--patience", type=float, default=5, help="seconds after which no repeat starts")
    add("--timeout", type=float, default=600, help="seconds for a call, or a peer's process")
    add("--json", type=Path, help="a file for the results")
    arguments = parser.parse_args()

    found = {
        name: arguments.data / folder
        for folder in SUBFOLDERS
        for name in tables.names_in(arguments.data / folder)
    }
    if not found:
        parser.error(f"{arguments.data} has no NAME.csv.gz")
    names = dict.fromkeys([*(arguments.tables or found), *(arguments.peer_tables or [])])
    if unknown := names.keys() - found.keys():
        parser.error(f"{arguments.data} lacks {', '.join(unknown)}; it has {', '.join(found)}")
    if min(arguments.repeats, arguments.threads) < 1:
        parser.error("repeats and threads must be at least 1")
    arguments.folders = {name: found[name] for name in names}
    return arguments


def load_table(name: str, folder: Path) -> tuple[Table, int]:
    table = tables.load(folder, name)
    train = table.relation("train")
    return table, int(database.run(f"VACUUM ANALYZE {train}; SELECT count(*) FROM {train}"))


def load_all(folders: dict[str, Path]) -> list[tuple[Table, int]]:
    """Each table and its training rows, smallest first."""
    database.create_model_store()
    with ThreadPoolExecutor(CORES) as pool:
        return sorted(pool.map(load_table, folders, folders.values()), key=lambda pair: pair[1])


def time_call(table: Table, options: Options, arguments: argparse.Namespace) -> Record:
    """The run with the median time. The model is kept under the table's name."""
    limit = f"SET statement_timeout = {round(arguments.timeout * 1000)};"
    source = table.relation("train")
    runs = []
    for _ in attempts(arguments.repeats, arguments.patience):
        try:
            run = database.train(source, table.label, table.options() | options, table.name, limit)
        except database.QueryError as error:
            if "statement timeout" in str(error):
                return {"seconds": arguments.timeout, "stopped": True}
            return {"error": str(error)}
        runs.append(run)
    run = sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]
    return {
        "seconds": run.seconds,
        "runs": len(runs),
        "trees": run.description["trees"],
        "last_run": run.last_run,
    }


def seconds_of(record: Record) -> str:
    if "error" in record:
        return str(record["error"])
    return "over " * ("stopped" in record) + figure(record["seconds"])


def cells_of(record: Record) -> dict[str, str]:
    run = record.get("last_run", {})
    return {
        "table": record["table"],
        "rows": f"{record['rows']:,}",
        "seconds": seconds_of(record),
        "device": run.get("device") or record.get("device", ""),
    }


def phases_of(record: Record) -> dict[str, str]:
    seconds = record.get("last_run", {}).get("seconds")
    cells = {phase: f"{seconds[phase]:.3f}" if seconds else "" for phase in PHASES}
    return cells | {key: str(record.get(key, "")) for key in ("trees", "runs")}


def summarize(records: list[Record], first: list[Record]) -> str:
    """One entrant's table. `first` has the first entrant's records of the same tables."""
    ratios = {
        own["table"]: own["seconds"] / other["seconds"]
        for own, other in zip(records, first, strict=True)
        if own is not other and "seconds" in own and "seconds" in other
    }
    text = table_of(
        [
            cells_of(record)
            | phases_of(record)
            | {"over the first's": figure(ratios.get(record["table"]))}
            for record in records
        ]
    )
    if timed := [record for record in records if "seconds" in record]:
        bound = "over " * any("stopped" in record for record in timed)
        mean = geometric_mean(record["seconds"] for record in timed)
        slowest = max(timed, key=lambda record: record["seconds"])
        text += f"\n- Geometric mean of {len(timed)}: {bound}{figure(mean)} s\n"
        text += f"- Slowest: {slowest['table']}, {seconds_of(slowest)} s\n"
    if ratios:
        text += f"- Over the first's, geometric mean: {figure(geometric_mean(ratios.values()))}"
        text += f" (from {figure(min(ratios.values()))} to {figure(max(ratios.values()))})\n"
    return f"\n## {records[0]['entrant']}\n\n{text}"


def can_race(table: Table) -> bool:
    """The peers' files hold no weights or queries."""
    return not table.weight and not table.group


def raced_tables(loaded: list[tuple[Table, int]], names: list[str] | None) -> set[str]:
    if names is not None:
        if unfit := [t.name for t, _ in loaded if t.name in names and not can_race(t)]:
            sys.exit(f"{unfit[0]} has weights or queries, which the peers are not given")
        return set(names)
    # With a time column, bonsai would train for later rows, and be tested on random ones.
    plain = [
        (table.name, rows)
        for table, rows in loaded
        if can_race(table) and not tables.TIME_TYPES & set(table.types.values())
    ]
    return {
        min(plain, key=lambda pair: abs(math.log(pair[1] / wanted)))[0]
        for wanted in (RACED_ROWS if plain else ())
    }


def race_peers(table: Table, arguments: argparse.Namespace) -> Iterator[Record]:
    with tempfile.TemporaryDirectory(dir=os.environ.get("BONSAI_SCRATCH")) as folder:
        loading.write_matrices(table, Path(folder))
        for peer in arguments.peers:
            for device in arguments.peer_devices:
                for work in arguments.peer_work:
                    task = Task(peer, table.options(), device, arguments.threads, work == "tuned")
                    found = peer_process.run(task, Path(folder), arguments)
                    record: Record = {"entrant": f"{peer} {found.get('version', '')}".strip()}
                    record |= {"work": work, "device": device, "loss": found.get("loss")}
                    if "seconds" in found:
                        yield record | {"seconds": found["seconds"]["total"]}
                    else:
                        yield record | {"error": found["error"]}


def summarize_race(records: list[Record]) -> str:
    rows = [
        {key: record.get(key, "") for key in ("table", "entrant", "work")}
        | cells_of(record)
        | {"metric": record["metric"], "hold-out loss": figure(record.get("loss"), 5)}
        for record in records
    ]
    return f"\n## Beside the peers\n\n{table_of(rows)}"


def measure_table(
    table: Table, rows: int, entrants: list[Entrant], races: bool, arguments: argparse.Namespace
) -> Iterator[Record]:
    for entrant in entrants:
        with entrant.server.in_use():
            record = {"entrant": entrant.name} | time_call(table, entrant.options, arguments)
            if races and "last_run" in record:
                label = table.label_as_number()
                dataset = Dataset(table.name, rows, table.objective, table.label, label, Path())
                record["loss"] = training.hold_out(dataset, table.name)["loss"]
        yield record
    if races:
        yield from race_peers(table, arguments)


def measure(servers: dict[str, database.Server], arguments: argparse.Namespace) -> bool:
    for server in servers.values():
        with server.in_use():
            loaded = [pair for pair in load_all(arguments.folders) if pair[1] <= arguments.max_rows]
    if not loaded:
        sys.exit("every table has more than --max-rows")
    entrants = [
        Entrant(f"{name} {describe_options(options)}".strip(), server, options)
        for name, server in servers.items()
        for options in arguments.variant or [{}]
    ]
    raced = raced_tables(loaded, arguments.peer_tables) if arguments.peers else set()
    records: list[Record] = []
    for table, rows in loaded:
        heading = {"table": table.name, "rows": rows, "metric": METRICS[table.objective]}
        for record in measure_table(table, rows, entrants, table.name in raced, arguments):
            records.append(heading | record)
            names = " ".join(filter(None, map(record.get, ("entrant", "work", "device"))))
            print(f"{table.name}, {names}: {seconds_of(record)}", file=sys.stderr)
            if arguments.json:
                arguments.json.write_text(json.dumps(records, indent=1))

    by_entrant = [[r for r in records if r["entrant"] == entrant.name] for entrant in entrants]
    for own in by_entrant:
        print(summarize(own, by_entrant[0]), end="")
    if raced:
        print(summarize_race([record for record in records if record["table"] in raced]), end="")
    return not any("error" in record for own in by_entrant for record in own)


def main() -> None:
    arguments = parse_arguments()
    with ExitStack() as stack:
        servers = {"bonsai": database.current_server()}
        if arguments.baseline:
            servers["baseline"] = stack.enter_context(database.server_of(arguments.baseline))
        succeeded = measure(servers, arguments)
    sys.exit(0 if succeeded else 1)


if __name__ == "__main__":
    main()
