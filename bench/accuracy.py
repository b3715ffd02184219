"""Hold-out loss and time of bonsai beside its peers', for each table of a folder."""

import argparse
import json
import sys
import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import geometric_mean

from bench import arena, database, identity, peers, tables
from bench.common import (
    CORES,
    GROWERS,
    Options,
    figure,
    list_of,
    markdown_table,
    parse_options,
)
from bench.losses import METRICS, loss
from bench.tables import PEERS_IN_CSV, Table

SETTINGS: dict[str, Options] = {
    "default": {},
    "fixed": {"n_estimators": 200, "max_depth": 6, "learning_rate": 0.1, "reg_lambda": 1},
}


@dataclass
class Result:
    table: str
    setting: str
    metric: str
    trees: int | None = None
    stored_score: float | None = None
    # Each by entrant: bonsai, or a peer.
    losses: dict[str, float] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    cpu_seconds: dict[str, float] = field(default_factory=dict)

    def ratios(self) -> dict[str, float]:
        """Our loss over the peers'."""
        theirs = {peer: self.losses[peer] for peer in PEERS_IN_CSV if peer in self.losses}
        if "bonsai" not in self.losses or not theirs:
            return {}
        theirs["best peer"] = min(theirs.values())
        if "xgboost" in theirs and "lightgbm" in theirs:
            theirs["worse of the first two"] = max(theirs["xgboost"], theirs["lightgbm"])
        return {name: self.losses["bonsai"] / value for name, value in theirs.items()}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/accuracy", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="the folder (make's DATA)")
    add("--tables", type=list_of(), help="names between commas (default: all)")
    add("--settings", type=list_of(SETTINGS), help="default, fixed (default: both)")
    add("--options", type=parse_options, default={}, help="for bonsai: 'max_depth=4 seed=2'")
    add("--objective", choices=METRICS, help="in place of each table's own")
    add("--test-from", metavar="TIME", help="test on the rows from then on, with split auto")
    add("--live", type=list_of(PEERS_IN_CSV), default=[], help="peers to run now, and time")
    add("--threads", type=int, default=CORES, help="for the peers")
    add("--json", type=Path, help="a file for the results")
    add("--efforts", type=list_of(arena.EFFORTS), default=arena.EFFORTS, help="for an arena")
    add("--chart", type=Path, default="bench/results/arena.svg", help="for an arena")
    add("--identical", action="store_true", help="compare models' bytes, not losses")
    add("--variant", type=parse_options, action="append", help="one for --identical; repeat it")
    add("--growers", type=list_of(GROWERS), default=[None], help="for --identical")
    add("--jobs", type=int, default=1, help="trainings at once, for --identical")
    arguments = parser.parse_args()
    known = tables.names_in(arguments.data)
    if unknown := set(arguments.tables or []) - set(known):
        parser.error(f"{arguments.data} lacks {', '.join(unknown)}; it has {', '.join(known)}")
    if not known:
        parser.error(f"{arguments.data} has no NAME.csv.gz")
    arguments.tables = arguments.tables or known
    arguments.settings = arguments.settings or (["fixed"] if arguments.identical else [*SETTINGS])
    return arguments


def objective_options(table: Table, given: Options) -> Options:
    """What defines the loss, and so is the same for every entrant."""
    options = table.options()
    if table.objective == "quantile":
        options["quantile_alpha"] = 0.9
    if table.objective == "huber":
        label = database.identifier(table.label)
        spread = database.run(f"SELECT stddev({label}) FROM {table.relation('train')}")
        options["huber_delta"] = float(spread) / 2
    shared = ("quantile_alpha", "huber_delta", "tweedie_variance_power")
    return options | {key: given[key] for key in shared if key in given}


def run_bonsai(table: Table, options: Options, result: Result) -> None:
    cpu_before = database.server_cpu_seconds()
    training = database.train(table.relation("train"), table.label, options, store_as="model")
    result.cpu_seconds["bonsai"] = database.server_cpu_seconds() - cpu_before
    result.seconds["bonsai"] = training.seconds
    result.trees = training.description["trees"]
    result.stored_score = (training.description["validation"] or {}).get("score")
    predicted = database.prediction(database.stored_model("model"), table.objective, table.label)
    label, weight, group, prediction = database.fetch_numbers(
        f"SELECT {table.targets()}, {predicted} FROM {table.relation('test')} t"
    ).T
    result.losses["bonsai"] = loss(table.objective, label, prediction, options, weight, group)


def run_peers(
    table: Table, options: Options, arguments: argparse.Namespace, result: Result
) -> None:
    train, test = tables.matrices(table)
    for name in arguments.live:
        task = peers.Task(name, options, "cpu", arguments.threads)
        __import__(name)  # before the clock starts
        cpu_before = time.process_time()
        try:
            model = peers.fit(task, train)
        except peers.UnsupportedError as error:
            print(error, file=sys.stderr)
            continue
        result.cpu_seconds[name] = time.process_time() - cpu_before
        result.seconds[name] = model.ingest + model.boost
        result.losses[name] = peers.hold_out_loss(task, model, test)


def measure(table: Table, setting: str, arguments: argparse.Namespace) -> Result:
    result = Result(table.name, setting, METRICS[table.objective])
    recorded = tables.recorded_rows(arguments.data, table.name).get(setting)
    if recorded and recorded["objective"] == table.objective and not arguments.test_from:
        result.losses = {peer: float(recorded[peer]) for peer in PEERS_IN_CSV if recorded[peer]}
    options = objective_options(table, arguments.options) | SETTINGS[setting]
    # Test rows that were drawn at random are like the training rows, which "auto" would doubt.
    split = {"split": "auto" if arguments.test_from else "random"}
    try:
        run_bonsai(table, options | split | arguments.options, result)
    except database.QueryError as error:
        print(f"{table.name}, {setting}: {error}", file=sys.stderr)
    if arguments.live:
        run_peers(table, options, arguments, result)
    return result


def summarize(results: list[Result]) -> str:
    entrants = ("bonsai", *PEERS_IN_CSV)
    shown = ["best peer"] + ["worse of the first two"] * (results[0].setting == "fixed")
    text = markdown_table(
        ["table", "loss", *entrants]
        + [f"over {name}" for name in shown]
        + ["stored", "trees", *(f"{name} s" for name in entrants)],
        [
            [result.table, result.metric]
            + [figure(result.losses.get(name), 5) for name in entrants]
            + [figure(result.ratios().get(name), 4) for name in shown]
            + [figure(result.stored_score, 5)]
            + [str(result.trees or ""), *(figure(result.seconds.get(name)) for name in entrants)]
            for result in results
        ],
    )
    lines = []
    for name in ("best peer", *PEERS_IN_CSV):
        if ratios := [r.ratios()[name] for r in results if name in r.ratios()]:
            lines.append(
                f"- Our loss over {name}'s, geometric mean of {len(ratios)}:"
                f" {geometric_mean(ratios):.4f} (largest {max(ratios):.4f})"
            )
    for name in entrants:
        if timed := [result for result in results if name in result.seconds]:
            lines.append(
                f"- Time of {name}, total of {len(timed)}:"
                f" {sum(r.seconds[name] for r in timed):.1f} s"
                f" ({sum(r.cpu_seconds[name] for r in timed):.1f} s of CPU)"
            )
    return f"\n## {results[0].setting}\n\n{text}\n" + "\n".join(lines)


def load(name: str, arguments: argparse.Namespace) -> Table:
    table = tables.load(arguments.data, name, arguments.test_from)
    return replace(table, objective=arguments.objective or table.objective)


def compare_losses(arguments: argparse.Namespace) -> bool:
    database.create_model_store()
    results = []
    for name in arguments.tables:
        table = load(name, arguments)
        for setting in arguments.settings:
            results.append(result := measure(table, setting, arguments))
            losses = ", ".join(f"{who} {figure(value, 5)}" for who, value in result.losses.items())
            print(f"{name}, {setting}: {losses}", file=sys.stderr)
            if arguments.json:
                arguments.json.write_text(json.dumps([asdict(r) for r in results], indent=1))
    for setting in arguments.settings:
        print(summarize([result for result in results if result.setting == setting]))
    return all("bonsai" in result.losses for result in results)


def compare_bytes(arguments: argparse.Namespace) -> bool:
    variants = arguments.variant or identity.default_variants()
    checks = []
    for name in arguments.tables:
        table = load(name, arguments)
        for setting in arguments.settings:
            for grower in arguments.growers:
                options = objective_options(table, arguments.options) | SETTINGS[setting]
                options |= arguments.options | ({"grower": grower} if grower else {})
                title = ", ".join(filter(None, (name, setting, grower)))
                checks.append(identity.check(title, table, options, variants, arguments.jobs))
    print(f"{checks.count(True)} passed, {checks.count(False)} failed")
    return all(checks)


def main() -> None:
    arguments = parse_arguments()
    compare = arena.compare_efforts if arena.anchors_in(arguments.data) else compare_losses
    if arguments.identical:
        compare = compare_bytes
    sys.exit(0 if compare(arguments) else 1)


if __name__ == "__main__":
    main()
