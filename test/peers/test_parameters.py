"""What the installed XGBoost and LightGBM print of their parameters is taken as options."""

import json
from collections.abc import Iterator
from typing import Any

import pytest

np = pytest.importorskip("numpy")
pd = pytest.importorskip("pandas")
xgboost = pytest.importorskip("xgboost")
lightgbm = pytest.importorskip("lightgbm")
pytest.importorskip("sklearn")

import exchange_support as support  # noqa: E402

from bench import database  # noqa: E402

Parameters = dict[str, Any]
FEATURES = support.synthetic_features(300)[["wide", "price", "count", "colour"]]
VALUE = support.synthetic_label(support.synthetic_features(300), "value")
CLASSES = pd.qcut(VALUE, 3, labels=False)
LABELS = {"value": VALUE, "two": CLASSES // 2, "three": CLASSES, "relevance": CLASSES}
QUERIES = np.arange(300) // 20
SHARED = {"n_estimators": 3, "learning_rate": 0.25, "max_depth": 3, "reg_lambda": 2.5}


@pytest.fixture(scope="module", autouse=True)
def _tables() -> None:
    support.upload(FEATURES.assign(qid=QUERIES, **LABELS), "pasted")


def training(kind: str, options: str) -> str:
    columns = f"wide, price, count, colour, {kind}" + (", qid" if kind == "relevance" else "")
    return (
        f"bonsai_train_query('SELECT {columns} FROM pasted', '{kind}', {database.literal(options)})"
    )


def check_trains(kind: str, objective: str, parameters: Parameters) -> None:
    """As JSON and as Python prints them, the parameters give one model, which follows them."""
    whole = parameters | ({"group": "qid"} if kind == "relevance" else {})
    output = database.run(f"""
        SELECT bonsai_describe(m), m = {training(kind, repr(whole))}
        FROM {training(kind, json.dumps(whole))} m
    """)
    description, same = output.rsplit("|", 1)
    described = json.loads(description)
    assert same == "t"
    assert described["objective"] == objective
    assert {key: described["options"][key] for key in SHARED} == SHARED


def fitted(library: Any, prefix: str, kind: str, parameters: Parameters) -> Any:
    name = {"value": "Regressor", "relevance": "Ranker"}.get(kind, "Classifier")
    groups = {"group": np.bincount(QUERIES)} if kind == "relevance" else {}
    model = getattr(library, prefix + name)(n_jobs=1, **SHARED, **parameters)
    return model.fit(FEATURES, LABELS[kind], **groups)


@pytest.mark.parametrize(
    ("kind", "objective", "parameters"),
    [
        ("value", "regression", {"monotone_constraints": (1, 0, 0, 0)}),
        ("value", "regression", {"booster": "dart", "rate_drop": 0.2}),
        ("value", "regression", {"feature_types": ["float", "float", "int", "c"]}),
        ("value", "mae", {"objective": "reg:absoluteerror", "tree_method": "approx"}),
        ("value", "huber", {"objective": "reg:pseudohubererror"}),
        ("value", "quantile", {"objective": "reg:quantileerror", "quantile_alpha": [0.75]}),
        ("value", "poisson", {"objective": "count:poisson", "subsample": np.float64(0.5)}),
        ("value", "gamma", {"objective": "reg:gamma"}),
        ("value", "tweedie", {"objective": "reg:tweedie"}),
        ("two", "binary", {"eval_metric": ["error", "auc"], "scale_pos_weight": 2}),
        ("three", "multiclass", {}),
        ("relevance", "lambdarank", {}),
    ],
    ids=str,
)
def test_xgboost(kind: str, objective: str, parameters: Parameters) -> None:
    model = fitted(xgboost, "XGB", kind, parameters | {"enable_categorical": True})
    check_trains(kind, objective, model.get_params())
    check_trains(kind, objective, model.get_xgb_params() | {"num_boost_round": 3})
    check_trains(kind, objective, json.loads(model.get_booster().save_config()))


@pytest.mark.parametrize(
    ("kind", "objective", "parameters"),
    [
        ("value", "regression", {}),
        ("value", "regression", {"objective": "regression_l2", "boosting_type": "dart"}),
        ("value", "regression", {"data_sample_strategy": "goss", "metric": "l1,l2"}),
        ("value", "mae", {"objective": "regression_l1", "subsample": 0.5, "subsample_freq": 1}),
        ("value", "huber", {"objective": "huber"}),
        ("value", "quantile", {"objective": "quantile", "alpha": 0.25}),
        ("value", "poisson", {"objective": "poisson"}),
        ("value", "gamma", {"objective": "gamma"}),
        ("value", "tweedie", {"objective": "tweedie"}),
        ("two", "binary", {"objective": "binary", "class_weight": {0: 1, 1: 3}}),
        ("three", "multiclass", {"objective": "multiclass"}),
        ("relevance", "lambdarank", {}),
    ],
    ids=str,
)
def test_lightgbm(kind: str, objective: str, parameters: Parameters) -> None:
    model = fitted(lightgbm, "LGBM", kind, parameters | {"verbose": -1})
    check_trains(kind, objective, model.get_params())
    check_trains(kind, objective, model.booster_.params)
    check_trains(kind, objective, reloaded_parameters(model))


def reloaded_parameters(model: Any) -> Parameters:
    """A booster that is read from a file has every parameter, given or not."""
    return dict(lightgbm.Booster(model_str=model.booster_.model_to_string()).params)


def respelt(parameters: Parameters) -> Iterator[tuple[str, Parameters]]:
    """The same, with each key in turn under each of LightGBM's other names for it."""
    for name, aliases in lightgbm.basic._ConfigAliases._get_all_param_aliases().items():
        others = {key: value for key, value in parameters.items() if key != name}
        for alias in aliases:
            yield (
                alias,
                others | {alias: parameters.get(name, None if name == "label_column" else "")},
            )


def test_every_alias_of_lightgbm_means_what_its_parameter_does() -> None:
    model = fitted(lightgbm, "LGBM", "two", {"verbose": -1, "min_child_samples": 7})
    parameters = reloaded_parameters(model) | {"grower": "leafwise", "num_iterations": 1}
    # bonsai's own names for these do not take LightGBM's "" for no column.
    cases = [case for case in respelt(parameters) if case[0] not in ("weight", "group")]
    assert len(cases) > 300
    rows = ", ".join(f"('{key}', {database.literal(json.dumps(given))})" for key, given in cases)
    differing = database.run(f"""
        CREATE TEMP TABLE few AS SELECT wide, price, count, colour, two FROM pasted LIMIT 60;
        SELECT alias FROM (VALUES {rows}) v (alias, options),
             bonsai_train('few', 'two', {database.literal(json.dumps(parameters))}) AS plain
        WHERE bonsai_train('few', 'two', options) <> plain
    """)
    assert differing == ""


@pytest.mark.parametrize(
    ("kind", "base", "pasted"),
    [
        ("value", {}, {"drop_rate": 0.5}),
        ("value", {"objective": "regression"}, {"alpha": 0.9}),
        ("value", {}, {"bagging_fraction": 0.5}),
        ("value", {"num_leaves": 8}, {"subsample": 0.5}),
        ("three", {"objective": "multiclass", "num_class": 3}, {"is_unbalance": True}),
    ],
    ids=str,
)
def test_what_lightgbm_ignores_gets_a_notice(
    kind: str, base: Parameters, pasted: Parameters
) -> None:
    def predictions(parameters: Parameters) -> Any:
        data = lightgbm.Dataset(FEATURES[:250], LABELS[kind][:250])
        booster = lightgbm.train({"verbose": -1, "num_threads": 1} | parameters, data, 5)
        return booster.predict(FEATURES)

    assert np.array_equal(predictions(base | pasted), predictions(base))
    for parameters, expected in ((base | pasted, True), (base, False)):
        said = support.notices(training(kind, json.dumps(parameters | {"n_estimators": 2})))
        assert ("LightGBM" in said) == expected
