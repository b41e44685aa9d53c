"""One run. It is serial: MPI's ranks serve the runs of a study."""

from mechanobio.core.model import Job, Outcome, simulation
from mechanobio.core.parallel import on_root
from mechanobio.models.tumour.culture import STEPS_A_DAY, Culture
from mechanobio.models.tumour.model import TumourModel
from mechanobio.models.tumour.record import dataset, measures

MOST_CELLS = 10_000_000


@simulation
def simulate(case: TumourModel, level: str, job: Job) -> Outcome:
    return on_root(job.comm, lambda: _run(case, level, job))


def _run(case: TumourModel, level: str, job: Job) -> Outcome:
    t_ratio = case.t_cells.initial_ratio if case.t_cells else 0
    culture = Culture(case.rules(level), case.tumour.rings, t_ratio, case.seed)
    files, rows, failure = None, [], None
    if job.folder:
        from mechanobio.models.tumour.files import Files  # loads the mesh writer

        files = Files(job.folder, case.output.times)
        files.note(0, culture.cells())
    for time in case.output.times:
        while culture.steps < round(time * STEPS_A_DAY) and not failure:
            culture.advance_towards(round(time * STEPS_A_DAY))
            day, count = culture.steps / STEPS_A_DAY, len(culture.tumour) + len(culture.t_cells)
            job.report(day / case.output.times[-1], f"day {day:.1f}, {count:,} cells")
            if files:
                files.note(day, culture.cells())
            if count > MOST_CELLS:
                failure = f"stopped on day {day:.4g}, past the limit of {MOST_CELLS:,} cells"
        if failure:
            break
        rows.append(measures(cells := culture.cells()))
        if files:
            files.add(time, cells)

    result = dataset(case, rows, culture.cells())
    if files:
        job.report_drawing()
        files.finish(result["image"])
    return Outcome(result, failure)
