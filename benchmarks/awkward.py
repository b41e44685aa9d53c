"""The default surrogate on awkward functions, beside our named methods and SMT. None has bounds."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context

import numpy as np
from scipy.stats import gmean

from benchmarks.awkward_functions import AWKWARD
from benchmarks.surrogate_peers import quietly, smt_mfk
from benchmarks.surrogates import Score
from benchmarks.table import Row
from mechanobio import surrogates

SEEDS = range(300, 310)  # the method was developed on others
NAMED = ("linear", "bayesian", "kriging")
_NEGLIGIBLE = 0.01  # an error, in standard deviations of the truth


def rows(quick: bool) -> Iterator[Row]:
    names = [name for name in AWKWARD if not (quick and name.startswith("20 inputs"))]
    methods, seeds = ("auto", *NAMED, "SMT"), SEEDS[:3] if quick else SEEDS
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        scores = list(pool.map(_score, product(names, methods, seeds)))
    errors, coverages, _ = np.reshape(scores, (len(names), len(methods), len(seeds), 3)).T
    for name, (ours, *named, _), held in zip(names, errors.T, coverages[:, 0].T, strict=True):
        medians = np.median(named, axis=1)
        worst = (np.where(ours < _NEGLIGIBLE, 0, ours) / np.min(named, axis=0)).max()
        is_close = np.median(ours) <= max(1.5 * medians.min(), _NEGLIGIBLE)
        yield Row(
            f"{name}; {NAMED[medians.argmin()]}",
            np.median(ours),
            medians.min(),
            "",
            accuracy=f"worst fit {worst:.1f} times the best; coverage {held.mean():.2f}",
            accurate=bool(is_close and worst <= 4 and held.mean() >= 0.88),
        )
    # With a floor, or the few functions that a warp makes exact would decide the mean.
    ours, theirs = (gmean(np.maximum(errors[:, at], _NEGLIGIBLE), axis=None) for at in (0, -1))
    yield Row(
        f"all {len(names)}, with errors of at least {_NEGLIGIBLE}; SMT",
        ours,
        theirs,
        "",
        at_least=1 / 0.7,
        accuracy=f"coverage {coverages[:, 0].mean():.2f} against {coverages[:, -1].mean():.2f}",
    )
    worst = errors[:, 0, names.index("ramp, two levels")].max()
    yield Row("ramp, two levels, the worst fit; the limit", worst, 0.3, "", at_least=1)


def _score(job: tuple[str, str, int]) -> Score:
    name, method, seed = job
    (inputs, outputs), (x, truth) = AWKWARD[name].training(seed), AWKWARD[name].test(seed, 1000)
    with quietly():
        if method == "SMT":
            return Score.of(truth, *smt_mfk(inputs, outputs, seed)(x))
        return Score.of(truth, *surrogates.fit(inputs, outputs, seed, method=method).predict(x))
