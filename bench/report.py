"""Merges results of the speed benchmark, and writes their tables and chart."""

import argparse
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from bench import chart
from bench.common import GROWERS, figure, markdown_table
from bench.measure import Record

SETTING = ("host", "device", "threads", "rounds", "workload", "rows")
# A new record replaces the one that agrees with it in all of these.
IDENTITY = (*SETTING, "part", "entrant", "grower", "variant")
LOSS_TOLERANCE = 1.01


def key_of(record: Record, names: Iterable[str]) -> tuple[Any, ...]:
    return tuple(record.get(name) for name in names)


def read(path: Path) -> list[Record]:
    return list(json.loads(path.read_text())) if path.exists() else []


def save(folder: Path, records: list[Record]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "results.json"
    merged = {key_of(record, IDENTITY): record for record in read(path) + records}
    path.write_text("[\n" + ",\n".join(map(json.dumps, merged.values())) + "\n]\n")


def one_line(record: Record) -> str:
    names = " ".join(filter(None, key_of(record, ("part", "entrant", "grower", "variant"))))
    facts = [f"{phase} {figure(value)} s" for phase, value in record.get("seconds", {}).items()]
    facts += [f"{key} {value:.5g}" for key, value in record.items() if isinstance(value, float)]
    return f"{names}: {', '.join(filter(None, [*facts, remark(record)]))}"


def remark(record: Record) -> str:
    return str(record.get("error") or record.get("skipped") or "")


def seconds(record: Record, *phases: str) -> float | None:
    found = [value for phase, value in record.get("seconds", {}).items() if phase in phases]
    return sum(found) if found else None


def ratio(top: float | None, bottom: float | None) -> float | None:
    return top / bottom if top and bottom else None


def name_of(record: Record) -> str:
    return " ".join(filter(None, key_of(record, ("entrant", "version", "variant"))))


def of_part(records: list[Record], *parts: str) -> list[Record]:
    return [record for record in records if record["part"] in parts]


def table_of(rows: list[dict[str, str]]) -> str:
    return markdown_table(list(rows[0]), [list(row.values()) for row in rows]) if rows else ""


def loss_remark(record: Record, rivals: list[Record]) -> str:
    theirs = [rival["loss"] for rival in rivals if "loss" in rival and rival["part"] == "peers"]
    if record["part"] != "bonsai" or "loss" not in record:
        return ""
    if not theirs:
        return "no peer's loss to compare"
    if record["loss"] > LOSS_TOLERANCE * max(theirs):
        return "does not count: loss is over 1% above every peer's"
    return ""


def race_table(records: list[Record]) -> str:
    export = next((seconds(record, "total") for record in of_part(records, "export")), None)
    rows = []
    for grower in GROWERS:
        rivals = [r for r in of_part(records, "bonsai", "peers") if r.get("grower") == grower]
        for record in sorted(rivals, key=lambda r: r["part"]):
            total = seconds(record, "total")
            exported = export if record["part"] == "peers" else 0.0
            route = None if total is None or exported is None else total + exported
            rows.append(
                {
                    "grower": grower,
                    "trainer": name_of(record),
                    "start s": figure(seconds(record, "start")),
                    "read s": figure(seconds(record, "read")),
                    "bin s": figure(seconds(record, "bin", "ingest")),
                    "boost s": figure(seconds(record, "boost")),
                    "call s": figure(total),
                    "from the table s": figure(route if export else None),
                    "host GB": figure(ratio(record.get("peak_host_bytes"), 1e9)),
                    "GPU GB": figure(ratio(record.get("peak_gpu_bytes"), 1e9)),
                    record["metric"]: figure(record.get("loss"), 5),
                    "R²": figure(record.get("r2"), 4),
                    "runs": str(len(record.get("runs", [])) or ""),
                    "remark": remark(record) or loss_remark(record, rivals),
                }
            )
    return table_of(rows) + (f"\nParallel binary `COPY`: {figure(export)} s.\n" if export else "")


def calls_table(records: list[Record]) -> str:
    return table_of(
        [
            {
                "part": record["part"],
                "job": record["variant"],
                "device": record.get("last_run", {}).get("device", ""),
                "read s": figure(seconds(record, "read")),
                "bin s": figure(seconds(record, "bin")),
                "boost s": figure(seconds(record, "boost")),
                "call s": figure(seconds(record, "total")),
                "remark": remark(record),
            }
            for record in of_part(records, "tiny", "medium", "best", "splits")
        ]
    )


def reading_table(records: list[Record]) -> str:
    return table_of(
        [
            {
                "source": record["variant"],
                "bonsai reads in s": figure(seconds(record, "read")),
                "`SELECT max(y)` s": figure(record.get("select_max_seconds")),
                "ratio": figure(ratio(seconds(record, "read"), record.get("select_max_seconds"))),
                "remark": remark(record),
            }
            for record in of_part(records, "read")
        ]
    )


def ladder_table(records: list[Record]) -> str:
    rows = []
    for grower in GROWERS:
        rungs = [r for r in of_part(records, "ladder") if r.get("grower") == grower]
        rungs.sort(key=lambda rung: rung["shards"])
        for rung in rungs:
            run = rung.get("last_run", {})
            same = rung.get("digest") == rungs[0].get("digest")
            rows.append(
                {
                    "grower": grower,
                    "shards": rung["variant"],
                    "path": str(run.get("reduce") or ""),
                    "boost s": figure(seconds(rung, "boost")),
                    "speed-up": figure(ratio(seconds(rungs[0], "boost"), seconds(rung, "boost"))),
                    "call s": figure(seconds(rung, "total")),
                    "reduced GB": figure(ratio(run.get("bytes_reduced"), 1e9)),
                    "same model": ("yes" if same else "NO") if "digest" in rung else "",
                    "remark": remark(rung),
                }
            )
    return table_of(rows)


def size_table(records: list[Record]) -> str:
    plain = next(iter(of_part(records, "budgets")), {})
    rows = []
    for record in of_part(records, "budgets", "narrow"):
        run = record.get("last_run", {})
        same = "yes" if record.get("digest") == plain.get("digest") else "NO"
        rows.append(
            {
                "job": record["variant"],
                "raw rows": run.get("raw_tier", ""),
                "bins": run.get("bins_tier", ""),
                "boost s": figure(seconds(record, "boost")),
                "ns a cell": figure(ratio(seconds(record, "boost"), record.get("cells", 0) / 1e9)),
                "call s": figure(seconds(record, "total")),
                "host GB": figure(ratio(record.get("peak_host_bytes"), 1e9)),
                "GPU GB": figure(ratio(run.get("peak_device_bytes"), 1e9)),
                "same model": same if record["part"] == "budgets" and run else "",
                "remark": remark(record),
            }
        )
    return table_of(rows)


def microseconds(record: Record) -> float | None:
    return ratio(record.get("seconds_a_row"), 1e-6)


def scan_table(records: list[Record]) -> str:
    entrants = [r for r in of_part(records, "score") if r.get("variant") != "failure"]
    ours = next((microseconds(r) for r in entrants if name_of(r) == "bonsai"), None)
    return table_of(
        [
            {
                "scoring on one core": name_of(record),
                "µs a row": figure(microseconds(record)),
                "over bonsai's": figure(ratio(microseconds(record), ours)),
                "remark": remark(record),
            }
            for record in entrants
        ]
    )


def blocks_table(records: list[Record]) -> str:
    rows: dict[str, dict[str, str]] = {}
    entrants = [r for r in of_part(records, "blocks") if "seconds_a_row" in r]
    for record in entrants:
        trees = f"{record['grower']}, {record['variant']}"
        row = rows.setdefault(trees, {"the block scorer alone, µs a row": trees})
        for other in entrants:
            row.setdefault(name_of(other | {"variant": ""}), "")
        row[name_of(record | {"variant": ""})] = figure(microseconds(record))
    return table_of(list(rows.values()))


def serving_table(records: list[Record]) -> str:
    return table_of(
        [
            {
                "part": record["part"],
                "entrant": record["entrant"],
                "query": record["variant"],
                "µs a row": figure(microseconds(record)),
                "cached over stored bytes": figure(record.get("cached_over_stored")),
            }
            for record in of_part(records, "lookups", "stores")
            if "seconds_a_row" in record
        ]
    )


def whole_sentence(record: Record) -> str:
    return (
        f"The default model ({record['trees']:,} trees, {figure(record['model_bytes'] / 1e6)} MB)"
        f" trains in {figure(record['training_seconds'])} s. With {record['processes']} processes"
        f" ({record['variant']}) it scores the same rows in {figure(record['scoring_seconds'])} s,"
        f" where a bare scan takes {figure(record['bare_seconds'])} s."
    )


def pgbench_sentence(record: Record) -> str:
    return (
        f"By primary key, with a model of {figure(record['model_bytes'] / 1e6)} MB:"
        f" {figure(record['rate_with'])} queries a second, which is"
        f" {record['rate_with'] / record['rate_without']:.0%} of the"
        f" {figure(record['rate_without'])} without the prediction."
    )


SENTENCES: dict[str, Callable[[Record], str]] = {
    "whole": whole_sentence,
    "pgbench": pgbench_sentence,
}


def sentences(records: list[Record]) -> str:
    lines = []
    for record in records:
        if record.get("variant") == "failure":
            lines.append(f"- The part `{record['part']}` failed: {remark(record)}\n")
        elif record["part"] in SENTENCES:
            lines.append(f"- {SENTENCES[record['part']](record)}\n")
    return "".join(lines)


def by_setting(records: list[Record]) -> list[list[Record]]:
    groups: dict[tuple[Any, ...], list[Record]] = {}
    for record in records:
        groups.setdefault(key_of(record, SETTING), []).append(record)
    return list(groups.values())


def section(records: list[Record]) -> str:
    first = records[0]
    where = "the GPU" if first["device"] == "cuda" else f"{first['threads']} CPU threads"
    heading = f"## {first['workload']}: {first['rows']:,} rows, {first['rounds']} rounds, {where}\n"
    writers = (
        race_table,
        calls_table,
        reading_table,
        ladder_table,
        size_table,
        scan_table,
        blocks_table,
        serving_table,
        sentences,
    )
    blocks = [write(records) for write in writers]
    return "\n".join([heading, f"{first['host']}\n", *filter(None, blocks)])


def write(folder: Path) -> str:
    """Writes results.md and chart.svg from the folder's results, and returns the former."""
    groups = by_setting(read(folder / "results.json"))
    text = "\n".join(map(section, groups))
    if groups:
        (folder / "results.md").write_text(text)
        chart.draw(groups, folder / "chart.svg")
    return text


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.report", description=__doc__)
    parser.add_argument("results", type=Path, nargs="*", help="JSON files; a later one wins")
    parser.add_argument("--out", type=Path, default=Path("bench/results"), help="a folder")
    arguments = parser.parse_args()
    for path in arguments.results:
        save(arguments.out, json.loads(path.read_text()))
    print(write(arguments.out))


if __name__ == "__main__":
    main()
