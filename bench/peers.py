"""Trains each peer from bonsai's own option names, by the quickest way that it documents.

Each library is imported where it is used, so that one which is missing costs only its own result.
"""

import importlib
import json
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from bench.common import GROWERS, Array, Options
from bench.losses import loss
from bench.matrix import Matrix

PEERS = ("xgboost", "lightgbm", "catboost", "bonsai-gbt", "falcata")
PATIENCE_ROUNDS = 50

# A fork has its origin's names.
FORKS = {"falcata": "lightgbm"}

# Each of bonsai's names, as each peer spells it. A peer with None has no such thing.
OPTION_NAMES = {
    "n_estimators": ("n_estimators", "num_iterations", "iterations", "booster.n_iters"),
    "learning_rate": ("eta", "learning_rate", "learning_rate", "booster.learning_rate"),
    "max_depth": ("max_depth", "max_depth", "depth", "tree.max_depth"),
    "max_leaves": ("max_leaves", "num_leaves", None, "tree.max_leaves"),
    "max_bin": ("max_bin", "max_bin", "border_count", "max_bin"),
    "reg_lambda": ("lambda", "lambda_l2", "l2_leaf_reg", "tree.lambda_l2"),
    "min_samples_leaf": (None, "min_data_in_leaf", None, "tree.min_data_in_leaf"),
    "min_child_weight": ("min_child_weight", "min_child_weight", None, "tree.min_child_hess"),
    "quantile_alpha": ("quantile_alpha", "alpha", None, "objective.quantile_alpha"),
    "huber_delta": ("huber_slope", "alpha", None, "objective.huber_delta"),
    "tweedie_variance_power": ("tweedie_variance_power", "tweedie_variance_power", None, None),
}
OBJECTIVE_NAMES = {
    "regression": ("reg:squarederror", "regression", "RMSE", "mse"),
    "mae": ("reg:absoluteerror", "regression_l1", "MAE", "mae"),
    "huber": ("reg:pseudohubererror", "huber", "Huber:delta={huber_delta}", "huber"),
    "quantile": ("reg:quantileerror", "quantile", "Quantile:alpha={quantile_alpha}", "quantile"),
    "poisson": ("count:poisson", "poisson", "Poisson", None),
    "gamma": ("reg:gamma", "gamma", None, None),
    "tweedie": ("reg:tweedie", "tweedie", "Tweedie:variance_power={tweedie_variance_power}", None),
    "binary": ("binary:logistic", "binary", "Logloss", "logloss"),
    "multiclass": ("multi:softprob", "multiclass", "MultiClass", "softmax"),
    "lambdarank": ("rank:ndcg", "lambdarank", "YetiRank", None),
}


class UnsupportedError(Exception):
    pass


@dataclass(frozen=True)
class Task:
    peer: str
    options: Options  # `objective`, and whatever is not to be left at the peer's default
    device: str
    threads: int
    tunes: bool = False  # see peer_tuning.py

    @property
    def dialect(self) -> int:
        return PEERS.index(FORKS.get(self.peer, self.peer))

    @property
    def objective(self) -> str:
        return str(self.options["objective"])

    def objective_name(self) -> str:
        name = OBJECTIVE_NAMES[self.objective][self.dialect]
        if name is None:
            raise UnsupportedError(f"{self.peer} has no objective like {self.objective}")
        return name.format_map({"tweedie_variance_power": 1.5} | self.options)

    def parameters(self) -> Options:
        names = {ours: theirs[self.dialect] for ours, theirs in OPTION_NAMES.items()}
        return {name: value for key, value in self.options.items() if (name := names.get(key))}


@dataclass(frozen=True)
class BestRound:
    rounds: int
    loss: float  # by the peer's own metric


@dataclass(frozen=True)
class Fit:
    version: str
    ingest: float  # seconds from an array in memory to the peer's bins
    boost: float
    model: Any
    predict: Callable[[Array], Any]
    best_round: BestRound | None = None  # of a fit with a validation set


def growers_of(peer: str, device: str) -> tuple[str, ...]:
    # With a depth limit and leaves to fill it, LightGBM grows the depthwise tree. Its CUDA learner
    # has no depth limit.
    return {
        "xgboost": ("depthwise", "leafwise"),
        "lightgbm": ("depthwise", "leafwise") if device == "cpu" else ("leafwise",),
        "catboost": ("oblivious",),
        "bonsai-gbt": GROWERS,
        "falcata": ("depthwise", "leafwise") if device == "cuda" else (),
    }[peer]


def class_count(data: Matrix) -> int:
    return int(data.y.max()) + 1


def fit_xgboost(task: Task, data: Matrix, validation: Matrix | None) -> Fit:
    import xgboost

    parameters: Options = task.parameters() | {
        "objective": task.objective_name(),
        "device": task.device,
    }
    parameters["nthread"] = task.threads
    rounds = parameters.pop("n_estimators", 100)
    if task.objective == "multiclass":
        parameters["num_class"] = class_count(data)
    if task.objective == "regression" and "min_samples_leaf" in task.options:
        parameters["min_child_weight"] = task.options["min_samples_leaf"]  # each hessian is 1
    if task.options.get("grower") == "leafwise":
        parameters["grow_policy"] = "lossguide"

    started = perf_counter()
    x, y = data.x, data.y
    if task.device == "cuda":
        import cupy

        x, y = cupy.empty(x.shape, x.dtype), cupy.asarray(y)
        x.set(data.x)  # asarray would first copy it all to pinned memory
    kinds = ["c" if field in data.categorical else "q" for field in range(x.shape[1])]
    rows = xgboost.QuantileDMatrix(
        x,
        y,
        weight=data.weight,
        qid=data.group,
        feature_types=kinds,
        enable_categorical=True,
        max_bin=parameters.get("max_bin", 256),
        nthread=task.threads,
    )
    del x
    if task.device == "cuda":
        cupy.get_default_memory_pool().free_all_blocks()
    binned = perf_counter()
    stopping: Options = {}
    if validation:
        held_out = xgboost.DMatrix(
            validation.x, validation.y, feature_types=kinds, enable_categorical=True
        )
        stopping = {"evals": [(held_out, "validation")], "early_stopping_rounds": PATIENCE_ROUNDS}
    model = xgboost.train(parameters, rows, rounds, verbose_eval=False, **stopping)
    boosted = perf_counter()
    best = BestRound(model.best_iteration + 1, model.best_score) if validation else None

    used = json.loads(model.save_config())["learner"]["generic_param"]["device"]
    if not used.startswith(task.device):
        raise UnsupportedError(f"XGBoost fell back from {task.device} to {used}")
    model.set_param({"device": "cpu"})
    return Fit(
        xgboost.__version__, binned - started, boosted - binned, model, model.inplace_predict, best
    )


def fit_lightgbm(task: Task, data: Matrix, validation: Matrix | None) -> Fit:
    """Or its fork, Falcata."""
    lightgbm = importlib.import_module(task.peer)

    parameters: Options = task.parameters() | {"objective": task.objective_name(), "verbosity": -1}
    parameters |= {"device_type": task.device, "num_threads": task.threads}
    if task.peer == "falcata":
        parameters["quant_mode"] = "stochastic"
    if validation:
        parameters["early_stopping_round"] = PATIENCE_ROUNDS
    if task.objective == "multiclass":
        parameters["num_class"] = class_count(data)
    if parameters.get("max_depth"):
        parameters.setdefault("num_leaves", 2 ** parameters["max_depth"])

    started = perf_counter()
    rows = lightgbm.Dataset(
        data.x,
        data.y,
        weight=data.weight,
        group=None if data.group is None else np.unique(data.group, return_counts=True)[1],
        categorical_feature=data.categorical,
        params=parameters,
    ).construct()
    binned = perf_counter()
    held_out = [rows.create_valid(validation.x, validation.y)] if validation else None
    model = lightgbm.train(parameters, rows, valid_sets=held_out)
    boosted = perf_counter()
    losses = model.best_score["valid_0"].values()
    best = BestRound(model.best_iteration, *losses) if validation else None
    return Fit(lightgbm.__version__, binned - started, boosted - binned, model, model.predict, best)


def catboost_features(x: Array, categorical: list[int]) -> Any:
    """CatBoost refuses categories that are floats."""
    if not categorical:
        return x
    import pandas

    columns = dict(enumerate(np.ascontiguousarray(x.T)))
    for field in categorical:
        columns[field] = pandas.Categorical(np.nan_to_num(columns[field], nan=-1).astype(np.int32))
    return pandas.DataFrame(columns, copy=False)


def fit_catboost(task: Task, data: Matrix, validation: Matrix | None) -> Fit:
    import catboost

    parameters: Options = task.parameters() | {
        "loss_function": task.objective_name(),
        "verbose": False,
    }
    parameters["thread_count"] = task.threads
    if task.device == "cuda":
        parameters |= {"task_type": "GPU", "devices": "0"}
    if "border_count" in parameters:
        parameters["border_count"] -= 1
    if "grower" in task.options:  # a race: leave out the work that the others do not do
        parameters |= {"boosting_type": "Plain", "bootstrap_type": "No", "random_strength": 0}
        parameters |= {"leaf_estimation_iterations": 1, "max_ctr_complexity": 1}
        parameters["metric_period"] = parameters["iterations"]

    features = catboost_features(data.x, data.categorical)
    with tempfile.TemporaryDirectory() as logs:
        started = perf_counter()
        rows = catboost.Pool(
            features,
            data.y,
            cat_features=data.categorical,
            weight=data.weight,
            group_id=data.group,
            thread_count=task.threads,
        )
        stopping: Options = {}
        if validation:
            held_out = catboost_features(validation.x, data.categorical), validation.y
            stopping = {"eval_set": held_out, "early_stopping_rounds": PATIENCE_ROUNDS}
        model = catboost.CatBoost(parameters | {"train_dir": logs}).fit(rows, **stopping)
        seconds = perf_counter() - started
        # It bins inside fit(), so its own log is what tells boosting from the rest.
        log = json.loads(Path(logs, "catboost_training.json").read_text())
        boost = log["iterations"][-1]["passed_time"]

    kinds = {"binary": "Probability", "multiclass": "Probability"}
    kinds |= {"poisson": "Exponent", "tweedie": "Exponent"}

    def predict(x: Array) -> Any:
        kind = kinds.get(task.objective, "RawFormulaVal")
        predicted = model.predict(catboost_features(x, data.categorical), prediction_type=kind)
        return predicted[:, 1] if task.objective == "binary" else predicted

    losses = model.best_score_.get("validation", {}).values()
    best = BestRound(model.best_iteration_ + 1, *losses) if validation else None
    return Fit(catboost.__version__, seconds - boost, boost, model, predict, best)


def fit_bonsai_gbt(task: Task, data: Matrix, validation: Matrix | None) -> Fit:
    """It has no categories, and takes their codes as numbers."""
    if validation:
        raise UnsupportedError("bonsai-gbt is only raced with a fixed number of rounds")
    # Its module has the name of the extension's library, which a built checkout holds.
    sys.path.sort(key=lambda folder: Path(folder, "bonsai.so").exists())
    import bonsai

    grower = task.options.get("grower", "depthwise").replace("oblivious", "levelwise")
    parameters: Options = task.parameters() | {
        "dispatch.objective_name": task.objective_name(),
        "dispatch.grower_name": f"cuda_{grower}" if task.device == "cuda" else grower,
        "parallel.n_threads": task.threads,
    }
    if task.objective == "multiclass":
        parameters["objective.n_classes"] = class_count(data)
    if parameters.get("tree.max_depth") == 0:
        parameters["tree.max_depth"] = parameters["tree.max_leaves"] - 1
    max_bin = parameters.pop("max_bin", None)

    started = perf_counter()
    rows = bonsai.Dataset(
        data.x, data.y, data.weight, max_bin=max_bin, device=task.device, n_threads=task.threads
    )
    binned = perf_counter()
    model = bonsai.train(parameters, rows)
    boosted = perf_counter()
    predict = model.predict_proba if task.objective in ("binary", "multiclass") else model.predict
    return Fit(bonsai.__version__, binned - started, boosted - binned, model, predict)


def fit(task: Task, data: Matrix, validation: Matrix | None = None) -> Fit:
    """With a validation set, it stops early."""
    trainers = (fit_xgboost, fit_lightgbm, fit_catboost, fit_bonsai_gbt)
    return trainers[task.dialect](task, data, validation)


def hold_out_predictions(objective: str, model: Fit, test: Matrix) -> Array:
    """As losses.py takes them."""
    predicted = np.asarray(model.predict(test.x))
    if objective == "multiclass":
        predicted = predicted[np.arange(len(test.y)), test.y.astype(np.int64)]
    return predicted


def hold_out_loss(task: Task, model: Fit, test: Matrix) -> float:
    predicted = hold_out_predictions(task.objective, model, test)
    return loss(task.objective, test.y, predicted, task.options, test.weight, test.group)
