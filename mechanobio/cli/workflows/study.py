"""`mechanobio study`: a campaign, its surrogates and its report."""

from collections.abc import Sequence
from pathlib import Path

from mpi4py import MPI

from mechanobio.applications.images.library import IMAGES, STUDIED_CASE, ImagedModel, Library
from mechanobio.cli.workflows.files import make_room, measured_outputs
from mechanobio.core.case import Case, refusal
from mechanobio.core.errors import InputError
from mechanobio.core.output import OutputFolder
from mechanobio.core.parallel import join_ranks, on_root
from mechanobio.studies.campaign.runs import FEWEST_RUNS, Batch, Runs
from mechanobio.studies.campaign.sampling import campaign_of
from mechanobio.studies.campaign.store import DESIGN
from mechanobio.studies.emulator import (
    SURROGATE,
    fit,
    save_emulators,
)
from mechanobio.surrogates.data import MOST_VALUES

REPORT = "report.html"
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
    join_ranks(comm)
    on_root(comm, lambda: _claim_folder(out))
    outputs = settings.outputs or case.settings.outputs[:1]
    refined = outputs[0]
    if measurements:
        refined = on_root(comm, lambda: measured_outputs(measurements, outputs))[0]
    with campaign_of(case, {}, out, comm, progress) as campaign:
        _try_the_outputs(case, campaign.pilot(), outputs)
        runs = campaign.complete(retry_failed)
        if isinstance(case.settings, ImagedModel):
            runs.require(1)
            Library.gather(campaign, case, out)
        if settings.target_error or settings.budget or measurements:
            budget = (settings.budget or 0) * SECONDS_IN_A_DAY
            runs = refine(campaign, refined, settings.target_error, budget, measurements)

        def conclude() -> list[str]:
            from mechanobio.studies.report import write_study_report

            fitted = runs.thinned(_MOST_NOISY_RUNS) if case.settings.is_stochastic else runs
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


def _claim_folder(out: Path) -> None:
    """A study may replace only what it made itself."""
    if not (out / DESIGN).exists():
        files = [out / name for name in (SURROGATE, REPORT, IMAGES, STUDIED_CASE)]
        make_room(files, False, "choose another folder")
