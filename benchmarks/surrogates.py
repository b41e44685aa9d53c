"""The default surrogate beside Emukit's two models and SMT's MFK.

The peers are slow, so two processes share the fits, and all times are of the processor.
"""

import runpy
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
from scipy.stats import gmean

from benchmarks.functions import APEX, DAYS, HILL_FIELD, STANDARD
from benchmarks.surrogate_peers import PEERS, Predictor, emukit_nonlinear, quietly
from benchmarks.table import ROOT, Row, peak_gigabytes
from mechanobio import surrogates
from mechanobio.core.arrays import Array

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


class Trial(NamedTuple):
    score: Score
    seconds: float


class FieldTrial(NamedTuple):
    ours: Score
    theirs: Score
    coverage: float
    """Ours, over the whole field."""
    seconds: list[float]
    """Our fit, theirs, our predictions and theirs."""


def rows(quick: bool) -> Iterator[Row]:
    sizes, tests = ((112, 42, 10), 12) if quick else (HILL_FIELD.sizes, 30)
    # Our coverage is of all the seeds even when quick, since that of one is too noisy to judge.
    seeds = dict.fromkeys(PEERS, SEEDS[:1] if quick else SEEDS) | {"ours": SEEDS}
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:  # the longest jobs first
        fields = [
            pool.submit(_try_field, sizes, tests, seed) for seed in SEEDS[: 1 if quick else 3]
        ]
        trials = {
            (function, name): [pool.submit(_try, function, name, seed) for seed in seeds[name]]
            for name in seeds
            for function in STANDARD
        }
        others = [pool.submit(_memory), pool.submit(_bayesian_mock, 20 if quick else 50)]
    yield from _standard_functions({key: _results(each) for key, each in trials.items()})
    yield from _the_papers_shape(_results(fields))
    yield from _results(others)


def _results[T](futures: list[Future[T]]) -> list[T]:
    return [future.result() for future in futures]


def _timed[T](action: Callable[..., T], *arguments: object) -> tuple[float, T]:
    start = time.process_time()
    result = action(*arguments)
    return time.process_time() - start, result


def _ours(inputs: list[Array], outputs: list[Array], seed: int) -> Predictor:
    return surrogates.fit(inputs, outputs, seed).predict


def _try(function: str, name: str, seed: int) -> Trial:
    problem = STANDARD[function]
    x, truth = problem.test(seed, 500)
    with quietly():
        seconds, predict = _timed((PEERS | {"ours": _ours})[name], *problem.training(seed), seed)
        return Trial(Score.of(truth, *predict(x)), seconds)


def _standard_functions(trials: dict[tuple[str, str], list[Trial]]) -> Iterator[Row]:
    scores: dict[str, list[Score]] = {name: [] for name in ("ours", *PEERS)}
    seconds = dict.fromkeys(scores, 0.0)
    shared_seeds = min(map(len, trials.values()))
    for function in STANDARD:
        for name in scores:
            found, times = zip(*trials[function, name], strict=True)
            score = Score.over(list(found[:shared_seeds]))
            scores[name].append(score._replace(coverage=Score.over(list(found)).coverage))
            seconds[name] += np.mean(times)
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
            accurate=bool(ours.coverage >= 0.88),
        )
    for name in PEERS:
        yield Row(f"fitting all seven; {name}", seconds["ours"], seconds[name])


def _try_field(sizes: tuple[int, ...], tests: int, seed: int) -> FieldTrial:
    """We fit 7 days at 100 points. Emukit fits the apex, with the day as a fifth input."""

    def with_days(x: Array) -> Array:
        return np.column_stack(
            [x.repeat(DAYS.size, axis=0), np.tile(np.linspace(0, 1, DAYS.size), len(x))]
        )

    field = replace(HILL_FIELD, sizes=sizes)
    (inputs, outputs), (x, truth) = field.training(seed), field.test(seed, tests)
    many = np.random.default_rng(seed).random((PREDICTIONS, 4))
    at_apex = [y[..., APEX].ravel() for y in outputs]
    with quietly():
        our_fit, predict = _timed(_ours, inputs, outputs, seed)
        our_predictions, _ = _timed(predict, many)
        their_fit, their_predict = _timed(
            emukit_nonlinear, [*map(with_days, inputs)], at_apex, seed
        )
        elapsed, their_moments = _timed(their_predict, with_days(x))
        mean, variance = predict(x)
    grows = np.ptp(truth, axis=0) > 0
    return FieldTrial(
        Score.of(truth[..., APEX], mean[..., APEX], variance[..., APEX]),
        Score.of(truth[..., APEX].ravel(), *their_moments),
        Score.of(truth[:, grows], mean[:, grows], variance[:, grows]).coverage,
        [our_fit, their_fit, our_predictions, elapsed * PREDICTIONS / (tests * DAYS.size)],
    )


def _the_papers_shape(trials: list[FieldTrial]) -> Iterator[Row]:
    ours, theirs, coverages, seconds = map(list, zip(*trials, strict=True))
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


def _memory() -> Row:
    peak = float(subprocess.check_output([sys.executable, "-Wignore", "-m", __name__], cwd=ROOT))
    return Row("field, memory to fit and predict; the limit", peak, 1, "GB", at_least=1)


def _bayesian_mock(draws: int) -> Row:
    held = runpy.run_path(str(ROOT / "surrogates" / "bayesian_mock.py"))["coverage"](draws)
    coverage = float(np.mean(list(held.values())))
    return Row(
        f"Bayesian mock, truths outside 95% intervals in {draws} draws; the limit",
        max(1 - coverage, 1e-3),
        0.12,
        "",
        at_least=1,
        accuracy=f"coverage {coverage:.2f} over {len(held)} parameters",
    )


if __name__ == "__main__":
    _ours(*HILL_FIELD.training(SEEDS[0]), seed=0)(np.random.default_rng(0).random((PREDICTIONS, 4)))
    print(peak_gigabytes())
