"""Forecasts each set of series, and compares with the anchors and with statsforecast's AutoETS."""

import argparse
import csv
import json
import math
import shlex
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from bench import database
from bench.common import Array, Options, figure, list_of, markdown_table, parse_options
from bench.database import literal

SCALE_STEPS = 730
SCALE_HORIZON = 28


@dataclass(frozen=True)
class SeriesSet:
    name: str
    season: int
    horizon: int
    sketch: float | None


@dataclass(frozen=True)
class Score:
    mase: float
    coverage: float
    cpu_seconds: float


def load_sets(folder: Path, names: list[str]) -> list[SeriesSet]:
    with (folder / "anchors.csv").open() as file:
        sets = [
            SeriesSet(
                row["name"],
                int(row["season"]),
                int(row["horizon"]),
                float(row["sketch"]) if row.get("sketch") else None,
            )
            for row in csv.DictReader(file)
            if not names or row["name"] in names
        ]
    for each in sets:
        unpack = f"gzip -dc < {shlex.quote(str(folder / f'{each.name}.csv.gz'))}"
        database.run(f"""
            DROP TABLE IF EXISTS {each.name}, {each.name}_past;
            {(folder / f"{each.name}.sql").read_text()}
            \\copy {each.name} FROM PROGRAM {literal(unpack)} WITH (FORMAT csv, HEADER)
            CREATE TABLE {each.name}_past AS SELECT * FROM {each.name} WHERE NOT is_test;
            ANALYZE {each.name}, {each.name}_past;""")
    return sets


def values_by_series(each: SeriesSet) -> list[tuple[Array, Array]]:
    """The past and the future of each series, in the order of their names."""
    rows = database.fetch_numbers(f"""
        SELECT dense_rank() OVER (ORDER BY series), is_test::int, value
        FROM {each.name} ORDER BY series, at""")
    parts = np.split(rows, np.flatnonzero(np.diff(rows[:, 0])) + 1)
    return [(part[part[:, 1] == 0, 2], part[part[:, 1] == 1, 2]) for part in parts]


def mase(past: Array, future: Array, forecast: Array, season: int) -> float:
    return float(np.abs(future - forecast).mean() / np.abs(past[season:] - past[:-season]).mean())


def forecast_call(table: str, horizon: int, options: Options) -> str:
    given = literal(json.dumps({"series": "series", **options}))
    return f"bonsai_forecast('{table}', 'at', 'value', {horizon}, {given}::jsonb)"


def settled_cpu_seconds() -> float:
    """A process's time is counted once the server has seen it end."""
    time.sleep(0.2)
    return database.server_cpu_seconds()


def score_bonsai(each: SeriesSet, options: Options) -> Score:
    call = forecast_call(f"{each.name}_past", each.horizon, options)
    before = settled_cpu_seconds()
    database.run(f"DROP TABLE IF EXISTS forecasts; CREATE TABLE forecasts AS SELECT * FROM {call}")
    seconds = settled_cpu_seconds() - before
    rows = database.fetch_numbers(f"""
        SELECT forecast, (value BETWEEN lower AND upper)::int
        FROM {each.name} LEFT JOIN forecasts USING (series, at)
        WHERE is_test ORDER BY series, at""")
    forecasts = rows[:, 0].reshape(-1, each.horizon)
    errors = [
        mase(past, future, forecast, each.season)
        for (past, future), forecast in zip(values_by_series(each), forecasts, strict=True)
    ]
    return Score(float(np.mean(errors)), float(rows[:, 1].mean()), seconds)


def score_ets(each: SeriesSet, most: int) -> tuple[Score, int, int]:
    """Also how many series were fitted, and of how many. The time is projected to all of them."""
    from statsforecast.models import AutoETS

    everything = values_by_series(each)
    sample = everything[:: math.ceil(len(everything) / most)]
    model = AutoETS(season_length=each.season)
    model.forecast(sample[0][0], each.horizon)  # any compiling is not counted
    began = time.process_time()
    results = [model.forecast(past, each.horizon, level=[80]) for past, _ in sample]
    seconds = (time.process_time() - began) * len(everything) / len(sample)
    pairs = list(zip(sample, results, strict=True))
    errors = [mase(past, future, got["mean"], each.season) for (past, future), got in pairs]
    inside = [(got["lo-80"] <= future) & (future <= got["hi-80"]) for (_, future), got in pairs]
    score = Score(float(np.mean(errors)), float(np.mean(inside)), seconds)
    return score, len(sample), len(everything)


def report_sets(sets: list[SeriesSet], options: Options, ets_series: int) -> str:
    rows, ratios = [], []
    for each in sets:
        own = score_bonsai(each, options)
        ratio = own.mase / each.sketch if each.sketch else None
        ratios += [ratio] if ratio else []
        row = [each.name, figure(own.mase, 4), figure(ratio), f"{own.coverage:.1%}"]
        row += [figure(own.cpu_seconds), "", "", "", ""]
        if ets_series > 0:
            ets, fitted, count = score_ets(each, ets_series)
            row[-4:-1] = figure(ets.mase, 4), f"{ets.coverage:.1%}", figure(ets.cpu_seconds)
            row[-1] = "all" if fitted == count else f"{fitted} of {count}; the time is projected"
        print(*row, file=sys.stderr)
        rows.append(row)
    header = ["Set", "MASE", "Over the sketch", "Coverage", "CPU s"]
    header += ["AutoETS MASE", "Its coverage", "Its CPU s", "Its series"]
    mean = f"\nGeometric mean over the sketch: {geometric_mean(ratios):.3f}\n" if ratios else ""
    return markdown_table(header, rows) + mean


def sales_on(day: int, count: int) -> str:
    """Inserts a day's sales. Each series has a size, a trend, a week and a year of its own."""
    return f"""
        SELECT setseed({day / SCALE_STEPS});
        INSERT INTO daily_sales
        SELECT series, date '2024-01-01' + {day},
               round((5 + series % 200) * (1 + {day} * (series % 7 - 2) / 4000.0::float8)
                     * (1 + 0.3 * sin(2 * pi() * ({day} + series) / 7))
                     * (1 + 0.2 * sin(2 * pi() * ({day} + series % 90) / 365))
                     * (0.7 + 0.6 * random()))
        FROM generate_series(1, {count}) AS series;"""


def report_scale(count: int, options: Options) -> str:
    """The rows are stored about day by day, as they would have arrived."""
    database.run("CREATE UNLOGGED TABLE daily_sales (series int, at date, value float4)")
    database.run_at_once(sales_on(day, count) for day in range(SCALE_STEPS))
    database.run("ANALYZE daily_sales")
    database.warm("daily_sales")
    before = settled_cpu_seconds()
    output = database.run(f"""
        \\timing on
        SELECT count(*) FROM {forecast_call("daily_sales", SCALE_HORIZON, options)};
        \\timing off
        SELECT bonsai_last_run();""")
    seconds = settled_cpu_seconds() - before
    rows, _, last_run = output.splitlines()
    run = json.loads(last_run)
    return (
        f"{count:,} daily series of {SCALE_STEPS} days gave {int(rows):,} rows in "
        f"{database.elapsed(output)[0]:.1f} s, of which the scan took {run['scan_seconds']:.1f}. "
        f"Device {run['device']}, {run['threads']} threads, {seconds:.1f} CPU s, "
        f"{run['peak_host_bytes'] / 2**20:,.0f} MB of host memory."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of sets, or one whose series/ is that")
    parser.add_argument("--sets", type=list_of(), default=[], help="only these, between commas")
    parser.add_argument("--options", type=parse_options, default={}, help="as in device=cuda")
    parser.add_argument(
        "--ets-series", type=int, default=100, help="the most of a set that AutoETS fits; 0: none"
    )
    parser.add_argument("--scale", type=int, default=0, help="also time this many made-up series")
    arguments = parser.parse_args()
    if not arguments.data and not arguments.scale:
        parser.error("give --data, --scale or both")
    if arguments.data:
        inner = arguments.data / "series"
        sets = load_sets(inner if inner.is_dir() else arguments.data, arguments.sets)
        print(report_sets(sets, arguments.options, arguments.ets_series))
    if arguments.scale:
        print(report_scale(arguments.scale, arguments.options))


if __name__ == "__main__":
    main()
