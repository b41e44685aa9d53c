"""The default method: an average of several structures, weighted by cross-validation."""

from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np

from mechanobio.surrogates.arrays import Array
from mechanobio.surrogates.kernels import Term
from mechanobio.surrogates.methods import Method, Task
from mechanobio.surrogates.noise import is_mostly_noise, is_noisy, with_noise
from mechanobio.surrogates.risk import log_risk
from mechanobio.surrogates.structure import HyperparameterNodes, Link, Structure
from mechanobio.surrogates.warp_search import likeliest_warp
from mechanobio.surrogates.warping import PLAIN, Warp

_NODES_FOR_ONE_OUTPUT, _NODES_FOR_A_GROUP = 48, 8  # predicting costs nodes times outputs
_LEAST_SHARE_FOR_ONE_OUTPUT, _LEAST_SHARE_FOR_A_GROUP = 0.04, 0.25
_RUNS_FOR_EACH_UNEVEN_INPUT = 6
_SHARPNESS = 2.0  # a share falls as this power of the risk
_MOST_TEMPERING = 0.25
_CHANGE_OF_WARP = np.log(1.5)  # what a warp that differs from the level below's has to gain


class Auto(Method):
    """Each level is judged alone, by how well it predicts runs that are left out."""

    name: Literal["auto"] = "auto"

    def choose(self, task: Task) -> list[HyperparameterNodes]:
        task = replace(task, warp=Warp(plateaus=True))
        options = [_Option(task)]
        if not task.noisy and (warp := likeliest_warp(replace(task, noisy=False))):
            options.append(_Option(replace(task, warp=warp)))
        return min(options, key=_Option.log_risk).mixture()


class _Option:
    """The candidate structures under one warp."""

    def __init__(self, task: Task) -> None:
        candidates = task.candidates(_structures(task))
        if task.noisy is None:
            noisy = with_noise(task, candidates[0].structure.link)
            if task.warp.is_linear and is_noisy(task, noisy, candidates):
                task = replace(task, noisy=True)
                candidates = task.candidates(_structures(task))
            elif task.is_alone or is_mostly_noise(task, noisy):  # or every group would try it
                candidates.append(noisy.interpolating())
        self._task, self._candidates = task, candidates

    def log_risk(self) -> float:
        below = self._task.level_data.warp_below or PLAIN
        differs = below.is_linear != self._task.warp.is_linear
        return self._log_risks.min() + _CHANGE_OF_WARP * differs

    def mixture(self) -> list[HyperparameterNodes]:
        task, alone = self._task, self._task.is_alone
        nodes = _NODES_FOR_ONE_OUTPUT if alone else _NODES_FOR_A_GROUP
        least = _LEAST_SHARE_FOR_ONE_OUTPUT if alone else _LEAST_SHARE_FOR_A_GROUP
        odds = np.exp(self._log_risks.min() - self._log_risks)
        shares = odds**_SHARPNESS
        shares[shares < min(least * shares.sum(), 1)] = 0
        # A tilted RBF kernel is often overconfident, so its Matern version is averaged in.
        tilted = [row for row, each in enumerate(self._candidates) if each.structure.kernel.tilted]
        if tilted and shares[smooth := tilted[1]]:
            rough = tilted[0]
            tempering = min(2 * odds[rough] / odds[smooth], _MOST_TEMPERING)
            shares[rough] = max(shares[rough], tempering * shares[smooth])
        # Likewise the offset link, which fixes rho at 1, is averaged with the scaled link.
        links = [each.structure.link for each in self._candidates]
        if not alone and links[:2] == ["scaled", "offset"]:
            shares[0] = max(shares[0], _MOST_TEMPERING * shares[1])
        return [
            candidate.sample_hyperparameters(share, nodes, task.random).under(task.warp)
            for candidate, share in zip(self._candidates, shares / shares.sum(), strict=True)
            if share
        ]

    @cached_property
    def _log_risks(self) -> Array:
        return np.array([log_risk(each, self._task) for each in self._candidates])


def _structures(task: Task) -> list[Structure]:
    smooth, rough = Term("rbf", task.inputs), Term("matern52", task.inputs)
    if not task.is_alone:
        # A group's outputs would each need their own tilt, and their own nonlinear kernel.
        links: tuple[Link, ...] = ("none",) if task.runs.below is None else ("scaled", "offset")
        return [Structure(task.kernel(rough, warped=True), link) for link in links]
    sloping = Structure(task.kernel(rough), degree=1)
    if task.runs.below is None:
        # Warps and tilts triple the hyperparameters, which few runs would only overfit.
        uneven = len(task.runs.x) >= _RUNS_FOR_EACH_UNEVEN_INPUT * len(task.inputs)
        flexible = [task.kernel(term, warped=uneven, tilted=uneven) for term in (rough, smooth)]
        kernels = [task.kernel(smooth), task.kernel(Term("matern32", task.inputs)), *flexible]
        return [*map(Structure, dict.fromkeys(kernels)), sloping]
    offset = Structure(task.kernel(rough), "offset")
    if _lies_on_a_plateau(task):
        return [offset]
    coupled = Term("rbf", task.with_below)
    return [
        Structure(task.kernel(rough), "scaled"),
        Structure(task.kernel(smooth), "scaled", degree=1),
        Structure(task.kernel(coupled), "scaled"),
        Structure(task.kernel(coupled, smooth), "scaled"),
        offset,
        Structure(task.kernel(smooth)),  # these two in case the level below is no help
        sloping,
        *([] if task.runs.nested else [Structure(task.kernel(smooth, rough), "scaled")]),
    ]


def _lies_on_a_plateau(task: Task) -> bool:
    """Whether all its runs are equal while the level below varies, so a constant overfits."""
    return bool(task.level_data.censored(replace(task.warp, censored=True)).all()) and not np.ptp(
        task.runs.y
    )
