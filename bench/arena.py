"""Error against time for each effort, on a folder of tables that has an anchors.csv."""

import argparse
import csv
import json
import sys
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from bench import database, peers, tables
from bench.chart import NAMES
from bench.common import Array, figure, markdown_table
from bench.losses import loss
from bench.tables import Table

EFFORTS = ("fast", "normal", "best")
ANCHOR = "catboost_bagged"
RESAMPLES = 400
SCORED_ROWS = 20_000

# TabArena's published errors over that of bagged CatBoost, on the tables that the docs name.
PUBLISHED = {"CatBoost, tuned and ensembled": 0.986, "AutoGluon, four hours": 0.944}


@dataclass
class Result:
    table: str
    # Each by entrant: an effort, a peer or the anchor.
    errors: dict[str, float] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    cpu_seconds: dict[str, float] = field(default_factory=dict)
    # Each by effort: CPU microseconds a row.
    in_batches: dict[str, float] = field(default_factory=dict)
    row_by_row: dict[str, float] = field(default_factory=dict)
    best_over_normal: tuple[float, float] | None = None  # the middle 95% of a paired bootstrap

    def ratio(self, entrant: str) -> float:
        return self.errors[entrant] / self.errors[ANCHOR]


def anchors_in(folder: Path) -> dict[str, dict[str, str]]:
    """By table. It is empty unless the folder is laid out as an arena."""
    if not (folder / "anchors.csv").exists():
        return {}
    with (folder / "anchors.csv").open() as file:
        return {row["name"]: row for row in csv.DictReader(file) if ANCHOR in row}


def error(objective: str, label: Array, prediction: Array) -> float:
    """TabArena's: 1 - AUC for two classes, log loss for more, and otherwise RMSE."""
    if objective != "binary":
        return loss(objective, label, prediction, {})
    _, tie, tie_size = np.unique(prediction, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(tie_size) - (tie_size - 1) / 2)[tie]
    positives = np.count_nonzero(label)
    wins = ranks[label > 0].sum() - positives * (positives + 1) / 2
    return float(1 - wins / positives / (len(label) - positives))


def paired_bootstrap(objective: str, label: Array, a: Array, b: Array) -> tuple[float, float]:
    random = np.random.default_rng(0)
    draws = (random.integers(len(label), size=len(label)) for _ in range(RESAMPLES))
    ratios = [
        error(objective, label[rows], a[rows]) / error(objective, label[rows], b[rows])
        for rows in draws
    ]
    low, high = np.quantile(ratios, [0.025, 0.975])
    return float(low), float(high)


def scoring_microseconds(batching: str) -> float:
    settings = f"SET max_parallel_workers_per_gather = 0; SET bonsai.batch_scoring = {batching};"
    model = database.stored_model("model")
    query = f"SELECT count(bonsai_predict_raw({model}, t.*)) FROM scored t;"
    seconds = min(database.cpu_seconds(f"{settings} {query}", query) for _ in range(3))
    return seconds / SCORED_ROWS * 1e6


def run_efforts(table: Table, arguments: argparse.Namespace, result: Result) -> None:
    test = table.relation("test")
    predictions = {}
    database.run(f"""
        DROP TABLE IF EXISTS scored;
        CREATE UNLOGGED TABLE scored AS
        SELECT t.* FROM generate_series(1, {SCORED_ROWS} / (SELECT count(*) FROM {test}) + 1),
                        {test} t LIMIT {SCORED_ROWS};
        VACUUM ANALYZE scored;
    """)
    for effort in arguments.efforts:
        options = table.options() | {"split": "random", "effort": effort} | arguments.options
        cpu_before = database.server_cpu_seconds()
        training = database.train(table.relation("train"), table.label, options, store_as="model")
        result.cpu_seconds[effort] = database.server_cpu_seconds() - cpu_before
        result.seconds[effort] = training.seconds
        predicted = database.prediction(
            database.stored_model("model"), table.objective, table.label
        )
        label, predictions[effort] = database.fetch_numbers(
            f"SELECT {table.label_as_number()}, {predicted} FROM {test} t ORDER BY t.ctid"
        ).T
        result.errors[effort] = error(table.objective, label, predictions[effort])
        result.in_batches[effort] = scoring_microseconds("on")
        result.row_by_row[effort] = scoring_microseconds("off")
    if "best" in predictions and "normal" in predictions:
        result.best_over_normal = paired_bootstrap(
            table.objective, label, predictions["best"], predictions["normal"]
        )


def run_peers(table: Table, arguments: argparse.Namespace, result: Result) -> None:
    train, test = tables.matrices(table)
    for name in arguments.live:
        __import__(name)  # before the clock starts
        cpu_before = time.process_time()
        model = peers.fit(peers.Task(name, table.options(), "cpu", arguments.threads), train)
        result.cpu_seconds[name] = time.process_time() - cpu_before
        result.seconds[name] = model.ingest + model.boost
        prediction = peers.hold_out_predictions(table.objective, model, test)
        result.errors[name] = error(table.objective, test.y, prediction)


def measure(name: str, arguments: argparse.Namespace) -> Result:
    anchor = anchors_in(arguments.data)[name]
    table = tables.load(arguments.data, name, objective=anchor["objective"])
    result = Result(name)
    result.errors[ANCHOR] = float(anchor[ANCHOR])
    result.cpu_seconds[ANCHOR] = float(anchor["cpu_seconds"])
    run_efforts(table, arguments, result)
    if arguments.live:
        run_peers(table, arguments, result)
    return result


def summarize(results: list[Result]) -> str:
    entrants = [name for name in results[0].errors if name != ANCHOR]
    header = ["table", *entrants, *(f"{name} s" for name in entrants)]
    rows = [
        [r.table]
        + [f"{r.ratio(name):.3f}" for name in entrants]
        + [figure(r.seconds[name]) for name in entrants]
        for r in results
    ]
    if results[0].best_over_normal:
        header += ["best over normal, 95%", "its scoring time: in batches", "row by row"]
    for row, r in zip(rows, results, strict=True):
        if r.best_over_normal:
            row.append("{:.3f} to {:.3f}".format(*r.best_over_normal))
            row += [f"{t['best'] / t['normal']:.1f}" for t in (r.in_batches, r.row_by_row)]
    lines = [
        f"- {name}: {geometric_mean(r.ratio(name) for r in results):.4f}, in"
        f" {sum(r.seconds[name] for r in results):.1f} s"
        f" ({sum(r.cpu_seconds[name] for r in results):.1f} s of CPU)"
        for name in entrants
    ]
    return "\n".join([f"\n## Error over {ANCHOR}'s\n", markdown_table(header, rows), *lines])


def draw(results: list[Result], path: Path, on_gpu: bool) -> None:
    # Imported late: it takes a second.
    import matplotlib
    from matplotlib.figure import Figure

    def point(entrant: str) -> tuple[float, float]:
        times = [(r.seconds if on_gpu and entrant in EFFORTS else r.cpu_seconds) for r in results]
        mean = float(np.mean([seconds[entrant] for seconds in times]))
        return max(mean, 0.01), geometric_mean(r.ratio(entrant) for r in results)

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "bonsai", "font.size": 10})
    picture = Figure(figsize=(8, 4.6), layout="constrained")
    axes = picture.subplots()
    efforts = [point(name) for name in EFFORTS if name in results[0].errors]
    axes.plot(*zip(*efforts, strict=True), color="#1e8449")
    for name in results[0].errors:
        title = f"bonsai, {name}" if name in EFFORTS else NAMES.get(name, "CatBoost, bagged")
        axes.plot(*point(name), "o", color="#1e8449" if name in EFFORTS else "#5d6d7e")
        axes.annotate(
            title, point(name), xytext=(6, -13 if name == "best" else 5), textcoords="offset points"
        )
    for title, ratio in PUBLISHED.items():
        place = axes.get_yaxis_transform()
        axes.axhline(ratio, color="#c9ccd1", linestyle="--", zorder=0)
        axes.text(0.01, ratio, f"{title} (TabArena's figure)", transform=place, va="bottom")
    axes.set_xscale("log")
    axes.margins(x=0.2, y=0.1)
    axes.set_xlabel(f"{'Seconds on a GPU, or ' * on_gpu}CPU seconds a table")
    axes.set_ylabel("Error over bagged CatBoost's")
    axes.set_title(f"Geometric mean of {len(results)} tables; lower is better")
    axes.spines[["top", "right"]].set_visible(False)
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.savefig(path, metadata={"Date": None, "Creator": None})


def compare_efforts(arguments: argparse.Namespace) -> bool:
    database.create_model_store()
    results = []
    for name in arguments.tables:
        results.append(result := measure(name, arguments))
        ratios = ", ".join(f"{who} {result.ratio(who):.4f}" for who in arguments.efforts)
        print(f"{name}: {ratios}", file=sys.stderr)
        if arguments.json:
            arguments.json.write_text(json.dumps([asdict(r) for r in results], indent=1))
    print(summarize(results))
    on_gpu = arguments.options.get("device") != "cpu" and bool(database.gpu_names())
    draw(results, arguments.chart, on_gpu)
    print(f"\nThe chart is {arguments.chart}")
    return True
