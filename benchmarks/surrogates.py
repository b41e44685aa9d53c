"""The default surrogate beside Emukit's two models and SMT's MFK."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import gmean

from benchmarks.functions import APEX, DAYS, HILL_FIELD, STANDARD, Array, Problem
from benchmarks.surrogate_peers import PEERS, Fitter, Predictor, emukit_nonlinear, quietly
from benchmarks.table import Row, peak_gigabytes, timed
from mechanobio import surrogates

SEEDS = range(100, 105)  # the method was developed on seeds below 20
PREDICTIONS = 12_000


class Score(NamedTuple):
    """The error and the width of the 95% interval are in standard deviations of the truth."""

    error: float
    coverage: float
    width: float

    @classmethod
    def of(cls, truth: Array, mean: Array, variance: Array) -> "Score":
        errors, half_width = np.abs(mean - truth), 1.96 * np.sqrt(np.maximum(variance, 0))
        rms = np.sqrt((errors**2).mean())
        return cls(
            rms / truth.std(), (errors <= half_width).mean(), 2 * half_width.mean() / truth.std()
        )

    @classmethod
    def over(cls, scores: list["Score"]) -> "Score":
        errors, coverages, widths = np.transpose(scores)
        return cls(gmean(errors), coverages.mean(), gmean(widths))

    def beside(self, peer: "Score") -> str:
        coverage = f"coverage {self.coverage:.2f} against {peer.coverage:.2f}"
        return f"{coverage}; width {self.width:.2g} against {peer.width:.2g}"


def rows(quick: bool) -> Iterator[Row]:
    yield from _standard_functions(quick)
    yield from _the_papers_shape(SEEDS[: 1 if quick else 3])


def _ours(inputs: list[Array], outputs: list[Array], seed: int) -> Predictor:
    return surrogates.fit(inputs, outputs, seed).predict


def _score(fitter: Fitter, problem: Problem, seeds: range) -> tuple[Score, float]:
    """With the mean time of a fit."""
    scores, seconds = [], 0.0
    for seed in seeds:
        x, truth = problem.test(seed, 500)
        with quietly():
            elapsed, predict = timed(partial(fitter, *problem.training(seed), seed))
            scores.append(Score.of(truth, *predict(x)))
        seconds += elapsed
    return Score.over(scores), seconds / len(seeds)


def _standard_functions(quick: bool) -> Iterator[Row]:
    scores: dict[str, list[Score]] = {name: [] for name in ("ours", *PEERS)}
    seconds = dict.fromkeys(scores, 0.0)
    for function, problem in STANDARD.items():
        for name, fitter in {"ours": _ours, **PEERS}.items():
            score, elapsed = _score(
                fitter, problem, SEEDS[:1] if quick and name != "ours" else SEEDS
            )
            scores[name].append(score)
            seconds[name] += elapsed
        best = min(PEERS, key=lambda name: scores[name][-1].error)
        ours, theirs = scores["ours"][-1], scores[best][-1]
        yield Row(
            f"error, {function}; {best}",
            ours.error,
            theirs.error,
            "",
            accuracy=ours.beside(theirs),
            accurate=ours.coverage >= 0.88,
        )

    ours = Score.over(scores["ours"])
    for name in PEERS:
        theirs = Score.over(scores[name])
        yield Row(
            f"error, all seven; {name}",
            ours.error,
            theirs.error,
            "",
            at_least=1,
            aim=2,
            accuracy=ours.beside(theirs),
        )
    for name in PEERS:
        yield Row(f"fitting all seven; {name}", seconds["ours"], seconds[name])


def _the_papers_shape(seeds: range) -> Iterator[Row]:
    """We fit 7 days at 100 points. Emukit fits the apex, with the day as a fifth input."""

    def with_days(x: Array) -> Array:
        return np.column_stack(
            [x.repeat(DAYS.size, axis=0), np.tile(np.linspace(0, 1, DAYS.size), len(x))]
        )

    ours, theirs, coverages, seconds = [], [], [], []
    for seed in seeds:
        (inputs, outputs), (x, truth) = HILL_FIELD.training(seed), HILL_FIELD.test(seed, 30)
        many = np.random.default_rng(seed).random((PREDICTIONS, 4))
        at_apex = [y[..., APEX].ravel() for y in outputs]
        with quietly():
            our_fit, predict = timed(partial(_ours, inputs, outputs, seed))
            our_predictions, _ = timed(partial(predict, many))
            their_fit, their_predict = timed(
                partial(emukit_nonlinear, list(map(with_days, inputs)), at_apex, seed)
            )
            elapsed, their_moments = timed(partial(their_predict, with_days(x)))
            mean, variance = predict(x)
        seconds.append(
            [our_fit, their_fit, our_predictions, elapsed * PREDICTIONS / (len(x) * DAYS.size)]
        )
        ours.append(Score.of(truth[..., APEX], mean[..., APEX], variance[..., APEX]))
        theirs.append(Score.of(truth[..., APEX].ravel(), *their_moments))
        grows = np.ptp(truth, axis=0) > 0
        coverages.append(Score.of(truth[:, grows], mean[:, grows], variance[:, grows]).coverage)

    times, us, them = np.mean(seconds, axis=0), Score.over(ours), Score.over(theirs)
    yield Row("field, fitting 100 points; Emukit nonlinear, one", times[0], times[1], at_least=10)
    yield Row(
        "field, 12,000 predictions of all; the same, of one", times[2], times[3], at_least=100
    )
    yield Row(
        "field, error at the apex; the same",
        us.error,
        them.error,
        "",
        at_least=1,
        accuracy=f"{us.beside(them)}; coverage over the field {np.mean(coverages):.2f}",
        accurate=bool(min(us.coverage, np.mean(coverages)) >= 0.9),
    )
    peak = float(
        subprocess.check_output(
            [sys.executable, "-Wignore", "-m", __name__], cwd=Path(__file__).parents[1]
        )
    )
    yield Row("field, memory to fit and predict; the limit", peak, 1, "GB", at_least=1)


if __name__ == "__main__":
    _ours(*HILL_FIELD.training(SEEDS[0]), seed=0)(np.random.default_rng(0).random((PREDICTIONS, 4)))
    print(peak_gigabytes())
