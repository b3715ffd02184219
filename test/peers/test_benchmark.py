"""The benchmarks' figures mean something only if the losses are right and the rows are equal."""

from pathlib import Path

import pytest

pytest.importorskip("sklearn")

import numpy as np
from sklearn import metrics

from bench import arena, database, loading, matrix
from bench.losses import loss

ROWS = 200


def test_losses_match_scikit_learn() -> None:
    y, p, weight = np.random.default_rng(1).uniform(0.1, 3, (3, ROWS))
    counts = np.floor(y)
    cases = [
        ("regression", y, p, metrics.root_mean_squared_error, {}),
        ("mae", y, p, metrics.mean_absolute_error, {}),
        ("quantile", y, p, metrics.mean_pinball_loss, {"alpha": 0.9}),
        ("poisson", counts, p, metrics.mean_poisson_deviance, {}),
        ("gamma", y, p, metrics.mean_gamma_deviance, {}),
        ("tweedie", counts, p, metrics.mean_tweedie_deviance, {"power": 1.5}),
        ("binary", y > 1, p / 3, metrics.log_loss, {}),
    ]
    for objective, label, prediction, reference, arguments in cases:
        expected = reference(label, prediction, sample_weight=weight, **arguments)
        found = loss(objective, label, prediction, {"quantile_alpha": 0.9}, weight)
        assert found == pytest.approx(expected), objective


def test_the_arenas_error_matches_scikit_learn() -> None:
    label, noise = np.random.default_rng(3).integers(0, 2, (2, ROWS))
    tied = label + 2 * noise + np.arange(ROWS) % 3
    assert arena.error("binary", label, tied) == pytest.approx(
        1 - metrics.roc_auc_score(label, tied)
    )


def test_ndcg_with_tied_scores_matches_scikit_learn() -> None:
    relevance, score = np.random.default_rng(2).integers(0, 5, (2, ROWS))
    group = np.arange(ROWS) % 10
    by_query = (-1, 10)
    gains = 2 ** relevance.reshape(by_query).T - 1
    expected = 1 - metrics.ndcg_score(gains, score.reshape(by_query).T, k=10)
    assert loss("lambdarank", relevance, score, {}, group=group) == pytest.approx(expected)


def test_the_table_and_the_peers_matrix_hold_the_same_rows(tmp_path: Path) -> None:
    dataset = loading.load_generated("mixed", ROWS, tmp_path, as_tables=True, as_files=True)
    fields = [f"x{i}" for i in range(16)] + [f"right(x{i}, 6)::int" for i in range(16, 20)]
    for column in ("x20", "x21"):
        fields += [f"extract({part} FROM {column})" for part in ("epoch", "month", "day")]
        fields += [f"extract(isodow FROM {column}) - 1", f"extract(hour FROM {column})"]
    stored = database.fetch_numbers(f"SELECT {', '.join(fields)}, y::int FROM {dataset.train}")
    database.run(f"DROP TABLE {dataset.train}, {dataset.test}")

    shared = matrix.open_shared(tmp_path / "train")
    assert shared.categorical == [16, 17, 18, 19]
    assert np.isnan(shared.x).any()
    np.testing.assert_array_equal(stored.astype(np.float32), np.column_stack([shared.x, shared.y]))
