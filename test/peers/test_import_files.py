"""UBJSON, what the peers' files record beside their trees, and the options of an import."""

import json
from pathlib import Path
from typing import Any

import pytest

np = pytest.importorskip("numpy")
pd = pytest.importorskip("pandas")
xgboost = pytest.importorskip("xgboost")
lightgbm = pytest.importorskip("lightgbm")
pytest.importorskip("sklearn")

import exchange_support as support  # noqa: E402

from bench import database  # noqa: E402

FEATURES = support.synthetic_features(600)
NUMBERS = FEATURES[["wide", "price", "complete"]]
VALUE = support.synthetic_label(FEATURES, "value")
CLASSES = support.synthetic_label(FEATURES, "classes")


def train(features: Any, label: Any, parameters: dict[str, Any], rounds: int = 4) -> Any:
    data = xgboost.DMatrix(features, label, enable_categorical=True)
    return xgboost.train({"nthread": 1} | parameters, data, rounds)


def saved(booster: Any, form: str = "ubj") -> bytes:
    return bytes(booster.save_raw(form))


def predicted_classes() -> list[str]:
    query = "SELECT bonsai_predict_class(model, t.*) FROM exchanged, scored t ORDER BY row_id"
    return database.run(query).splitlines()


@pytest.mark.parametrize(
    "parameters",
    [
        {"objective": "count:poisson"},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.4},
        {"objective": "multi:softprob", "num_class": 4, "num_parallel_tree": 2},
        {"booster": "dart", "rate_drop": 0.3},
    ],
    ids=str,
)
def test_ubjson_gives_the_same_model_as_json(parameters: dict[str, Any]) -> None:
    features = FEATURES.rename(columns={"wide": 'größe "\\ 🌳'})
    booster = train(features, CLASSES, parameters)
    files = (saved(booster), saved(booster, "json"), saved(booster, "json").decode())
    digests = ", ".join(f"md5({support.import_call('xgboost', file)})" for file in files)
    assert len(set(database.run(f"SELECT {digests}").split("|"))) == 1

    support.import_model("xgboost", saved(booster))
    support.upload(features, "scored")
    expected = booster.predict(xgboost.DMatrix(features, enable_categorical=True))
    support.assert_agree(support.predictions("scored"), expected)


def test_every_truncation_of_ubjson_is_an_error() -> None:
    file = saved(train(FEATURES, VALUE, {"max_depth": 2}, 1))
    accepted = database.run(f"""
        CREATE FUNCTION pg_temp.accepts(file bytea) RETURNS boolean LANGUAGE plpgsql AS $$
        BEGIN
            RETURN bonsai_from_xgboost(file) IS NOT NULL;
        EXCEPTION WHEN invalid_text_representation THEN
            RETURN false;
        END $$;
        SELECT n FROM decode('{file.hex()}', 'hex') f, generate_series(0, length(f)) n
        WHERE pg_temp.accepts(substr(f, 1, n));
    """)
    assert accepted == str(len(file))


@pytest.mark.parametrize(
    ("estimator", "parameters"),
    [
        ("XGBRegressor", {}),
        ("XGBRegressor", {"booster": "dart", "rate_drop": 0.2}),
        ("XGBClassifier", {"num_parallel_tree": 2, "subsample": 0.7}),
    ],
    ids=str,
)
def test_best_round(estimator: str, parameters: dict[str, Any], tmp_path: Path) -> None:
    model = getattr(xgboost, estimator)(
        n_estimators=50, learning_rate=0.7, early_stopping_rounds=3, n_jobs=1, **parameters
    )
    model.fit(NUMBERS[:400], CLASSES[:400], eval_set=[(NUMBERS[400:], CLASSES[400:])], verbose=0)
    model.save_model(tmp_path / "model.ubj")
    file = (tmp_path / "model.ubj").read_bytes()
    support.upload(NUMBERS, "scored")

    assert '{"rounds": "best"}' in support.notices(support.import_call("xgboost", file))
    assert support.notices(support.import_call("xgboost", file, {"rounds": "all"})) == ""
    support.import_model("xgboost", file)
    everything = model.get_booster().predict(xgboost.DMatrix(NUMBERS))
    support.assert_agree(support.predictions("scored"), everything)

    # Files from before XGBoost 2.0 do not say where each round starts.
    best = getattr(model, "predict_proba", model.predict)(NUMBERS)
    older = saved(model.get_booster(), "json").replace(b"iteration_indptr", b"unread")
    for version in (file, older):
        support.import_model("xgboost", version, {"rounds": "best"})
        support.assert_agree(support.predictions("scored"), best)


def test_no_notice_when_the_best_round_is_the_last() -> None:
    model = xgboost.XGBRegressor(n_estimators=3, early_stopping_rounds=5, n_jobs=1)
    model.fit(NUMBERS, VALUE, eval_set=[(NUMBERS, VALUE)], verbose=0)
    assert model.best_iteration == 2
    assert support.notices(support.import_call("xgboost", saved(model.get_booster()))) == ""


@pytest.mark.parametrize(
    ("classes", "options", "shown"),
    [
        ([1, 2, 3, 5], None, ["1", "2", "3", "5"]),
        ([-1.0, 0.5, 2.0, 10.0], None, ["-1", "0.5", "2", "10"]),
        ([1, 2, 3, 5], {"classes": "numbered"}, ["0", "1", "2", "3"]),
        (["1", "2", "3", "5"], None, ["0", "1", "2", "3"]),
        (["a", "b c", 'd"', "é"], None, ["0", "1", "2", "3"]),
        (["a", "b c", 'd"', "é"], {"classes": "saved"}, ["a", "b c", 'd"', "é"]),
        ([0, 1, 2, 3], {"classes": ["w", "x", "y", "z"]}, ["w", "x", "y", "z"]),
    ],
    ids=ascii,
)
def test_classes_as_xgboost_1_saved_them(classes: Any, options: Any, shown: list[str]) -> None:
    booster = train(NUMBERS, CLASSES, {"objective": "multi:softprob", "num_class": 4})
    booster.set_attr(scikit_learn=json.dumps({"missing": np.nan, "classes_": classes}))
    support.import_model("xgboost", saved(booster), options)
    support.upload(NUMBERS, "scored")
    likeliest = booster.predict(xgboost.DMatrix(NUMBERS)).argmax(axis=1)
    assert predicted_classes() == [shown[index] for index in likeliest]

    said = support.notices(support.import_call("xgboost", saved(booster), options))
    assert ('{"classes": "saved"}' in said) == (options is None and isinstance(classes[0], str))


def test_classes_given_for_lightgbm() -> None:
    model = lightgbm.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1)
    model.fit(NUMBERS, np.array(["pear", "apple", "fig", "date"])[CLASSES])
    support.import_model(
        "lightgbm", model.booster_.model_to_string(), {"classes": model.classes_.tolist()}
    )
    support.upload(NUMBERS, "scored")
    assert predicted_classes() == model.predict(NUMBERS).tolist()


@pytest.mark.parametrize("missing", [-999, 0, 2, 0.1])
def test_a_value_that_stands_for_missing(missing: float) -> None:
    features = FEATURES[["wide", "price", "count", "sparse", "colour"]].copy()
    features.loc[VALUE.gt(VALUE.quantile(0.8)), ["wide", "price"]] = missing
    model = xgboost.XGBRegressor(n_estimators=8, missing=missing, enable_categorical=True, n_jobs=1)
    booster = model.fit(features, VALUE).get_booster()
    rows = support.with_edge_rows(features, {name: [missing] for name in features})
    support.upload(rows, "scored")

    support.import_model("xgboost", saved(booster), {"missing": missing})
    support.assert_agree(support.predictions("scored"), model.predict(rows))

    # XGBoost 1 recorded it in the file.
    booster.set_attr(scikit_learn=json.dumps({"missing": missing}))
    support.import_model("xgboost", saved(booster))
    support.assert_agree(support.predictions("scored"), model.predict(rows))
    data = xgboost.DMatrix(rows[:100], missing=missing, enable_categorical=True)
    support.upload(rows[:100], "scored")
    support.assert_agree(support.contributions("scored"), booster.predict(data, pred_contribs=True))


def test_missing_among_unnamed_categories() -> None:
    values = np.column_stack([FEATURES["price"], FEATURES["count"].where(VALUE < 2, -999)])
    data = xgboost.DMatrix(
        values, VALUE, missing=-999, feature_types=["q", "c"], enable_categorical=True
    )
    booster = xgboost.train({"nthread": 1}, data, 4)
    support.import_model("xgboost", saved(booster), {"missing": -999})
    support.upload(pd.DataFrame(values, columns=["f0", "f1"]), "scored")
    support.assert_agree(support.predictions("scored"), booster.predict(data))


def grades_and_shops(names: list[Any], shops: int, grade_first: bool = True) -> support.Table:
    """An ordered category, and integers that are to be a categorical feature."""
    random = np.random.default_rng(3)
    grade, shop = random.integers(-1, len(names), 600), random.integers(0, shops, 600)
    frame = pd.DataFrame(
        {"the grade": pd.Categorical.from_codes(grade, names, ordered=True), "shop": shop}
    )
    label = pd.Series(np.where(grade < 0, 1.2, grade**2) + 2 * (shop % 2))
    return support.Table(frame if grade_first else frame.iloc[:, ::-1], label)


def train_lightgbm(table: support.Table, categorical: Any, **parameters: Any) -> Any:
    data = lightgbm.Dataset(table.features, table.label, categorical_feature=categorical)
    settings = {"verbose": -1, "num_threads": 1, "min_data_per_group": 5}
    return lightgbm.train(settings | parameters, data, 5)


@pytest.mark.parametrize(
    ("names", "shops", "grade_first", "parameters"),
    [
        (["low", "mid", "high"], 3, True, {}),
        (["low", "mid", "high"], 9, False, {"zero_as_missing": True}),
        ([10, 20, 30, 40, 50], 3, False, {}),
        ([3, 2, 1, 0], 4, True, {"use_missing": False}),
    ],
    ids=str,
)
def test_ordered_category(names: Any, shops: int, grade_first: bool, parameters: Any) -> None:
    table = grades_and_shops(names, shops, grade_first)
    booster = train_lightgbm(table, ["shop"], **parameters)
    with pytest.raises(database.QueryError, match="pandas_categories"):
        support.import_model("lightgbm", booster.model_to_string())

    unseen = "new" if isinstance(names[0], str) else 77
    rows = table.features.copy()
    rows["the grade"] = rows["the grade"].cat.add_categories([unseen])
    rows.loc[:50, "the grade"] = unseen
    support.import_model(
        "lightgbm", booster.model_to_string(), {"pandas_categories": ["the grade"]}
    )
    support.upload(rows.rename(columns={"the grade": "the_grade"}), "scored")
    support.assert_agree(support.predictions("scored"), booster.predict(rows, num_threads=1))


def test_an_ordinary_category_beside_small_numbers_needs_no_option() -> None:
    features = FEATURES[["flag", "price", "count", "colour"]].assign(
        sex=pd.Categorical(np.where(FEATURES["complete"] > 0, "f", "m")),
        rating=FEATURES["complete"].add(2).clip(0, 4),
    )
    for columns, has_notice in ((list(features), False), (["flag", "sex"], True)):
        booster = train_lightgbm(support.Table(features[columns], VALUE), "auto")
        said = support.notices(support.import_call("lightgbm", booster.model_to_string()))
        assert ("pandas_categories" in said) == has_notice
        support.import_model("lightgbm", booster.model_to_string())
        support.upload(features, "scored")
        support.assert_agree(support.predictions("scored"), booster.predict(features[columns]))
