"""The time of a search over a grid, beside XGBoost's cv for each of the same settings."""

import argparse
import itertools
import json
import math
import time
from pathlib import Path

from bench import database, tables
from bench.common import CORES, Options, figure
from bench.matrix import Matrix
from bench.peers import OBJECTIVE_NAMES, UnsupportedError

FOLDS = 5

# XGBoost knows these names too.
GRID: dict[str, list[float]] = {
    "max_depth": [3, 4, 6, 8],
    "learning_rate": [0.03, 0.06, 0.1, 0.2],
    "reg_lambda": [1, 10],
    "colsample_bynode": [0.5, 1],
}
SETTINGS = math.prod(map(len, GRID.values()))


def search_with_bonsai(table: tables.Table, arguments: argparse.Namespace) -> tuple[float, float]:
    """Seconds for the whole statement, and the best mean score over the folds."""
    options = table.options() | {
        "search": GRID,
        "folds": FOLDS,
        "split": "random",
        "n_estimators": arguments.rounds,
        "min_samples_leaf": 1,
        "min_child_weight": 1,
        "device": arguments.device,
        "threads": arguments.threads,
    }
    training = database.train(table.relation("train"), table.label, options, store_as="model")
    best = database.run(f"SELECT min(score) FROM bonsai_trials({database.stored_model('model')})")
    return training.seconds, float(best)


def search_with_xgboost(
    objective: str, data: Matrix, arguments: argparse.Namespace
) -> tuple[float, list[float]]:
    """Seconds, and the score of each setting that was begun within the patience."""
    import xgboost

    shared: Options = {
        "objective": OBJECTIVE_NAMES[objective][0],
        "device": arguments.device,
        "nthread": arguments.threads,
    }
    kinds = ["c" if field in data.categorical else "q" for field in range(data.x.shape[1])]
    rows = xgboost.DMatrix(data.x, data.y, feature_types=kinds, enable_categorical=True)

    # Untimed, to start CUDA.
    config = json.loads(xgboost.train(shared, rows, 1).save_config())
    if not config["learner"]["generic_param"]["device"].startswith(arguments.device):
        raise UnsupportedError(f"XGBoost cannot use {arguments.device}")

    started = time.perf_counter()
    scores = []
    for values in itertools.product(*GRID.values()):
        setting = shared | dict(zip(GRID, values, strict=True))
        history = xgboost.cv(setting, rows, arguments.rounds, nfold=FOLDS, as_pandas=False)
        scores += [v[-1] for k, v in history.items() if k.startswith("test") and k.endswith("mean")]
        if time.perf_counter() - started > arguments.patience:
            break
    return time.perf_counter() - started, scores


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench search", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="the folder (make's DATA)")
    add("--table", default="adult", help="one of two classes, or of a number")
    add("--rounds", type=int, default=200)
    add("--device", choices=("cpu", "cuda"), help="default: a GPU if there is one")
    add("--threads", type=int, default=CORES)
    add("--patience", type=float, default=math.inf, help="seconds after which XGBoost is stopped")
    arguments = parser.parse_args()
    arguments.device = arguments.device or ("cuda" if database.gpu_names() else "cpu")

    database.create_model_store()
    table = tables.load(arguments.data, arguments.table)
    ours, our_score = search_with_bonsai(table, arguments)
    print(f"bonsai: {figure(ours)} s on {arguments.device}, best score {our_score:.4f}")
    theirs, scores = search_with_xgboost(table.objective, tables.matrices(table)[0], arguments)
    done = f"{len(scores)} of {SETTINGS} settings"
    print(f"XGBoost: {figure(theirs)} s for {done}, best score {min(scores):.4f}")
    print(
        f"XGBoost takes {'over ' * (len(scores) < SETTINGS)}{figure(theirs / ours)} times as long"
    )


if __name__ == "__main__":
    main()
