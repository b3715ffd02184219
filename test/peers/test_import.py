"""Models of the real XGBoost and LightGBM score in SQL as they do at home."""

import json
from collections import defaultdict
from typing import Any

import pytest

np = pytest.importorskip("numpy")
pd = pytest.importorskip("pandas")
xgboost = pytest.importorskip("xgboost")
lightgbm = pytest.importorskip("lightgbm")

import exchange_support as support  # noqa: E402

from bench import database  # noqa: E402

Parameters = dict[str, Any]
FEATURES = support.synthetic_features()
ROUNDS = 12
LIGHTGBM_SETTINGS = {"verbose": -1, "num_threads": 1, "min_data_per_group": 10}


def matrix(features: Any, label: Any = None) -> Any:
    return xgboost.DMatrix(features, label, enable_categorical=True)


def train_xgboost(features: Any, label: Any, parameters: Parameters, rounds: int = ROUNDS) -> Any:
    return xgboost.train({"nthread": 1} | parameters, matrix(features, label), rounds)


def train_lightgbm(features: Any, label: Any, parameters: Parameters, rounds: int = ROUNDS) -> Any:
    ranks = parameters.get("objective") == "lambdarank"
    group = np.diff([*range(0, len(label), 20), len(label)]) if ranks else None
    return lightgbm.train(
        LIGHTGBM_SETTINGS | parameters, lightgbm.Dataset(features, label, group=group), rounds
    )


def check_xgboost(booster: Any, features: Any) -> None:
    text = booster.save_raw("json").decode()
    trees = json.loads(text)["learner"]["gradient_booster"]
    thresholds = defaultdict(list)
    for tree in trees.get("gbtree", trees)["model"]["trees"]:
        for node, left in enumerate(tree["left_children"]):
            if left >= 0:
                name = features.columns[tree["split_indices"][node]]
                thresholds[name].append(tree["split_conditions"][node])
    rows = support.with_edge_rows(features, thresholds)
    support.import_model("xgboost", text)
    support.upload(rows, "scored")
    support.assert_agree(support.predictions("scored"), booster.predict(matrix(rows)))


def check_lightgbm(booster: Any, features: Any) -> None:
    text = booster.model_to_string()
    lines = [line.split("=", 1) for line in text.splitlines() if "=" in line]
    indexes, values = (
        [word for key, words in lines if key == wanted for word in words.split()]
        for wanted in ("split_feature", "threshold")
    )
    thresholds = defaultdict(list)
    for index, value in zip(indexes, values, strict=True):
        thresholds[features.columns[int(index)]].append(float(value))
    rows = support.with_edge_rows(features, thresholds)
    support.import_model("lightgbm", text)
    support.upload(rows, "scored")
    support.assert_agree(support.predictions("scored"), booster.predict(rows, num_threads=1))


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        ("value", {"objective": "reg:squarederror"}),
        ("value", {"objective": "reg:absoluteerror"}),
        ("value", {"objective": "reg:pseudohubererror"}),
        ("value", {"objective": "reg:quantileerror", "quantile_alpha": 0.8}),
        ("value", {"objective": "count:poisson"}),
        ("value", {"objective": "reg:gamma"}),
        ("value", {"objective": "reg:tweedie"}),
        ("value", {"objective": "survival:cox"}),
        ("value", {"booster": "dart", "rate_drop": 0.3}),
        ("value", {"num_parallel_tree": 3, "subsample": 0.6}),
        ("value", {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 200}),
        ("binary", {"objective": "binary:logistic", "base_score": 0.2}),
        ("binary", {"objective": "binary:logitraw"}),
        ("binary", {"objective": "reg:logistic", "max_cat_to_onehot": 100}),
        ("classes", {"objective": "multi:softprob", "num_class": 4}),
        ("classes", {"objective": "rank:ndcg"}),
    ],
    ids=str,
)
def test_xgboost(kind: str, parameters: Parameters) -> None:
    label = support.synthetic_label(FEATURES, kind)
    check_xgboost(train_xgboost(FEATURES, label, parameters), FEATURES)


def test_xgboost_with_large_leaves_that_cancel() -> None:
    label = FEATURES["flag"] * 100_000
    check_xgboost(train_xgboost(FEATURES, label, {}, 60), FEATURES)


def test_xgboost_with_pruned_nodes() -> None:
    numbers = FEATURES.select_dtypes("number")
    label = support.synthetic_label(FEATURES, "value")
    check_xgboost(train_xgboost(numbers, label, {"tree_method": "exact", "gamma": 1}), numbers)


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        ("value", {"objective": "regression"}),
        ("value", {"objective": "quantile", "alpha": 0.2}),
        ("value", {"objective": "poisson"}),
        ("value", {"objective": "tweedie"}),
        ("value", {"zero_as_missing": True}),
        ("value", {"use_missing": False}),
        ("value", {"boosting": "dart", "drop_rate": 0.5}),
        ("value", {"num_leaves": 300, "min_data_in_leaf": 2}),
        ("binary", {"objective": "binary", "sigmoid": 0.7}),
        ("binary", {"objective": "binary", "boosting": "rf", "feature_fraction": 0.6}),
        ("binary", {"objective": "cross_entropy"}),
        ("classes", {"objective": "multiclass", "num_class": 4}),
        ("classes", {"objective": "lambdarank"}),
    ],
    ids=str,
)
def test_lightgbm(kind: str, parameters: Parameters) -> None:
    label = support.synthetic_label(FEATURES, kind)
    check_lightgbm(train_lightgbm(FEATURES, label, parameters), FEATURES)


def test_arrays_without_names_have_codes_for_categories() -> None:
    values = np.column_stack([FEATURES["wide"], FEATURES["shop"].cat.codes])
    label = support.synthetic_label(FEATURES, "value")
    rows = np.vstack([values, [[0, 5000], [0, -1], [0, np.nan]]])
    support.upload(pd.DataFrame(rows, columns=["a", "b"]), "scored")

    def typed(data: Any) -> Any:
        return xgboost.DMatrix(data, feature_types=["q", "c"], enable_categorical=True)

    training = typed(values)
    training.set_label(label)
    first = xgboost.train({"nthread": 1}, training, ROUNDS)
    data = lightgbm.Dataset(values, label, categorical_feature=[1])
    second = lightgbm.train(LIGHTGBM_SETTINGS, data, ROUNDS)
    for peer, text, expected in (
        ("xgboost", first.save_raw("json").decode(), first.predict(typed(rows))),
        ("lightgbm", second.model_to_string(), second.predict(rows)),
    ):
        support.import_model(peer, text)
        for row in ("ROW(a, b)", "ARRAY[a, b]"):
            ours = support.fetch_per_row(f"bonsai_predict(model, {row})", "scored")
            support.assert_agree(ours, expected)


def test_categories_beyond_ascii() -> None:
    features = FEATURES.copy()
    features["colour"] = features["colour"].cat.rename_categories(["größe", "é", "🌳", "赤", "z"])
    label = support.synthetic_label(features, "value")
    check_lightgbm(train_lightgbm(features, label, {}), features)
    booster = train_xgboost(features, label, {})
    if json.loads(booster.save_raw("json"))["version"] >= [3, 4, 0]:
        check_xgboost(booster, features)
    else:
        with pytest.raises(database.QueryError, match="not ASCII"):
            check_xgboost(booster, features)


@pytest.mark.parametrize("classes", [2, 4])
def test_contributions_match_both_peers(classes: int) -> None:
    label = support.synthetic_label(FEATURES, "binary" if classes == 2 else "classes")
    count = {} if classes == 2 else {"num_class": classes}
    rows = FEATURES.head(100)
    support.upload(rows, "scored")

    objective = "binary:logistic" if classes == 2 else "multi:softprob"
    booster = train_xgboost(FEATURES, label, {"objective": objective} | count)
    support.import_model("xgboost", booster.save_raw("json").decode())
    expected = booster.predict(matrix(rows), pred_contribs=True)
    support.assert_agree(support.contributions("scored"), expected)

    objective = "binary" if classes == 2 else "multiclass"
    booster = train_lightgbm(FEATURES, label, {"objective": objective} | count)
    support.import_model("lightgbm", booster.model_to_string())
    support.assert_agree(support.contributions("scored"), booster.predict(rows, pred_contrib=True))


def test_importance_matches_xgboost() -> None:
    booster = train_xgboost(FEATURES, support.synthetic_label(FEATURES, "value"), {})
    support.import_model("xgboost", booster.save_raw("json").decode())
    ours = database.fetch_numbers(
        'SELECT gain, splits FROM exchanged, bonsai_importance(model) ORDER BY feature COLLATE "C"'
    )
    gains, splits = (booster.get_score(importance_type=kind) for kind in ("total_gain", "weight"))
    support.assert_agree(ours, np.array([[gains[name], splits[name]] for name in sorted(gains)]))


def test_what_has_no_exact_form_is_refused() -> None:
    numbers = FEATURES[["price", "complete"]]
    label = support.synthetic_label(FEATURES, "binary")
    for parameters, reason in (
        ({"booster": "gblinear"}, "not made of trees"),
        ({"objective": "binary:hinge"}, "no equivalent"),
        ({"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]}, "2 targets"),
    ):
        text = train_xgboost(numbers, label, parameters).save_raw("json").decode()
        with pytest.raises(database.QueryError, match=reason):
            support.import_model("xgboost", text)

    ordered = numbers.assign(colour=FEATURES["colour"].cat.as_ordered())
    for features, options, reason in (
        (numbers, {"linear_tree": True}, "linear"),
        (numbers, {"reg_sqrt": True}, "reg_sqrt"),
        (numbers, {"objective": "multiclassova", "num_class": 2}, "no equivalent"),
        (ordered, {}, "pandas_categories"),
    ):
        with pytest.raises(database.QueryError, match=reason):
            support.import_model(
                "lightgbm", train_lightgbm(features, label, options).model_to_string()
            )


@pytest.mark.parametrize("peer", ["xgboost", "lightgbm"])
def test_every_truncation_is_an_error(peer: str) -> None:
    label = support.synthetic_label(FEATURES, "value")
    if peer == "xgboost":
        text = train_xgboost(FEATURES, label, {"max_depth": 2}, 2).save_raw("json").decode()
    else:
        text = train_lightgbm(FEATURES, label, {"num_leaves": 4}, 2).model_to_string().rstrip()
    accepted = database.run(f"""
        CREATE FUNCTION pg_temp.accepts(file text) RETURNS boolean LANGUAGE plpgsql AS $$
        BEGIN
            RETURN bonsai_from_{peer}(file) IS NOT NULL;
        EXCEPTION WHEN invalid_text_representation THEN
            RETURN false;
        END $$;
        SELECT n FROM CAST({database.literal(text)} AS text) t, generate_series(0, length(t)) n
        WHERE pg_temp.accepts(left(t, n)) ORDER BY n;
    """)
    # LightGBM's own programs end the file at the parameters, so that much is a whole model.
    endings = {text[: int(length)].rstrip()[-17:] for length in accepted.split()}
    assert endings - {"end of parameters"} == {text[-17:]}


@pytest.mark.real_tables
@pytest.mark.parametrize(("name", "objective"), support.real_tables())
def test_real_table(name: str, objective: str) -> None:
    table = support.read_real_table(name)
    features = table.features.apply(lambda x: x.astype("int64") if x.dtype.kind == "M" else x)
    classifies = objective in ("binary", "multiclass")
    label = pd.factorize(table.label)[0] if classifies else table.label
    count = {"num_class": label.max() + 1} if objective == "multiclass" else {}
    spelling = {
        "binary": "binary:logistic",
        "multiclass": "multi:softprob",
        "poisson": "count:poisson",
        "tweedie": "reg:tweedie",
        "lambdarank": "rank:ndcg",
    }.get(objective, "reg:squarederror")
    check_xgboost(train_xgboost(features, label, {"objective": spelling} | count, 100), features)
    check_lightgbm(train_lightgbm(features, label, {"objective": objective} | count, 100), features)
