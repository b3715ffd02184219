"""Runs bench/engine.c, which trains on a generated table without PostgreSQL."""

import json
import subprocess
from collections.abc import Sequence
from typing import Any

PROGRAM = "build/bench/engine"
COLUMNS = 128
Report = dict[str, Any]


def run(*runs: dict[str, int]) -> Sequence[Report]:
    """One report a run, with `tree`: seconds of boosting a tree. Settings carry over."""
    subprocess.run(["make", "-s", PROGRAM], check=True)
    arguments = [word for each in runs for word in (*(f"{k}={v}" for k, v in each.items()), "go")]
    done = subprocess.run(
        [PROGRAM, "gpu=1", *arguments], check=True, text=True, stdout=subprocess.PIPE
    )
    reports = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    return [report | {"tree": report["seconds"]["boost"] / report["trees"]} for report in reports]
