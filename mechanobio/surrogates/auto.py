"""The default method: an average of several structures, weighted by cross-validation."""

from dataclasses import replace
from typing import Literal

from mechanobio.surrogates.kernels import Term
from mechanobio.surrogates.methods import Method, Task
from mechanobio.surrogates.profiles import Profile
from mechanobio.surrogates.selection import Candidate, advantage, shares_of
from mechanobio.surrogates.structure import Link, Nodes, Structure

_NODES_FOR_ONE_OUTPUT, _NODES_FOR_A_GROUP = 48, 8  # predicting costs nodes times outputs
_RUNS_FOR_EACH_UNEVEN_INPUT = 6
_TIE = 2.0  # in log score


class Auto(Method):
    """Each level is judged alone, by how well it predicts runs that are left out."""

    name: Literal["auto"] = "auto"

    def choose(self, task: Task) -> list[Nodes]:
        candidates = _fitted(task, _structures(task))
        if task.noisy is None and _is_noisy(task, candidates):
            return self.choose(replace(task, noisy=True))
        nodes = _NODES_FOR_ONE_OUTPUT if task.runs.y.shape[1] == 1 else _NODES_FOR_A_GROUP
        return [
            candidate.with_its_doubts(share, nodes, task.random)
            for candidate, share in zip(candidates, shares_of(candidates), strict=True)
            if share
        ]


def _structures(task: Task) -> list[Structure]:
    smooth, rough = Term("rbf", task.inputs), Term("matern52", task.inputs)
    if task.runs.y.shape[1] > 1:
        # A group's outputs would each need their own tilt, and their own nonlinear kernel.
        links: tuple[Link, ...] = ("none",) if task.runs.below is None else ("scaled", "offset")
        return [Structure(task.kernel(rough, warped=True), link) for link in links]
    if task.runs.below is None:
        # Warps and tilts triple the hyperparameters, which few runs would only overfit.
        uneven = len(task.runs.x) >= _RUNS_FOR_EACH_UNEVEN_INPUT * len(task.inputs)
        flexible = [task.kernel(term, warped=uneven, tilted=uneven) for term in (rough, smooth)]
        return [Structure(kernel) for kernel in dict.fromkeys([task.kernel(smooth), *flexible])]
    coupled = Term("rbf", task.with_below)
    too_few_for_rho = len(task.runs.x) < 6
    return [
        Structure(task.kernel(rough), "scaled"),
        Structure(task.kernel(smooth), "scaled", degree=1),
        Structure(task.kernel(coupled), "scaled"),
        Structure(task.kernel(coupled, smooth), "scaled"),
        Structure(task.kernel(smooth)),  # in case the level below is no help
        *([Structure(task.kernel(rough), "offset")] if too_few_for_rho else []),
        *([] if task.runs.nested else [Structure(task.kernel(smooth, rough), "scaled")]),
    ]


def _fitted(task: Task, structures: list[Structure]) -> list[Candidate]:
    return [Candidate(structure, task.runs, task.random) for structure in task.usable(structures)]


def _is_noisy(task: Task, exact: list[Candidate]) -> bool:
    # A second term with short length scales would pass for noise, so it is no rival.
    exact = [each for each in exact if len(each.structure.kernel.terms) == 1]
    link, (runs, inputs) = exact[0].structure.link, task.runs.x.shape
    profiles: tuple[Profile, ...] = ("rbf", "matern52")
    kernels = [replace(task, noisy=True).kernel(Term(each, task.inputs)) for each in profiles]
    with_noise = _fitted(task, [Structure(kernel, link) for kernel in kernels])
    noisy = max(with_noise, key=lambda candidate: candidate.scores.sum())

    # A correction with no pattern over many close runs is noise, though a kernel can mimic it.
    dense = task.level > 0 and runs >= 6 * 2**inputs
    if dense and noisy.mostly_noise and advantage(noisy, exact) > -_TIE:
        return True

    # Otherwise noise has to win clearly, even against a rough function: kinks look like it.
    margin = _TIE + 0.04 * min(runs, 100)
    rougher = Structure(task.kernel(Term("matern32", task.inputs), warped=True), link)
    return advantage(noisy, exact) > margin and advantage(noisy, _fitted(task, [rougher])) > margin
