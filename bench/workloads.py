"""The generated workloads. A chunk of rows depends on its seed alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator, default_rng

from bench.common import Array
from bench.copy_format import Columns

FRIEDMAN_BLOCKS = 4
FRIEDMAN_DECAY = 0.6
FRIEDMAN_DEVIATION = 4.88  # of one block, over the unit cube
CLASSES = 7
CARDINALITIES = (8, 100, 1_000, 20_000)
START_OF_2020 = 1_577_836_800
DAY = 86_400

Chunk = tuple[list[Columns], Columns]  # the features, and the label


@dataclass(frozen=True)
class Workload:
    rows: int
    columns: int
    objective: str
    generate: Callable[[Generator, int, int], Chunk]


def friedman_1(block: Array) -> Array:
    a, b, c, d, e = block.T
    return np.asarray(10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e)


def friedman(random: Generator, rows: int, columns: int) -> Chunk:
    """Four weighted Friedman-1 blocks, and noise of a third of their deviation."""
    x = random.random((rows, columns), np.float32)
    weights = FRIEDMAN_DECAY ** np.arange(FRIEDMAN_BLOCKS)
    y = random.normal(0, FRIEDMAN_DEVIATION * float(np.linalg.norm(weights)) / 3, rows)
    for block, weight in enumerate(weights):
        y += weight * friedman_1(x[:, 5 * block : 5 * block + 5])
    return [Columns("real", x)], Columns("real", y[:, None])


def multiclass(random: Generator, rows: int, columns: int) -> Chunk:
    """Each class is scored by a Friedman-1 block of its own, and drawn from their softmax."""
    x = random.random((rows, columns), np.float32)
    scores = np.column_stack([friedman_1(x[:, 5 * k : 5 * k + 5]) for k in range(CLASSES)])
    y = np.argmax(scores / 4 + random.gumbel(size=scores.shape), axis=1)
    return [Columns("real", x)], Columns("int", y[:, None])


def mixed(random: Generator, rows: int, columns: int) -> Chunk:
    """Amounts, counts, Zipf-like categories and two times. Every other column is a tenth NULL."""
    numbers = (columns - len(CARDINALITIES) - 2) // 2
    size = random.standard_normal((rows, numbers))
    amounts = np.round(np.exp(4 + 1.2 * size), 2)
    counts = np.floor(random.standard_exponential((rows, numbers)) * 3.0 ** np.arange(numbers))
    codes = np.floor((np.array(CARDINALITIES) + 1) ** random.random((rows, len(CARDINALITIES)))) - 1
    times = START_OF_2020 + np.floor(random.random((rows, 2)) * 4 * 365 * DAY)

    logit = 0.6 * size[:, 0] + 0.5 * size[:, 1] * size[:, 2] - 0.4 * np.abs(size[:, 3])
    logit += 0.4 * np.log1p(counts[:, 2]) - 0.5 * (counts[:, 3] > 20) - 1
    logit += 0.5 * np.sin(2 * np.pi * (times[:, 0] % DAY) / DAY)
    for column, cardinality in enumerate(CARDINALITIES):
        effects = default_rng(column).normal(0, 0.4, cardinality + 1)
        logit += effects[codes[:, column].astype(np.int64)]
    y = logit + random.logistic(size=rows) > 0

    features = {"numeric": amounts, "int": counts, "text": codes, "timestamp": times}
    for values in features.values():
        every_other = values[:, 1::2]
        every_other[random.random(every_other.shape) < 0.1] = np.nan
    return [Columns(*item) for item in features.items()], Columns("boolean", y[:, None])


WORKLOADS = {
    "tall": Workload(2**24, 128, "regression", friedman),
    "small": Workload(2**20, 128, "regression", friedman),
    "wide": Workload(2**18, 1500, "regression", friedman),
    "mixed": Workload(2**24, 22, "binary", mixed),
    "multiclass": Workload(2**22, 54, "multiclass", multiclass),
}
