"""One run: the fills and the output times, in order."""

import xarray as xr

from mechanobio.core.errors import ComputationError
from mechanobio.core.model import Job
from mechanobio.core.threads import one_thread
from mechanobio.fem.equilibrium import Diverged
from mechanobio.fem.factorisation import freeing_solvers
from mechanobio.models.expansion.bodies import build
from mechanobio.models.expansion.layout import Layout
from mechanobio.models.expansion.record import Record
from mechanobio.models.expansion.settings import Fill, Solver
from mechanobio.models.expansion.treatment import Collapsed, Treatment

_FILLS_SHARE = 0.25  # of the progress bar


def simulate(layout: Layout, times: tuple[float, ...], solver: Solver, job: Job) -> xr.Dataset:
    with one_thread(), freeing_solvers(job.comm):
        result, failure = _Simulation(layout, times, solver, job).run()
    if failure:
        raise ComputationError(failure, result)
    return result


class _Simulation:
    def __init__(self, layout: Layout, times: tuple[float, ...], solver: Solver, job: Job) -> None:
        bodies = build(layout, job.comm)
        self._job = job
        self._times = times
        self._fills = [fill for fill in layout.expander.fills if fill.at < times[-1]]
        self._fills_done = 0
        self._filling: Fill | None = None
        self._treatment = Treatment(bodies, layout, solver)
        self._record = Record(bodies.skin, self._treatment, layout)
        self._area_gains = [(0.0, 0.0)]
        self._files = None
        if job.folder:
            from mechanobio.models.expansion.files import Files  # loads the mesh writer

            self._files = Files(job.folder, bodies, layout)

    def run(self) -> tuple[xr.Dataset, str | None]:
        """The result, and why it stops short if it does."""
        treatment, failure = self._treatment, None
        try:
            for time in self._times:
                self._advance_to(time)
                self._record.add_present_state()
                if self._files:
                    self._files.add_present_state(time)
        except (Diverged, Collapsed) as error:
            failure = self._explain(error)
            treatment.revert()
            if self._files:
                self._files.add_present_state(None)
        if self._files:
            day = "Stopped on day" if failure else "Day"
            title = f"{day} {treatment.time:g}, {treatment.volume / 1000:.4g} mL"
            self._files.finish(title, self._area_gains)
        return self._record.dataset(), failure

    def _advance_to(self, time: float) -> None:
        """An output at a fill's time comes before that fill."""
        for fill in self._fills[self._fills_done :]:
            if fill.at >= time:
                break
            self._hold(fill.at)
            self._filling = fill
            self._treatment.fill(fill.to, self._note_step)
            self._filling = None
            self._fills_done += 1
        self._hold(time)

    def _hold(self, until: float) -> None:
        self._treatment.hold(until, self._note_step)
        self._note_step()

    def _note_step(self) -> None:
        time, volume = self._treatment.time, self._treatment.volume
        if self._files:
            self._area_gains.append((time, self._record.area_gain()))
        done = 1.0
        if self._fills:
            fills_done = _FILLS_SHARE * self._fills_done / len(self._fills)
            done = fills_done + (1 - _FILLS_SHARE) * time / self._times[-1]
        self._job.report(done, f"day {time:.2f}, {volume / 1000:.1f} mL")

    def _explain(self, error: Diverged | Collapsed) -> str:
        time, volume = self._treatment.time, self._treatment.volume / 1000
        doing = f"with the volume held at {volume:.4g} mL"
        if self._filling:
            doing = f"at {volume:.4g} mL of the fill to {self._filling.to / 1000:.4g} mL"
        when = f"stopped on day {time:.6g}, {doing}"
        if isinstance(error, Collapsed):
            return f"{when}: the skin went slack, and a pocket has no floor to hold it up"
        place = "({:.4g}, {:.4g}, {:.4g}) mm".format(*error.point)
        return f"{when}: {error}, however short the step. It was worst at {place}, as meshed."
