"""The real XGBoost loads bonsai's models, and predicts what bonsai does."""

import json
from typing import Any

import pytest

np = pytest.importorskip("numpy")
pd = pytest.importorskip("pandas")
xgboost = pytest.importorskip("xgboost")

import exchange_support as support  # noqa: E402

from bench import database  # noqa: E402

FEATURES = support.synthetic_features().astype({"shop": int})
FEW_ROUNDS = {"n_estimators": 20}
CALENDAR = {
    "": lambda at: (at - pd.Timestamp(0)).dt.total_seconds(),
    "month": lambda at: at.dt.month,
    "day": lambda at: at.dt.day,
    "weekday": lambda at: at.dt.day_of_week + 1,
    "hour": lambda at: at.dt.hour,
}


def train(features: Any, label: Any, options: dict[str, Any]) -> None:
    support.upload(features.assign(y=label), "trained")
    support.store_model(f"bonsai_train('trained', 'y', {database.literal(json.dumps(options))})")


def category_names(encoder: dict[str, list[int]]) -> list[str]:
    data = bytes(byte % 256 for byte in encoder["values"])
    offsets = encoder["offsets"]
    return [data[offsets[i] : offsets[i + 1]].decode() for i in range(len(offsets) - 1)]


def as_xgboost_input(rows: Any, text: str) -> Any:
    """What docs/interop.md tells a user to do."""
    learner = json.loads(text)["learner"]
    columns = {}
    for index, name in enumerate(learner["feature_names"]):
        source, _, part = name.partition(":")
        column = rows[source]
        if learner["feature_types"][index] == "c":
            names = category_names(learner["gradient_booster"]["model"]["cats"]["enc"][index])
            texts = column.astype("string")
            column = texts.where(texts.isin(names) | texts.isna(), names[-1]).astype("category")
        elif column.dtype.kind == "M":
            column = CALENDAR[part](column)
        columns[name] = column
    return xgboost.DMatrix(pd.DataFrame(columns), enable_categorical=True)


def check_export(rows: Any, base_margin: Any = None) -> None:
    text = database.run("SELECT bonsai_to_xgboost(model) FROM exchanged")
    booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(text.encode()))
    data = as_xgboost_input(rows, text)
    if base_margin is not None:
        data.set_base_margin(base_margin)
    support.upload(rows, "scored")
    support.assert_agree(support.predictions("scored"), booster.predict(data))


def split_parts() -> set[str]:
    """Each column that trees test, with the part or the manner."""
    query = """
        SELECT DISTINCT concat(feature, ':', part, CASE WHEN threshold IS NULL THEN 'set' END)
        FROM exchanged, bonsai_trees(model) WHERE feature IS NOT NULL
    """
    return set(database.run(query).splitlines())


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *(("value", {"objective": name}) for name in ("regression", "mae", "huber", "quantile")),
        *(("value", {"objective": name}) for name in ("poisson", "gamma", "tweedie")),
        ("binary", {"grower": "oblivious"}),
        ("classes", {"objective": "multiclass", "grower": "leafwise"}),
        ("classes", {"group": "shop"}),
    ],
    ids=str,
)
def test_objectives(kind: str, options: dict[str, Any]) -> None:
    train(FEATURES, support.synthetic_label(FEATURES, kind), FEW_ROUNDS | options)
    check_export(FEATURES)


def test_offset_is_a_base_margin() -> None:
    label = support.synthetic_label(FEATURES, "value")
    train(FEATURES, label, FEW_ROUNDS | {"objective": "poisson", "offset": "complete"})
    check_export(FEATURES, FEATURES["complete"])


def test_sets_statistics_and_calendar_parts() -> None:
    random = np.random.default_rng(3)
    rows = 12_000
    town, size = random.integers(0, 600, rows), random.integers(0, 6, rows)
    at = pd.Series(pd.Timestamp(2023, 1, 1) + pd.to_timedelta(random.integers(0, 9000, rows), "h"))
    features = pd.DataFrame({"town": [f"t{i}" for i in town], "size": size, "at": at})
    features.loc[::17, "town"] = None
    label = np.sin(town) + size % 3 + at.dt.hour % 12 / 6 + (at.dt.day_of_week > 4) + at.dt.day / 20
    train(features, label, {"n_estimators": 40, "categorical": ["size"]})
    assert split_parts() >= {"town:statistic", "size:set", "at:hour", "at:weekday", "at:day"}

    features.loc[::5, "town"] = "unseen"
    features.loc[::7, "size"] = 99
    features.loc[::11, "at"] = None
    check_export(features)


def test_an_optional_column_is_left_out() -> None:
    at = pd.Timestamp(2023, 1, 1) + pd.to_timedelta(FEATURES.index * 5, "h")
    label = support.synthetic_label(FEATURES, "value") + (at.hour > 11)
    latest = {"validation": {"fraction": 0.2, "latest": "at"}}
    train(FEATURES.assign(at=at), label, FEW_ROUNDS | latest)
    assert "at:hour" in split_parts()
    check_export(FEATURES)


def test_a_column_that_no_tree_tests() -> None:
    features = FEATURES.assign(mail=[f"user{i // 2}@example.org" for i in FEATURES.index])
    train(features, features["count"], {"n_estimators": 3, "max_depth": 1, "split": "random"})
    assert split_parts() == {"count:"}
    check_export(features)


@pytest.mark.filterwarnings("error")
def test_categories_load_without_a_warning() -> None:
    train(FEATURES, support.synthetic_label(FEATURES, "value"), FEW_ROUNDS)
    check_export(FEATURES)


@pytest.mark.recent_xgboost
@pytest.mark.filterwarnings("ignore:.*old encoding for string category names")
@pytest.mark.parametrize("names", [["größe", "é", "🌳", "赤", "z"], ["aé", "bß", "c赤", "d", "e"]])
def test_categories_beyond_ascii(names: list[str]) -> None:
    pytest.importorskip("xgboost", minversion="3.4")
    features = FEATURES.assign(colour=FEATURES["colour"].cat.rename_categories(names))
    train(features, support.synthetic_label(features, "value"), FEW_ROUNDS)
    assert any(part.startswith("colour:") for part in split_parts())
    check_export(features)


def test_values_on_thresholds() -> None:
    features = FEATURES[["wide", "sparse", "complete"]].astype(np.float32).astype(float)
    support.upload(features.assign(y=support.synthetic_label(FEATURES, "value")), "trained")
    query = "SELECT wide::real, sparse::real, complete::real, y FROM trained"
    support.store_model(f"bonsai_train_query('{query}', 'y', '{json.dumps(FEW_ROUNDS)}')")
    thresholds = database.run("""
        SELECT json_object_agg(feature, cuts) FROM (
            SELECT feature, json_agg(threshold) cuts FROM exchanged, bonsai_trees(model)
            WHERE abs(threshold) < 'infinity' GROUP BY 1) s
    """)
    check_export(support.with_edge_rows(features, json.loads(thresholds)))


def test_decimals_halfway_between_training_values() -> None:
    hundredths = np.arange(3000) % 200 + 3700
    features = pd.DataFrame({"x": hundredths * 2 / 100})
    train(features, np.sin(hundredths), FEW_ROUNDS)
    check_export(pd.DataFrame({"x": np.arange(7400, 7800) / 100}))


def test_values_that_floats_merge_are_refused() -> None:
    day = np.arange(400) % 4
    train(pd.DataFrame({"day": 20240128 + day}), day / 2, FEW_ROUNDS)
    with pytest.raises(database.QueryError, match=r'"day".*equal in single precision'):
        database.run("SELECT bonsai_to_xgboost(model) FROM exchanged")


def test_long_lists_of_categories_are_refused() -> None:
    database.run("""
        DROP TABLE IF EXISTS trained;
        CREATE TABLE trained AS
        SELECT i % 3 AS x, 'item' || i % 50000 AS item, sin(i % 50000) + i % 3 AS y
        FROM generate_series(1, 100000) i;
    """)
    options = {"features": ["x", "item"], "n_estimators": 60, "max_depth": 8}
    support.store_model(f"bonsai_train('trained', 'y', '{json.dumps(options)}')")
    with pytest.raises(database.QueryError, match=r'column "item".*over 256 MB'):
        database.run("SELECT bonsai_to_xgboost(model) FROM exchanged")


@pytest.mark.real_tables
@pytest.mark.parametrize("name", ["adult", "california_housing", "letter"])
def test_default_model_of_real_table(name: str) -> None:
    table = support.read_real_table(name)
    trained = len(table.label) * 3 // 4
    train(table.features.head(trained), table.label.head(trained), {})
    check_export(table.features)
