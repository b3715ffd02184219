"""Times bonsai beside its peers, on the same rows, parameters and host."""

import argparse
import os
import re
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from fractions import Fraction
from pathlib import Path

from bench import block_scorer, database, large, loading, report, scoring, serving, tables, training
from bench.common import CORES, GROWERS, list_of, parse_options
from bench.loading import Dataset
from bench.losses import METRICS
from bench.measure import SHARED_OPTIONS, Plan, Record
from bench.peers import PEERS
from bench.workloads import WORKLOADS

TRAINED_WORKLOADS = (*WORKLOADS, "flights")
SCORED_TABLES = ("adult", "california_housing")
ALL_WORKLOADS = (*TRAINED_WORKLOADS, *SCORED_TABLES)
FEWEST_ROWS = 1_000


@dataclass(frozen=True)
class Part:
    run: Callable[[Dataset, Plan], Iterator[Record]]
    workloads: tuple[str, ...] = TRAINED_WORKLOADS
    needs_tables: bool = True
    needs_files: bool = False
    needs_gpu: bool = False


PARTS = {
    "bonsai": Part(training.race_bonsai),
    "ladder": Part(training.ladder, ("tall", "small")),
    "read": Part(training.reading, ("tall", "small")),
    "budgets": Part(large.budgets, ("tall",), needs_gpu=True),
    "narrow": Part(large.narrow, ("tall",), needs_gpu=True),
    "export": Part(training.export),
    "tiny": Part(training.tiny, ("small",)),
    "medium": Part(training.medium, ("small",)),
    "best": Part(training.best, ("small",), needs_gpu=True),
    "splits": Part(training.splits, ("tall",)),
    "pgbench": Part(scoring.by_primary_key, ("small",)),
    "score": Part(scoring.scan, ("small", *SCORED_TABLES), needs_files=True),
    "lookups": Part(serving.lookups, SCORED_TABLES),
    "stores": Part(serving.stores, ("california_housing",)),
    "blocks": Part(block_scorer.alone, ("small",), needs_tables=False, needs_files=True),
    "whole": Part(scoring.whole_table, ("tall",)),
    "peers": Part(training.race_peers, needs_tables=False, needs_files=True),
}


def whole_numbers(text: str) -> list[int]:
    return [int(count) for count in text.split(",")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)

    def add_list(name: str, choices: tuple[str, ...], default: list[str] | None) -> None:
        parser.add_argument(name, type=list_of(choices), default=default, help=",".join(choices))

    add = parser.add_argument
    add_list("--workloads", ALL_WORKLOADS, None)
    add_list("--parts", tuple(PARTS), list(PARTS))
    add_list("--growers", GROWERS, list(GROWERS))
    add_list("--peers", PEERS, list(PEERS))
    add("--device", choices=("cpu", "cuda"), help="default: cuda if there is a GPU")
    add("--scale", type=Fraction, default=Fraction(1), help="of each workload's rows, as in 1/16")
    add("--rounds", type=int, default=SHARED_OPTIONS["n_estimators"])
    add("--threads", type=int, default=CORES)
    add("--options", dest="extra_options", type=parse_options, default={}, help="for bonsai")
    add("--repeats", type=int, default=3)
    add("--patience", type=float, default=60, help="seconds after which no repeat starts")
    add("--timeout", type=float, default=1800, help="seconds for a peer's process")
    add("--ladder", type=whole_numbers, default=[1, 2, 4, 8], help="numbers of shards")
    add("--budgets", type=whole_numbers, default=[6144, 4096, 1536], help="MB of GPU memory")
    add("--ladder-ids", choices=("distinct", "repeated"), default="distinct")
    add_list("--reduce", ("auto", "peer", "host"), ["auto"])
    add("--data", type=Path, help="a folder of real tables (make's DATA)")
    add("--baseline", type=Path, help="another checkout, to score beside this one")
    add("--out", type=Path, default=Path("bench/results"), help="a folder; results are merged")
    arguments = parser.parse_args()

    arguments.device = arguments.device or ("cuda" if database.gpu_names() else "cpu")
    if arguments.workloads is None:
        arguments.workloads = ["small"] if arguments.device == "cpu" else list(WORKLOADS)
        present = tables.names_in(arguments.data) if arguments.data else []
        arguments.workloads += [name for name in ALL_WORKLOADS if name in present]
    if arguments.device == "cpu":
        arguments.parts = [part for part in arguments.parts if not PARTS[part].needs_gpu]
    if not arguments.data and (real := set(arguments.workloads) - set(WORKLOADS)):
        parser.error(f"{min(real)} needs --data")
    if min(arguments.repeats, arguments.rounds, arguments.threads, *arguments.ladder) < 1:
        parser.error("repeats, rounds, threads and shards must be at least 1")
    return arguments


def describe_host() -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    gpus = database.gpu_names()
    facts = [f"{gpus.count(name)} x {name}" for name in sorted(set(gpus))]
    facts.append(f"{CORES} cores of {processor[0] if processor else os.uname().machine}")
    facts += [f"{memory:.0f} GiB", f"PostgreSQL {database.run('SHOW server_version').split()[0]}"]
    return ", ".join(facts)


def load(name: str, parts: list[Part], folder: Path, arguments: argparse.Namespace) -> Dataset:
    as_files = any(part.needs_files for part in parts)
    if name not in WORKLOADS:
        return loading.load_real(name, arguments.data, folder, as_files)
    rows = max(int(WORKLOADS[name].rows * arguments.scale), FEWEST_ROWS)
    as_tables = any(part.needs_tables for part in parts)
    return loading.load_generated(name, rows, folder, as_tables, as_files)


def run_part(name: str, dataset: Dataset, plan: Plan) -> Iterator[Record]:
    """A part that breaks must not cost the others their load."""
    try:
        yield from PARTS[name].run(dataset, plan)
    except Exception as error:
        traceback.print_exc()
        yield {"variant": "failure", "error": f"{type(error).__name__}: {error}"}


def run_workload(name: str, plan: Plan, arguments: argparse.Namespace) -> Iterator[Record]:
    parts = {key: PARTS[key] for key in arguments.parts if name in PARTS[key].workloads}
    if not parts:
        return
    with tempfile.TemporaryDirectory(dir=os.environ.get("BONSAI_SCRATCH")) as folder:
        started = time.monotonic()
        dataset = load(name, list(parts.values()), Path(folder), arguments)
        print(f"{name}: {dataset.rows:,} rows loaded in {time.monotonic() - started:.1f} s")
        heading = {"workload": name, "rows": dataset.rows, "metric": METRICS[dataset.objective]}
        for part in parts:
            for record in run_part(part, dataset, plan):
                yield heading | {"part": part, "entrant": "bonsai"} | record
    database.run(f"DROP TABLE IF EXISTS {dataset.train}, {dataset.test} CASCADE")


def main() -> None:
    arguments = parse_arguments()
    plan = Plan(**{field.name: getattr(arguments, field.name) for field in fields(Plan)})
    database.create_model_store()
    setting = {"host": describe_host(), "device": plan.device, "rounds": plan.rounds}
    setting["threads"] = plan.threads
    started = time.monotonic()
    failed = False
    for name in arguments.workloads:
        for record in run_workload(name, plan, arguments):
            print(f"[{time.monotonic() - started:4.0f} s] {report.one_line(record)}")
            report.save(arguments.out, [setting | record])
            failed |= "error" in record and record["entrant"] in ("bonsai", "xgboost")
    print("\n" + report.write(arguments.out))
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
