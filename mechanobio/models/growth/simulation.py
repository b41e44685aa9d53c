"""One run: the pressures, and then the output times in order."""

from mechanobio.core.model import Job, Outcome, simulation
from mechanobio.fem.equilibrium import Diverged
from mechanobio.fem.factorisation import freeing_solvers
from mechanobio.geometry.frame import written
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
    except Diverged as error:
        failure = _explain(error, course)
        course.revert()
        if files:
            files.add_present_state(None)
    if files:
        job.report_drawing()
        files.finish(f"{'Stopped on day' if failure else 'Day'} {course.time:g}", curve)
    return Outcome(record.dataset(course.effort), failure)


def _explain(error: Diverged, course: Course) -> str:
    when = f"on day {course.time:.6g}"
    if course.loaded < 1:
        when = f"at {course.loaded:.1%} of the pressures, which may be more than the body can bear"
    place = written(error.point)
    return f"stopped {when}: {error}, however short the step. It was worst at {place}, as meshed."
