"""bonsai_report, read by a strict parser."""

import json
import re
from typing import Any
from xml.etree import ElementTree

import pytest

pytest.importorskip("pandas")

from exchange_support import (
    describe,
    import_model,
    store_model,
    synthetic_features,
    synthetic_label,
    upload,
)

from bench import database
from bench.database import identifier, literal

MARKUP = "</title><b x='1\">&amp;é木"
TAGS = """
    html head meta title style body section h1 h2 h3 p b i em small code dl dt dd div ul li figure
    figcaption table tr th td svg path rect text
"""
ATTRIBUTES = """
    lang charset name content http-equiv class style title role aria-label viewBox d x y rx width
    height transform text-anchor
"""
VALUE_CARDS = {"Lift", "Actual against predicted", "Residuals", "Spread of residuals"}
CLASS_CARDS = {"Calibration", "Confusion"}


@pytest.fixture(scope="module", autouse=True)
def table() -> None:
    database.run("""
        DROP TABLE IF EXISTS reported CASCADE;
        CREATE TABLE reported AS
        SELECT i % 10 AS a, nullif('c' || i % 4, 'c0') AS c, i % 30 AS q,
               timestamp '2024-01-01' + i * interval '5 hours' AS at, ARRAY[i % 3, i % 7] AS pair,
               1 + i % 10 + i % 4 + i / 200 + i % 7 + i * 5 % 24 / 12 AS amount,
               (i % 10 + i % 4 + i % 11) / 6 AS grade, i % 10 + i % 4 + i % 11 > 12 AS flag,
               'k' || i % 40 AS many, 1 + i % 3 AS years
        FROM generate_series(1, 600) i;
    """)


def train(source: str, label: str, **options: Any) -> None:
    given = literal(json.dumps({"n_estimators": 5, **options}))
    store_model(f"bonsai_train({literal(source)}, {literal(label)}, {given})")


def report(source: str | None = None) -> ElementTree.Element:
    """Parses the page, and checks that it is inert and that its numbers are all finite."""
    argument = literal(source) if source else "NULL"
    text = database.run(f"SELECT bonsai_report(model, {argument}) FROM exchanged")
    assert text.isascii()
    assert not re.search(r"NaN|Infinity|url\(|@import", text)
    page = ElementTree.fromstring(re.sub("&(ndash|minus);", "-", text))
    assert {element.tag for element in page.iter()} <= set(TAGS.split())
    assert {name for element in page.iter() for name in element.attrib} <= set(ATTRIBUTES.split())
    return page


def cards(page: ElementTree.Element) -> dict[str, ElementTree.Element]:
    return {"".join(card[0].itertext()): card for card in page.iter("figure")}


def baselines(page: ElementTree.Element) -> dict[str | None, float]:
    tiles = (tile for tile in page.findall(".//dl/div") if len(tile) > 2)
    return {tile[0].text: float((tile[2].text or "").split()[-1]) for tile in tiles}


def alarm(page: ElementTree.Element) -> str:
    return "".join(text for p in page.findall(".//p[@role='alert']") for text in p.itertext())


@pytest.mark.parametrize(
    ("label", "options", "judging"),
    [
        *[
            ("amount", {"objective": objective}, VALUE_CARDS)
            for objective in ("regression", "mae", "huber", "quantile", "poisson", "gamma")
        ],
        ("amount", {"objective": "tweedie", "validation": 0.2}, VALUE_CARDS),
        ("flag", {"validation": 0.2}, {"ROC curve", "Precision and recall", "Gains", *CLASS_CARDS}),
        ("flag", {"threshold": 0.25}, {"At the threshold of 25.0%", *CLASS_CARDS}),
        ("amount", {"exposure": "years"}, {"Gains", *VALUE_CARDS}),
        ("amount", {"event": "flag", "validation": 0.2}, {"Survival by predicted risk"}),
        ("grade", {"objective": "multiclass"}, CLASS_CARDS),
        ("many", {}, CLASS_CARDS),
        ("grade", {"group": "q"}, {"NDCG of the first k rows", "Relevance against score"}),
    ],
)
def test_every_objective(label: str, options: dict[str, Any], judging: set[str]) -> None:
    train("reported", label, features=["a", "c", "at", "pair"], **options)
    alone, page = set(cards(report())), report("reported")
    assert {"Importance", "a"} <= alone
    assert any(title.startswith("Learning curve") for title in alone)
    assert not alone & judging
    assert alone | judging | {"Population stability index"} <= set(cards(page))

    tiles = {tile[0].text: tile[1].text or "" for tile in page.findall(".//dl/div")}
    metrics = json.loads(
        database.run("SELECT bonsai_evaluate(model, r) FROM exchanged, reported r")
    )
    counts = {"rows", "skipped", "confusion", "events", "queries", "ndcg_at"}
    assert metrics.keys() - counts <= baselines(page).keys()
    for name in metrics.keys() - {"rows", "skipped", "confusion"}:
        assert float(tiles[name]) == pytest.approx(metrics[name], rel=1e-3)


def test_effects_of_an_additive_label_are_its_terms() -> None:
    database.run("""
        CREATE OR REPLACE VIEW additive AS
        SELECT 'c' || c AS c, a, a + (ARRAY[-5, 1, 4])[c] AS y
        FROM generate_series(1, 3) c, generate_series(1, 4) a, generate_series(1, 30);
    """)
    train("additive", "y", n_estimators=40, learning_rate=0.5, max_depth=2)
    rows = cards(report())["c"].iter("tr")
    assert {row[0].text: float(row[2].text or "") for row in rows} == pytest.approx(
        {"c1": 2.5 - 5, "c2": 2.5 + 1, "c3": 2.5 + 4}, abs=0.02
    )


@pytest.mark.parametrize(
    ("person", "named"),
    [
        # Each has a handful of rows.
        ("'person' || i % 300", set()),
        # Most have one row, so the few with more are individuals too.
        ("'person' || CASE WHEN i % 10 = 0 THEN i % 20 ELSE i END", set()),
        # Each has a dozen rows, but a small share.
        ("'person' || i % 250 FROM generate_series(1, 2) twice", set()),
        # Common values beside rare ones.
        ("CASE WHEN i > 9 THEN 'town' || i % 2 ELSE 'person' || i / 3 END", {"town0", "town1"}),
    ],
)
def test_individuals_are_not_named(person: str, named: set[str]) -> None:
    database.run(f"""
        DROP TABLE IF EXISTS people;
        CREATE TABLE people AS
        SELECT who, hashtext(who) % 100 AS y
        FROM generate_series(1, 1500) i, LATERAL (SELECT {person}) p (who);
    """)
    train("people", "y", features=["who"])
    page = report("people")
    assert "who" in cards(page)
    assert set(re.findall(r"(?:person|town)\d+", " ".join(page.itertext()))) == named


def test_a_boolean_has_two_bars_in_probabilities() -> None:
    database.run("""
        CREATE OR REPLACE VIEW flagged AS
        SELECT vip, i % 10 < CASE WHEN vip THEN 8 ELSE 3 END AS y
        FROM unnest('{t,f}'::boolean[]) vip, generate_series(1, 500) i;
    """)
    train("flagged", "y", n_estimators=30, learning_rate=0.5, split="random")
    page = report("flagged")
    assert [(row[0].text, row[2].text) for row in cards(page)["vip"].iter("tr")] == [
        ("true (1)", "80.0%"),
        ("false (0)", "30.0%"),
    ]
    # 55% of the rows are positive, and 80% of the first tenth.
    assert "holds 14.5% of the positives" in "".join(cards(page)["Gains"].itertext())
    expected = {"auc": 0.5, "pr_auc": 0.55, "accuracy": 0.55, "brier": 0.2475, "logloss": 0.6881}
    assert {name: baselines(page)[name] for name in expected} == expected


def test_results_that_would_mislead_raise_an_alarm() -> None:
    database.run("""
        SELECT setseed(0);
        CREATE TABLE noisy AS
        SELECT i, x, random() AS z, 2 * x + random() AS y
        FROM (SELECT i, random() AS x FROM generate_series(1, 4000) i) drawn;
        CREATE VIEW learnt AS SELECT x, z, y FROM noisy WHERE i <= 2000;
        CREATE VIEW fresh AS SELECT x, z, y FROM noisy WHERE i > 2100;
        CREATE VIEW reversed AS SELECT 1 - x AS x, z, y FROM fresh;
    """)
    overfitting = {"n_estimators": 100, "max_depth": 10, "min_samples_leaf": 1, "intervals": True}
    train("learnt", "y", **overfitting)
    assert "Do not rely on the results on learnt" in alarm(report("learnt"))
    assert "far worse on reversed" in alarm(report("reversed"))
    assert alarm(report("fresh")) == ""


def test_findings_and_baseline_are_shown() -> None:
    database.run("CREATE OR REPLACE VIEW leaky AS SELECT a, flag, flag AS known FROM reported")
    train("leaky", "flag", validation=0.2)
    page, described = report(), describe()
    baseline = described["validation"]["baseline"]
    assert baselines(page)["Held-out logloss"] == pytest.approx(baseline, rel=1e-3)
    assert "leak" in {finding["kind"] for finding in described["findings"]}
    text = "".join(page.itertext())
    for finding in described["findings"]:
        assert finding["message"][1:] in text
        assert (finding["remedy"] or "") in text


@pytest.mark.parametrize("classes", [2, 3])
def test_names_and_values_stay_text(classes: int) -> None:
    names = {role: f"{role}{MARKUP}" for role in ("source", "number", "kind", "label", "weight")}
    source, number, kind, label, weight = map(identifier, names.values())
    database.run(f"""
        DROP VIEW IF EXISTS {source};
        CREATE VIEW {source} AS
        SELECT a AS {number}, {literal(MARKUP)} || c AS {kind}, 1 AS {weight},
               {literal(MARKUP)} || grade % {classes} AS {label}
        FROM reported;
    """)
    train(source, names["label"], weight=names["weight"])
    text = "".join(report(source).itertext())
    for expected in (*names.values(), f"{MARKUP}c1", f"{MARKUP}1"):
        assert expected in text


@pytest.mark.parametrize(
    "rows",
    [
        "SELECT 1 AS x, 2 AS y",
        "SELECT i AS x, 7 AS y FROM generate_series(1, 50) i",
        "SELECT NULL::text AS x, i AS y FROM generate_series(1, 50) i",
        "SELECT nullif(i % 2, 0) AS x, i % 2 = 0 AS y FROM generate_series(1, 50) i",
        "SELECT 1e18 + i * 256 AS x, 1e20 + i * 1e5 AS y FROM generate_series(1, 50) i",
        "SELECT i * 1e-310::float8 AS x, i * 1e-20 AS y FROM generate_series(1, 50) i",
        "SELECT ('{-inf,-1e308,1e308,inf}'::float8[])[i % 4 + 1] AS x, i % 4 AS y "
        "FROM generate_series(1, 50) i",
        "SELECT ('{-infinity,2020-01-01,infinity}'::date[])[i % 3 + 1] AS x, i % 3 AS y "
        "FROM generate_series(1, 50) i",
    ],
)
def test_degenerate_tables(rows: str) -> None:
    database.run(f"DROP TABLE IF EXISTS degenerate; CREATE TABLE degenerate AS {rows}")
    train("degenerate", "y")
    assert "Importance" in cards(report("degenerate"))


def test_an_imported_model() -> None:
    lightgbm = pytest.importorskip("lightgbm")
    frame = synthetic_features().drop(columns="colour")
    label = synthetic_label(synthetic_features(), "binary")
    settings = {"objective": "binary", "num_threads": 1, "verbose": -1}
    import_model(
        "lightgbm", lightgbm.train(settings, lightgbm.Dataset(frame, label), 5).model_to_string()
    )
    upload(frame.assign(y=label), "imported")

    assert {"Importance", "shop", "wide"} <= set(cards(report()))
    assert "bonsai_with_label" in "".join(report("imported").itertext())
    database.run("UPDATE exchanged SET model = bonsai_with_label(model, 'y')")
    assert "ROC curve" in cards(report("imported"))
