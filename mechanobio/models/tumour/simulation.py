"""One run, and its result. A run is serial: MPI's ranks serve the runs of a study."""

from pathlib import Path

import numpy as np
import xarray as xr

from mechanobio.core.errors import ComputationError, InputError
from mechanobio.core.model import Job
from mechanobio.core.parallel import on_root
from mechanobio.core.results import label, open_result
from mechanobio.models.tumour.cells import CELL_TYPES, Cells
from mechanobio.models.tumour.culture import STEPS_A_DAY, Culture
from mechanobio.models.tumour.image import simplified
from mechanobio.models.tumour.model import TumourModel

MOST_CELLS = 10_000_000
_LABELS = {
    "time": ("day", "time"),
    "count": ("1", "number of cells"),
    "mean_pdl1": ("1", "mean PD-L1 of the living tumour cells"),
    "radius": ("um", "radius of a disc with the tumour's radius of gyration"),
    "image": ("1", "simplified image of the final cells"),
    "x": ("um", "each final cell's x"),
    "y": ("um", "each final cell's y"),
    "type": ("1", "each final cell's index into cell_type"),
    "pdl1": ("1", "each final cell's PD-L1"),
}


def simulate(case: TumourModel, level: str, job: Job) -> xr.Dataset:
    result, failure = on_root(job.comm, lambda: _simulate(case, level, job))
    if failure:
        raise ComputationError(failure, result)
    return result


def _simulate(case: TumourModel, level: str, job: Job) -> tuple[xr.Dataset, str | None]:
    t_ratio = case.t_cells.initial_ratio if case.t_cells else 0
    culture = Culture(case.rules(level), case.tumour.rings, t_ratio, case.seed)
    files, rows, failure = None, [], None
    if job.folder:
        from mechanobio.models.tumour.files import Files  # loads matplotlib

        files = Files(job.folder, case.output.times)
        files.note(0, _counts(culture.cells()))
    for time in case.output.times:
        while culture.steps < round(time * STEPS_A_DAY) and not failure:
            culture.advance_towards(round(time * STEPS_A_DAY))
            day, count = culture.steps / STEPS_A_DAY, len(culture.tumour) + len(culture.t_cells)
            job.report(day / case.output.times[-1], f"day {day:.1f}, {count:,} cells")
            if files:
                files.note(day, _counts(culture.cells()))
            if count > MOST_CELLS:
                failure = f"stopped on day {day:.4g}, past the limit of {MOST_CELLS:,} cells"
        if failure:
            break
        rows.append(_measures(cells := culture.cells()))
        if files:
            files.add(time, cells)

    cells, table = culture.cells(), np.reshape(rows, (-1, len(CELL_TYPES) + 2))
    variables = {
        "count": (("time", "cell_type"), table[:, :-2].astype(int)),
        "mean_pdl1": ("time", table[:, -2]),
        "radius": ("time", table[:, -1]),
        "image": simplified(cells, case.image, case.channels),
        **{axis: ("cell", values) for axis, values in zip("xy", cells.positions.T, strict=True)},
        "type": ("cell", cells.types),
        "pdl1": ("cell", cells.pdl1),
    }
    coordinates = {"time": list(case.output.times[: len(rows)]), "cell_type": list(CELL_TYPES)}
    result = label(xr.Dataset(variables, coordinates), _LABELS)
    if files:
        files.finish(result["image"])
    return result, failure


def _counts(cells: Cells) -> np.ndarray:
    return np.bincount(cells.types, minlength=len(CELL_TYPES))


def _measures(cells: Cells) -> list[float]:
    living = cells.of_type("tumour")
    tumour = cells.positions[living | cells.of_type("dead_tumour")]
    return [
        *_counts(cells),
        cells.pdl1[living].mean() if living.any() else 0,
        np.sqrt(2 * tumour.var(axis=0).sum()) if len(tumour) else 0,
    ]


def stored_cells(path: Path) -> Cells:
    """The final cells of a run that was written."""
    result = open_result(path)
    if result.attrs.get("model") != "tumour":
        raise InputError(f"{path}: is not the result of a tumour run")
    positions = np.column_stack([result["x"], result["y"]])
    return Cells(positions, result["type"].values, result["pdl1"].values)
