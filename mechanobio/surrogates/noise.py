"""Whether a level's runs are noisy, where the user has not said."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mechanobio.surrogates.kernels import Term
from mechanobio.surrogates.methods import Task
from mechanobio.surrogates.profiles import Profile
from mechanobio.surrogates.selection import Candidate, representative_outputs
from mechanobio.surrogates.structure import Link, Structure

_TIE = 2.0  # in log score
_WORST_LOSS = 30.0  # likewise, so that one odd output cannot decide for its group


def with_noise(task: Task, link: Link) -> Candidate:
    profiles: tuple[Profile, ...] = ("rbf", "matern52")
    kernels = [replace(task, noisy=True).kernel(Term(each, task.inputs)) for each in profiles]
    candidates = task.candidates([Structure(kernel, link) for kernel in kernels])
    return max(candidates, key=lambda candidate: candidate.scores.sum())


def is_mostly_noise(task: Task, noisy: Candidate) -> bool:
    below = task.level_data.below(task.warp).variance if task.level else np.zeros_like(task.runs.y)
    return noisy.is_mostly_noise(below[:, representative_outputs(task.runs.y)])


def is_noisy(task: Task, noisy: Candidate, exact: Sequence[Candidate]) -> bool:
    # A second term with short length scales mimics noise, so it is not compared.
    exact = [each for each in exact if len(each.structure.kernel.terms) == 1]
    runs, inputs = task.runs.x.shape
    if not is_mostly_noise(task, noisy):
        return False

    # A correction with no pattern over many close runs is noise, though a kernel can mimic it.
    dense = task.level > 0 and runs >= 6 * 2**inputs
    if dense and _advantage(noisy, exact) > -_TIE:
        return True

    # Otherwise noise has to win clearly, even against a rough function: kinks look like it.
    margin = _TIE + 0.04 * min(runs, 100)
    kernel = task.kernel(Term("matern32", task.inputs), warped=True)
    return (
        _advantage(noisy, exact) > margin
        and _advantage(noisy, task.candidates([Structure(kernel, noisy.structure.link)])) > margin
    )


def _advantage(candidate: Candidate, rivals: Sequence[Candidate]) -> float:
    """In log score over the best of them, averaged over the outputs."""
    scores = np.array([each.scores for each in (candidate, *rivals)])
    losses = scores.max(axis=0) - scores
    mean = (losses if losses.shape[1] == 1 else np.minimum(losses, _WORST_LOSS)).mean(axis=1)
    return float(mean[1:].min() - mean[0])
