"""The tumour engine beside its own exact schedule and a port's reported times, and as it grows."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import mechanobio as mb
from benchmarks.table import Row, timed

CASES = Path(__file__).parents[1] / "solvers" / "tumour"
PORT_SECONDS = {10: 1.05, 40: 67}  # of a plain numba port of the authors' program, as reported


def rows(quick: bool) -> Iterator[Row]:
    case = mb.load(CASES / "immune.toml")
    case.run()  # compiles

    def replicates(count: int, values: dict[str, object]) -> tuple[float, np.ndarray]:
        seeded = [case.with_values(values | {"seed": seed}) for seed in range(count)]
        seconds, runs = timed(lambda: [each.run() for each in seeded])
        return seconds / count, np.array([run["count"][-1, 0] for run in runs])

    count = 6 if quick else 100
    ours, counts = replicates(count, {})
    exact, others = replicates(count, {"levels.coarse.substeps_a_force": 1})
    error = np.sqrt((counts.var() + others.var()) / count)
    yield Row(
        "Example 1 to day 10; forces in every substep",
        ours,
        exact,
        aim=2,
        accuracy=f"{counts.mean():.0f} against {others.mean():.0f} tumour cells, ± {error:.0f}",
        accurate=bool(abs(counts.mean() - others.mean()) < 3 * error),
    )
    yield Row("the same; the port", ours, PORT_SECONDS[10], aim=2)
    if not quick:
        ours, counts = replicates(3, {"output.times": ["40 day"]})
        accuracy = f"{counts.mean():.0f} tumour cells against 6,501 ± 108"
        yield Row("Example 1 to day 40; the port", ours, PORT_SECONDS[40], aim=2, accuracy=accuracy)

    def cost_of_a_cell(rings: int) -> float:
        values = {
            "tumour.rings": rings,
            "t_cells.initial_ratio": 0.2,
            "output.times": ["0.5 day", "1 day"],
        }
        seconds, result = timed(partial(case.with_values(values).run), repeats=2)
        return 1e9 * seconds / (96 * result["count"][0].sum().item())

    small = cost_of_a_cell(17)
    sizes = {"10,000": 52} if quick else {"10,000": 52, "100,000": 165}
    for cells, rings in sizes.items():
        yield Row(
            f"a step, for each of {cells} cells; of 1,000",
            cost_of_a_cell(rings),
            small,
            "ns",
            aim=0.8,
        )
