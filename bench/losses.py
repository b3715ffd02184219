"""Hold-out losses, computed the same way for bonsai and for its peers. Lower is better."""

import numpy as np

from bench.common import Array, Options

METRICS = {
    "regression": "rmse",
    "mae": "mae",
    "huber": "huber",
    "quantile": "pinball",
    "poisson": "poisson_deviance",
    "gamma": "gamma_deviance",
    "tweedie": "tweedie_deviance",
    "binary": "logloss",
    "multiclass": "logloss",
    "lambdarank": "1-ndcg@10",
}
NDCG_AT = 10
SMALLEST_PROBABILITY = 1e-15


def ndcg(relevance: Array, score: Array) -> float:
    """Tied scores share their gains, so the order of the rows does not matter."""
    gain = 2**relevance - 1
    discount = 1 / np.log2(np.arange(len(gain)) + 2)
    discount[NDCG_AT:] = 0
    ideal = np.sort(gain)[::-1] @ discount
    _, tie, tie_size = np.unique(-score, return_inverse=True, return_counts=True)
    shared_gain = np.repeat(np.bincount(tie, weights=gain) / tie_size, tie_size)
    return float(shared_gain @ discount / ideal) if ideal > 0 else 1.0


def row_losses(objective: str, y: Array, p: Array, options: Options) -> Array:
    error = y - p
    losses: Array
    match objective:
        case "regression":
            losses = error**2
        case "mae":
            losses = np.abs(error)
        case "huber":
            inside = np.minimum(np.abs(error), options["huber_delta"])
            losses = inside * (np.abs(error) - inside / 2)
        case "quantile":
            alpha = options["quantile_alpha"]
            losses = np.maximum(alpha * error, (alpha - 1) * error)
        case "poisson":
            losses = 2 * (y * np.log(np.where(y > 0, y / p, 1)) - error)
        case "gamma":
            losses = 2 * (np.log(p / y) + error / p)
        case "tweedie":
            power = options.get("tweedie_variance_power", 1.5)
            one, two = 1 - power, 2 - power
            losses = 2 * (y**two / (one * two) - y * p**one / one + p**two / two)
        case "binary":
            losses = -np.log(np.maximum(np.where(y > 0, p, 1 - p), SMALLEST_PROBABILITY))
        case "multiclass":
            # A class that training never saw has no probability, which fmax takes as the least.
            losses = -np.log(np.fmax(p, SMALLEST_PROBABILITY))
        case _:
            raise ValueError(f"there is no loss for {objective}")
    return losses


def loss(
    objective: str,
    label: Array,
    prediction: Array,
    options: Options,
    weight: Array | None = None,
    group: Array | None = None,
) -> float:
    """For `multiclass`, the prediction is the probability given to the row's own class."""
    y, p = label.astype(np.float64), prediction.astype(np.float64)
    if objective == "lambdarank":
        assert group is not None
        order = np.argsort(group, kind="stable")
        queries = np.split(order, np.flatnonzero(np.diff(group[order])) + 1)
        return 1 - float(np.mean([ndcg(y[rows], p[rows]) for rows in queries]))
    mean = np.average(row_losses(objective, y, p, options), weights=weight)
    return float(np.sqrt(mean) if objective == "regression" else mean)
