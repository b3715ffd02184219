"""What a careful user of a peer does in place of bonsai's call with no options."""

from dataclasses import replace
from time import perf_counter

import numpy as np

from bench import peers
from bench.common import Array
from bench.matrix import Matrix
from bench.peers import Fit, Task

DEPTHS = (4, 6, 8)
LEARNING_RATE = 0.05
MOST_ROUNDS = 3_000
VALIDATION_PART = 5


def validation_rows(task: Task, data: Matrix) -> Array:
    """A random fifth of the rows. Of each class, so that training has every one."""
    order = np.random.default_rng(0).permutation(len(data.y))
    if task.objective in ("binary", "multiclass"):
        order = order[np.argsort(data.y[order], kind="stable")]
        place = np.arange(len(order)) - np.searchsorted(data.y[order], data.y[order])
    else:
        place = np.arange(len(order))
    held_out = np.zeros(len(order), bool)
    held_out[order] = place % VALIDATION_PART == VALIDATION_PART - 1
    return held_out


def fit(task: Task, data: Matrix) -> Fit:
    """Stops a fit of each depth early, and repeats the best of them on all the rows."""
    started = perf_counter()
    held_out = validation_rows(task, data)
    train, validation = data.select(~held_out), data.select(held_out)
    options = {"n_estimators": MOST_ROUNDS, "learning_rate": LEARNING_RATE} | task.options
    trials = []
    for depth in DEPTHS:
        trial = replace(task, options=options | {"max_depth": depth})
        best = peers.fit(trial, train, validation).best_round
        assert best
        trials.append((best.loss, depth, best.rounds))
    _, depth, rounds = min(trials)
    chosen = options | {"max_depth": depth, "n_estimators": rounds}
    final = peers.fit(replace(task, options=chosen), data)
    return replace(final, boost=perf_counter() - started - final.ingest)
