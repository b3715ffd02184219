"""What the parts of the speed benchmark share: parameters, repetition and the GPU's memory."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from bench.common import Array, Options

Record = dict[str, Any]

SHARED_OPTIONS = {
    "n_estimators": 100,
    "max_depth": 8,
    "max_bin": 255,
    "learning_rate": 0.1,
    "reg_lambda": 1,
    "min_samples_leaf": 20,
    "min_child_weight": 1,
}
SAMPLE_PERIOD = 0.02
TURNS = 7  # for each repeat


@dataclass(frozen=True)
class Plan:
    device: str
    threads: int
    growers: list[str]
    peers: list[str]
    repeats: int
    patience: float
    timeout: float
    rounds: int
    extra_options: Options
    ladder: list[int]
    ladder_ids: str
    reduce: list[str]
    budgets: list[int]
    baseline: Path | None

    def shared_options(self, objective: str, grower: str) -> Options:
        options = SHARED_OPTIONS | {"objective": objective, "grower": grower}
        options["n_estimators"] = self.rounds
        if grower == "leafwise":  # with the depth limit too, it would be the depthwise tree
            options |= {"max_leaves": 2 ** int(SHARED_OPTIONS["max_depth"]), "max_depth": 0}
        return options

    def execution_options(self) -> Options:
        if self.device == "cuda":
            return {"device_ids": [0]}
        return {"device": "cpu", "threads": self.threads}

    def bonsai_options(self, objective: str, grower: str = "depthwise") -> Options:
        shared = self.shared_options(objective, grower)
        return shared | self.execution_options() | self.extra_options


def attempts(repeats: int, patience: float) -> Iterator[int]:
    """Numbers the runs, and starts no further one once `patience` seconds have gone by."""
    deadline = time.monotonic() + patience
    for number in range(repeats):
        yield number
        if time.monotonic() > deadline:
            return


def in_turns(timers: Sequence[Callable[[], float]], plan: Plan) -> list[float]:
    """Each timer's median. They alternate, since a shared host's speed drifts."""
    runs = [[timer() for timer in timers] for _ in attempts(TURNS * plan.repeats, plan.patience)]
    return [median(times) for times in zip(*runs, strict=True)]


def medians(runs: list[dict[str, float]]) -> Record:
    return {"seconds": {key: median(run[key] for run in runs) for key in runs[0]}, "runs": runs}


def quality(objective: str, label: Array, loss: float) -> Record:
    if objective != "regression":
        return {"loss": loss}
    return {"loss": loss, "r2": 1 - loss**2 / float(label.var(dtype=float))}


class GpuMemory:
    """Samples how far the memory in use on GPU 0 rises, whoever holds it: one rule for all."""

    def __init__(self, device: str) -> None:
        self.peak: int | None = None
        self.wanted = device == "cuda"
        self.stop = threading.Event()
        self.thread: threading.Thread | None = None

    def __enter__(self) -> "GpuMemory":
        if self.wanted and (used := open_memory_gauge()):
            self.thread = threading.Thread(target=self.sample, args=(used, used()))
            self.thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop.set()
        if self.thread:
            self.thread.join()

    def sample(self, used: Callable[[], int], idle: int) -> None:
        while not self.stop.wait(SAMPLE_PERIOD):
            self.peak = max(self.peak or 0, used() - idle)


def open_memory_gauge() -> Callable[[], int] | None:
    try:
        import pynvml
    except ImportError:
        return None
    try:
        pynvml.nvmlInit()
        card = pynvml.nvmlDeviceGetHandleByIndex(0)
        pynvml.nvmlDeviceGetMemoryInfo(card)
    except pynvml.NVMLError:
        return None
    return lambda: int(pynvml.nvmlDeviceGetMemoryInfo(card).used)
