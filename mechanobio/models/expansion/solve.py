"""One run: the fills and the output times in order, and then any deflation."""

import xarray as xr

from mechanobio.core.errors import ComputationError
from mechanobio.core.job import Job
from mechanobio.core.stepping import StepFailed, cause_of
from mechanobio.mechanics.unloading import unload
from mechanobio.models.expansion.case import ExpansionCase
from mechanobio.models.expansion.output import ExpansionSimulation
from mechanobio.models.expansion.settings import DEFLATED
from mechanobio.models.expansion.setup import set_up


def solve(case: ExpansionCase, level: str, job: Job) -> xr.Dataset:
    layout, output = case.layout(level), case.output
    body, bones = set_up(layout, case.solver, output.times[-1], job.comm)
    animated = output.animation and job.folder is not None
    simulation = ExpansionSimulation(body, layout, output.wanted_gain, animated)
    result = job.run(simulation, output.times)
    if not output.deflate:
        return result
    job.report(1.0, "deflating")
    try:
        unload(body, bones, layout.thickness)
    except StepFailed as error:
        raise ComputationError(f"stopped while deflating: {cause_of(error)}", result) from None
    job.write_frames(DEFLATED, simulation.skin_frame)
    return simulation.with_deflated_state(result)
