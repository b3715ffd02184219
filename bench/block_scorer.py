"""The part of the speed benchmark that times the block scorer alone, beside the quickest peers.

The peer's own library trains each model, and bonsai imports it. So both score the same trees, and
the benchmark fails unless they agree.
"""

import json
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from time import thread_time
from typing import Any

import numpy as np

from bench import database, matrix, peers
from bench.common import Array
from bench.loading import Dataset
from bench.measure import Plan, Record, in_turns

PROGRAM = "build/bench/block_scorer"
SHAPES = ((100, 8, 128), (1000, 6, 20))  # trees, depth and columns
TRAINING_ROWS = 2**17
SCORED_ROWS = 2**17
TOLERANCE = 1e-5  # of the greatest score, since the libraries sum floats in different orders


@dataclass(frozen=True)
class Rival:
    name: str
    version: str
    imported: str  # SQL for the same model in bonsai
    ways: list[Callable[[], Array]]  # of scoring the rows; the quickest counts


def oblivious_tree_text(tree: dict[str, Any], bias: float) -> str:
    """One of CatBoost's trees as LightGBM would save it. Its first split is the lowest level's."""
    splits, values = tree["splits"], tree["leaf_values"]
    count = len(values) - 1
    levels = [splits[-(node + 1).bit_length()] for node in range(count)]
    children = [node if node < count else ~(node - count) for node in range(1, 2 * count + 1)]
    lines = {
        "num_leaves": [len(values)],
        "num_cat": [0],
        "split_feature": [split["float_feature_index"] for split in levels],
        "threshold": [split["border"] for split in levels],
        "left_child": children[::2],
        "right_child": children[1::2],
        "leaf_value": [value + bias for value in values],
        "leaf_count": [1] * len(values),
    } | {key: [0] * count for key in ("split_gain", "decision_type", "internal_count")}
    return "".join(f"{key}={' '.join(map(repr, numbers))}\n" for key, numbers in lines.items())


def as_lightgbm_text(saved: dict[str, Any], columns: int) -> str:
    bias = saved["scale_and_bias"][1][0]
    trees = [
        f"Tree={number}\n{oblivious_tree_text(tree, 0 if number else bias)}"
        for number, tree in enumerate(saved["oblivious_trees"])
    ]
    header = (
        "tree\nnum_class=1\nnum_tree_per_iteration=1\nobjective=regression\n"
        f"max_feature_idx={columns - 1}\n"
        f"feature_names={' '.join(f'x{i}' for i in range(columns))}\n"
        f"feature_infos={' '.join(['[0:1]'] * columns)}\n"
    )
    return "\n".join([header, *trees, "end of trees\nend of parameters\n"])


def catboost_rival(fit: peers.Fit, rows: Array, folder: Path) -> Rival:
    import catboost

    fit.model.save_model(str(folder / "catboost.json"), format="json")
    text = as_lightgbm_text(json.loads((folder / "catboost.json").read_text()), rows.shape[1])
    forms = [rows, np.asfortranarray(rows)]
    forms += [catboost.Pool(form) for form in forms]
    ways = [partial(fit.model.predict, form, thread_count=1) for form in forms]
    return Rival(
        "catboost", fit.version, f"bonsai_from_lightgbm({database.literal(text)})", [*ways]
    )


def onedal_rival(fit: peers.Fit, rows: Array, folder: Path) -> Rival:
    import daal4py

    daal4py.daalinit(1)
    model = daal4py.mb.convert_model(fit.model)
    text = database.literal(fit.model.save_raw("json").decode())
    imported = f"bonsai_from_xgboost({text}::text)"
    return Rival("oneDAL", version("daal"), imported, [partial(model.predict, rows)])


# By the library that trains the model.
RIVALS = {"catboost": ("oblivious", catboost_rival), "xgboost": ("depthwise", onedal_rival)}


def time_call(call: Callable[[], Array]) -> float:
    started = thread_time()
    call()
    return thread_time() - started


def time_program(folder: Path, *kernel: str) -> float:
    command = [PROGRAM, *(str(folder / name) for name in ("model", "rows", "scores")), *kernel]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def race(rival: Rival, rows: Array, folder: Path, plan: Plan) -> Iterator[Record]:
    stored = database.run(f"SELECT encode({rival.imported}, 'hex')")
    (folder / "model").write_bytes(bytes.fromhex(stored))
    rows.tofile(folder / "rows")

    timers = [partial(time_program, folder), partial(time_program, folder, "portable")]
    timers += [partial(time_call, way) for way in rival.ways]
    best, portable, *theirs = (seconds / len(rows) for seconds in in_turns(timers, plan))

    expected = rival.ways[0]().ravel()
    error = np.abs(np.fromfile(folder / "scores") - expected).max()
    if not error <= TOLERANCE * np.abs(expected).max():
        raise ValueError(f"bonsai's scores differ from {rival.name}'s by {error}")
    yield {"seconds_a_row": best}
    yield {"entrant": "bonsai, portable", "seconds_a_row": portable}
    yield {"entrant": rival.name, "version": rival.version, "seconds_a_row": min(theirs)}


def alone(dataset: Dataset, plan: Plan) -> Iterator[Record]:
    subprocess.run(["make", "-s", PROGRAM], check=True)
    train = matrix.open_shared(dataset.folder / "train").select(slice(TRAINING_ROWS))
    test = matrix.open_shared(dataset.folder / "test").select(slice(SCORED_ROWS))
    for trainer, (grower, make_rival) in RIVALS.items():
        for trees, depth, columns in SHAPES if trainer in plan.peers else ():
            options = plan.shared_options(dataset.objective, grower)
            options |= {"n_estimators": trees, "max_depth": depth}
            task = peers.Task(trainer, options, plan.device, plan.threads)
            fit = peers.fit(task, replace(train, x=np.array(train.x[:, :columns])))
            rows = np.array(test.x[:, :columns])
            shape = {"grower": grower, "variant": f"{trees:,} of depth {depth}, {columns} columns"}
            for record in race(make_rival(fit, rows, dataset.folder), rows, dataset.folder, plan):
                yield shape | record
