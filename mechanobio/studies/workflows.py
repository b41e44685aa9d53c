"""Whole jobs, from files to files: what the commands `study`, `calibrate` and `predict` do."""

from collections.abc import Sequence
from pathlib import Path

import xarray as xr
from mpi4py import MPI

from mechanobio.core.case import Case, refusal
from mechanobio.core.errors import InputError
from mechanobio.core.files import writing
from mechanobio.core.model import ImagedModel
from mechanobio.core.output import OutputFolder
from mechanobio.core.parallel import on_root, require_one_job
from mechanobio.core.results import stored_attributes, write_stored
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
from mechanobio.studies.images.library import IMAGES, STUDIED_CASE, Library
from mechanobio.studies.images.training import Training, require_extra
from mechanobio.studies.runs import Batch, Runs
from mechanobio.studies.store import DESIGN
from mechanobio.surrogates.data import MOST_VALUES

REPORT, POSTERIOR, CALIBRATION_REPORT = "report.html", "posterior.nc", "calibration.html"
SEARCH = "search"
_CALIBRATION = (CALIBRATION_REPORT, POSTERIOR)
_MOST_NOISY_RUNS = 300  # for a surrogate, whose cost grows as their cube


def study(
    case: Case,
    out: Path,
    retry_failed: bool,
    progress: bool,
    comm: MPI.Intracomm,
    measurements: Path | None = None,
) -> tuple[Runs, list[str]]:
    """Run or resume the case's campaign in `out`, and write its surrogate and report there.

    With the runs come the reasons, if any, not to rely on the report.
    """
    from mechanobio.studies.sequential import SECONDS_IN_A_DAY, refine

    settings = case.settings.study
    faults = [
        (("study", "runs", level), f"a surrogate needs at least {FEWEST_RUNS}")
        for level, count in settings.runs.items()
        if count < FEWEST_RUNS
    ]
    if faults:
        raise refusal(case.path, faults)
    require_one_job(comm)
    on_root(comm, lambda: _claim_folder(out))
    outputs = settings.outputs or case.settings.outputs[:1]
    refined, is_imaged = outputs[0], isinstance(case.settings, ImagedModel)
    if measurements:
        refined = on_root(comm, lambda: _measured(measurements, outputs))[0]
    with campaign_of(case, {}, out, comm, progress) as campaign:
        _try_the_outputs(case, campaign.pilot(), outputs)
        runs = campaign.complete(retry_failed)
        if is_imaged:
            runs.require(1)
            Library.gather(campaign, case, out)
        if settings.target_error or settings.budget or measurements:
            budget = (settings.budget or 0) * SECONDS_IN_A_DAY
            runs = refine(campaign, refined, settings.target_error, budget, measurements)

        def conclude() -> list[str]:
            from mechanobio.studies.report import write_study_report

            fitted = runs.thinned(_MOST_NOISY_RUNS) if is_imaged else runs
            emulators = [fit(fitted, output, seed=settings.seed) for output in outputs]
            with OutputFolder(out, [REPORT, SURROGATE], overwrite=True) as output:
                save_emulators(emulators, output.draft / SURROGATE)
                title = f"Study of {case.path.name}"
                doubts = write_study_report(output.draft / REPORT, title, runs, emulators)
                output.publish()
            return doubts

        return runs, on_root(comm, conclude)


def _try_the_outputs(case: Case, pilot: Batch, outputs: Sequence[str]) -> None:
    """So that one which no surrogate can take does not wait for the other runs."""
    most = max(case.settings.study.runs.values())
    most = min(most, _MOST_NOISY_RUNS) if case.settings.is_stochastic else most
    for output in outputs if pilot else ():
        try:
            if (values := most * pilot[output][0].size) > MOST_VALUES:
                raise InputError(
                    f"{output} has {values:,} values on a level, and the limit is {MOST_VALUES:,}"
                )
        except InputError as error:
            raise refusal(case.path, [(("study", "outputs"), str(error))]) from None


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
    with OutputFolder(out, _CALIBRATION, overwrite) as folder:
        posterior = open_surrogate(surrogate, output).calibrate(measurements, seed=seed)
        for name in names:
            if name != output:
                forecast = open_surrogate(surrogate, name).forecast(posterior, seed)
                posterior[f"forecast_{name}"] = forecast
        write_stored(posterior.assign_attrs(stored_attributes()), folder.draft / POSTERIOR)
        title = f"Calibration to {measurements.name}"
        write_calibration_report(folder.draft / CALIBRATION_REPORT, title, posterior)
        folder.publish()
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
    require_one_job(comm)
    with OutputFolder(out, _CALIBRATION, overwrite, comm) as output:
        calibrator = Calibrator(case, Library.open(folder), training, comm, progress)
        image = calibrator.observe(target)
        posterior = calibrator.calibrate(image, seed)
        if search:
            posterior = posterior.assign(calibrator.search(image, *search, out / SEARCH, seed))

        def write() -> None:
            write_stored(posterior.assign_attrs(stored_attributes()), output.draft / POSTERIOR)
            title = f"Calibration to {target.name}"
            write_image_report(output.draft / CALIBRATION_REPORT, title, posterior)

        on_root(comm, write)
        output.publish()
    return posterior


def predict(surrogate: Path, inputs: Path, out: Path, output: str | None, overwrite: bool) -> int:
    """Returns the number of rows that are extrapolated."""
    from mechanobio.studies.predictions import write_predictions

    _make_room([out], overwrite, "replace it with --overwrite")
    emulator = open_surrogate(surrogate, output)
    sources = (inputs, surrogate, surrogate / SURROGATE, surrogate / DESIGN)
    if out.exists() and any(each.exists() and out.samefile(each) for each in sources):
        raise InputError(f"{out}: the prediction is made from it; choose another file")
    points = emulator.space.points_in(inputs)
    with writing(out.parent):
        write_predictions(emulator, points, out)
    return int(emulator.extrapolates(points).sum())


def _measured(table: Path, outputs: Sequence[str]) -> list[str]:
    """Those that it has a column for, of which there has to be one."""
    return list(filter(Spreadsheet.read(table, outputs).has, outputs))


def _claim_folder(out: Path) -> None:
    """A study may replace only what it made itself."""
    if not (out / DESIGN).exists():
        files = [out / name for name in (SURROGATE, REPORT, IMAGES, STUDIED_CASE)]
        _make_room(files, False, "choose another folder")


def _make_room(files: list[Path], overwrite: bool, remedy: str) -> None:
    for file in files:
        if file.is_dir():
            raise InputError(f"{file}: is a folder, and should be a file")
        if file.exists() and not overwrite:
            raise InputError(f"{file}: is already there; {remedy}")
