"""Each objective's time a tree on the GPU, on half the tall workload: python3 -m bench.objectives

Objectives that do more than a pass over the rows stand beside XGBoost's, which gets its own draw of
a table of the same shape, made on the GPU.
"""

from time import perf_counter

import cupy
import xgboost

from bench import engine_alone
from bench.common import figure, markdown_table
from bench.peers import OBJECTIVE_NAMES

ROWS = 2**23
ROUNDS = 100
QUERY_ROWS = 100

# In the order of the engine's numbers.
OBJECTIVES = (
    *("regression", "binary", "multiclass", "mae", "huber"),
    *("quantile", "poisson", "gamma", "tweedie", "lambdarank"),
)
COMPARED = ("mae", "huber", "quantile", "lambdarank")


def xgboost_trees() -> dict[str, float]:
    random = cupy.random.default_rng(1)
    x = random.random((ROWS, engine_alone.COLUMNS), dtype="f4")
    signal = random.standard_normal(ROWS, dtype="f4") / 3
    for block in range(4):
        a, b, c, d, e = (x[:, 5 * block + i] for i in range(5))
        friedman = 10 * cupy.sin(cupy.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
        signal += 0.6**block * (friedman - 14.4) / 6

    matrix = xgboost.QuantileDMatrix(x, signal, max_bin=255)
    seconds = {}
    for objective in COMPARED:
        parameters = {"objective": OBJECTIVE_NAMES[objective][0], "device": "cuda"}
        if objective == "quantile":
            parameters["quantile_alpha"] = "0.5"
        if objective == "lambdarank":
            matrix.set_label(cupy.floor(cupy.clip(2 * signal + 3.5, 0, 6)))
            matrix.set_group([QUERY_ROWS] * (ROWS // QUERY_ROWS) + [ROWS % QUERY_ROWS])
        settings = {**parameters, "max_depth": 8, "max_bin": 255, "eta": 0.1}
        xgboost.train(settings, matrix, 1)
        started = perf_counter()
        xgboost.train(settings, matrix, ROUNDS)
        seconds[objective] = (perf_counter() - started) / ROUNDS
    return seconds


def main() -> None:
    first = {"rows": ROWS, "rounds": ROUNDS}
    _, held_out, *reports = engine_alone.run(
        first,
        {"held_out": 10},
        *({"objective": number, "held_out": 0} for number in range(len(OBJECTIVES))),
    )
    ours = dict(zip(OBJECTIVES, reports, strict=True))
    ours["regression, 10% held out"] = held_out
    theirs = xgboost_trees()

    lines = [
        [
            name,
            figure(report["tree"] * 1000),
            figure(report["tree"] / reports[0]["tree"]),
            figure(theirs[name] * 1000) if name in theirs else "",
        ]
        for name, report in ours.items()
    ]
    header = ["objective", "ms a tree", "over regression", f"XGBoost {xgboost.__version__}, ms"]
    print(markdown_table(header, lines))


if __name__ == "__main__":
    main()
