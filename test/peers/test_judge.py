"""bonsai_evaluate against scikit-learn and lifelines.

BONSAI_AUC_ROWS=10000000 runs the tests of AUC at that size, with work_mem at its default.
"""

import json
import os
from pathlib import Path
from typing import Any

import pytest

pytest.importorskip("pandas")
pytest.importorskip("sklearn")

import numpy as np
import pandas as pd
from exchange_support import (
    import_model,
    predictions,
    store_model,
    synthetic_features,
    synthetic_label,
    upload,
)
from sklearn import metrics

from bench import database
from bench.common import Array
from bench.database import literal

AUC_ROWS = int(os.environ.get("BONSAI_AUC_ROWS", "100000"))

# Either way, far too little for a point at each score.
AUC_WORK_MEM = "4MB" if AUC_ROWS >= 1_000_000 else "512kB"

PARALLEL = """
    SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
"""
SERIAL = "SET max_parallel_workers_per_gather = 0;"


def prepare(kind: str, **options: Any) -> pd.DataFrame:
    """Trains on half of a table with a noisy label, and returns the whole."""
    frame = synthetic_features()
    random = np.random.default_rng(3)
    label = synthetic_label(frame, kind)
    frame["y"] = label.where(random.random(len(frame)) < 0.7, random.permutation(label))
    frame["w"] = random.exponential(size=len(frame)) * (random.random(len(frame)) < 0.95)
    frame["q"] = random.integers(0, 60, len(frame))
    frame["years"] = random.uniform(0.1, 3, len(frame))
    frame["ended"] = random.random(len(frame)) < 0.6
    upload(frame, "judged")
    features = [name for name in frame if name not in ("y", "w", "q", "years", "ended")]
    given = literal(json.dumps({"n_estimators": 10, "features": features, **options}))
    store_model(f"bonsai_train_query('SELECT * FROM judged WHERE row_id % 2 = 0', 'y', {given})")
    return frame


def evaluate(table: str = "judged", model: str = "model", settings: str = "") -> Any:
    query = f"SELECT bonsai_evaluate((SELECT {model} FROM exchanged), t.*) FROM {table} t"
    return json.loads(database.run(settings + query))


def assert_metrics(expected: dict[str, float]) -> None:
    for settings in (SERIAL, PARALLEL):
        ours = evaluate(settings=settings)
        assert {name: ours[name] for name in expected} == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("options", "name", "loss", "parameter"),
    [
        ({"objective": "regression"}, "mae", "mean_absolute_error", {}),
        (
            {"objective": "quantile", "quantile_alpha": 0.9},
            "pinball",
            "mean_pinball_loss",
            {"alpha": 0.9},
        ),
        ({"objective": "poisson"}, "deviance", "mean_poisson_deviance", {}),
        ({"objective": "gamma"}, "deviance", "mean_gamma_deviance", {}),
        (
            {"objective": "tweedie", "tweedie_variance_power": 1.3},
            "deviance",
            "mean_tweedie_deviance",
            {"power": 1.3},
        ),
    ],
)
def test_values(options: dict[str, Any], name: str, loss: str, parameter: dict[str, float]) -> None:
    frame = prepare("value", weight="w", **options)
    y, w, p = frame["y"], frame["w"], predictions("judged")[:, 0]
    assert_metrics(
        {
            name: getattr(metrics, loss)(y, p, sample_weight=w, **parameter),
            "rmse": metrics.mean_squared_error(y, p, sample_weight=w) ** 0.5,
            "r2": metrics.r2_score(y, p, sample_weight=w),
        }
    )


@pytest.mark.parametrize(("objective", "power"), [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)])
def test_exposure(objective: str, power: float) -> None:
    frame = prepare("value", objective=objective, weight="w", exposure="years")
    weight, rate = frame["w"] * frame["years"], frame["y"] / frame["years"]
    expected = predictions("judged")[:, 0] / frame["years"]
    judged = {"sample_weight": weight, "power": power}
    by_rate = pd.DataFrame({"x": weight, "y": weight * rate}).groupby(expected.round(11)).sum()
    lorenz = np.vstack([[0, 0], by_rate.cumsum() / by_rate.sum()])
    assert_metrics(
        {
            "deviance": metrics.mean_tweedie_deviance(rate, expected, **judged),
            "deviance_explained": metrics.d2_tweedie_score(rate, expected, **judged),
            "actual_over_expected": (weight @ rate) / (weight @ expected),
            "gini": 1 - 2 * metrics.auc(*lorenz.T),
        }
    )


def test_concordance() -> None:
    lifelines = pytest.importorskip("lifelines")
    frame = prepare("value", event="ended")
    median = predictions("judged")[:, 0]
    assert_metrics(
        {"concordance": lifelines.utils.concordance_index(frame["y"], median, frame["ended"])}
    )


def test_two_classes() -> None:
    frame = prepare("binary", weight="w")
    y, w, p = frame["y"], frame["w"], predictions("judged")[:, 0]
    assert_metrics(
        {
            "auc": metrics.roc_auc_score(y, p, sample_weight=w),
            "pr_auc": metrics.average_precision_score(y, p, sample_weight=w),
            "logloss": metrics.log_loss(y, p, sample_weight=w),
            "brier": metrics.brier_score_loss(y, p, sample_weight=w),
            "accuracy": metrics.accuracy_score(y, p > 0.5, sample_weight=w),
            "precision": metrics.precision_score(y, p > 0.5, sample_weight=w),
            "recall": metrics.recall_score(y, p > 0.5, sample_weight=w),
            "f1": metrics.f1_score(y, p > 0.5, sample_weight=w),
        }
    )


def test_several_classes() -> None:
    frame = prepare("classes", weight="w", objective="multiclass")
    y, w, p = frame["y"], frame["w"], predictions("judged")
    assert_metrics(
        {
            "logloss": metrics.log_loss(y, p, sample_weight=w),
            "accuracy": metrics.accuracy_score(y, p.argmax(1), sample_weight=w),
            "f1": metrics.f1_score(y, p.argmax(1), sample_weight=w, average="macro"),
        }
    )
    confusion = evaluate()["confusion"]
    assert np.array([list(row.values()) for row in confusion.values()]) == pytest.approx(
        metrics.confusion_matrix(y, p.argmax(1), sample_weight=w)
    )


def test_balanced_classes_weigh_the_log_loss_alone() -> None:
    frame = prepare("classes", objective="multiclass", class_weight="balanced")
    database.run("DELETE FROM judged WHERE y = 1 AND row_id > 300")
    y = frame["y"][(frame["y"] != 1) | (frame.index <= 300)]
    p = predictions("judged")
    assert_metrics(
        {
            "logloss": metrics.log_loss(y, p, sample_weight=1 / y.map(y.value_counts())),
            "accuracy": metrics.accuracy_score(y, p.argmax(1)),
        }
    )


def test_ranking_with_ties() -> None:
    frame = prepare("classes", group="q", ndcg_at=4, n_estimators=2, max_depth=3)
    frame["score"] = predictions("judged")[:, 0]
    each = [
        metrics.ndcg_score([2 ** query["y"] - 1], [query["score"]], k=4)
        for _, query in frame.groupby("q")
    ]
    assert_metrics({"ndcg": float(np.mean(each)), "queries": len(each)})


def test_an_imported_model_is_told_its_label() -> None:
    xgboost = pytest.importorskip("xgboost")
    frame = prepare("binary")
    rows = xgboost.DMatrix(frame[["wide", "price"]], frame["y"])
    booster = xgboost.train({"objective": "binary:logistic", "nthread": 1}, rows, 5)
    import_model("xgboost", booster.save_raw("json").decode())

    with pytest.raises(database.QueryError, match="bonsai_with_label"):
        evaluate()
    ours = evaluate(model="bonsai_with_label(model, 'y', weight => 'w')")
    theirs = metrics.log_loss(frame["y"], booster.predict(rows), sample_weight=frame["w"])
    assert ours["logloss"] == pytest.approx(theirs, rel=1e-5)
    drift = database.fetch_numbers(
        "SELECT psi, null_rate_now FROM exchanged, bonsai_drift(model, 'judged')"
    )
    assert np.isnan(drift[:, 0]).all()
    assert drift[:, 1] == pytest.approx([frame["wide"].isna().mean(), 0])


def hard_scores(case: str) -> tuple[Array, Array]:
    """Raw scores and labels, in the order in which they are to be read."""
    random = np.random.default_rng(4)
    share = {"rare": 20 / AUC_ROWS, "rare last": 3 / AUC_ROWS}.get(case, 0.3)
    y = random.permutation(AUC_ROWS) < share * AUC_ROWS
    score = random.normal(size=AUC_ROWS) + y * (3 if case == "rare" else 0.7)
    if case == "cluster last":
        score[AUC_ROWS // 5 :] = 0.3 + 1e-9 * score[AUC_ROWS // 5 :]
    if case == "heavy ties":
        score = np.where(random.random(AUC_ROWS) < 0.6, score.round(), score)
    key = {"sorted": score, "rare last": y}.get(case, np.arange(AUC_ROWS))
    order = np.argsort(key, kind="stable")
    return score[order], y[order]


def upload_scores(score: Array, y: Array, file: Path) -> None:
    """In COPY's binary format, since ten million rows take minutes as text."""
    rows = np.zeros(len(y), dtype=">i2, >i4, >f8, >i4, ?")
    rows["f0"], rows["f1"], rows["f2"], rows["f3"], rows["f4"] = 2, 8, score, 1, y
    file.write_bytes(b"PGCOPY\n\xff\r\n\0" + bytes(8) + rows.tobytes() + b"\xff\xff")
    database.run(f"""
        DROP TABLE IF EXISTS scored;
        CREATE UNLOGGED TABLE scored (score float8, y boolean, x real);
        \\copy scored (score, y) FROM {literal(str(file))} WITH (FORMAT binary)
    """)
    file.unlink()


@pytest.mark.parametrize(
    "case", ["plain", "sorted", "rare", "rare last", "cluster last", "heavy ties"]
)
def test_auc_of_more_scores_than_fit_in_memory(case: str, tmp_path: Path) -> None:
    score, y = hard_scores(case)
    upload_scores(score, y, tmp_path / "rows")

    # Its one feature is constant, so the offset decides each row's score.
    store_model("""bonsai_train_query(
        'SELECT 0.0 AS x, 0.0 AS score, i % 2 = 0 AS y FROM generate_series(1, 10) i', 'y',
        '{"offset": "score", "n_estimators": 1}')""")
    auc, pr_auc = metrics.roc_auc_score(y, score), metrics.average_precision_score(y, score)
    for settings in (SERIAL, PARALLEL):
        ours = evaluate("scored", settings=f"{settings} SET work_mem = '{AUC_WORK_MEM}';")
        print(f"{case}: auc off by {ours['auc'] - auc:.1e}, pr_auc {ours['pr_auc'] - pr_auc:.1e}")
        assert ours["auc"] == pytest.approx(auc, abs=1e-4)
        assert ours["pr_auc"] == pytest.approx(pr_auc, abs=1e-4)


def test_a_group_stays_within_work_mem() -> None:
    prepare("binary", offset="w")
    plan = json.loads(
        database.run("""
        SET enable_sort = off; SET work_mem = '1MB';
        EXPLAIN (ANALYZE, FORMAT json)
        SELECT bonsai_evaluate(model, jsonb_build_object('y', i % 2, 'w', sin(i)))
        FROM exchanged, generate_series(1, 100000) i GROUP BY i > 0
    """)
    )[0]["Plan"]
    assert 256 < plan["Peak Memory Usage"] < 1024
