"""A fuzzy response surface beside pyit2fls."""

from collections.abc import Callable, Iterator
from functools import partial
from math import log, sqrt
from pathlib import Path
from typing import Any

import numpy as np
import pyit2fls as peer

import mechanobio as mb
from benchmarks.table import Row, timed
from mechanobio.models.fuzzy import Fuzzy
from mechanobio.models.fuzzy.memberships import LinguisticTerm

BONE = Path(__file__).parents[1] / "solvers" / "fuzzy" / "bone.toml"


def pyit2fls_of(case: Fuzzy, algorithm: str = "EIASC") -> Callable[..., list[Any]]:
    """From the inputs' values to each output's interval. EIASC is its fastest exact reduction."""
    lag = case.lag or 0

    def fuzzy_set(domain: Any, term: LinguisticTerm) -> Any:
        if term.sd:
            narrowed = term.sd * sqrt(log(lag) / log(0.01))
            upper, lower = ([term.mean, sd, 1] for sd in (term.sd, narrowed))
            return peer.IT2FS(domain, peer.gaussian_mf, upper, peer.gaussian_mf, lower)
        first, *top, last = corners = term.corners
        inner = [first + lag * (top[0] - first), *top, last - lag * (last - top[-1])]
        shape = peer.tri_mf if term.triangle else peer.trapezoid_mf
        return peer.IT2FS(domain, shape, [*corners, 1], shape, [*inner, 1])

    method = "Centroid" if case.reduction == "centroid" else "CoSet"
    system = peer.IT2Mamdani(peer.min_t_norm, peer.max_s_norm, method=method, algorithm=algorithm)
    for name in case.inputs:
        system.add_input_variable(name)
    for name in case.responses:
        system.add_output_variable(name)
    for rule in case.rules:
        sets = [
            (name, fuzzy_set(np.linspace(*each.range, case.samples), each.terms[term]))
            for term, (name, each) in zip(rule, case.variables.items(), strict=True)
            if term != "any"
        ]
        system.add_rule(
            *([each for each in sets if each[0] in side] for side in (case.inputs, case.responses))
        )

    def intervals(*values: float) -> list[Any]:
        found = system.evaluate(dict(zip(case.inputs, values, strict=True)))
        return list((found[1] if method == "Centroid" else found).values())

    return intervals


def rows(quick: bool) -> Iterator[Row]:
    case = mb.load(BONE).settings
    assert isinstance(case, Fuzzy)
    side = 50 if quick else 100
    period, density = np.meshgrid(np.linspace(7, 21, side), np.linspace(0, 15, side))
    ours, found = timed(partial(case.evaluate, {"period": period, "density": density}), repeats=3)
    system = pyit2fls_of(case)
    theirs, expected = timed(lambda: list(map(system, period.ravel(), density.ravel())))
    apart = np.abs(np.mean(expected, axis=2).ravel() - found["mineral"].values.ravel()).max()
    feature, accuracy = f"type-2 surface, {side} x {side}; pyit2fls", f"they differ by {apart:.0e}"
    yield Row(feature, ours, theirs, at_least=20, accuracy=accuracy, accurate=apart < 1e-9)
