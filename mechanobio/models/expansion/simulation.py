"""One run: the fills and the output times, in order."""

from time import monotonic

import numpy as np
import xarray as xr

from mechanobio.core.arrays import Array
from mechanobio.core.model import Job, Outcome, simulation
from mechanobio.core.stepping import StepFailed
from mechanobio.fem.factorisation import freeing_solvers
from mechanobio.mechanics.evolution import defeat
from mechanobio.models.expansion.bodies import build
from mechanobio.models.expansion.checkpoints import Checkpoints
from mechanobio.models.expansion.deflation import deflate
from mechanobio.models.expansion.layout import Layout
from mechanobio.models.expansion.model import Expansion
from mechanobio.models.expansion.record import Record
from mechanobio.models.expansion.settings import Output, Solver
from mechanobio.models.expansion.treatment import Impossible, Treatment

_FILLS_SHARE = 0.25  # of the progress bar
_LATEST = "latest"


@simulation
def simulate(case: Expansion, level: str, job: Job) -> Outcome:
    with freeing_solvers(job.comm):
        return _Simulation(case.layout(level), case.output, case.solver, job).run()


def _all_fills(layout: Layout, before: float) -> list[tuple[float, Array]]:
    """Each time at which any expander is filled, with the volumes of all after it."""
    schedules = [dict(each.schedule()) for each in layout.expanders]
    volumes, fills = np.zeros(len(schedules)), []
    for time in sorted({time for schedule in schedules for time in schedule if time < before}):
        volumes = np.array(
            [each.get(time, held) for each, held in zip(schedules, volumes, strict=True)]
        )
        fills.append((time, volumes))
    return fills


def _millilitres(volumes: Array) -> str:
    return " and ".join(f"{volume / 1000:.4g}" for volume in volumes) + " mL"


class _Simulation:
    def __init__(self, layout: Layout, output: Output, solver: Solver, job: Job) -> None:
        self._bodies = bodies = build(layout, job.comm)
        self._job, self._output, self._solver = job, output, solver
        self._fills, self._fills_done = _all_fills(layout, before=output.times[-1]), 0
        self._filling_to: Array | None = None
        self._treatment = Treatment(bodies, solver)
        self._record = Record(bodies, self._treatment)
        self._checkpoints = job.checkpoints and Checkpoints(job.checkpoints, bodies)
        self._last_saved = monotonic()
        self._files = None
        if job.folder:
            from mechanobio.models.expansion.files import Files  # loads the mesh writer

            self._files = Files(job.folder, bodies, output.animation)

    def run(self) -> Outcome:
        treatment, failure = self._treatment, None
        try:
            self._reach_each_output()
        except (StepFailed, Impossible) as error:
            failure = self._explain(error)
            treatment.revert()
            if self._files:
                self._files.add_apart("stopped")
        if self._files:
            self._job.report_drawing()
            day = "Stopped on day" if failure else "Day"
            self._files.finish(f"{day} {self._caption()}", self._record.area_gains)
        result = self._record.dataset(self._output.wanted_gain)
        if self._output.deflate and not failure:
            failure = self._deflate(result)
        return Outcome(result, failure)

    def _reach_each_output(self) -> None:
        resuming = True
        for index, time in enumerate(self._output.times):
            if not (resuming and self._restore(f"output-{index}")):
                if resuming:
                    resuming = False
                    self._restore(_LATEST, unless_before=self._treatment.time)
                self._advance_to(time)
                self._save(f"output-{index}")
            self._record.add_present_state()
            if self._files:
                self._files.add_present_state(time, self._caption())

    def _advance_to(self, time: float) -> None:
        """An output at a fill's time comes before that fill."""
        for at, volumes in self._fills[self._fills_done :]:
            if at >= time:
                break
            self._treatment.grow(at, self._note_step)
            self._filling_to = volumes
            self._treatment.fill(volumes, self._report)
            self._filling_to = None
            self._fills_done += 1
            self._note_step()
        self._treatment.grow(time, self._note_step)

    def _note_step(self) -> None:
        self._record.note_step()
        self._report()
        if self._files:
            self._files.note_step(self._caption(), self._treatment.time)
        if self._checkpoints:
            waited = monotonic() - self._last_saved
            if self._job.comm.bcast(waited >= self._solver.checkpoint_interval):
                self._save(_LATEST)

    def _report(self) -> None:
        done = 1.0
        if self._fills:
            fills_done = _FILLS_SHARE * self._fills_done / len(self._fills)
            done = fills_done + (1 - _FILLS_SHARE) * self._treatment.time / self._output.times[-1]
        self._job.report(done, f"day {self._caption()}")

    def _caption(self) -> str:
        return f"{self._treatment.time:.4g}, {_millilitres(self._treatment.volumes)}"

    def _save(self, name: str) -> None:
        if self._checkpoints:
            values = self._treatment.state() | self._record.state()
            self._checkpoints.save(name, values | {"fills_done": self._fills_done})
            self._last_saved = monotonic()

    def _restore(self, name: str, unless_before: float = 0.0) -> bool:
        values = self._checkpoints and self._checkpoints.restore(name, unless_before)
        if values:
            self._treatment.resume(values)
            self._record.resume(values)
            self._fills_done = int(values["fills_done"])
        return bool(values)

    def _deflate(self, result: xr.Dataset) -> str | None:
        self._job.report(1.0, "deflating")
        try:
            deflate(self._bodies, self._solver)
        except StepFailed as error:
            return f"stopped while deflating: {defeat(error)}"
        self._record.add_deflated_state(result)
        if self._files:
            self._files.add_apart("deflated", with_balloons=False)
        return None

    def _explain(self, error: StepFailed | Impossible) -> str:
        volumes = _millilitres(self._treatment.volumes)
        doing = f"with the volume held at {volumes}"
        if self._filling_to is not None:
            doing = f"at {volumes} of the fill to {_millilitres(self._filling_to)}"
        when = f"stopped on day {self._treatment.time:.6g}, {doing}"
        return f"{when}: {error if isinstance(error, Impossible) else defeat(error)}"
