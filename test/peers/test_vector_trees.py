"""Trees with a vector in each leaf, taken from XGBoost, give its answers in every function."""

import json
from typing import Any

import pytest

np = pytest.importorskip("numpy")
xgboost = pytest.importorskip("xgboost")

import exchange_support as support  # noqa: E402

from bench import database  # noqa: E402

CLASSES = 4
ROUNDS = 6
FEATURES = support.synthetic_features().select_dtypes("number")
LABEL = support.synthetic_label(support.synthetic_features(), "classes")
ROWS = FEATURES.head(200)


@pytest.fixture(name="booster")
def imported_booster() -> Any:
    parameters = {
        "nthread": 1,
        "objective": "multi:softprob",
        "num_class": CLASSES,
        "multi_strategy": "multi_output_tree",
        "max_depth": 5,
    }
    booster = xgboost.train(parameters, xgboost.DMatrix(FEATURES, LABEL), ROUNDS)
    support.import_model("xgboost", booster.save_raw("json").decode())
    support.upload(ROWS, "scored")
    return booster


def exported() -> Any:
    text = database.run("SELECT bonsai_to_xgboost(model) FROM exchanged")
    return xgboost.Booster({"nthread": 1}, model_file=bytearray(text.encode()))


def test_scores_export_and_contributions(booster: Any) -> None:
    rows = xgboost.DMatrix(ROWS)
    ordinary = exported()
    support.assert_agree(support.predictions("scored"), booster.predict(rows))
    support.assert_agree(ordinary.predict(rows), booster.predict(rows))
    support.assert_agree(
        support.contributions("scored"), ordinary.predict(rows, pred_contribs=True)
    )


def test_they_are_listed_as_ordinary_trees(booster: Any) -> None:
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    summary = """
        SELECT (bonsai_describe(model) -> 'trees')::int, count(DISTINCT tree), count(gain),
               sum(gain), sum(value) FILTER (WHERE tree % 4 = 2)
        FROM exchanged, bonsai_trees(model) GROUP BY 1
    """
    splits = CLASSES * sum(len(tree["parents"]) // 2 for tree in trees)
    gain = sum(sum(tree["loss_changes"]) for tree in trees)
    third_class = sum(sum(tree["leaf_weights"][2::CLASSES]) for tree in trees)
    support.assert_agree(
        database.fetch_numbers(summary),
        np.array([[CLASSES * ROUNDS, CLASSES * ROUNDS, splits, gain, third_class]]),
    )
    support.assert_agree(
        database.fetch_numbers(
            "SELECT sum(splits), sum(gain) FROM exchanged, bonsai_importance(model)"
        ),
        np.array([[splits, gain]]),
    )


def test_training_continues_from_them(booster: Any) -> None:
    support.upload(FEATURES.assign(y=LABEL), "trained")
    database.run(
        """UPDATE exchanged SET model =
               bonsai_continue(bonsai_with_label(model, 'y'), 'trained', '{"n_estimators": 3}')"""
    )
    rows = xgboost.DMatrix(ROWS)
    longer = exported()
    support.assert_agree(support.predictions("scored"), longer.predict(rows))
    support.assert_agree(longer.predict(rows, iteration_range=(0, ROUNDS)), booster.predict(rows))
    assert longer.num_boosted_rounds() == ROUNDS + 3


def test_an_older_file_is_refused(booster: Any) -> None:
    model = json.loads(booster.save_raw("json"))
    for tree in model["learner"]["gradient_booster"]["model"]["trees"]:
        del tree["leaf_weights"]
    with pytest.raises(database.QueryError, match=r"XGBoost 3\.2"):
        support.import_model("xgboost", json.dumps(model))
