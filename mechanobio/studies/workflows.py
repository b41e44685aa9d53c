"""Whole jobs, from files to files: what the commands `study`, `calibrate` and `predict` do."""

from collections.abc import Sequence
from pathlib import Path

import xarray as xr
from mpi4py import MPI

from mechanobio.core.case import Case, refusal
from mechanobio.core.errors import InputError
from mechanobio.core.model import ImagedModel
from mechanobio.core.parallel import on_root
from mechanobio.core.results import stored_attributes, write_stored, write_whole
from mechanobio.core.spreadsheets import Spreadsheet
from mechanobio.studies.campaign import campaign_of
from mechanobio.studies.emulator import (
    FEWEST_RUNS,
    SURROGATE,
    fit,
    open_surrogate,
    save_emulators,
    stored_outputs,
)
from mechanobio.studies.folders import make_room, writing
from mechanobio.studies.images.library import IMAGES, STUDIED_CASE, Library
from mechanobio.studies.images.training import Training, require_extra
from mechanobio.studies.long_table import as_csv
from mechanobio.studies.runs import Runs
from mechanobio.studies.store import DESIGN

REPORT, POSTERIOR, CALIBRATION_REPORT = "report.html", "posterior.nc", "calibration.html"
SEARCH = "search"
_MOST_NOISY_RUNS = 300  # for a surrogate, whose cost grows as their cube


def study(
    case: Case,
    out: Path,
    retry_failed: bool,
    progress: bool,
    comm: MPI.Intracomm,
    measurements: Path | None = None,
) -> Runs:
    """Run or resume the case's campaign in `out`, and write its surrogate and report there."""
    from mechanobio.studies.sequential import SECONDS_IN_A_DAY, refine

    settings = case.settings.study
    faults = [
        (("study", "runs", level), f"a surrogate needs at least {FEWEST_RUNS}")
        for level, count in settings.runs.items()
        if count < FEWEST_RUNS
    ]
    if faults:
        raise refusal(case.path, faults)
    on_root(comm, lambda: _claim_folder(out))
    outputs = settings.outputs or case.settings.outputs[:1]
    refined, is_imaged = outputs[0], isinstance(case.settings, ImagedModel)
    if measurements:
        refined = on_root(comm, lambda: _measured(measurements, outputs))[0]
    with campaign_of(case, {}, out, comm, progress) as campaign:
        runs = campaign.complete(retry_failed)
        if is_imaged:
            runs.require(1)
            Library.gather(campaign, case, out)
        if settings.target_error or settings.budget or measurements:
            budget = (settings.budget or 0) * SECONDS_IN_A_DAY
            runs = refine(campaign, refined, settings.target_error, budget, measurements)

    def conclude() -> None:
        from mechanobio.studies.report import write_study_report

        fitted, noise = (runs.thinned(_MOST_NOISY_RUNS), True) if is_imaged else (runs, None)
        emulators = [fit(fitted, output, noise=noise, seed=settings.seed) for output in outputs]
        with writing(out):
            save_emulators(emulators, out / SURROGATE)
            write_study_report(out / REPORT, f"Study of {case.path.name}", runs, emulators)

    on_root(comm, conclude)
    return runs


def calibrate(
    surrogate: Path, measurements: Path, out: Path, output: str | None, seed: int, overwrite: bool
) -> xr.Dataset:
    """`output` is by default the one that the table has a column for."""
    from mechanobio.studies.report import write_calibration_report

    names = stored_outputs(surrogate)
    if output is None:
        output, *others = _measured(measurements, names)
        if others:
            raise InputError(
                f"{measurements}: has columns for {output} and {', '.join(others)}; "
                "choose one with --output"
            )
    make_room([out / POSTERIOR, out / CALIBRATION_REPORT], overwrite)
    posterior = open_surrogate(surrogate, output).calibrate(measurements, seed=seed)
    for name in names:
        if name != output:
            posterior[f"forecast_{name}"] = open_surrogate(surrogate, name).forecast(
                posterior, seed
            )
    with writing(out):
        write_stored(posterior.assign_attrs(stored_attributes()), out / POSTERIOR)
        write_calibration_report(
            out / CALIBRATION_REPORT, f"Calibration to {measurements.name}", posterior
        )
    return posterior


def calibrate_to_image(
    case: Case,
    folder: Path,
    target: Path,
    out: Path,
    *,
    training: Training,
    search: tuple[int, int] | None,
    seed: int,
    overwrite: bool,
    progress: bool,
    comm: MPI.Intracomm,
) -> xr.Dataset:
    """`case` is that of the study in `folder`. `search` has a population and its generations."""
    from mechanobio.studies.images.calibrator import Calibrator
    from mechanobio.studies.images.search import require_size
    from mechanobio.studies.report import write_image_report

    require_extra()
    if search:
        require_size(*search)
    on_root(comm, lambda: make_room([out / POSTERIOR, out / CALIBRATION_REPORT], overwrite))
    calibrator = Calibrator(case, Library.open(folder), training, comm, progress)
    image = calibrator.observe(target)
    posterior = calibrator.calibrate(image, seed)
    if search:
        posterior = posterior.assign(calibrator.search(image, *search, out / SEARCH, seed))

    def conclude() -> None:
        with writing(out):
            write_stored(posterior.assign_attrs(stored_attributes()), out / POSTERIOR)
            write_image_report(out / CALIBRATION_REPORT, f"Calibration to {target.name}", posterior)

    on_root(comm, conclude)
    return posterior


def predict(
    surrogate: Path, inputs: Path, out: Path, output: str | None, overwrite: bool
) -> xr.Dataset:
    """`out` is NetCDF if it ends in .nc, and otherwise CSV with a line for each value."""
    make_room([out], overwrite)
    emulator = open_surrogate(surrogate, output)
    prediction = emulator.predict(inputs)
    with writing(out.parent):
        if out.suffix == ".nc":
            write_stored(prediction.assign_attrs(stored_attributes(), output=emulator.name), out)
        else:
            write_whole(as_csv(prediction, emulator.name).encode(), out)
    return prediction


def _measured(table: Path, outputs: Sequence[str]) -> list[str]:
    """Those that it has a column for, of which there has to be one."""
    return list(filter(Spreadsheet.read(table, outputs).has, outputs))


def _claim_folder(out: Path) -> None:
    """A study may replace only what it made itself."""
    if not (out / DESIGN).exists():
        files = [out / name for name in (SURROGATE, REPORT, IMAGES, STUDIED_CASE)]
        make_room(files, overwrite=False, remedy="choose another folder")
