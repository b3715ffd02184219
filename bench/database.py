"""Talks to the server that the PG* variables name, through psql alone."""

import io
import json
import os
import re
import subprocess
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.common import CORES, Array, Options

PSQL = ("psql", "-XqAt", "-v", "ON_ERROR_STOP=1")
SECONDS_TO_IDLE = 0.7


class QueryError(Exception):
    pass


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def run(script: str) -> str:
    """Runs the script in a new session, and returns what it printed."""
    done = subprocess.run(PSQL, input=script, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        message = done.stderr[max(done.stderr.find("ERROR:"), 0) :]
        raise QueryError(" ".join(message.split()))
    return done.stdout.strip()


@dataclass(frozen=True)
class Server:
    host: str
    port: str

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Sends this module's queries to this server for a while."""
        before = current_server()
        os.environ.update(PGHOST=self.host, PGPORT=self.port)
        try:
            yield
        finally:
            os.environ.update(PGHOST=before.host, PGPORT=before.port)


def current_server() -> Server:
    return Server(os.environ["PGHOST"], os.environ["PGPORT"])


@contextmanager
def server_of(checkout: Path) -> Iterator[Server]:
    """A throwaway cluster with another checkout's bonsai. It lasts until its input is closed."""
    script = 'echo "$PGHOST"; echo "$PGPORT"; cat'
    command = [str(checkout / "scripts/with-cluster"), "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        assert job.stdout
        server = Server(job.stdout.readline().strip(), job.stdout.readline().strip())
        if not server.port:
            raise QueryError(f"could not start a cluster from {checkout}")
        yield server


def copy_tables(names: Iterable[str], target: Server) -> None:
    dump = ["pg_dump", *(f"--table={name}" for name in names)]
    with subprocess.Popen(dump, stdout=subprocess.PIPE) as source, target.in_use():
        subprocess.run(PSQL, stdin=source.stdout, stdout=subprocess.DEVNULL, check=True)
    if source.returncode != 0:
        raise QueryError("could not dump the tables")


def run_at_once(scripts: Iterable[str]) -> None:
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(run, scripts))


def elapsed(output: str) -> list[float]:
    """The seconds that psql's timer printed for each statement."""
    return [float(ms) / 1000 for ms in re.findall(r"^Time: ([\d.]+) ms", output, re.MULTILINE)]


def time_query(query: str, repeats: int, settings: str = "") -> list[float]:
    """Seconds for each of the runs after a first, in one session."""
    return elapsed(run(f"{settings}\n\\timing on\n" + f"{query};\n" * (repeats + 1)))[1:]


def cpu_seconds(before: str, timed: str) -> float:
    """A new session's time on the processor for the statements `timed`, which follow `before`."""
    clock = "SELECT 'clock', pg_read_file('/proc/self/schedstat');"
    output = run("\n".join([before, clock, clock, timed, clock]))
    _, start, end = map(int, re.findall(r"^clock\|(\d+)", output, re.MULTILINE))
    return (end - start) / 1e9


def server_cpu_seconds() -> float:
    """Of every server process that has ended, engines included."""
    postmaster = run("SELECT pg_read_file('postmaster.pid')").split()[0]
    fields = Path(f"/proc/{postmaster}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def fetch_numbers(query: str, settings: str = "") -> Array:
    """A matrix with a row for each of the query's, in which NULL is NaN."""
    text = run(f"{settings}\nCOPY ({query}) TO STDOUT WITH (FORMAT csv, NULL 'nan');")
    return np.loadtxt(io.StringIO(text), delimiter=",", ndmin=2)


def block_ranges(table: str) -> list[tuple[int, int]]:
    """The table's blocks, shared out among the cores as half-open ranges."""
    blocks = int(run(f"SELECT pg_relation_size('{table}') / current_setting('block_size')::int"))
    ranges = [(blocks * i // CORES, blocks * (i + 1) // CORES) for i in range(CORES)]
    return [(start, end) for start, end in ranges if start < end]


def warm(*tables: str) -> None:
    """Leaves the tables as those of a server in use: vacuumed, and in shared buffers."""
    run("CREATE EXTENSION IF NOT EXISTS pg_prewarm")
    run_at_once(
        f"SELECT pg_prewarm('{table}', 'buffer', 'main', {start}, {end - 1})"
        for table in tables
        for start, end in block_ranges(table)
    )
    run_at_once(f"VACUUM {table}" for table in tables)


def time_export(table: str) -> float:
    """Seconds for a client on each core to receive its share of the table, and discard it."""
    scripts = [
        f"\\copy (SELECT * FROM {table} WHERE ctid >= '({start},0)' AND ctid < '({end},0)')"
        " TO '/dev/null' WITH (FORMAT binary)"
        for start, end in block_ranges(table)
    ]
    started = time.perf_counter()
    run_at_once(f"SET max_parallel_workers_per_gather = 0;\n{script}" for script in scripts)
    return time.perf_counter() - started


def gpu_names() -> list[str]:
    return run("SELECT name FROM bonsai_devices() ORDER BY id").splitlines()


def create_model_store() -> None:
    run("CREATE TABLE IF NOT EXISTS bench_models (name text PRIMARY KEY, model bytea)")


def stored_model(name: str) -> str:
    return f"(SELECT model FROM bench_models WHERE name = {literal(name)})"


def storing(name: str, model: str) -> str:
    return f"""INSERT INTO bench_models VALUES ({literal(name)}, {model})
               ON CONFLICT (name) DO UPDATE SET model = excluded.model;"""


@dataclass(frozen=True)
class Training:
    seconds: float  # of the whole statement, as the client saw it
    last_run: dict[str, Any]
    description: dict[str, Any]
    digest: str
    model_bytes: int


def train(
    source: str, label: str, options: Options, store_as: str | None = None, settings: str = ""
) -> Training:
    arguments = f"{literal(source)}, {literal(label)}, {literal(json.dumps(options))}::jsonb"
    script = f"""
        {settings}
        \\timing on
        SELECT bonsai_train({arguments}) AS model \\gset
        \\timing off
        SELECT jsonb_build_array(bonsai_last_run(), bonsai_describe(m), md5(m), length(m))
        FROM CAST(:'model' AS bytea) m;
    """
    if store_as:
        script += storing(store_as, ":'model'")
    output = run(script)
    training = Training(elapsed(output)[0], *json.loads(output.splitlines()[-1]))
    # An engine that has used a GPU keeps the driver open for 0.4 s after its call returns, and
    # takes 0.1 s to exit. A call that came sooner would start faster than on an idle server.
    if training.last_run["device"] == "cuda":
        time.sleep(SECONDS_TO_IDLE)
    return training


def prediction(model: str, objective: str, label: str) -> str:
    """What losses.py takes as the prediction for the row `t`."""
    if objective == "multiclass":
        return f"(bonsai_predict_proba({model}, t.*) ->> t.{identifier(label)}::text)::float8"
    return f"bonsai_predict({model}, t.*)"
