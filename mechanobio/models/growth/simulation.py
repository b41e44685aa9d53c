"""One run: the pressures, and then the output times in order."""

from mpi4py import MPI

from mechanobio.core.model import Job, Outcome, simulation
from mechanobio.core.parallel import total
from mechanobio.core.stepping import StepFailed
from mechanobio.fem.factorisation import freeing_solvers
from mechanobio.mechanics.evolution import defeat
from mechanobio.models.growth.course import Course
from mechanobio.models.growth.model import TissueGrowth
from mechanobio.models.growth.record import Record
from mechanobio.models.growth.tissue import Tissue


@simulation
def simulate(case: TissueGrowth, level: str, job: Job) -> Outcome:
    with freeing_solvers(job.comm):
        return _run(case, level, job)


def _run(case: TissueGrowth, level: str, job: Job) -> Outcome:
    tissue = Tissue(case, level, job.comm)
    course, record = Course(case, tissue), Record(tissue.solid, case.output)
    curve, files, failure = [(0.0, 1.0)], None, None
    if job.folder:
        from mechanobio.models.growth.files import Files  # loads the mesh writer

        files = Files(job.folder, tissue.solid)

    def note_step() -> None:
        curve.append((course.time, record.mean_growth()))
        job.report(course.time / case.output.times[-1], f"day {course.time:.2f}")

    try:
        course.load()
        for time in case.output.times:
            course.grow(time, note_step)
            record.add_present_state(time)
            if files:
                files.add_present_state(time)
    except StepFailed as error:
        course.revert()
        swelling = total(job.comm, tissue.solid.history.elastic_stretch.max(initial=1), MPI.MAX)
        failure = _explain(error, course, case.material.softening_near(float(swelling)))
        if files:
            files.add_present_state(None)
    if files:
        job.report_drawing()
        files.finish(f"{'Stopped on day' if failure else 'Day'} {course.time:g}", curve)
    return Outcome(record.dataset(course.effort), failure)


def _explain(error: StepFailed, course: Course, softening: str | None) -> str:
    when = f"on day {course.time:.6g}"
    if course.loaded < 1:
        when = f"at {course.loaded:.1%} of the pressures"
        when += "" if softening else ", which may be more than the body can bear"
    return f"stopped {when}: {softening or defeat(error)}"
