"""The README's chart: the time from a table to a model, by phase."""

from pathlib import Path

from bench.common import figure
from bench.measure import Record

NAMES = {"xgboost": "XGBoost", "lightgbm": "LightGBM", "catboost": "CatBoost", "falcata": "Falcata"}
COLORS = {"export (binary COPY)": "#c9ccd1", "read and bin": "#7fb3d5", "boost": "#1e8449"}


def finished(records: list[Record], *parts: str) -> list[Record]:
    return [record for record in records if record["part"] in parts and "seconds" in record]


def contenders(records: list[Record]) -> list[Record]:
    """Each peer with its quickest grower, and bonsai with its default one."""
    entries = sorted(finished(records, "bonsai", "peers"), key=lambda r: r["seconds"]["total"])
    chosen: dict[str, Record] = {}
    for record in entries:
        if record["part"] == "peers" or (record["grower"], record["variant"]) == ("depthwise", ""):
            chosen.setdefault(record["entrant"], record)
    return list(chosen.values())


def phases(record: Record, export: float) -> list[float]:
    boost, total = record["seconds"]["boost"], record["seconds"]["total"]
    return [export if record["part"] == "peers" else 0, total - boost, boost]


def draw(groups: list[list[Record]], path: Path) -> None:
    """Of the groups that have a race, draws the tall one with the most rows, a GPU's first."""
    races = [group for group in groups if len(contenders(group)) > 1]
    if not races:
        return
    records = max(
        races, key=lambda g: (g[0]["workload"] == "tall", g[0]["device"] == "cuda", g[0]["rows"])
    )
    export = sum(record["seconds"]["total"] for record in finished(records, "export"))
    entries = sorted(contenders(records), key=lambda record: -sum(phases(record, export)))

    # Imported late: it takes a second, and most runs draw nothing.
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "bonsai", "font.size": 11})
    picture = Figure(figsize=(8.5, 1.5 + 0.5 * len(entries)), layout="constrained")
    axes = picture.subplots()
    labels = [
        f"{NAMES.get(r['entrant'], r['entrant'])} {r.get('version', '(this extension)')}"
        f"\n{r['grower']}"
        for r in entries
    ]
    ends = [0.0] * len(entries)
    for index, (phase, color) in enumerate(COLORS.items()):
        widths = [phases(record, export)[index] for record in entries]
        if any(widths):
            bars = axes.barh(labels, widths, left=ends, height=0.6, color=color, label=phase)
            ends = [end + width for end, width in zip(ends, widths, strict=True)]
    axes.bar_label(bars, [f"{figure(end)} s" for end in ends], padding=5, weight="bold")
    axes.set_xlim(0, 1.12 * max(ends))
    axes.set_xticks([])
    axes.tick_params(left=False, labelsize=10)
    axes.spines[:].set_visible(False)

    first = records[0]
    device = (
        first["host"].split(", ")[0]
        if first["device"] == "cuda"
        else f"{first['threads']} CPU threads"
    )
    origin = "a table" if export else "rows in memory (bonsai: a table)"
    size = f"{first['rows']:,} rows, {first['rounds']} rounds, {device}"
    picture.suptitle(f"From {origin} to a model\n{size}")
    picture.legend(loc="outside lower center", ncols=len(COLORS), frameon=False)
    picture.savefig(path, metadata={"Date": None, "Creator": None})
