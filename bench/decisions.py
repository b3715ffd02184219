"""Whether intervals, thresholds and survival hold on new rows. See bench/README.md."""

import argparse
import csv
import json
from pathlib import Path

import lightgbm
import numpy as np

from bench import database, tables
from bench.common import Array, Options, figure, list_of, markdown_table
from bench.database import identifier
from bench.losses import loss
from bench.tables import Table

PARTS = ("intervals", "thresholds", "survival")
MODEL = database.stored_model("model")
COVERAGES = (0.8, 0.95)
RANDOM: Options = {"split": "random"}
LATER = "2012-10-01"


def fit(table: Table, options: Options) -> None:
    database.train(table.relation("train"), table.label, table.options() | options, "model")


def on_test_rows(table: Table, expressions: str) -> Array:
    return database.fetch_numbers(f"SELECT {expressions} FROM {table.relation('test')} t").T


def judge(label: Array, prediction: Array, lower: Array, upper: Array) -> list[str]:
    inside = (label >= lower) & (label <= upper)
    fifths = [100 * inside[rows].mean() for rows in np.array_split(np.argsort(prediction), 5)]
    return [
        f"{100 * inside.mean():.1f}",
        f"{min(fifths):.1f} to {max(fifths):.1f}",
        figure(float(np.mean(upper - lower)), 4),
    ]


def own_interval(table: Table, coverage: float) -> list[str]:
    interval = f"(bonsai_predict_interval({MODEL}, t.*, {coverage})).*"
    label = identifier(table.label)
    return judge(*on_test_rows(table, f"{label}, bonsai_predict({MODEL}, t.*), {interval}"))


def conformalised_quantiles(table: Table, coverage: float) -> list[str]:
    """LightGBM's two quantiles, widened by what a fifth of the training rows shows them to lack."""
    train, test = tables.matrices(table)
    is_held_out = np.random.default_rng(0).random(len(train.y)) < 0.2
    learnt, held_out = train.select(~is_held_out), train.select(is_held_out)
    low, high = (
        lightgbm.train(
            {"objective": "quantile", "alpha": alpha, "verbose": -1, "num_threads": 1},
            lightgbm.Dataset(learnt.x, learnt.y, categorical_feature=train.categorical),
            num_boost_round=300,
        )
        for alpha in ((1 - coverage) / 2, (1 + coverage) / 2)
    )
    misses = np.maximum(low.predict(held_out.x) - held_out.y, held_out.y - high.predict(held_out.x))
    margin = np.quantile(misses, coverage * (1 + 1 / len(misses)), method="higher")
    lower, upper = low.predict(test.x) - margin, high.predict(test.x) + margin
    return judge(test.y, lower + upper, lower, upper)


def drop(table: Table) -> None:
    parts = ", ".join(table.relation(part) for part in ("train", "test"))
    database.run(f"DROP TABLE {identifier(table.name)}, {parts} CASCADE")


def intervals(folder: Path) -> str:
    rows = []
    for name, test_from in (
        ("california_housing", None),
        ("bike_hourly", None),
        ("bike_hourly", LATER),
    ):
        table = tables.load(folder, name, test_from)
        title = f"{name}, from {test_from}" if test_from else name
        for variant, options in (("default", {}), ("intervals", {"intervals": True})):
            fit(table, options | ({} if test_from else RANDOM))
            rows += [[title, variant, f"{c:.0%}", *own_interval(table, c)] for c in COVERAGES]
        rows += [
            [title, "LightGBM", f"{c:.0%}", *conformalised_quantiles(table, c)] for c in COVERAGES
        ]
        drop(table)
    return markdown_table(["table", "", "asked", "covered, %", "by fifth", "mean width"], rows)


def thresholds(folder: Path) -> str:
    rows = []
    for name in ("adult", "bank_marketing", "polish_bankruptcy"):
        table = tables.load(folder, name)
        row = [name]
        for goal in ("recall", "precision"):
            fit(table, RANDOM | {"threshold": {goal: 0.8}})
            query = f"SELECT bonsai_evaluate({MODEL}, t.*) FROM {table.relation('test')} t"
            metrics = json.loads(database.run(query))
            found = metrics["confusion"]["true"]["true"]
            error = (0.8 * 0.2 * metrics[goal] / found) ** 0.5
            row.append(f"{metrics[goal]:.3f} ± {error:.3f}")
        balanced: Options = {"class_weight": "balanced"}
        for options in ({}, balanced, balanced | {"calibrate": True}):
            fit(table, RANDOM | options)
            label, weight, group, chance = on_test_rows(
                table, f"{table.targets()}, bonsai_predict({MODEL}, t.*)"
            )
            row.append(figure(loss("binary", label, chance, {}, weight, group), 4))
        rows.append(row)
    losses = ["log loss", "balanced", "balanced and calibrated"]
    return markdown_table(["table", "recall of 0.8", "precision of 0.8", *losses], rows)


def kaplan_meier(times: Array, events: Array, at: float) -> float:
    endings = np.unique(times[(events > 0) & (times <= at)])
    return float(np.prod([1 - events[times == t].sum() / (times >= t).sum() for t in endings]))


def largest_gap(table: Table) -> float:
    """Between the predicted and the observed share that lasts, in thirds of the rows by risk."""
    times, events, median = on_test_rows(
        table, f"{identifier(table.label)}, event::int, bonsai_predict({MODEL}, t.*)"
    )
    gaps = []
    for at in np.quantile(times, [0.1, 0.25, 0.5, 0.75]):
        (lasting,) = on_test_rows(table, f"bonsai_predict_survival({MODEL}, t.*, {at})")
        for rows in np.array_split(np.argsort(median), 3):
            gaps.append(abs(lasting[rows].mean() - kaplan_meier(times[rows], events[rows], at)))
    return float(max(gaps))


def survival(folder: Path) -> str:
    with (folder / "anchors.csv").open() as file:
        anchors = list(csv.DictReader(file))
    rows = []
    for anchor in anchors:
        table = tables.load(folder, anchor["name"])
        database.train(table.relation("train"), table.label, {"event": "event"}, "model")
        (ours,) = on_test_rows(table, f"bonsai_evaluate({MODEL}, t.*) ->> 'concordance'")[0]
        scores = (ours, float(anchor["cox"]), float(anchor["xgboost"]), largest_gap(table))
        rows.append([table.name, *(f"{score:.4f}" for score in scores)])
    return markdown_table(["table", "bonsai", "Cox", "XGBoost", "gap to Kaplan-Meier"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench decisions", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder, with its survival/")
    parser.add_argument("--parts", type=list_of(PARTS), default=PARTS, help="names between commas")
    arguments = parser.parse_args()

    database.create_model_store()
    if "intervals" in arguments.parts:
        print(intervals(arguments.data))
    if "thresholds" in arguments.parts:
        print(thresholds(arguments.data))
    if "survival" in arguments.parts:
        print(survival(arguments.data / "survival"))


if __name__ == "__main__":
    main()
