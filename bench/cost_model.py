"""Measures the parts of docs/multi-gpu.md's cost model on one GPU, checks the model against shards
that share that GPU, and projects it to several: python3 -m bench.cost_model
"""

from collections.abc import Callable
from dataclasses import dataclass

import cupy

from bench import engine_alone
from bench.common import figure, markdown_table

ROWS = 2**24
PROJECTED_ROWS = 2**27
PEER, HOST = 1, 2

# Assumed, since one card cannot show it: two thirds of the 450 GB/s into an H100 over NVLink.
NVLINK = 300e9


@dataclass(frozen=True)
class Parts:
    trees: dict[int, float]  # seconds a tree on one GPU, by rows
    serial: float
    reduced: float  # bytes a tree from each shard but the coordinator
    exchanges: float  # a tree
    latency: float  # of one exchange with one shard
    memory: float  # bytes a second, read and written
    pcie: float

    def tree(self, rows: int) -> float:
        """Measured, or on the line through the two largest sizes that were."""
        slope = (self.trees[ROWS] - self.trees[ROWS // 2]) / (ROWS // 2)
        return self.trees.get(rows, self.trees[ROWS] + slope * (rows - ROWS))

    def exchange(self, shards: int, turns: int, bandwidth: float, crossings: int) -> float:
        """Half the exchanges are sums. Each turn of one copies a part, reads two and writes one."""
        bulk = turns * self.reduced * (crossings / bandwidth + 3 / self.memory)
        return bulk + self.exchanges / 2 * self.latency * (turns + shards - 1)

    def on_one_card(self, shards: int, reduce: int) -> float:
        link = self.memory if reduce == PEER else self.pcie
        work = shards * (self.tree(ROWS // shards) - self.serial) + self.serial
        return work + self.exchange(shards, shards - 1, link, 2)

    def on_cards(self, rows: int, cards: int, link: str) -> float:
        bandwidth, crossings = (NVLINK, 1) if link == "NVLink" else (self.pcie, 2)
        turns = (cards - 1).bit_length()
        return self.tree(rows // cards) + self.exchange(cards, turns, bandwidth, crossings)


def device_seconds(work: Callable[[], None], repeats: int) -> float:
    """Queues it all behind a long kernel, so that the host's time to queue it does not count."""
    start, end = cupy.cuda.Event(), cupy.cuda.Event()
    work()
    code = 'extern "C" __global__ void k() { for (int i = 0; i < 100; i++) __nanosleep(500000); }'
    cupy.RawKernel(code, "k")((1,), (1,), ())
    start.record()
    for _ in range(repeats):
        work()
    end.record()
    end.synchronize()
    return float(cupy.cuda.get_elapsed_time(start, end)) / 1000 / repeats


def measure_links() -> tuple[float, float, float]:
    size = 2**28
    source, target = cupy.ones(size, "u1"), cupy.ones(size, "u1")
    pinned = cupy.cuda.alloc_pinned_memory(size)
    shard = cupy.cuda.Stream(non_blocking=True)

    with cupy.cuda.Stream(non_blocking=True) as coordinator:

        def copy(address: int, count: int, stream: cupy.cuda.Stream = coordinator) -> None:
            cupy.cuda.runtime.memcpyAsync(
                target.data.ptr, address, count, cupy.cuda.runtime.memcpyDefault, stream.ptr
            )

        def there_and_back() -> None:
            shard.wait_event(coordinator.record())
            copy(source.data.ptr, 4096, shard)
            coordinator.wait_event(shard.record())

        return (
            device_seconds(there_and_back, 100),
            2 * size / device_seconds(lambda: copy(source.data.ptr, size), 10),
            size / device_seconds(lambda: copy(pinned.ptr, size), 10),
        )


def milliseconds(seconds: float) -> str:
    return figure(seconds * 1000)


def print_projection(parts: Parts) -> None:
    alone = parts.tree(PROJECTED_ROWS)
    lines = []
    for link in ("NVLink", "PCIe"):
        for cards in (2, 4, 8):
            tree = parts.on_cards(PROJECTED_ROWS, cards, link)
            sizes = (2**bits for bits in range(20, 32))
            pays = next(n for n in sizes if parts.on_cards(n, cards, link) < parts.tree(n))
            efficiency = f"{alone / tree / cards:.0%}"
            lines.append([link, str(cards), milliseconds(tree), efficiency, f"{pays:,}"])
    print(f"Projected for {PROJECTED_ROWS:,} rows; one GPU: {milliseconds(alone)} ms a tree\n")
    print(markdown_table(["link", "GPUs", "ms a tree", "efficiency", "beats one from"], lines))


def main() -> None:
    sizes = [2**14, 2**14, ROWS // 4, ROWS // 2, ROWS]
    ways = [(shards, reduce) for shards in (2, 4) for reduce in (PEER, HOST)]
    reports = engine_alone.run(
        *({"rows": rows} for rows in sizes), *({"shards": k, "reduce": r} for k, r in ways)
    )
    trees = {rows: report["tree"] for rows, report in zip(sizes, reports, strict=False)}
    sharded = reports[len(sizes) :]
    latency, memory, pcie = measure_links()

    # With next to no rows, a tree's time is the coordinator's: splits, and the host's wait.
    parts = Parts(
        trees=trees,
        serial=trees[sizes[0]],
        reduced=sharded[0]["bytes_reduced"] / sharded[0]["trees"],
        exchanges=sharded[0]["exchanges"] / sharded[0]["trees"],
        latency=latency,
        memory=memory,
        pcie=pcie,
    )
    print(parts, end="\n\n")

    lines = []
    for (shards, reduce), report in zip(ways, sharded, strict=True):
        model, measured = parts.on_one_card(shards, reduce), report["tree"]
        times = [milliseconds(model), milliseconds(measured), f"{model / measured - 1:+.0%}"]
        lines.append([str(shards), report["reduce"], *times])
    print(markdown_table(["shards", "reduce", "predicted ms", "measured ms", "error"], lines))
    print_projection(parts)


if __name__ == "__main__":
    main()
