"""`mechanobio calibrate`: to measurements through a surrogate, or to an image."""

from pathlib import Path

import xarray as xr
from mpi4py import MPI

from mechanobio.applications.images.library import Library
from mechanobio.applications.images.training import Training, require_extra
from mechanobio.cli.workflows.files import measured_outputs
from mechanobio.core.case import Case
from mechanobio.core.errors import InputError
from mechanobio.core.output import OutputFolder
from mechanobio.core.parallel import join_ranks, on_root
from mechanobio.core.results import stored_attributes, write_stored
from mechanobio.studies.emulator import (
    open_surrogate,
    stored_outputs,
)

POSTERIOR, CALIBRATION_REPORT, SEARCH = "posterior.nc", "calibration.html", "search"
_CALIBRATION = (CALIBRATION_REPORT, POSTERIOR)


def calibrate(
    surrogate: Path, measurements: Path, out: Path, output: str | None, seed: int, overwrite: bool
) -> xr.Dataset:
    """`output` is by default the one that the table has a column for."""
    from mechanobio.studies.report import write_calibration_report

    names = stored_outputs(surrogate)
    if output is None:
        output, *others = measured_outputs(measurements, names)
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
    from mechanobio.applications.images.calibrator import Calibrator
    from mechanobio.applications.images.report import write_image_report
    from mechanobio.applications.images.search import require_size

    require_extra()
    if search:
        require_size(*search)
    join_ranks(comm)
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
