"""Times one peer in a process of its own, so that its memory is its own and it may crash or hang.

The child writes a line of JSON as it learns each thing, so a timeout keeps the runs that ended.
"""

import json
import re
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Protocol

from bench import matrix, peer_tuning, peers
from bench.measure import GpuMemory, Record, attempts, medians, quality
from bench.peers import Task

WARM_UP_ROWS = 5_000


class Limits(Protocol):
    @property
    def repeats(self) -> int: ...
    @property
    def patience(self) -> float: ...
    @property
    def timeout(self) -> float: ...


def peak_resident_bytes() -> int | None:
    # getrusage would count the peak of the process that started this one.
    found = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(found[1]) * 1024 if found else None


def run_child(task: Task, folder: Path, repeats: int, patience: float) -> None:
    def tell(**facts: object) -> None:
        with (folder / "told.jsonl").open("a") as file:
            print(json.dumps(facts), file=file)

    train = matrix.open_shared(folder / "train")
    # Loads the library and starts CUDA, off the clock.
    warm_up = replace(task, options=task.options | {"n_estimators": 1})
    peers.fit(warm_up, train.select(slice(WARM_UP_ROWS)))

    for number in attempts(repeats, patience):
        model = (peer_tuning.fit if task.tunes else peers.fit)(task, train)
        seconds = {"ingest": model.ingest, "boost": model.boost}
        tell(run=seconds | {"total": model.ingest + model.boost}, version=model.version)
        if number == 0:
            tell(peak_host_bytes=peak_resident_bytes())
            test = matrix.open_shared(folder / "test")
            tell(**quality(task.objective, test.y, peers.hold_out_loss(task, model, test)))
        del model  # it may hold the GPU's memory


def run(task: Task, folder: Path, plan: Limits) -> Record:
    told = folder / "told.jsonl"
    told.write_text("")
    request = json.dumps([asdict(task), str(folder), plan.repeats, plan.patience])
    command = [sys.executable, "-m", "bench.peer_process", request]
    record: Record = {}
    with GpuMemory(task.device) as memory:
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=plan.timeout)
            if done.returncode != 0:
                print(done.stderr[-2000:], file=sys.stderr)
                last_line = done.stderr.strip().rpartition("\n")[2]
                record["error"] = last_line or f"exit status {done.returncode}"
        except subprocess.TimeoutExpired:
            record["error"] = f"stopped after {plan.timeout:g} s"

    runs = []
    for facts in map(json.loads, told.read_text().splitlines()):
        if "run" in facts:
            runs.append(facts.pop("run"))
        record |= facts
    return record | medians(runs) | {"peak_gpu_bytes": memory.peak} if runs else record


if __name__ == "__main__":
    task_fields, folder_name, repeat_count, seconds_of_patience = json.loads(sys.argv[1])
    run_child(Task(**task_fields), Path(folder_name), repeat_count, seconds_of_patience)
