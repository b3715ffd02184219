"""Reading sharded tables: training's scan beside a plain SELECT through the coordinator.

    scripts/with-cluster python3 -m bench.sharded

It starts a coordinator and its shard servers on loopback, with Citus too where that is installed.
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median

from bench import database
from bench.common import CORES, figure, markdown_table

HOST = "127.0.0.1"
SCAN_ONLY = '{"n_estimators": 1, "max_depth": 1, "device": "cpu"}'
SCORED_MODEL = '{"n_estimators": 100, "max_depth": 8, "device": "cpu"}'


@dataclass(frozen=True)
class Server:
    port: int

    def run(self, script: str) -> str:
        return database.run(f"\\connect postgres postgres {HOST} {self.port}\n{script}")

    def time(self, statement: str, repeats: int, training: bool = False) -> tuple[float, float]:
        """Median seconds of the runs after a first: by the clock, and of this backend's CPU.

        A training's clock counts until the engine has every row.
        """
        counters = "SELECT jsonb_build_array(pg_read_file('/proc/self/stat'), bonsai_last_run());"
        timed = f"\\timing on\n{statement} \\g /dev/null\n\\timing off\n{counters}\n"
        output = self.run(timed * (repeats + 1))
        readings = [json.loads(line) for line in output.splitlines() if line.startswith("[")]
        used = [cpu_seconds(stat) for stat, _ in readings]
        clock = (
            [run["scan_seconds"] for _, run in readings] if training else database.elapsed(output)
        )
        return median(clock[1:]), median(after - before for before, after in pairwise(used))


def cpu_seconds(stat: str) -> float:
    user, system = stat.rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def has_citus() -> bool:
    libraries = subprocess.check_output(["pg_config", "--pkglibdir"], text=True).strip()
    return Path(libraries, "citus.so").exists()


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


@contextmanager
def start_server(citus: bool) -> Iterator[Server]:
    user = "nobody" if os.geteuid() == 0 else None
    server = Server(free_port())
    with tempfile.TemporaryDirectory(dir=os.environ.get("BONSAI_SCRATCH")) as home:

        def call(*command: str) -> None:
            environment = {**os.environ, "HOME": home, "PGDATA": f"{home}/data"}
            subprocess.run(
                command, user=user, cwd=home, env=environment, stdout=subprocess.DEVNULL, check=True
            )

        if user:
            shutil.chown(home, user)
        call("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        with Path(home, "data", "postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses = '{HOST}'\nport = {server.port}\n")
            settings.write("unix_socket_directories = ''\nshared_buffers = 1GB\nfsync = off\n")
            settings.write("shared_preload_libraries = 'citus, bonsai'\n" if citus else "")
        call("pg_ctl", "start", "-l", "log")
        try:
            server.run("CREATE EXTENSION bonsai;" + "CREATE EXTENSION citus;" * citus)
            yield server
        finally:
            call("pg_ctl", "stop", "-m", "immediate")


def rows_query(columns: int, first: int, last: int) -> str:
    values = "".join(f", (hashint8extended(id, {i}) / 9e18)::real AS x{i}" for i in range(columns))
    return f"""SELECT *, (x0 * x1 + sin(9 * x2))::real AS y
               FROM (SELECT id {values} FROM generate_series({first}::bigint, {last}) AS id) AS x"""


def create_foreign(coordinator: Server, shards: list[Server], rows: int, columns: int) -> None:
    """Table `foreign_rows` has postgres_fdw's defaults; `tuned_rows` is the same with options."""
    tables = {"foreign_rows": "", "tuned_rows": ", async_capable 'true', fetch_size '10000'"}
    coordinator.run("CREATE EXTENSION postgres_fdw")
    for table in tables:
        coordinator.run(f"CREATE TABLE {table} (LIKE plain_rows) PARTITION BY RANGE (id)")
    for i, shard in enumerate(shards):
        start, end = rows * i // len(shards), rows * (i + 1) // len(shards)
        shard.run(f"CREATE TABLE part AS {rows_query(columns, start, end - 1)}; VACUUM part")
        coordinator.run(f"""
            CREATE SERVER shard{i} FOREIGN DATA WRAPPER postgres_fdw
                OPTIONS (host '{HOST}', port '{shard.port}', dbname 'postgres');
            CREATE USER MAPPING FOR CURRENT_USER SERVER shard{i}""")
        for table, options in tables.items():
            coordinator.run(f"""
                CREATE FOREIGN TABLE {table}{i} PARTITION OF {table}
                FOR VALUES FROM ({start}) TO ({end})
                SERVER shard{i} OPTIONS (table_name 'part' {options})""")


def create_distributed(coordinator: Server, shards: list[Server]) -> None:
    coordinator.run(f"SELECT citus_set_coordinator_host('{HOST}', {coordinator.port})")
    for shard in shards:
        coordinator.run(f"SELECT citus_add_node('{HOST}', {shard.port})")
    coordinator.run("""
        CREATE TABLE citus_rows (LIKE plain_rows);
        SELECT create_distributed_table('citus_rows', 'id');
        INSERT INTO citus_rows TABLE plain_rows;
        VACUUM ANALYZE citus_rows""")


def reading_table(coordinator: Server, citus: bool, repeats: int) -> str:
    """PERFORM is a SELECT whose rows are dropped in the coordinator: no client is paid for."""
    tables = {"postgres_fdw": "foreign_rows", "postgres_fdw, tuned": "tuned_rows"}
    if citus:
        tables["Citus"] = "citus_rows"
    lines = []
    for name, table in tables.items():
        train = f"SELECT bonsai_train('{table}', 'y', '{SCAN_ONLY}')"
        unpacked = f"SET bonsai.pack_rows = off \\; {train}"
        times = (
            coordinator.time(f"DO 'BEGIN PERFORM * FROM {table}; END'", repeats),
            coordinator.time(unpacked, repeats, training=True),
            coordinator.time(train, repeats, training=True),
        )
        lines.append([name, *(f"{clock:.2f} ({cpu:.2f})" for clock, cpu in times)])
    header = ("Seconds (coordinator's CPU)", "SELECT", "Training, unpacked", "Training")
    return markdown_table(header, lines)


def scoring_table(coordinator: Server, repeats: int) -> str:
    size = coordinator.run(f"""
        SELECT bonsai_save('m', bonsai_train_query('TABLE plain_rows LIMIT 50000', 'y',
                                                   '{SCORED_MODEL}')) \\gset
        SELECT pg_size_pretty(bytes::bigint) FROM bonsai_models""")
    calls = ("max(bonsai_predict(bonsai_model('m'), t))", "bonsai_evaluate(bonsai_model('m'), t)")
    lines = [
        [name, *(figure(coordinator.time(f"SELECT {c} FROM {table} t", repeats)[0]) for c in calls)]
        for name, table in (("Plain table", "plain_rows"), ("Citus", "citus_rows"))
    ]
    return markdown_table((f"Seconds, model of {size}", "bonsai_predict", "bonsai_evaluate"), lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=300_000)
    parser.add_argument("--columns", type=int, default=32, help="of type real; at least 3")
    parser.add_argument("--servers", type=int, default=2, help="beside the coordinator")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    rows, columns, citus = arguments.rows, arguments.columns, has_citus()

    with ExitStack() as servers:
        coordinator, *shards = (
            servers.enter_context(start_server(citus)) for _ in range(arguments.servers + 1)
        )
        coordinator.run(f"""CREATE TABLE plain_rows AS {rows_query(columns, 0, rows - 1)};
                            VACUUM ANALYZE plain_rows""")
        create_foreign(coordinator, shards, rows, columns)
        if citus:
            create_distributed(coordinator, shards)
        version = coordinator.run("SHOW server_version")
        print(f"{rows:,} rows x {columns} columns on {len(shards)} servers;", end=" ")
        print(f"PostgreSQL {version}; {CORES} cores for all\n")
        print(reading_table(coordinator, citus, arguments.repeats))
        if citus:
            print(scoring_table(coordinator, arguments.repeats))


if __name__ == "__main__":
    main()
